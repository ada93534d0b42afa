//! Copies to the GPU through two pinned buffers: the host fills one while the GPU reads the other.

use super::make_sleeping_event;
use cust::error::CudaResult;
use cust::event::Event;
use cust::memory::{AsyncCopyDestination, DevicePointer, DeviceSlice, LockedBuffer};
use cust::stream::Stream;
use std::ops::Range;
use std::sync::Arc;

const BUFFER_BYTES: usize = 2 << 20;

struct StagingBuffer {
    bytes: LockedBuffer<u8>,
    /// Follows the latest copy from it.
    copied: Event,
}

/// The stream must be waited for before this is dropped.
pub struct Uploader {
    /// The kernels' own, so a copy comes after those that read the old data, and before those that read the new.
    stream: Arc<Stream>,
    /// The first is being filled.
    buffers: [Option<StagingBuffer>; 2],
    /// The part of it that is yet to be queued, and the address that it goes to.
    pending: Range<usize>,
    address: u64,
}

impl Uploader {
    pub fn new(stream: &Arc<Stream>) -> Self {
        Self { stream: stream.clone(), buffers: [None, None], pending: 0..0, address: 0 }
    }

    /// Stages `len` bytes for the GPU's `address`. With `padding`, so many bytes before that hold nothing, and are in the
    /// same allocation as what precedes them. If the previous write ended there, the two are copied as one.
    ///
    /// # Safety
    /// `source` must be valid for `len` bytes, and so must the address until the copy has run.
    pub unsafe fn write(
        &mut self,
        mut address: u64,
        padding: Option<usize>,
        mut source: *const u8,
        mut len: usize,
    ) -> CudaResult<()> {
        let is_adjacent = |&padding: &usize| {
            let Range { start, end } = self.pending;
            start < end && end + padding < BUFFER_BYTES && self.address + (end - start + padding) as u64 == address
        };
        match padding.filter(is_adjacent) {
            Some(padding) => self.pending.end += padding,
            None => self.flush()?,
        }
        while len > 0 {
            if self.pending.end == BUFFER_BYTES {
                self.swap_buffers()?;
            }
            if self.pending.is_empty() {
                self.address = address;
            }
            let buffer = match &mut self.buffers[0] {
                Some(buffer) => buffer,
                empty => empty.insert(StagingBuffer {
                    bytes: LockedBuffer::new(&0, BUFFER_BYTES)?,
                    copied: make_sleeping_event()?,
                }),
            };
            let count = len.min(BUFFER_BYTES - self.pending.end);
            // SAFETY: guaranteed by the caller. No queued copy reads this part of the buffer.
            unsafe {
                buffer.bytes.as_mut_ptr().add(self.pending.end).copy_from_nonoverlapping(source, count);
                source = source.add(count);
            }
            self.pending.end += count;
            address += count as u64;
            len -= count;
        }
        Ok(())
    }

    /// Queues what has been staged.
    pub fn flush(&mut self) -> CudaResult<()> {
        let pending = self.pending.clone();
        self.pending.start = pending.end;
        let (Some(buffer), false) = (&self.buffers[0], pending.is_empty()) else { return Ok(()) };
        // SAFETY: `write` requires the destination to be valid. The source is not written again until `copied` has passed.
        unsafe {
            let mut destination = DeviceSlice::from_raw_parts_mut(DevicePointer::from_raw(self.address), pending.len());
            destination.async_copy_from(&buffer.bytes[pending], &self.stream)?;
        }
        buffer.copied.record(&self.stream)
    }

    fn swap_buffers(&mut self) -> CudaResult<()> {
        self.flush()?;
        self.buffers.swap(0, 1);
        self.pending = 0..0;
        self.buffers[0].as_ref().map_or(Ok(()), |buffer| buffer.copied.synchronize())
    }
}
