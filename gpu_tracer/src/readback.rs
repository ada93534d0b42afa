//! Asynchronous readback of tone-mapped pixels.

use crate::error::failed;
use crate::gpu::{ContextGuard, Gpu};
use cust::context::Context;
use cust::error::CudaResult;
use cust::event::{Event, EventFlags};
use cust::memory::{AsyncCopyDestination, DeviceSlice, LockedBuffer};
use std::ops::Range;
use std::sync::Arc;
use tandem_tiles::{Readback, TracerError};

/// Pinned memory with the image's layout. Any thread may use it, and it may outlive its tracer.
pub struct StagingBuffer {
    /// The pixels, and the event that marks the end of their copy. `None` only during `drop`.
    storage: Option<(LockedBuffer<u32>, Event)>,
    /// The ranges of pixels that are valid.
    ranges: Vec<Range<usize>>,
    context: Arc<Context>,
}

// SAFETY: pinned memory is ordinary memory to the host, and a shared buffer only reads it.
unsafe impl Send for StagingBuffer {}
// SAFETY: as for `Send`.
unsafe impl Sync for StagingBuffer {}

impl StagingBuffer {
    fn new(gpu: &Gpu, pixels: usize) -> CudaResult<Self> {
        let storage = (LockedBuffer::new(&0, pixels)?, Event::new(EventFlags::DISABLE_TIMING)?);
        Ok(Self { storage: Some(storage), ranges: Vec::new(), context: gpu.launcher.context.clone() })
    }

    /// Starts copying pixels from `display`, which must be finished, and must not be written until the copy is done.
    fn start_copy(&mut self, gpu: &Gpu, display: &DeviceSlice<u32>, ranges: Vec<Range<usize>>) -> CudaResult<()> {
        self.ranges = ranges;
        let (Some((pixels, copied)), Some(first), Some(last)) =
            (&mut self.storage, self.ranges.first(), self.ranges.last())
        else {
            return Ok(());
        };
        let span = first.start..last.end;
        // SAFETY: `copy_to` and `drop` wait for the event, and any earlier copy into this buffer is on the same stream.
        unsafe { display.index(span.clone()).async_copy_to(&mut pixels[span], &gpu.launcher.copy_stream)? };
        copied.record(&gpu.launcher.copy_stream)
    }
}

/// A pool of staging buffers. Each is reused once nothing else holds it.
#[derive(Default)]
pub struct StagingPool(Vec<Arc<StagingBuffer>>);

impl StagingPool {
    /// As [`StagingBuffer::start_copy`], into a free buffer.
    pub fn start_copy(
        &mut self,
        gpu: &Gpu,
        display: &DeviceSlice<u32>,
        ranges: Vec<Range<usize>>,
    ) -> CudaResult<Arc<StagingBuffer>> {
        let free =
            self.0.iter_mut().position(|buffer| Arc::get_mut(buffer).is_some()).map(|index| self.0.swap_remove(index));
        let fits = |buffer: &Arc<StagingBuffer>| {
            buffer.storage.as_ref().is_some_and(|(pixels, _)| pixels.len() >= display.len())
        };
        let mut buffer = match free.filter(fits) {
            Some(buffer) => buffer,
            None => Arc::new(StagingBuffer::new(gpu, display.len())?),
        };
        Arc::get_mut(&mut buffer).expect("only this hands them out").start_copy(gpu, display, ranges)?;
        self.0.push(buffer.clone());
        Ok(buffer)
    }
}

impl Readback for StagingBuffer {
    fn copy_to(&self, image: &mut [u32]) -> Result<(), TracerError> {
        let _guard = ContextGuard::make_current(&self.context);
        if let Some((pixels, copied)) = &self.storage {
            copied.synchronize().map_err(failed("fetching the picture"))?;
            for range in &self.ranges {
                image[range.clone()].copy_from_slice(&pixels[range.clone()]);
            }
        }
        Ok(())
    }
}

impl Drop for StagingBuffer {
    fn drop(&mut self) {
        let _guard = ContextGuard::make_current(&self.context);
        // If this fails, the context is lost and has no copy left to wait for.
        if let Some((_pixels, copied)) = self.storage.take() {
            let _ = copied.synchronize();
        }
    }
}
