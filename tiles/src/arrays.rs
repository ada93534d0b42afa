use rayon::prelude::*;
use std::sync::Arc;

/// Elements in one task.
const CHUNK: usize = 8192;

/// An array for a snapshot, written once and in parallel. Collecting a `Vec` would copy it again, on one thread.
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
