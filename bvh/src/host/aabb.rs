//! Axis-aligned bounding boxes.

use super::simd_aabb::{PaddedPoint, SimdAabb};
use crate::ray::{Ray, max_abs_component};
use std::array::from_fn;
use tandem_intrinsics::{max, min};

/// A generous bound on the rounding error of the box and triangle tests, relative to a coordinate's magnitude.
pub(crate) const RELATIVE_ERROR: f32 = 4.0 * f32::EPSILON;

/// An axis-aligned bounding box.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Aabb {
    pub min: [f32; 3],
    pub max: [f32; 3],
}

impl Aabb {
    pub const EMPTY: Self = Self { min: [f32::INFINITY; 3], max: [f32::NEG_INFINITY; 3] };

    #[inline]
    pub fn from_points(points: impl IntoIterator<Item = [f32; 3]>) -> Self {
        points.into_iter().fold(Self::EMPTY, |bounds, point| bounds.union(Self { min: point, max: point }))
    }

    /// A SIMD version of `from_points`.
    #[inline]
    pub fn from_padded_points(points: impl Iterator<Item = PaddedPoint>) -> Self {
        points.fold(SimdAabb::EMPTY, |bounds, point| bounds.union(SimdAabb::from_point(point))).aabb()
    }

    #[inline]
    pub fn union(self, other: Self) -> Self {
        Self { min: from_fn(|i| min(self.min[i], other.min[i])), max: from_fn(|i| max(self.max[i], other.max[i])) }
    }

    pub fn is_empty(&self) -> bool {
        self.min[0] > self.max[0]
    }

    #[inline]
    pub fn centre(&self) -> [f32; 3] {
        from_fn(|i| 0.5 * (self.min[i] + self.max[i]))
    }

    #[inline]
    pub fn extent(&self) -> [f32; 3] {
        from_fn(|i| self.max[i] - self.min[i])
    }

    pub fn corners(&self) -> [[f32; 3]; 8] {
        from_fn(|corner| from_fn(|i| if corner >> i & 1 == 0 { self.min[i] } else { self.max[i] }))
    }

    #[inline]
    pub fn max_abs_coordinate(&self) -> f32 {
        max(max_abs_component(self.min), max_abs_component(self.max))
    }

    #[inline]
    pub fn expanded(&self, margin: f32) -> Self {
        Self { min: self.min.map(|x| x - margin), max: self.max.map(|x| x + margin) }
    }

    #[inline]
    pub fn half_area(&self) -> f32 {
        let [x, y, z] = self.extent();
        x * y + z * (x + y)
    }

    /// The slab test. It errs towards a hit.
    #[inline(always)]
    pub fn is_hit_by(&self, ray: &Ray) -> bool {
        let mut t_enter = 0.0;
        let mut t_exit = ray.t_max;
        for (axis, inverse) in ray.inverse_direction().into_iter().enumerate() {
            let to_min = (self.min[axis] - ray.origin[axis]) * inverse;
            let to_max = (self.max[axis] - ray.origin[axis]) * inverse;
            t_enter = max(t_enter, min(to_min, to_max));
            t_exit = min(t_exit, max(to_min, to_max));
        }
        t_enter <= t_exit * (1.0 + 4.0 * RELATIVE_ERROR)
    }
}
