//! The AVX2 and AVX-512 implementations of [`Simd`].

use super::WIDTH;
use super::avx_vector::AvxVector;
use super::simd::{Float8, Key, MISS_MASKS, Simd};
use super::vector::Vector;
use bytemuck::must_cast as cast;
use std::arch::x86_64::*;
use wide::f32x4;

/// AVX with vectors of `LANES` floats. Its operations are fast only when inlined into [`Simd::run`].
#[derive(Clone, Copy)]
pub struct Avx<const LANES: usize>(());

/// AVX2 with FMA.
pub type Avx2 = Avx<8>;
/// AVX-512, which gives the same results as [`Avx2`]. Packets and loops over lanes use its wider vectors.
pub type Avx512 = Avx<16>;

impl Avx2 {
    pub fn detect() -> Option<Self> {
        let has_avx2_fma = is_x86_feature_detected!("avx2") && is_x86_feature_detected!("fma");
        (has_avx2_fma && is_x86_feature_detected!("bmi1") && is_x86_feature_detected!("bmi2")).then_some(Self(()))
    }
}

impl Avx512 {
    /// Requiring VBMI2 and GFNI leaves out Skylake, which lowers its clock for wide vectors.
    pub fn detect() -> Option<Self> {
        let has_base = is_x86_feature_detected!("avx512f") && is_x86_feature_detected!("avx512vl");
        let has_types = is_x86_feature_detected!("avx512dq") && is_x86_feature_detected!("avx512bw");
        let is_recent = is_x86_feature_detected!("avx512vbmi2") && is_x86_feature_detected!("gfni");
        (Avx2::detect().is_some() && has_base && has_types && is_recent).then_some(Self(()))
    }
}

impl<const LANES: usize> Simd for Avx<LANES>
where
    AvxVector<LANES>: Vector,
{
    const LANES: usize = LANES;
    type Vector = AvxVector<LANES>;

    #[inline(always)]
    fn run<R>(self, work: impl FnOnce() -> R) -> R {
        #[inline(never)]
        #[target_feature(enable = "avx2,fma,bmi1,bmi2,popcnt")]
        fn with_avx2<R>(work: impl FnOnce() -> R) -> R {
            work()
        }
        #[inline(never)]
        #[target_feature(enable = "avx2,fma,bmi1,bmi2,popcnt,avx512f,avx512vl,avx512dq,avx512bw,avx512vbmi2,gfni")]
        fn with_avx512<R>(work: impl FnOnce() -> R) -> R {
            work()
        }
        // SAFETY: `self` exists only if its `detect` found these features.
        unsafe { if const { LANES == 16 } { with_avx512(work) } else { with_avx2(work) } }
    }

    #[inline(always)]
    fn splat(self, value: f32) -> Self::Vector {
        self.load(&[value; LANES])
    }

    #[inline(always)]
    fn load(self, values: &[f32]) -> Self::Vector {
        // SAFETY: `self` proves that the CPU supports this set.
        unsafe { AvxVector::new(*values.first_chunk().expect("there is a value for each lane")) }
    }

    #[inline(always)]
    fn mad4(self, a: f32x4, b: f32x4, c: f32x4) -> f32x4 {
        // SAFETY: `self` proves AVX2 and FMA support.
        unsafe { cast(_mm_fmadd_ps(cast(a), cast(b), cast(c))) }
    }

    #[inline(always)]
    fn mad8(self, a: Float8, b: f32, c: f32) -> Float8 {
        // SAFETY: `self` proves AVX2 and FMA support.
        unsafe { cast(_mm256_fmadd_ps(cast(a), _mm256_set1_ps(b), _mm256_set1_ps(c))) }
    }

    #[inline(always)]
    fn min8(self, a: Float8, b: Float8) -> Float8 {
        // SAFETY: `self` proves AVX2 support.
        unsafe { cast(_mm256_min_ps(cast(a), cast(b))) }
    }

    #[inline(always)]
    fn max8(self, a: Float8, b: Float8) -> Float8 {
        // SAFETY: `self` proves AVX2 support.
        unsafe { cast(_mm256_max_ps(cast(a), cast(b))) }
    }

    #[inline(always)]
    fn le_mask(self, low: Float8, high: Float8) -> u32 {
        // SAFETY: `self` proves AVX2 support.
        unsafe { _mm256_movemask_ps(_mm256_cmp_ps::<_CMP_LE_OQ>(cast(low), cast(high))) as u32 }
    }

    #[inline(always)]
    fn keys(self, t_enter: Float8, t_exit: Float8) -> [Key; WIDTH] {
        // SAFETY: `self` proves AVX2 support.
        unsafe {
            let missed = _mm256_cmp_ps::<_CMP_NLE_UQ>(cast(t_enter), cast(t_exit));
            let keys = _mm256_srli_epi32::<16>(cast(_mm256_or_ps(cast(t_enter), missed)));
            cast(_mm_packs_epi32(_mm256_castsi256_si128(keys), _mm256_extracti128_si256::<1>(keys)))
        }
    }

    #[inline(always)]
    fn pop_min(self, keys: &mut [Key; WIDTH]) -> (Key, usize, Key) {
        // SAFETY: `self` proves AVX2 support.
        unsafe {
            let min_key = _mm_cvtsi128_si32(_mm_minpos_epu16(cast(*keys)));
            let slot = (min_key >> 16) as usize % WIDTH;
            let rest = _mm_or_si128(cast(*keys), cast(MISS_MASKS[slot]));
            *keys = cast(rest);
            (min_key as Key, slot, _mm_cvtsi128_si32(_mm_minpos_epu16(rest)) as Key)
        }
    }
}
