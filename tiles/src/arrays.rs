//! Parallel construction of a snapshot's shared arrays.

use rayon::prelude::*;
use std::sync::Arc;

/// Elements per parallel task.
const CHUNK: usize = 8192;

/// Fills an `Arc<[T]>` in place and in parallel. Collecting into a `Vec` first would cost a single-threaded copy.
#[inline]
pub fn shared_array<T: Send>(len: usize, element: impl Fn(usize) -> T + Sync) -> Arc<[T]> {
    let mut array = Arc::<[T]>::new_uninit_slice(len);
    let slots = Arc::get_mut(&mut array).expect("it has just been made");
    slots.par_chunks_mut(CHUNK).enumerate().for_each(|(chunk, slots)| {
        for (index, slot) in (chunk * CHUNK..len).zip(slots) {
            slot.write(element(index));
        }
    });
    // SAFETY: the chunks cover every slot.
    unsafe { array.assume_init() }
}
