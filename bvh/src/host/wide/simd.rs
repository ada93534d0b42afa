//! The SIMD operations that differ between instruction sets, and their portable implementation.

use super::WIDTH;
use super::vector::Vector;
use std::array::from_fn;
use wide::{f32x4, f32x8, i16x8, i32x8};

pub type Float8 = [f32; WIDTH];

/// A sort key: the top 16 bits of a non-negative distance, so that eight fit in a 128-bit vector.
pub type Key = i16;
/// Greater than the key of any distance.
pub const MISS_KEY: Key = Key::MAX;

#[inline(always)]
pub fn key_of(distance: f32) -> Key {
    (distance.to_bits() >> 16).min(MISS_KEY as u32 - 1) as Key
}

/// Row `i` has [`MISS_KEY`] in slot `i`, and zeros elsewhere.
pub const MISS_MASKS: [[Key; WIDTH]; WIDTH] = {
    let mut rows = [[0; WIDTH]; WIDTH];
    let mut slot = 0;
    while slot < WIDTH {
        rows[slot][slot] = MISS_KEY;
        slot += 1;
    }
    rows
};

/// An instruction set. A value of the type proves that the CPU supports it.
pub trait Simd: Copy {
    /// How many floats a loop should handle together, and a vector of that many.
    const LANES: usize;
    type Vector: Vector;

    /// Calls `work` in a separate function compiled for this instruction set, along with all that is inlined into it.
    fn run<R>(self, work: impl FnOnce() -> R) -> R;

    fn splat(self, value: f32) -> Self::Vector;

    /// Reads the start of `values`.
    fn load(self, values: &[f32]) -> Self::Vector;

    /// `a * b + c`, which may be fused.
    fn mad4(self, a: f32x4, b: f32x4, c: f32x4) -> f32x4;

    fn mad8(self, a: Float8, b: f32, c: f32) -> Float8;

    fn min8(self, a: Float8, b: Float8) -> Float8;

    fn max8(self, a: Float8, b: Float8) -> Float8;

    /// A bit for each lane in which `low <= high`.
    fn le_mask(self, low: Float8, high: Float8) -> u32;

    /// The key of `t_enter` in lanes where `t_enter <= t_exit`, and [`MISS_KEY`] elsewhere.
    fn keys(self, t_enter: Float8, t_exit: Float8) -> [Key; WIDTH];

    /// Replaces the smallest key with [`MISS_KEY`]. Returns that key, its slot, and the smallest remaining key.
    fn pop_min(self, keys: &mut [Key; WIDTH]) -> (Key, usize, Key);
}

/// The target's baseline: SSE2 on x86-64, NEON on AArch64.
#[derive(Clone, Copy)]
pub struct Portable;

impl Simd for Portable {
    const LANES: usize = 8;
    type Vector = f32x8;

    #[inline(never)]
    fn run<R>(self, work: impl FnOnce() -> R) -> R {
        work()
    }

    #[inline(always)]
    fn splat(self, value: f32) -> f32x8 {
        f32x8::splat(value)
    }

    #[inline(always)]
    fn load(self, values: &[f32]) -> f32x8 {
        f32x8::from(*values.first_chunk::<8>().expect("there is a value for each lane"))
    }

    #[inline(always)]
    fn mad4(self, a: f32x4, b: f32x4, c: f32x4) -> f32x4 {
        a * b + c
    }

    #[inline(always)]
    fn mad8(self, a: Float8, b: f32, c: f32) -> Float8 {
        (f32x8::from(a) * b + c).into()
    }

    #[inline(always)]
    fn min8(self, a: Float8, b: Float8) -> Float8 {
        f32x8::from(a).fast_min(b.into()).into()
    }

    #[inline(always)]
    fn max8(self, a: Float8, b: Float8) -> Float8 {
        f32x8::from(a).fast_max(b.into()).into()
    }

    #[inline(always)]
    fn le_mask(self, low: Float8, high: Float8) -> u32 {
        f32x8::from(low).simd_le(f32x8::from(high)).to_bitmask()
    }

    #[inline(always)]
    fn keys(self, t_enter: Float8, t_exit: Float8) -> [Key; WIDTH] {
        let marked = (f32x8::from(t_enter) | !f32x8::from(t_enter).simd_le(f32x8::from(t_exit))).to_array();
        i16x8::from_i32x8_saturate(i32x8::from(from_fn(|slot| (marked[slot].to_bits() >> 16) as i32))).into()
    }

    #[inline(always)]
    fn pop_min(self, keys: &mut [Key; WIDTH]) -> (Key, usize, Key) {
        let all = i16x8::from(*keys);
        let min_key = all.reduce_min();
        let slot = all.simd_eq(i16x8::splat(min_key)).to_bitmask().trailing_zeros() as usize % WIDTH;
        let rest = all | i16x8::from(MISS_MASKS[slot]);
        *keys = rest.into();
        (min_key, slot, rest.reduce_min())
    }
}
