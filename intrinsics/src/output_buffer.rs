//! A write-only array that both the CPU and the GPU kernels can store to.

use core::marker::PhantomData;
use core::sync::atomic::AtomicU32;

/// A write-only array of records of `QUADS` times 16 bytes, in the memory of whichever device runs the kernels.
///
/// Any thread may store. On a CPU each word is stored atomically, so two threads that store to one record may mix their
/// words, but do not race.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct OutputBuffer<'a, const QUADS: usize> {
    start: *mut [[u32; 4]; QUADS],
    len: u32,
    borrow: PhantomData<&'a [AtomicU32]>,
}

// SAFETY: it is used like a shared slice of atomics.
unsafe impl<const QUADS: usize> Send for OutputBuffer<'_, QUADS> {}
// SAFETY: as for `Send`.
unsafe impl<const QUADS: usize> Sync for OutputBuffer<'_, QUADS> {}

impl<const QUADS: usize> OutputBuffer<'_, QUADS> {
    pub const EMPTY: Self = Self { start: core::ptr::null_mut(), len: 0, borrow: PhantomData };

    /// # Safety
    /// Whenever this buffer or a copy of it is stored to, `start` must point to `len` writable records, aligned to 16
    /// bytes, in the memory of the device that stores. Nothing else may access them meanwhile, other than atomically.
    pub unsafe fn new(start: *mut [[u32; 4]; QUADS], len: u32) -> Self {
        Self { start, len, borrow: PhantomData }
    }

    /// Stores a record. An index that is out of range stores nothing.
    #[inline(always)]
    pub fn set(&self, index: u32, record: [[u32; 4]; QUADS]) {
        if index < self.len {
            for (quad, &words) in record.iter().enumerate() {
                // SAFETY: the record is in range, and `new` requires the rest.
                unsafe { crate::store_quad(self.start.add(index as usize).cast::<[u32; 4]>().add(quad), words) };
            }
        }
    }
}
