//! The intrinsics on a CPU.

/// `a * b + c`, fused only where the whole target has it: elsewhere `mul_add` is a library call.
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

/// One byte of a word, from the lowest on, plus [`crate::BYTE_BIAS`]. The top byte of `filler` has to be
/// [`crate::FILLER_BYTE`]: as a constant, that would cost a GPU a second instruction.
#[inline(always)]
pub fn byte_as_float<const INDEX: u32>(word: u32, filler: u32) -> f32 {
    let [.., filler] = filler.to_le_bytes();
    f32::from_le_bytes([filler, word.to_le_bytes()[INDEX as usize], filler, filler])
}

/// A bit for each feature that the kernels are compiled with.
#[inline(always)]
pub const fn features() -> u32 {
    u32::MAX
}

/// # Safety
/// `from` must be valid to read.
#[inline(always)]
pub unsafe fn load_read_only<T: Copy>(src: *const T) -> T {
    // SAFETY: the caller's promise.
    unsafe { *src }
}

/// # Safety
/// `to` must be valid to write, aligned to 16 bytes, and on a GPU in global memory.
#[inline(always)]
pub unsafe fn store_quad(dst: *mut [u32; 4], words: [u32; 4]) {
    // SAFETY: the caller's promise.
    unsafe { *dst = words };
}

/// The same number. A GPU does not move what is worked out from it out of a loop, where that would take up registers.
#[inline(always)]
pub fn no_hoist(value: u32) -> u32 {
    value
}
