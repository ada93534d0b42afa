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

#[inline(always)]
pub fn exp(x: f32) -> f32 {
    x.exp()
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
