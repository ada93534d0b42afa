//! Affine transforms.

use crate::check;
use crate::{Error, Result};
use nalgebra::{Matrix3, Matrix4, Quaternion, UnitQuaternion, Vector3};
use tandem_world::Affine;

/// An affine transform that places a node relative to its parent. Chained operations apply in the order in which they
/// are written.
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
    /// The identity transform.
    pub const IDENTITY: Self = Self::at([0.0; 3]);

    /// Creates a translation to this position.
    pub const fn at([x, y, z]: [f32; 3]) -> Self {
        Self([[1.0, 0.0, 0.0, 0.0], [0.0, 1.0, 0.0, 0.0], [0.0, 0.0, 1.0, 0.0], [x, y, z, 1.0]])
    }

    /// Creates a transform from a column-major matrix, as produced by glam's `Mat4::to_cols_array_2d` and nalgebra's
    /// `Matrix4::into`. The last row must be `0, 0, 0, 1`.
    pub const fn from_matrix(columns: [[f32; 4]; 4]) -> Self {
        Self(columns)
    }

    /// Returns the column-major matrix.
    pub const fn to_matrix(self) -> [[f32; 4]; 4] {
        self.0
    }

    /// Returns the translation: the point to which the origin is mapped.
    pub const fn position(self) -> [f32; 3] {
        [self.0[3][0], self.0[3][1], self.0[3][2]]
    }

    /// Appends a scale along each axis. Mirroring does not turn a shape inside out. A shape with a scale of 0 is not
    /// rendered.
    pub fn scaled(self, factors: [f32; 3]) -> Self {
        self.then(Matrix4::new_nonuniform_scaling(&factors.into()))
    }

    /// Appends a rotation by the quaternion `[x, y, z, w]`.
    pub fn rotated(self, quaternion: [f32; 4]) -> Self {
        self.then(UnitQuaternion::from_quaternion(Quaternion::from(quaternion)).to_homogeneous())
    }

    /// Appends a rotation about an axis through the origin, anticlockwise when the axis points at the viewer. A zero
    /// axis leaves the transform unchanged.
    pub fn turned(self, axis: [f32; 3], degrees: f32) -> Self {
        self.then(Matrix4::new_rotation(
            Vector3::from(axis).try_normalize(0.0).unwrap_or_default() * degrees.to_radians(),
        ))
    }

    /// Appends a translation.
    pub fn moved(self, offset: [f32; 3]) -> Self {
        self.then(Self::at(offset).0.into())
    }

    fn then(self, next: Matrix4<f32>) -> Self {
        Self((next * Matrix4::from(self.0)).into())
    }

    pub(crate) fn to_affine(self) -> Result<Affine> {
        check::numbers("each number of a transform", self.0.as_flattened(), check::ANY)?;
        let [x, y, z, w] = self.0;
        // Allow for rounding error, such as that of a matrix that another library has inverted.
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
