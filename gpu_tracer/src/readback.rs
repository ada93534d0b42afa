//! Asynchronous readback of tone-mapped pixels.

use crate::buffer::{DeviceSlice, PinnedBuffer};
use crate::driver::{Driver, Event, Result, Stream, failed};
use std::ops::Range;
use std::sync::Arc;
use tandem_tiles::{Readback, TracerError};

/// Pinned memory with the image's layout. Any thread may use it, and it may outlive its tracer.
pub struct StagingBuffer {
    pixels: PinnedBuffer<u32>,
    /// Marks the end of the latest copy.
    copied: Option<Box<dyn Event>>,
    /// The ranges of pixels that are valid.
    ranges: Vec<Range<usize>>,
}

impl StagingBuffer {
    fn new(driver: &dyn Driver, pixels: usize) -> Result<Self> {
        Ok(Self { pixels: PinnedBuffer::zeroed(driver, pixels)?, copied: None, ranges: Vec::new() })
    }

    /// Starts copying pixels from `display`, which must be finished, and must not be written until the copy is done.
    fn start_copy(&mut self, driver: &dyn Driver, display: DeviceSlice<u32>, ranges: Vec<Range<usize>>) -> Result<()> {
        self.ranges = ranges;
        let (Some(first), Some(last)) = (self.ranges.first(), self.ranges.last()) else { return Ok(()) };
        let span = first.start..last.end;
        // SAFETY: `copy_to` and `drop` wait for the event, and any earlier copy into this buffer is on the same stream.
        unsafe { display.slice(span.clone()).download(driver, Stream::Copy, self.pixels[span].as_mut_ptr())? };
        self.copied = Some(driver.record_event(Stream::Copy, false)?);
        Ok(())
    }

    fn wait(&self) -> Result<()> {
        self.copied.as_ref().map_or(Ok(()), |copied| copied.wait())
    }
}

/// A pool of staging buffers. Each is reused once nothing else holds it.
#[derive(Default)]
pub struct StagingPool(Vec<Arc<StagingBuffer>>);

impl StagingPool {
    /// As [`StagingBuffer::start_copy`], into a free buffer.
    pub fn start_copy(
        &mut self,
        driver: &dyn Driver,
        display: DeviceSlice<u32>,
        ranges: Vec<Range<usize>>,
    ) -> Result<Arc<StagingBuffer>> {
        let free =
            self.0.iter_mut().position(|buffer| Arc::get_mut(buffer).is_some()).map(|index| self.0.swap_remove(index));
        let mut buffer = match free.filter(|buffer| buffer.pixels.len() >= display.len()) {
            Some(buffer) => buffer,
            None => Arc::new(StagingBuffer::new(driver, display.len())?),
        };
        Arc::get_mut(&mut buffer).expect("only this hands them out").start_copy(driver, display, ranges)?;
        self.0.push(buffer.clone());
        Ok(buffer)
    }
}

impl Readback for StagingBuffer {
    fn copy_to(&self, image: &mut [u32]) -> Result<(), TracerError> {
        self.wait().map_err(failed("fetching the picture"))?;
        for range in &self.ranges {
            image[range.clone()].copy_from_slice(&self.pixels[range.clone()]);
        }
        Ok(())
    }
}

impl Drop for StagingBuffer {
    fn drop(&mut self) {
        // If this fails, the device is lost and has no copy left to wait for.
        let _ = self.wait();
    }
}
