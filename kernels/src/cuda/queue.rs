//! Putting records into queues, and handing them out.

use crate::launch::{Queue, QueueCounters};
use core::mem::MaybeUninit;
use tandem_intrinsics::load_read_only;
use tandem_intrinsics::simt::{Ballot, WARP_SIZE, Warp, load, store};

#[derive(Clone, Copy)]
#[repr(C, align(16))]
struct Aligned<T>(T);

impl<T: Copy> Queue<T> {
    const CHUNKS: usize = Self::RECORD_BYTES / 16;

    #[inline(always)]
    fn chunk(&self, index: u32, chunk: usize) -> *mut [u32; 4] {
        self.start.wrapping_add(Self::offset(index) as usize).wrapping_add(chunk * WARP_SIZE as usize)
    }

    /// # Safety
    /// An earlier kernel must have written that record, and this one must not write the queue.
    #[inline(always)]
    pub unsafe fn get(&self, index: u32) -> T {
        // SAFETY: the caller's promise.
        unsafe { self.assemble(index, |chunk| load_read_only(chunk.cast::<Aligned<[u32; 4]>>()).0) }
    }

    /// # Safety
    /// This thread, or an earlier kernel, must have `set` that record, and no other thread may.
    #[inline(always)]
    pub unsafe fn get_coherent(&self, index: u32) -> T {
        // SAFETY: the caller's promise.
        unsafe { self.assemble(index, |chunk| load(chunk)) }
    }

    /// # Safety
    /// The record must have been written.
    #[inline(always)]
    unsafe fn assemble(&self, index: u32, read: impl Fn(*mut [u32; 4]) -> [u32; 4]) -> T {
        let mut record = MaybeUninit::<Aligned<T>>::uninit();
        // SAFETY: the parts add up to the record.
        unsafe {
            for chunk in 0..Self::CHUNKS {
                record.as_mut_ptr().cast::<[u32; 4]>().add(chunk).write(read(self.chunk(index, chunk)));
            }
            record.assume_init().0
        }
    }

    /// # Safety
    /// There must be room, and no other thread may use that record.
    #[inline(always)]
    pub unsafe fn set(&self, index: u32, value: T) {
        let mut record = MaybeUninit::<Aligned<T>>::zeroed();
        // SAFETY: the caller's promise. A `T` has no padding, and what follows it stays zero.
        unsafe {
            record.as_mut_ptr().cast::<T>().write(value);
            for chunk in 0..Self::CHUNKS {
                store(self.chunk(index, chunk), record.as_ptr().cast::<[u32; 4]>().add(chunk).read());
            }
        }
    }

    /// Appends those of a warp's lanes that have one, side by side, and gives how many they were.
    ///
    /// # Safety
    /// `progress` must be this queue's, and there must be room.
    #[inline(always)]
    pub unsafe fn append(&self, warp: Warp, counters: *mut QueueCounters, value: Option<T>) -> u32 {
        let ballot = warp.vote(value.is_some());
        // SAFETY: the caller's promise. The counter gives each lane a record of its own.
        unsafe {
            let first = warp.fetch_add(&raw mut (*counters).queued, ballot.count());
            if let Some(value) = value {
                self.set(first + ballot.rank(), value);
            }
        }
        ballot.count()
    }
}

/// Hands out the numbers below `end`, each to one lane of the launch. A warp takes 32 at a time from the counter, so
/// that it seldom waits for that.
pub struct WorkFetcher {
    /// At a multiple of 32 it has none in hand.
    next: u32,
    end: u32,
    taken: *mut u32,
}

impl WorkFetcher {
    /// # Safety
    /// `progress` must be in global memory.
    #[inline(always)]
    pub unsafe fn new(counters: *mut QueueCounters, end: u32) -> Self {
        // SAFETY: the caller's promise.
        Self { next: 0, end, taken: unsafe { &raw mut (*counters).taken } }
    }

    /// The numbers of the records that earlier kernels have queued.
    ///
    /// # Safety
    /// As for `new`, and this kernel must add none.
    #[inline(always)]
    pub unsafe fn for_queue(counters: *mut QueueCounters) -> Self {
        // SAFETY: the caller's promise.
        unsafe { Self::new(counters, queue_len(counters)) }
    }

    /// A lane that is not among the `wanting` has to ignore what it gets.
    #[inline(always)]
    pub fn fetch(&mut self, warp: Warp, requests: Ballot) -> Option<u32> {
        let (reserved, mut first) = (self.next.wrapping_neg() % WARP_SIZE, self.next);
        if requests.count() > reserved {
            // SAFETY: as was promised to `new`.
            self.next = unsafe { warp.fetch_add(self.taken, WARP_SIZE) }.wrapping_sub(reserved);
            first = if requests.rank() < reserved { first } else { self.next };
        }
        self.next = self.next.wrapping_add(requests.count());
        Some(first.wrapping_add(requests.rank())).filter(|&index| index < self.end)
    }

    #[inline(always)]
    pub fn is_empty(&self) -> bool {
        self.next >= self.end
    }
}

/// # Safety
/// `progress` must be in global memory, and this kernel must not add to its queue.
#[inline(always)]
pub unsafe fn queue_len(counters: *mut QueueCounters) -> u32 {
    // SAFETY: the caller's promise.
    unsafe { load_read_only(&raw const (*counters).queued) }
}
