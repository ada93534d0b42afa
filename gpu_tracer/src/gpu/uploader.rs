//! Copies to the GPU through two pinned buffers: the host fills one while the GPU reads the other.

use crate::buffer::PinnedBuffer;
use crate::driver::{Driver, Event, Result, Stream};
use std::ops::Range;
use std::sync::Arc;

const BUFFER_BYTES: usize = 2 << 20;

struct StagingBuffer {
    bytes: PinnedBuffer<u8>,
    /// Follows the latest copy from it.
    copied: Option<Box<dyn Event>>,
}

/// It uses the kernels' own stream, so a copy comes after those that read the old data, and before those that read the
/// new.
pub struct Uploader {
    pub driver: Arc<dyn Driver>,
    /// The first is being filled.
    buffers: [Option<StagingBuffer>; 2],
    /// The part of it that is yet to be queued, and the address that it goes to.
    pending: Range<usize>,
    address: u64,
}

impl Uploader {
    pub fn new(driver: &Arc<dyn Driver>) -> Self {
        Self { driver: driver.clone(), buffers: [None, None], pending: 0..0, address: 0 }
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
    ) -> Result<()> {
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
                empty => empty
                    .insert(StagingBuffer { bytes: PinnedBuffer::zeroed(&*self.driver, BUFFER_BYTES)?, copied: None }),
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
    pub fn flush(&mut self) -> Result<()> {
        let pending = self.pending.clone();
        self.pending.start = pending.end;
        let (Some(buffer), false) = (&mut self.buffers[0], pending.is_empty()) else { return Ok(()) };
        // SAFETY: `write` requires the destination to be valid. The source is not written again until `copied` has passed.
        unsafe {
            self.driver.upload(Stream::Compute, &raw const buffer.bytes[pending.start], self.address, pending.len())?
        };
        buffer.copied = Some(self.driver.record_event(Stream::Compute, false)?);
        Ok(())
    }

    fn swap_buffers(&mut self) -> Result<()> {
        self.flush()?;
        self.buffers.swap(0, 1);
        self.pending = 0..0;
        self.buffers[0].as_mut().and_then(|buffer| buffer.copied.take()).map_or(Ok(()), |copied| copied.wait())
    }
}
