//! Vectors of an instruction set's full width, which hold one float for each of a group of rays.

use std::ops::{Add, Div, Mul, Sub};
use wide::{f32x8, i32x8};

/// A mask has a bit for each lane, from bit 0. Vectors are made by a [`Simd`](super::Simd).
pub trait Vector: Copy + Add<Output = Self> + Sub<Output = Self> + Mul<Output = Self> + Div<Output = Self> {
    /// `self * b + c`, which may be fused.
    fn mad(self, b: Self, c: Self) -> Self;

    fn min(self, other: Self) -> Self;

    fn max(self, other: Self) -> Self;

    /// The mask of the lanes in which `self <= other`.
    fn le(self, other: Self) -> u32;

    /// The mask of the lanes in which `self < other`.
    fn lt(self, other: Self) -> u32;

    /// Like [`Self::lt`], for the lanes' bits as signed integers.
    fn bits_lt(self, other: Self) -> u32;

    fn select(mask: u32, if_set: Self, if_clear: Self) -> Self;

    fn min_lane(self) -> f32;

    /// Writes it to the start of `values`.
    fn store(self, values: &mut [f32]);
}

/// The bit of a mask that belongs to each of eight lanes.
pub const LANE_BITS: [i32; 8] = [1, 2, 4, 8, 16, 32, 64, 128];

impl Vector for f32x8 {
    #[inline(always)]
    fn mad(self, b: Self, c: Self) -> Self {
        self * b + c
    }

    #[inline(always)]
    fn min(self, other: Self) -> Self {
        self.fast_min(other)
    }

    #[inline(always)]
    fn max(self, other: Self) -> Self {
        self.fast_max(other)
    }

    #[inline(always)]
    fn le(self, other: Self) -> u32 {
        self.simd_le(other).to_bitmask()
    }

    #[inline(always)]
    fn lt(self, other: Self) -> u32 {
        self.simd_lt(other).to_bitmask()
    }

    #[inline(always)]
    fn bits_lt(self, other: Self) -> u32 {
        bytemuck::must_cast::<_, i32x8>(self).simd_lt(bytemuck::must_cast::<_, i32x8>(other)).to_bitmask()
    }

    #[inline(always)]
    fn select(mask: u32, if_set: Self, if_clear: Self) -> Self {
        let bits = i32x8::from(LANE_BITS);
        let lanes: Self = bytemuck::must_cast((i32x8::splat(mask as i32) & bits).simd_eq(bits));
        lanes.select(if_set, if_clear)
    }

    #[inline(always)]
    fn min_lane(self) -> f32 {
        self.to_array().into_iter().fold(f32::INFINITY, tandem_intrinsics::min)
    }

    #[inline(always)]
    fn store(self, values: &mut [f32]) {
        values[..8].copy_from_slice(&self.to_array());
    }
}
