//! Structure-of-arrays storage for any plain type. The compiler auto-vectorises a loop that gets a value from each
//! lane, does arithmetic and sets the result, so the kernels need no separate SIMD version.

use bytemuck::{Pod, Zeroable};
use std::array::from_fn;
use std::marker::PhantomData;
use std::mem::{MaybeUninit, transmute_copy};
use std::ptr;
use tandem_bvh::wide::Simd;
use wide::f32x4;

pub const LANES: usize = 64;

type Word = MaybeUninit<u32>;

/// [`LANES`] values of `WORDS` words each, stored word by word.
#[repr(C, align(64))]
pub struct Soa<T, const WORDS: usize> {
    words: [[Word; LANES]; WORDS],
    values: PhantomData<T>,
}

// SAFETY: the words may hold anything, and zeros make a valid `T` in every lane.
unsafe impl<T: Zeroable, const WORDS: usize> Zeroable for Soa<T, WORDS> {}

/// The [`Soa`] type for a value type.
macro_rules! soa {
    ($value:ty) => { $crate::soa::Soa<$value, { size_of::<$value>() / 4 }> };
}
pub(crate) use soa;

/// Calls `step` for the first `len` lanes, rounded up to a whole vector.
#[inline(always)]
pub fn for_each_lane<S: Simd>(_: S, len: usize, mut step: impl FnMut(usize)) {
    let vectors = LANES / S::LANES;
    for vector in 0..len.div_ceil(S::LANES).min(vectors) {
        for lane in 0..S::LANES {
            step(vector % vectors * S::LANES + lane);
        }
    }
}

impl<T: Copy, const WORDS: usize> Soa<T, WORDS> {
    #[inline(always)]
    pub fn get(&self, lane: usize) -> T {
        const { assert!(size_of::<T>() == 4 * WORDS) };
        let mut words = [Word::uninit(); WORDS];
        for (word, column) in words.iter_mut().zip(&self.words) {
            *word = column[lane];
        }
        // SAFETY: these are the words of a valid `T`: either `set` wrote them, or they are the initial zeros.
        unsafe { transmute_copy(&words) }
    }

    /// Reads only the field that starts at word `first`.
    ///
    /// # Safety
    /// The value's words from `first` on must hold a `P`, or be the initial zeros.
    #[inline(always)]
    pub unsafe fn get_field<P: Pod>(&self, lane: usize, first: usize) -> P {
        let mut words = [Word::uninit(); WORDS];
        for (word, column) in words.iter_mut().zip(&self.words[first..]) {
            *word = column[lane];
        }
        // SAFETY: guaranteed by the caller.
        unsafe { transmute_copy(&words) }
    }

    /// Writes only the value's first `count` words.
    ///
    /// # Safety
    /// Whatever the other words hold, they must make a valid `T` together with these.
    #[inline(always)]
    pub unsafe fn set_prefix(&mut self, lane: usize, value: &T, count: usize) {
        const { assert!(size_of::<T>() == 4 * WORDS && align_of::<T>() == 4) };
        // SAFETY: the sizes and alignments are equal, and a `Word` may hold any bytes, including padding.
        let words = unsafe { &*ptr::from_ref(value).cast::<[Word; WORDS]>() };
        for (word, column) in words.iter().zip(&mut self.words).take(count) {
            column[lane] = *word;
        }
    }

    #[inline(always)]
    pub fn set(&mut self, lane: usize, value: T) {
        const { assert!(size_of::<T>() == 4 * WORDS) };
        // SAFETY: the sizes are equal, and a `Word` may hold any bytes, including padding.
        let words: [Word; WORDS] = unsafe { transmute_copy(&value) };
        for (word, column) in words.iter().zip(&mut self.words) {
            column[lane] = *word;
        }
    }
}

/// The offset of each group of four words. The last group may overlap the one before.
#[inline(always)]
fn quad_offsets<T, const WORDS: usize>() -> impl Iterator<Item = usize> {
    const { assert!(size_of::<T>() == 4 * WORDS && WORDS >= 4) };
    (0..WORDS.div_ceil(4)).map(|quad| (4 * quad).min(WORDS - 4))
}

/// Conversion between AoS and SoA by 4×4 transposes, which round the number of lanes up to a multiple of four.
impl<T: Pod, const WORDS: usize> Soa<T, WORDS> {
    #[inline(always)]
    pub fn load<'a>(&mut self, len: usize, value: impl Fn(usize) -> &'a T)
    where
        T: 'a,
    {
        for first in (0..len.min(LANES)).step_by(4) {
            let rows: [*const T; 4] = from_fn(|lane| ptr::from_ref(value((first + lane).min(len - 1))));
            for word in quad_offsets::<T, WORDS>() {
                // SAFETY: four words from `word` on are in bounds, both in a value and in `self`, and a `Pod` has
                // no padding.
                unsafe {
                    let read = |lane: usize| rows[lane].cast::<f32>().add(word).cast::<f32x4>().read_unaligned();
                    for (offset, column) in
                        f32x4::transpose([read(0), read(1), read(2), read(3)]).into_iter().enumerate()
                    {
                        self.words[word + offset].as_mut_ptr().add(first).cast::<f32x4>().write(column);
                    }
                }
            }
        }
    }

    /// Appends to `output` the values in the first `len` lanes that satisfy `predicate`.
    #[inline(always)]
    pub fn append_filtered(&self, len: usize, output: &mut Vec<T>, predicate: impl Fn(&T) -> bool) {
        output.reserve(LANES + 1);
        let mut end = output.len();
        for first in (0..len.min(LANES)).step_by(4) {
            // A rejected value is overwritten by the next, or lies beyond the final length.
            let rows: [*mut T; 4] = from_fn(|lane| {
                let row = end;
                let is_kept = (first + lane < len) & predicate(&self.get((first + lane) % LANES));
                end += usize::from(is_kept);
                output.as_mut_ptr().wrapping_add(row)
            });
            for word in quad_offsets::<T, WORDS>() {
                // SAFETY: as in `load`, and `output` has capacity for every lane.
                unsafe {
                    let read = |offset: usize| self.words[word + offset].as_ptr().add(first).cast::<f32x4>().read();
                    for (row, words) in rows.into_iter().zip(f32x4::transpose([read(0), read(1), read(2), read(3)])) {
                        row.cast::<f32>().add(word).cast::<f32x4>().write_unaligned(words);
                    }
                }
            }
        }
        // SAFETY: every element below `end` was written in full.
        unsafe { output.set_len(end) };
    }
}
