//! GPU implementations of the intrinsics. Division, roots and exponentials are accurate to about 2 ulp.

pub use crate::simt::no_hoist;
pub(crate) use crate::simt::store as store_quad;
use core::arch::{asm, nvptx};
use core::mem::MaybeUninit;

macro_rules! instructions {
    ($type:ty: $($name:ident($($argument:ident),+) = $text:literal;)+) => {$(
        #[inline(always)]
        pub fn $name($($argument: $type),+) -> $type {
            let result;
            // SAFETY: the instruction touches only these registers.
            unsafe { asm!($text, out(reg32) result, $(in(reg32) $argument,)+ options(pure, nomem, nostack)) };
            result
        }
    )+};
}

instructions! {
    f32:
    div(a, b) = "div.approx.ftz.f32 {}, {}, {};";
    rcp(x) = "rcp.approx.ftz.f32 {}, {};";
    sqrt(x) = "sqrt.approx.ftz.f32 {}, {};";
    rsqrt(x) = "rsqrt.approx.ftz.f32 {}, {};";
    exp2(x) = "ex2.approx.ftz.f32 {}, {};";
}

// The compiler would use several instructions for each of these.
instructions! {
    i32:
    integer_min(a, b) = "min.s32 {}, {}, {};";
    integer_max(a, b) = "max.s32 {}, {}, {};";
}

instructions! {
    u32:
    highest_bit(bits) = "bfind.u32 {}, {};";
    low_bits(bits, count) = "bfe.u32 {}, {}, 0, {};";
}

#[inline(always)]
pub fn mad(a: f32, b: f32, c: f32) -> f32 {
    core::f32::math::mul_add(a, b, c)
}

#[inline(always)]
pub fn min(a: f32, b: f32) -> f32 {
    a.min(b)
}

#[inline(always)]
pub fn max(a: f32, b: f32) -> f32 {
    a.max(b)
}

#[inline(always)]
pub fn exp(x: f32) -> f32 {
    exp2(x * core::f32::consts::LOG2_E)
}

#[inline(always)]
pub fn floor(x: f32) -> f32 {
    core::f32::math::floor(x)
}

/// Permutes the byte into a float's mantissa, which has four times the throughput of an int-to-float conversion.
#[inline(always)]
pub fn byte_as_float<const INDEX: u32>(word: u32, filler: u32) -> f32 {
    let result;
    // SAFETY: the instruction touches only these registers.
    unsafe {
        asm!(
            "prmt.b32 {}, {}, {}, {};",
            out(reg32) result, in(reg32) word, in(reg32) filler, const 0x7707 | INDEX << 4,
            options(pure, nomem, nostack),
        )
    };
    result
}

#[inline(always)]
pub fn features() -> u32 {
    let bits;
    // SAFETY: as above.
    unsafe { asm!("mov.b32 {}, 0xffffffff; // features", out(reg32) bits, options(pure, nomem, nostack)) };
    bits
}

/// Aborts the launch with an error.
#[inline(always)]
pub fn trap() -> ! {
    // SAFETY: a trap has no preconditions.
    unsafe { nvptx::trap() }
}

/// Loads through the read-only cache, 16 bytes at a time if `T` is aligned for that. Dereferencing a pointer held in a
/// struct would give a slower generic load. Fields that the caller does not use are not loaded.
///
/// # Safety
/// `src` must be valid for reads, and in global memory that nothing writes during the launch.
#[inline(always)]
pub unsafe fn load_read_only<T: Copy>(src: *const T) -> T {
    const { assert!(align_of::<T>() >= 4) };
    let mut value = MaybeUninit::<T>::uninit();
    let src = src.cast::<u32>();
    let dst = value.as_mut_ptr().cast::<u32>();
    let words = size_of::<T>() / 4;
    // SAFETY: the loops copy exactly the words of one `T`, each load aligned as `T` is. The memory is constant,
    // so the loads are pure functions of the address.
    unsafe {
        if align_of::<T>() >= 16 {
            for quad in 0..words / 4 {
                let (a, b, c, d);
                asm!(
                    "ld.global.nc.v4.b32 {{{}, {}, {}, {}}}, [{}];",
                    out(reg32) a, out(reg32) b, out(reg32) c, out(reg32) d, in(reg64) src.add(4 * quad),
                    options(pure, readonly, nostack),
                );
                dst.add(4 * quad).cast::<[u32; 4]>().write([a, b, c, d]);
            }
        } else {
            for word in 0..words {
                let a;
                asm!("ld.global.nc.b32 {}, [{}];", out(reg32) a, in(reg64) src.add(word), options(pure, readonly, nostack));
                dst.add(word).write(a);
            }
        }
        value.assume_init()
    }
}

/// Does nothing: other warps hide the latency.
#[inline(always)]
pub fn prefetch<T>(_address: *const T) {}
