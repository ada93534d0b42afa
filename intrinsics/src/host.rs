//! CPU implementations of the intrinsics.

use core::sync::atomic::{AtomicU32, Ordering::Relaxed};

/// `a * b + c`. Fused only if the baseline target has FMA: elsewhere `mul_add` is a library call.
#[inline(always)]
pub fn mad(a: f32, b: f32, c: f32) -> f32 {
    if cfg!(any(target_feature = "fma", target_arch = "aarch64")) { a.mul_add(b, c) } else { a * b + c }
}

/// The smaller number, in one instruction. If `a` is NaN the result is `b`.
#[inline(always)]
pub fn min(a: f32, b: f32) -> f32 {
    if a < b { a } else { b }
}

/// The larger number, in one instruction. If `a` is NaN the result is `b`.
#[inline(always)]
pub fn max(a: f32, b: f32) -> f32 {
    if a > b { a } else { b }
}

#[inline(always)]
pub fn div(a: f32, b: f32) -> f32 {
    a / b
}

#[inline(always)]
pub fn rcp(x: f32) -> f32 {
    1.0 / x
}

#[inline(always)]
pub fn sqrt(x: f32) -> f32 {
    x.sqrt()
}

#[inline(always)]
pub fn rsqrt(x: f32) -> f32 {
    1.0 / x.sqrt()
}

/// `2^k exp(r)`, with a polynomial for `exp(r)`. Unlike a library call, it vectorises. Its relative error is below 1e-6.
#[inline(always)]
pub fn exp(x: f32) -> f32 {
    const LN_2_HIGH: f32 = 355.0 / 512.0;
    const LN_2_LOW: f32 = -2.121_944_4e-4;
    // Adding this rounds to an integer, which it leaves in the low bits of the mantissa.
    const ROUNDER: f32 = 12_582_912.0;
    // At the lower bound the exponent's bits are 0, and so is the result.
    let x = min(max(x, -88.0), 88.0);
    let rounded = mad(x, core::f32::consts::LOG2_E, ROUNDER);
    let k = rounded - ROUNDER;
    let r = mad(k, -LN_2_LOW, mad(k, -LN_2_HIGH, x));
    let mut series = 1.0 / 720.0;
    for coefficient in [1.0 / 120.0, 1.0 / 24.0, 1.0 / 6.0, 0.5, 1.0, 1.0] {
        series = mad(series, r, coefficient);
    }
    series * f32::from_bits(rounded.to_bits().wrapping_add(127) << 23)
}

#[inline(always)]
pub fn floor(x: f32) -> f32 {
    x.floor()
}

/// Byte `INDEX` of `word` (0 is the lowest) as a float, plus [`crate::BYTE_BIAS`]. The top byte of `filler` must be
/// [`crate::FILLER_BYTE`]; it is an argument because a constant would cost a GPU a second instruction.
#[inline(always)]
pub fn byte_as_float<const INDEX: u32>(word: u32, filler: u32) -> f32 {
    let [.., filler] = filler.to_le_bytes();
    f32::from_le_bytes([filler, word.to_le_bytes()[INDEX as usize], filler, filler])
}

/// The mask of features that the kernels are compiled with: on a CPU, all of them.
#[inline(always)]
pub const fn features() -> u32 {
    u32::MAX
}

/// # Safety
/// `src` must be valid for reads.
#[inline(always)]
pub unsafe fn load_read_only<T: Copy>(src: *const T) -> T {
    // SAFETY: guaranteed by the caller.
    unsafe { *src }
}

/// # Safety
/// `dst` must be valid for writes, aligned to 16 bytes and, on a GPU, in global memory. Any concurrent access to it
/// must be atomic.
#[inline(always)]
pub(crate) unsafe fn store_quad(dst: *mut [u32; 4], words: [u32; 4]) {
    for (index, word) in words.into_iter().enumerate() {
        // SAFETY: guaranteed by the caller.
        unsafe { AtomicU32::from_ptr(dst.cast::<u32>().add(index)) }.store(word, Relaxed);
    }
}

/// Returns `value`. On a GPU it is an optimisation barrier: what is computed from the result is not hoisted out of
/// loops, where it would occupy registers.
#[inline(always)]
pub fn no_hoist(value: u32) -> u32 {
    value
}

#[inline(always)]
pub fn integer_min(a: i32, b: i32) -> i32 {
    a.min(b)
}

#[inline(always)]
pub fn integer_max(a: i32, b: i32) -> i32 {
    a.max(b)
}

/// The index of the highest set bit. There must be one.
#[inline(always)]
pub fn highest_bit(bits: u32) -> u32 {
    31u32.wrapping_sub(bits.leading_zeros())
}

/// The lowest `count` bits, where `count` is below 32.
#[inline(always)]
pub fn low_bits(bits: u32, count: u32) -> u32 {
    bits & !(u32::MAX << count)
}

/// Prefetches a cache line. The address need not be valid.
#[inline(always)]
pub fn prefetch<T>(_address: *const T) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: a prefetch never faults, and every x86-64 CPU supports it.
    unsafe {
        core::arch::x86_64::_mm_prefetch::<{ core::arch::x86_64::_MM_HINT_T0 }>(_address.cast());
    }
}

#[cfg(test)]
mod tests {
    use super::exp;

    #[test]
    fn exp_matches_the_library() {
        for step in -8700..8700 {
            let x = step as f32 * 0.01;
            assert!((exp(x) / x.exp() - 1.0).abs() < 1e-6, "{x}");
        }
        assert_eq!([exp(0.0), exp(-100.0), exp(f32::NEG_INFINITY)], [1.0, 0.0, 0.0]);
    }
}
