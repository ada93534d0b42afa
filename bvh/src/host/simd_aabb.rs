//! Bounding boxes in SIMD registers, for the builders.

use super::aabb::{Aabb, RELATIVE_ERROR};
use wide::f32x4;

/// A point with any finite value in the fourth lane, so that it can be read from a vertex in one load.
pub type PaddedPoint = f32x4;
pub type PaddedVertices = [PaddedPoint; 3];

/// A bounding box in two SIMD vectors. The fourth lanes are ignored.
#[derive(Clone, Copy)]
pub struct SimdAabb {
    pub min: f32x4,
    pub max: f32x4,
}

impl SimdAabb {
    pub const EMPTY: Self =
        Self { min: f32x4::from_array([f32::INFINITY; 4]), max: f32x4::from_array([f32::NEG_INFINITY; 4]) };

    #[inline(always)]
    pub fn from_point(point: f32x4) -> Self {
        Self { min: point, max: point }
    }

    #[inline(always)]
    pub fn from_triangle([a, b, c]: PaddedVertices) -> Self {
        Self::from_point(a).union(Self::from_point(b)).union(Self::from_point(c))
    }

    #[inline(always)]
    pub fn union(self, other: Self) -> Self {
        Self { min: self.min.fast_min(other.min), max: self.max.fast_max(other.max) }
    }

    #[inline(always)]
    pub fn intersection(self, other: Self) -> Self {
        Self { min: self.min.fast_max(other.min), max: self.max.fast_min(other.max) }
    }

    #[inline(always)]
    pub fn is_empty(self) -> bool {
        self.min.simd_gt(self.max).to_bitmask() & 7 != 0
    }

    #[inline(always)]
    pub fn half_area_or_zero(self) -> f32 {
        if self.is_empty() { 0.0 } else { self.half_area() }
    }

    #[inline(always)]
    pub fn expanded(self, margin: f32) -> Self {
        Self { min: self.min - margin, max: self.max + margin }
    }

    #[inline(always)]
    pub fn doubled_centre(self) -> f32x4 {
        self.min + self.max
    }

    #[inline(always)]
    pub fn extent(self) -> f32x4 {
        self.max - self.min
    }

    #[inline(always)]
    pub fn half_area(self) -> f32 {
        self.aabb().half_area()
    }

    /// Expands the box by the worst rounding error of its contents.
    #[inline(always)]
    pub fn padded(self) -> Self {
        self.expanded(RELATIVE_ERROR * self.aabb().max_abs_coordinate())
    }

    #[inline(always)]
    pub fn aabb(self) -> Aabb {
        let xyz = |[x, y, z, _]: [f32; 4]| [x, y, z];
        Aabb { min: xyz(self.min.to_array()), max: xyz(self.max.to_array()) }
    }
}

impl From<Aabb> for SimdAabb {
    #[inline(always)]
    fn from(Aabb { min, max }: Aabb) -> Self {
        Self { min: [min[0], min[1], min[2], 0.0].into(), max: [max[0], max[1], max[2], 0.0].into() }
    }
}

/// Half the surface area of each of four boxes, from their extents on each axis.
#[inline(always)]
pub fn half_areas([x, y, z]: [f32x4; 3]) -> f32x4 {
    x * y + z * (x + y)
}
