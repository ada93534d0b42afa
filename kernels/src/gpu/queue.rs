//! Wavefront queues: reading, writing, warp-compacted appends, and work fetching for persistent warps.

use crate::launch::{IndexLists, Queue, QueueCounters};
use bytemuck::Pod;
use core::mem::MaybeUninit;
use tandem_intrinsics::load_read_only;
use tandem_intrinsics::simt::{Ballot, WARP_SIZE, Warp, increment, load, load_word, no_hoist, store, store_word};

#[derive(Clone, Copy)]
#[repr(C, align(16))]
struct Aligned<T>(T);

impl<T: Pod> Queue<T> {
    const CHUNKS: usize = Self::RECORD_BYTES / 16;

    #[inline(always)]
    fn chunk(&self, index: u32, chunk: usize) -> *mut [u32; 4] {
        self.start.wrapping_add(Self::offset(index) as usize).wrapping_add(chunk * WARP_SIZE as usize)
    }

    /// Reads a record through the read-only cache.
    ///
    /// # Safety
    /// An earlier kernel must have written the record, and this kernel must not write to the queue.
    #[inline(always)]
    pub unsafe fn get(&self, index: u32) -> T {
        // SAFETY: guaranteed by the caller.
        unsafe { self.assemble(index, |chunk| load_read_only(chunk.cast::<Aligned<[u32; 4]>>()).0) }
    }

    /// Reads a record with ordinary loads, which see this thread's writes.
    ///
    /// # Safety
    /// This thread or an earlier kernel must have written the record, and no other thread may write it.
    #[inline(always)]
    pub unsafe fn get_coherent(&self, index: u32) -> T {
        // SAFETY: guaranteed by the caller.
        unsafe { self.assemble(index, |chunk| load(chunk)) }
    }

    /// # Safety
    /// The record must have been written.
    #[inline(always)]
    unsafe fn assemble(&self, index: u32, read: impl Fn(*mut [u32; 4]) -> [u32; 4]) -> T {
        let mut record = MaybeUninit::<Aligned<T>>::uninit();
        // SAFETY: the chunks cover the whole record.
        unsafe {
            for chunk in 0..Self::CHUNKS {
                record.as_mut_ptr().cast::<[u32; 4]>().add(chunk).write(read(self.chunk(index, chunk)));
            }
            record.assume_init().0
        }
    }

    /// # Safety
    /// `index` must be within capacity, and no other thread may access the record.
    #[inline(always)]
    pub unsafe fn set(&self, index: u32, value: T) {
        let mut record = MaybeUninit::<Aligned<T>>::zeroed();
        // SAFETY: guaranteed by the caller. A `Pod` has no padding, and the bytes after it stay zero.
        unsafe {
            record.as_mut_ptr().cast::<T>().write(value);
            for chunk in 0..Self::CHUNKS {
                store(self.chunk(index, chunk), record.as_ptr().cast::<[u32; 4]>().add(chunk).read());
            }
        }
    }

    /// Appends the values of the lanes that have one, compacted, with one atomic per warp. Returns their number.
    ///
    /// # Safety
    /// `counters` must belong to this queue, which must have capacity for the values.
    #[inline(always)]
    pub unsafe fn append(&self, warp: Warp, counters: *mut QueueCounters, value: Option<T>) -> u32 {
        let ballot = warp.vote(value.is_some());
        // SAFETY: guaranteed by the caller. The counter gives each lane a distinct record.
        unsafe {
            let first = warp.fetch_add(&raw mut (*counters).queued, ballot.count());
            if let Some(value) = value {
                self.set(first + ballot.rank(), value);
            }
        }
        ballot.count()
    }

    /// Appends for this lane alone.
    ///
    /// # Safety
    /// As for [`Self::append`].
    #[inline(always)]
    pub unsafe fn push(&self, counters: *mut QueueCounters, value: T) {
        // SAFETY: guaranteed by the caller.
        unsafe { self.set(increment(&raw mut (*counters).queued), value) };
    }
}

impl IndexLists {
    /// A word for a ray that is being traced, which is not 0 if it may cross thin glass. Traversal has no register for
    /// that.
    #[inline(always)]
    pub fn sheet_flag(&self, index: u32) -> *mut u32 {
        self.start.wrapping_add((Self::SHEET_FLAGS * no_hoist(self.capacity) + index) as usize)
    }

    /// Like [`Queue::append`]. Given an `Option`, LLVM would copy the call into a branch for each variant, and so split
    /// the vote.
    ///
    /// # Safety
    /// `counter` must belong to this list, which must have room for the indices.
    #[inline(always)]
    pub unsafe fn append(&self, list: u32, warp: Warp, counter: *mut u32, index: u32, is_included: bool) {
        let ballot = warp.vote(is_included);
        if ballot.count() == 0 {
            return;
        }
        // SAFETY: guaranteed by the caller. The counter gives each lane a distinct entry.
        unsafe {
            let position = warp.fetch_add(counter, ballot.count()) + ballot.rank();
            if is_included {
                store_word(self.start.add((list * self.capacity + position) as usize), index);
            }
        }
    }

    /// Appends for this lane alone.
    ///
    /// # Safety
    /// As for [`Self::append`].
    #[inline(always)]
    pub unsafe fn push(&self, list: u32, counter: *mut u32, index: u32) {
        // SAFETY: guaranteed by the caller.
        unsafe { store_word(self.start.add((list * self.capacity + increment(counter)) as usize), index) };
    }

    /// # Safety
    /// An earlier kernel must have written the entry, and this kernel must not write to the list.
    #[inline(always)]
    pub unsafe fn get(&self, list: u32, position: u32) -> u32 {
        // SAFETY: guaranteed by the caller.
        unsafe { load_read_only(self.start.add((list * self.capacity + position) as usize)) }
    }
}

/// Distributes a queue's indices over the lanes of a launch, each exactly once. A warp reserves 32 at a time, so
/// that it seldom waits on the atomic counter.
pub struct WorkFetcher {
    /// The warp's next reserved index. At a multiple of 32, it has none left.
    next: u32,
    is_empty: bool,
    counters: *mut QueueCounters,
}

impl WorkFetcher {
    /// Fetches the indices of the records that earlier kernels have queued.
    ///
    /// # Safety
    /// `counters` must be in global memory, and this kernel must not append to the queue.
    #[inline(always)]
    pub unsafe fn for_queue(counters: *mut QueueCounters) -> Self {
        // SAFETY: guaranteed by the caller.
        unsafe { Self { next: 0, is_empty: queue_len(counters) == 0, counters } }
    }

    /// Gives an index to each lane in `requests`, while any are left. Other lanes must ignore the result.
    #[inline(always)]
    pub fn fetch(&mut self, warp: Warp, requests: Ballot) -> Option<u32> {
        let reserved = self.next.wrapping_neg() % WARP_SIZE;
        let mut first = self.next;
        if requests.count() > reserved {
            // SAFETY: `for_queue` requires the counter to be in global memory.
            self.next = unsafe { warp.fetch_add(&raw mut (*self.counters).taken, WARP_SIZE) }.wrapping_sub(reserved);
            first = if requests.rank() < reserved { first } else { self.next };
        }
        self.next = self.next.wrapping_add(requests.count());
        // Loading this each time leaves its register to traversal.
        // SAFETY: as above.
        let end = unsafe { load_word(&raw const (*self.counters).queued) };
        self.is_empty = self.next >= end;
        Some(first.wrapping_add(requests.rank())).filter(|&index| index < end)
    }

    #[inline(always)]
    pub fn is_empty(&self) -> bool {
        self.is_empty
    }
}

/// # Safety
/// `counters` must be in global memory, and this kernel must not append to the queue.
#[inline(always)]
pub unsafe fn queue_len(counters: *mut QueueCounters) -> u32 {
    // SAFETY: guaranteed by the caller.
    unsafe { load_read_only(&raw const (*counters).queued) }
}
