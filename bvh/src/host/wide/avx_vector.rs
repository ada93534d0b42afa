//! The [`Vector`]s of AVX2 and AVX-512.

use super::vector::{LANE_BITS, Vector};
use bytemuck::must_cast as cast;
use std::arch::x86_64::*;
use std::ops::{Add, Div, Mul, Sub};

/// Invariant: the CPU supports the instruction set that has this many lanes.
#[derive(Clone, Copy)]
pub struct AvxVector<const LANES: usize>([f32; LANES]);

impl<const LANES: usize> AvxVector<LANES> {
    /// # Safety
    /// The CPU must support `Avx<LANES>`.
    #[inline(always)]
    pub unsafe fn new(lanes: [f32; LANES]) -> Self {
        Self(lanes)
    }
}

/// Defines methods that are one intrinsic of two vectors.
macro_rules! binary_methods {
    ($($method:ident = $intrinsic:ident),+) => {$(
        #[inline(always)]
        fn $method(self, other: Self) -> Self {
            // SAFETY: by the type's invariant.
            Self(cast(unsafe { $intrinsic(cast(self.0), cast(other.0)) }))
        }
    )+};
}

macro_rules! operators {
    ($lanes:literal: $($name:ident :: $method:ident = $intrinsic:ident),+) => {$(
        impl $name for AvxVector<$lanes> {
            type Output = Self;

            binary_methods!($method = $intrinsic);
        }
    )+};
}

operators!(8: Add::add = _mm256_add_ps, Sub::sub = _mm256_sub_ps, Mul::mul = _mm256_mul_ps, Div::div = _mm256_div_ps);
operators!(16: Add::add = _mm512_add_ps, Sub::sub = _mm512_sub_ps, Mul::mul = _mm512_mul_ps, Div::div = _mm512_div_ps);

impl Vector for AvxVector<8> {
    binary_methods!(min = _mm256_min_ps, max = _mm256_max_ps);

    #[inline(always)]
    fn mad(self, b: Self, c: Self) -> Self {
        // SAFETY: by the type's invariant.
        Self(cast(unsafe { _mm256_fmadd_ps(cast(self.0), cast(b.0), cast(c.0)) }))
    }

    #[inline(always)]
    fn le(self, other: Self) -> u32 {
        // SAFETY: by the type's invariant.
        unsafe { _mm256_movemask_ps(_mm256_cmp_ps::<_CMP_LE_OQ>(cast(self.0), cast(other.0))) as u32 }
    }

    #[inline(always)]
    fn lt(self, other: Self) -> u32 {
        // SAFETY: by the type's invariant.
        unsafe { _mm256_movemask_ps(_mm256_cmp_ps::<_CMP_LT_OQ>(cast(self.0), cast(other.0))) as u32 }
    }

    #[inline(always)]
    fn bits_lt(self, other: Self) -> u32 {
        // SAFETY: by the type's invariant.
        unsafe { _mm256_movemask_ps(cast(_mm256_cmpgt_epi32(cast(other.0), cast(self.0)))) as u32 }
    }

    #[inline(always)]
    fn select(mask: u32, if_set: Self, if_clear: Self) -> Self {
        // SAFETY: by the type's invariant.
        unsafe {
            let bits = _mm256_and_si256(_mm256_set1_epi32(mask as i32), cast(LANE_BITS));
            let lanes = _mm256_cmpeq_epi32(bits, cast(LANE_BITS));
            Self(cast(_mm256_blendv_ps(cast(if_clear.0), cast(if_set.0), cast(lanes))))
        }
    }

    #[inline(always)]
    fn min_lane(self) -> f32 {
        // SAFETY: by the type's invariant.
        unsafe {
            let [low, high]: [__m128; 2] = cast(self.0);
            let four = _mm_min_ps(low, high);
            let two = _mm_min_ps(four, _mm_movehl_ps(four, four));
            _mm_cvtss_f32(_mm_min_ss(two, _mm_movehdup_ps(two)))
        }
    }

    #[inline(always)]
    fn store(self, values: &mut [f32]) {
        values[..8].copy_from_slice(&self.0);
    }
}

impl Vector for AvxVector<16> {
    binary_methods!(min = _mm512_min_ps, max = _mm512_max_ps);

    #[inline(always)]
    fn mad(self, b: Self, c: Self) -> Self {
        // SAFETY: by the type's invariant.
        Self(cast(unsafe { _mm512_fmadd_ps(cast(self.0), cast(b.0), cast(c.0)) }))
    }

    #[inline(always)]
    fn le(self, other: Self) -> u32 {
        // SAFETY: by the type's invariant.
        unsafe { _mm512_cmp_ps_mask::<_CMP_LE_OQ>(cast(self.0), cast(other.0)).into() }
    }

    #[inline(always)]
    fn lt(self, other: Self) -> u32 {
        // SAFETY: by the type's invariant.
        unsafe { _mm512_cmp_ps_mask::<_CMP_LT_OQ>(cast(self.0), cast(other.0)).into() }
    }

    #[inline(always)]
    fn bits_lt(self, other: Self) -> u32 {
        // SAFETY: by the type's invariant.
        unsafe { _mm512_cmplt_epi32_mask(cast(self.0), cast(other.0)).into() }
    }

    #[inline(always)]
    fn select(mask: u32, if_set: Self, if_clear: Self) -> Self {
        // SAFETY: by the type's invariant.
        Self(cast(unsafe { _mm512_mask_blend_ps(mask as u16, cast(if_clear.0), cast(if_set.0)) }))
    }

    #[inline(always)]
    fn min_lane(self) -> f32 {
        // SAFETY: by the type's invariant.
        unsafe { _mm512_reduce_min_ps(cast(self.0)) }
    }

    #[inline(always)]
    fn store(self, values: &mut [f32]) {
        values[..16].copy_from_slice(&self.0);
    }
}
