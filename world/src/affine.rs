//! Affine transforms in double precision.

use crate::limits;
use nalgebra::{Matrix3, Rotation3, Vector3};
use std::ops::Mul;
use tandem_bvh::Aabb;
use tandem_kernels::math::{Mat3, vec3};

/// An affine transform: `p' = linear * p + position`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Affine {
    pub linear: Matrix3<f64>,
    pub position: Vector3<f64>,
}

impl Affine {
    /// Whether a shape with this transform and these world-space bounds stays within [`limits::MAGNITUDE`].
    #[inline]
    pub(crate) fn is_within_magnitude(&self, bounds: &Aabb) -> bool {
        let is_near = self.position.iter().all(|coordinate| coordinate.abs() <= 2.0 * limits::MAGNITUDE);
        if !is_near {
            return false;
        }
        let max_abs_coordinate: f64 =
            if bounds.is_empty() { self.position.amax() } else { bounds.max_abs_coordinate().into() };
        max_abs_coordinate <= limits::MAGNITUDE
    }

    pub const IDENTITY: Self = Self {
        linear: Matrix3::new(1.0, 0.0, 0.0, 0.0, 1.0, 0.0, 0.0, 0.0, 1.0),
        position: Vector3::new(0.0, 0.0, 0.0),
    };

    /// Scale, then rotation about X, Y and Z in that order, then translation.
    pub fn from_parts(position: Vector3<f64>, degrees: Vector3<f64>, scale: Vector3<f64>) -> Self {
        let angles = degrees.map(f64::to_radians);
        let rotation = Rotation3::from_euler_angles(angles.x, angles.y, angles.z).into_inner();
        // Right angles must be exact, or half of a flipped quad would dip under the plane that it lies on.
        let linear = rotation.map(|entry| if entry.abs() < 1e-14 { 0.0 } else { entry });
        Self { linear, position }.prescaled(scale)
    }

    /// This transform with `offset` applied first.
    #[inline]
    pub(crate) fn pretranslated(self, offset: Vector3<f64>) -> Self {
        Self { position: self.transform_point(offset), ..self }
    }

    /// This transform with `scale` applied first.
    #[inline]
    pub(crate) fn prescaled(mut self, scale: Vector3<f64>) -> Self {
        for (column, factor) in self.linear.data.0.iter_mut().zip(&scale) {
            *column = column.map(|entry| entry * factor);
        }
        self
    }

    #[inline]
    pub fn transform_point(&self, point: Vector3<f64>) -> Vector3<f64> {
        self.linear * point + self.position
    }

    /// The inverse of the linear part, or `None` if it is singular or outside [`limits::SCALE`].
    #[inline]
    pub(crate) fn inverse_linear(&self) -> Option<Matrix3<f64>> {
        let within = |matrix: &Matrix3<f64>, max: f64| matrix.as_slice().iter().all(|entry| entry.abs() <= max);
        let inverse = self.linear.try_inverse()?;
        (within(&self.linear, *limits::SCALE.end()) && within(&inverse, 1.0 / limits::SCALE.start())).then_some(inverse)
    }

    /// The inverse of the whole transform. `None` in the same cases as [`Self::inverse_linear`].
    pub fn try_inverse(&self) -> Option<Self> {
        self.inverse_linear().map(|linear| Self { linear, position: -linear * self.position })
    }

    /// The AABB of a transformed box, which must not be empty.
    #[inline]
    pub(crate) fn transform_bounds(&self, bounds: Aabb) -> Aabb {
        let [low, high] = [bounds.min, bounds.max].map(|corner| Vector3::from(corner).cast::<f64>());
        aabb_from_center(self.transform_point(0.5 * (low + high)), self.linear.abs() * (0.5 * (high - low)))
    }

    #[inline]
    pub(crate) fn unit_sphere_bounds(&self) -> Aabb {
        aabb_from_center(self.position, Vector3::from_fn(|row, _| self.linear.row(row).norm()))
    }
}

#[inline]
pub(crate) fn to_mat3(matrix: Matrix3<f64>) -> Mat3 {
    Mat3([0, 1, 2].map(|row| vec3(matrix[(row, 0)] as f32, matrix[(row, 1)] as f32, matrix[(row, 2)] as f32)))
}

#[inline]
fn aabb_from_center(centre: Vector3<f64>, half_extent: Vector3<f64>) -> Aabb {
    Aabb { min: (centre - half_extent).map(|x| x as f32).into(), max: (centre + half_extent).map(|x| x as f32).into() }
}

impl Mul for Affine {
    type Output = Self;

    #[inline]
    fn mul(self, rhs: Self) -> Self {
        Self { linear: self.linear * rhs.linear, position: self.transform_point(rhs.position) }
    }
}
