//! A read-only array that both the CPU and the GPU kernels can index.

use core::marker::PhantomData;

/// A read-only array in the memory of whichever device runs the kernels. Like a slice, it borrows that memory for `'a`.
#[derive(Debug, Clone, Copy, PartialEq)]
#[repr(C, align(16))]
pub struct Buffer<'a, T> {
    start: *const T,
    len: u32,
    borrow: PhantomData<&'a [T]>,
}

// SAFETY: a buffer only reads, and `new` requires that nothing writes its memory.
unsafe impl<T: Sync> Send for Buffer<'_, T> {}
// SAFETY: as for `Send`.
unsafe impl<T: Sync> Sync for Buffer<'_, T> {}

impl<'a, T: Copy> Buffer<'a, T> {
    pub const EMPTY: Self = Self { start: core::ptr::null(), len: 0, borrow: PhantomData };

    /// # Safety
    /// Whenever this buffer or a copy of it is read, `start` must point to `len` values that nothing writes,
    /// in the memory of the device that reads. Before it is handed to safe code, shorten `'a` to the life of that memory.
    pub unsafe fn new(start: *const T, len: u32) -> Self {
        Self { start, len, borrow: PhantomData }
    }

    /// A buffer for the CPU to read.
    #[cfg(not(target_arch = "nvptx64"))]
    pub fn from_slice(values: &'a [T]) -> Self {
        Self { start: values.as_ptr(), len: values.len() as u32, borrow: PhantomData }
    }

    #[inline(always)]
    pub fn len(&self) -> u32 {
        self.len
    }

    #[inline(always)]
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// Bounds-checked on the host only. On a GPU, the `unsafe` launch guarantees that the scene's indices are valid.
    #[inline(always)]
    pub fn get(&self, index: u32) -> T {
        #[cfg(not(target_arch = "nvptx64"))]
        assert!(index < self.len, "buffer index out of range");
        // SAFETY: the index is in range (see above), and `new` requires the memory to be valid.
        unsafe { crate::load_read_only(self.start.add(index as usize)) }
    }

    /// `N` elements in a row, with one bounds check.
    #[inline(always)]
    pub fn get_run<const N: usize>(&self, first: u32) -> [T; N] {
        #[cfg(not(target_arch = "nvptx64"))]
        assert!(first as usize + N <= self.len as usize, "buffer index out of range");
        // SAFETY: as in `get`.
        unsafe { crate::load_read_only(self.start.add(first as usize).cast()) }
    }

    /// The index need not be in range.
    #[inline(always)]
    pub fn prefetch(&self, index: u32) {
        crate::prefetch(self.start.wrapping_add(index as usize));
    }

    /// Loads one field of an element, at a byte offset known only at run time. Indexing into a copy of the element
    /// would spill it to local memory on a GPU.
    ///
    /// # Safety
    /// A `T` must hold a `P` at byte `offset`.
    #[inline(always)]
    pub unsafe fn get_field<P: Copy>(&self, index: u32, offset: usize) -> P {
        #[cfg(not(target_arch = "nvptx64"))]
        assert!(index < self.len, "buffer index out of range");
        // SAFETY: as in `get`; the caller guarantees the offset.
        unsafe { crate::load_read_only(self.start.add(index as usize).byte_add(offset).cast()) }
    }
}
