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

/// # Safety
/// `from` must be valid to read.
#[inline(always)]
pub(crate) unsafe fn load_read_only<T: Copy>(from: *const T) -> T {
    // SAFETY: the caller's promise.
    unsafe { *from }
}
