//! Asynchronous readback of tone-mapped pixels.

use crate::failed;
use crate::gpu::{ContextGuard, Gpu};
use cust::context::Context;
use cust::error::CudaResult;
use cust::event::{Event, EventFlags};
use cust::memory::{AsyncCopyDestination, DeviceSlice, LockedBuffer};
use std::ops::Range;
use std::sync::Arc;
use tandem_kernels::frame::{Frame, TILE_SIZE};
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
        Ok(Self { storage: Some(storage), ranges: Vec::new(), context: gpu.context.clone() })
    }

    /// Starts copying tiles from `display`, which must be finished, and must not be written until the copy is done.
    fn start_copy(
        &mut self,
        gpu: &Gpu,
        display: &DeviceSlice<u32>,
        frame: &Frame,
        tiles: Range<u32>,
    ) -> CudaResult<()> {
        self.ranges = pixel_ranges(frame, tiles);
        let (Some((pixels, copied)), Some(first), Some(last)) =
            (&mut self.storage, self.ranges.first(), self.ranges.last())
        else {
            return Ok(());
        };
        let span = first.start..last.end;
        // SAFETY: `copy_to` and `drop` wait for the event, and any earlier copy into this buffer is on the same stream.
        unsafe { display.index(span.clone()).async_copy_to(&mut pixels[span], &gpu.copy_stream)? };
        copied.record(&gpu.copy_stream)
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
        frame: &Frame,
        tiles: Range<u32>,
    ) -> CudaResult<Arc<StagingBuffer>> {
        let free =
            self.0.iter_mut().position(|buffer| Arc::get_mut(buffer).is_some()).map(|index| self.0.swap_remove(index));
        let fits = |buffer: &Arc<StagingBuffer>| {
            buffer.storage.as_ref().is_some_and(|(pixels, _)| pixels.len() >= frame.pixel_count())
        };
        let mut buffer = match free.filter(fits) {
            Some(buffer) => buffer,
            None => Arc::new(StagingBuffer::new(gpu, display.len())?),
        };
        Arc::get_mut(&mut buffer).expect("only this hands them out").start_copy(gpu, display, frame, tiles)?;
        self.0.push(buffer.clone());
        Ok(buffer)
    }
}

/// The ranges of pixel indices that a range of tiles covers, in order.
fn pixel_ranges(frame: &Frame, tiles: Range<u32>) -> Vec<Range<usize>> {
    let tiles_across = frame.tiles_across();
    let mut ranges = Vec::<Range<usize>>::new();
    for y in tiles.start / tiles_across * TILE_SIZE..frame.height.min(tiles.end.div_ceil(tiles_across) * TILE_SIZE) {
        let pixel_offset = |tile: u32| {
            let x = tile.saturating_sub(y / TILE_SIZE * tiles_across).saturating_mul(TILE_SIZE).min(frame.width);
            y as usize * frame.width as usize + x as usize
        };
        match ranges.last_mut() {
            Some(last) if last.end == pixel_offset(tiles.start) => last.end = pixel_offset(tiles.end),
            _ => ranges.push(pixel_offset(tiles.start)..pixel_offset(tiles.end)),
        }
    }
    ranges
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

#[cfg(test)]
mod tests {
    use super::*;
    use tandem_kernels::camera::Camera;
    use tandem_kernels::frame::TILE_PIXELS;
    use tandem_kernels::math::{Mat3, splat};

    #[test]
    fn pixel_ranges_cover_exactly_the_tiles() {
        let axes = Mat3([splat(0.0); 3]);
        let camera = Camera { position: splat(0.0), axes, tan_half_fov: 1.0, lens_radius: 0.0, focus_distance: 1.0 };
        let frame = Frame::new(camera, [40, 37], 0, 0);
        for tiles in (0..9).flat_map(|start| (start + 1..=9).map(move |end| start..end)) {
            let pixels = |tile| (0..TILE_PIXELS as u32).filter_map(move |index| frame.pixel(tile, index));
            let mut expected: Vec<_> = tiles.clone().flat_map(pixels).map(|[x, y]| (y * 40 + x) as usize).collect();
            expected.sort_unstable();
            assert!(pixel_ranges(&frame, tiles.clone()).into_iter().flatten().eq(expected), "{tiles:?}");
        }
        assert_eq!(pixel_ranges(&frame, 0..9).len(), 1);
    }
}
