/// A read-only array in the memory of whichever device runs the kernels.
#[derive(Debug, Clone, Copy, PartialEq)]
#[repr(C, align(16))]
pub struct Buffer<T> {
    start: *const T,
    len: u32,
}

// SAFETY: a buffer only reads, and `new` requires that nothing writes its memory.
unsafe impl<T: Sync> Send for Buffer<T> {}
// SAFETY: as for `Send`.
unsafe impl<T: Sync> Sync for Buffer<T> {}

impl<T: Copy> Buffer<T> {
    pub const EMPTY: Self = Self { start: core::ptr::null(), len: 0 };

    /// # Safety
    /// Whenever this buffer or a copy of it is read, `start` must point to `len` values that nothing writes,
    /// in the memory of the device that reads.
    pub unsafe fn new(start: *const T, len: u32) -> Self {
        Self { start, len }
    }

    #[inline(always)]
    pub fn len(&self) -> u32 {
        self.len
    }

    #[inline(always)]
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// The host checks the index. A GPU does not: its launch is `unsafe`, and vouches for the scene's indices.
    #[inline(always)]
    pub fn get(&self, index: u32) -> T {
        #[cfg(not(target_arch = "nvptx64"))]
        assert!(index < self.len, "buffer index out of range");
        // SAFETY: the index is in range, as above, and `new` vouches for the memory.
        unsafe { crate::load_read_only(self.start.add(index as usize)) }
    }

    /// A part of a value whose place is known only at run time. Indexing a copy would put that in a GPU's memory.
    ///
    /// # Safety
    /// A `T` must have a `P` so many bytes from its start.
    #[inline(always)]
    pub unsafe fn get_field<P: Copy>(&self, index: u32, offset: usize) -> P {
        #[cfg(not(target_arch = "nvptx64"))]
        assert!(index < self.len, "buffer index out of range");
        // SAFETY: as in `get`, and the caller's promise.
        unsafe { crate::load_read_only(self.start.add(index as usize).byte_add(offset).cast()) }
    }
}
