use super::check;
use crate::{Error, Result};
use nalgebra::{Matrix3, Matrix4, Quaternion, UnitQuaternion, Vector3};
use tandem_world::Affine;

/// Where a node is, relative to its parent: any affine map. Each step applies after those before it.
///
/// ```
/// # use tandem::Transform;
/// let door = Transform::IDENTITY.scaled([1.0, 2.0, 0.1]).turned([0.0, 1.0, 0.0], 90.0).moved([4.0, 0.0, 0.0]);
/// assert_eq!(door.position(), [4.0, 0.0, 0.0]);
/// assert_eq!(Transform::from_matrix(door.to_matrix()), door);
/// ```
#[derive(Clone, Copy, Debug, PartialEq)]
#[must_use]
pub struct Transform([[f32; 4]; 4]);

impl Transform {
    /// Leaves everything where it is.
    pub const IDENTITY: Self = Self::at([0.0; 3]);

    /// Only moves.
    pub const fn at([x, y, z]: [f32; 3]) -> Self {
        Self([[1.0, 0.0, 0.0, 0.0], [0.0, 1.0, 0.0, 0.0], [0.0, 0.0, 1.0, 0.0], [x, y, z, 1.0]])
    }

    /// From columns, as glam's `Mat4::to_cols_array_2d` and nalgebra's `Matrix4::into` give them.
    pub const fn from_matrix(columns: [[f32; 4]; 4]) -> Self {
        Self(columns)
    }

    /// As columns.
    pub const fn to_matrix(self) -> [[f32; 4]; 4] {
        self.0
    }

    /// Where the origin goes.
    pub const fn position(self) -> [f32; 3] {
        [self.0[3][0], self.0[3][1], self.0[3][2]]
    }

    /// Then scales along each axis. A mirroring scale keeps the outside outside; a shape with a scale of 0 is not
    /// drawn.
    pub fn scaled(self, factors: [f32; 3]) -> Self {
        self.then(Matrix4::new_nonuniform_scaling(&factors.into()))
    }

    /// Then rotates by a quaternion, `[x, y, z, w]`.
    pub fn rotated(self, quaternion: [f32; 4]) -> Self {
        self.then(UnitQuaternion::from_quaternion(Quaternion::from(quaternion)).to_homogeneous())
    }

    /// Then rotates about an axis through the origin: anticlockwise, if the axis points at the viewer. An axis of
    /// zero is no rotation.
    pub fn turned(self, axis: [f32; 3], degrees: f32) -> Self {
        self.then(Matrix4::new_rotation(
            Vector3::from(axis).try_normalize(0.0).unwrap_or_default() * degrees.to_radians(),
        ))
    }

    /// Then moves.
    pub fn moved(self, offset: [f32; 3]) -> Self {
        self.then(Self::at(offset).0.into())
    }

    fn then(self, next: Matrix4<f32>) -> Self {
        Self((next * Matrix4::from(self.0)).into())
    }

    pub(crate) fn to_affine(self) -> Result<Affine> {
        check::numbers("each number of a transform", self.0.as_flattened(), check::ANY)?;
        let [x, y, z, w] = self.0;
        // An inverse that another library worked out may be a little off.
        if [x[3], y[3], z[3], w[3] - 1.0].iter().any(|error| error.abs() > 1e-4) {
            return Err(Error::invalid("a transform's last row must be 0, 0, 0, 1; was it given by rows?"));
        }
        let to_f64 = |[x, y, z, _]: [f32; 4]| [f64::from(x), f64::from(y), f64::from(z)];
        Ok(Affine { linear: Matrix3::from([to_f64(x), to_f64(y), to_f64(z)]), position: to_f64(w).into() })
    }

    pub(crate) fn from_affine(affine: Affine) -> Self {
        Self(affine.linear.to_homogeneous().append_translation(&affine.position).cast().into())
    }
}

impl Default for Transform {
    fn default() -> Self {
        Self::IDENTITY
    }
}
