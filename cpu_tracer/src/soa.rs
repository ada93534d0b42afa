//! Arrays of structures, stored field by field. A loop that takes a value from each, does arithmetic and puts the result
//! back is one that the compiler turns into vector instructions, so the kernels need no second, vector form.

use std::array::from_fn;
use std::marker::PhantomData;
use std::mem::{MaybeUninit, transmute_copy};
use std::ptr;
use wide::f32x4;

pub const LANES: usize = 64;

type Word = MaybeUninit<u32>;

/// [`LANES`] values of `WORDS` words each. They are made by zeroing their memory, which has to give a valid `T`.
#[repr(C, align(64))]
pub struct Soa<T, const WORDS: usize> {
    words: [[Word; LANES]; WORDS],
    values: PhantomData<T>,
}

/// The [`Soa`] of a type.
macro_rules! soa {
    ($value:ty) => { $crate::soa::Soa<$value, { size_of::<$value>() / 4 }> };
}
pub(crate) use soa;

/// Runs over the first `len` lanes, and on to the end of their last vector.
#[inline(always)]
pub fn for_each_lane(len: usize, mut step: impl FnMut(usize)) {
    for vector in 0..len.div_ceil(8).min(LANES / 8) {
        for lane in 0..8 {
            step(vector % (LANES / 8) * 8 + lane);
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
        // SAFETY: these are the words of a `T`, as `set` leaves them, and as whoever made the columns has vouched.
        unsafe { transmute_copy(&words) }
    }

    /// # Safety
    /// The words of a value from `first` on must hold a `P`, which is smaller than the value.
    #[inline(always)]
    pub unsafe fn get_field<P>(&self, lane: usize, first: usize) -> P {
        let mut words = [Word::uninit(); WORDS];
        for (word, column) in words.iter_mut().zip(&self.words[first..]) {
            *word = column[lane];
        }
        // SAFETY: the caller's promise.
        unsafe { transmute_copy(&words) }
    }

    #[inline(always)]
    pub fn set(&mut self, lane: usize, value: T) {
        // SAFETY: the sizes are equal, and a `Word` may hold any bytes, padding too.
        let words: [Word; WORDS] = unsafe { transmute_copy(&value) };
        for (word, column) in words.iter().zip(&mut self.words) {
            column[lane] = *word;
        }
    }
}

/// # Safety
/// The type must be nothing but 32-bit numbers, at least four.
pub unsafe trait PlainWords: Copy {}

/// Where each four words start. The last four may overlap those before.
#[inline(always)]
fn quad_offsets<const WORDS: usize>() -> impl Iterator<Item = usize> {
    (0..WORDS.div_ceil(4)).map(|quad| (4 * quad).min(WORDS - 4))
}

/// These turn four words of four values at a time, and so go on to the next multiple of four lanes.
impl<T: PlainWords, const WORDS: usize> Soa<T, WORDS> {
    #[inline(always)]
    pub fn load<'a>(&mut self, len: usize, value: impl Fn(usize) -> &'a T)
    where
        T: 'a,
    {
        for first in (0..len.min(LANES)).step_by(4) {
            let rows: [*const T; 4] = from_fn(|lane| ptr::from_ref(value((first + lane).min(len - 1))));
            for word in quad_offsets::<WORDS>() {
                // SAFETY: `word` leaves room for four, in a value as in the columns, and all are numbers.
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

    /// Adds to `kept` those of the first `len` lanes that pass the test.
    #[inline(always)]
    pub fn append_filtered(&self, len: usize, output: &mut Vec<T>, predicate: impl Fn(&T) -> bool) {
        output.reserve(LANES + 1);
        let mut end = output.len();
        for first in (0..len.min(LANES)).step_by(4) {
            // A value that is not kept is written over by the next, or lies beyond the end.
            let rows: [*mut T; 4] = from_fn(|lane| {
                let (row, is_kept) = (end, (first + lane < len) & predicate(&self.get((first + lane) % LANES)));
                end += usize::from(is_kept);
                output.as_mut_ptr().wrapping_add(row)
            });
            for word in quad_offsets::<WORDS>() {
                // SAFETY: as in `load`; and there is room for every lane.
                unsafe {
                    let read = |offset: usize| self.words[word + offset].as_ptr().add(first).cast::<f32x4>().read();
                    for (row, words) in rows.into_iter().zip(f32x4::transpose([read(0), read(1), read(2), read(3)])) {
                        row.cast::<f32>().add(word).cast::<f32x4>().write_unaligned(words);
                    }
                }
            }
        }
        // SAFETY: a whole value was written to each place up to there.
        unsafe { output.set_len(end) };
    }
}
