//! The vector operations that differ between instruction sets, and those of any processor.

use super::WIDTH;
use std::array::from_fn;
use wide::{f32x4, f32x8, i16x8, i32x8};

pub type Lanes = [f32; WIDTH];

/// A distance that is not negative, rounded down to the top half of its bits, so that eight fit a small vector.
pub type Key = i16;
/// Beyond any distance.
pub const MISSED: Key = Key::MAX;

#[inline(always)]
pub fn key_of(distance: f32) -> Key {
    (distance.to_bits() >> 16).min(MISSED as u32 - 1) as Key
}

/// For each slot, [`MISSED`] there and zeros elsewhere.
pub const STRIKES: [[Key; WIDTH]; WIDTH] = {
    let (mut rows, mut slot) = ([[0; WIDTH]; WIDTH], 0);
    while slot < WIDTH {
        (rows[slot][slot], slot) = (MISSED, slot + 1);
    }
    rows
};

/// An instruction set. A value of such a type is proof that the processor has it.
pub trait Simd: Copy {
    /// Calls `work` in a function of its own, compiled for these instructions, as is all that is inlined into it.
    fn run<R>(self, work: impl FnOnce() -> R) -> R;

    /// `a * b + c`, which may be fused.
    fn mad4(self, a: f32x4, b: f32x4, c: f32x4) -> f32x4;

    fn mad8(self, a: Lanes, b: f32, c: f32) -> Lanes;

    fn min8(self, a: Lanes, b: Lanes) -> Lanes;

    fn max8(self, a: Lanes, b: Lanes) -> Lanes;

    /// A bit for each lane in which `low <= high`.
    fn at_most(self, low: Lanes, high: Lanes) -> u32;

    /// The key of `enter` where that is at most `leave`, and [`MISSED`] elsewhere.
    fn keys(self, enter: Lanes, leave: Lanes) -> [Key; WIDTH];

    /// Strikes out the least key. Gives it, its slot, and the least that is left.
    fn take_least(self, keys: &mut [Key; WIDTH]) -> (Key, usize, Key);
}

/// What every processor of the target has: SSE2 on x86-64, NEON on AArch64.
#[derive(Clone, Copy)]
pub struct Portable;

impl Simd for Portable {
    #[inline(never)]
    fn run<R>(self, work: impl FnOnce() -> R) -> R {
        work()
    }

    #[inline(always)]
    fn mad4(self, a: f32x4, b: f32x4, c: f32x4) -> f32x4 {
        a * b + c
    }

    #[inline(always)]
    fn mad8(self, a: Lanes, b: f32, c: f32) -> Lanes {
        (f32x8::from(a) * b + c).into()
    }

    #[inline(always)]
    fn min8(self, a: Lanes, b: Lanes) -> Lanes {
        f32x8::from(a).fast_min(b.into()).into()
    }

    #[inline(always)]
    fn max8(self, a: Lanes, b: Lanes) -> Lanes {
        f32x8::from(a).fast_max(b.into()).into()
    }

    #[inline(always)]
    fn at_most(self, low: Lanes, high: Lanes) -> u32 {
        f32x8::from(low).simd_le(f32x8::from(high)).to_bitmask()
    }

    #[inline(always)]
    fn keys(self, enter: Lanes, leave: Lanes) -> [Key; WIDTH] {
        let marked = (f32x8::from(enter) | !f32x8::from(enter).simd_le(f32x8::from(leave))).to_array();
        i16x8::from_i32x8_saturate(i32x8::from(from_fn(|slot| (marked[slot].to_bits() >> 16) as i32))).into()
    }

    #[inline(always)]
    fn take_least(self, keys: &mut [Key; WIDTH]) -> (Key, usize, Key) {
        let all = i16x8::from(*keys);
        let least = all.reduce_min();
        let slot = all.simd_eq(i16x8::splat(least)).to_bitmask().trailing_zeros() as usize % WIDTH;
        let rest = all | i16x8::from(STRIKES[slot]);
        *keys = rest.into();
        (least, slot, rest.reduce_min())
    }
}
