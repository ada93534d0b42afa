//! Developed pixels on their way to the host.

use crate::failed;
use crate::gpu::{Current, Gpu};
use cust::context::Context;
use cust::error::CudaResult;
use cust::event::{Event, EventFlags};
use cust::memory::{AsyncCopyDestination, DeviceSlice, LockedBuffer};
use std::ops::Range;
use std::sync::Arc;
use tandem_kernels::frame::{Frame, TILE_SIZE};
use tandem_tiles::{Print, TracerError};

/// Pinned memory, laid out as the picture is. Any thread may use it, and it may outlive its tracer.
pub struct Sheet {
    /// `None` only while it is dropped.
    parts: Option<(LockedBuffer<u32>, Event)>,
    /// The runs of pixels that it holds.
    runs: Vec<Range<usize>>,
    context: Arc<Context>,
}

// SAFETY: pinned memory is ordinary memory to the host, and a shared sheet only reads it.
unsafe impl Send for Sheet {}
// SAFETY: as for `Send`.
unsafe impl Sync for Sheet {}

impl Sheet {
    fn new(gpu: &Gpu, pixels: usize) -> CudaResult<Self> {
        let parts = (LockedBuffer::new(&0, pixels)?, Event::new(EventFlags::DISABLE_TIMING)?);
        Ok(Self { parts: Some(parts), runs: Vec::new(), context: gpu.context.clone() })
    }

    /// Starts to copy the tiles from a picture that is ready, and that nothing writes until the copy is done.
    fn fetch(&mut self, gpu: &Gpu, display: &DeviceSlice<u32>, frame: &Frame, tiles: Range<u32>) -> CudaResult<()> {
        self.runs = runs_of(frame, tiles);
        let (Some((pixels, copied)), Some(first), Some(last)) = (&mut self.parts, self.runs.first(), self.runs.last())
        else {
            return Ok(());
        };
        let all = first.start..last.end;
        // SAFETY: `paste` and `drop` wait for the event, and an earlier copy to here is on the same stream.
        unsafe { display.index(all.clone()).async_copy_to(&mut pixels[all], &gpu.copying)? };
        copied.record(&gpu.copying)
    }
}

/// Each is used again once nothing else holds it.
#[derive(Default)]
pub struct Sheets(Vec<Arc<Sheet>>);

impl Sheets {
    /// As [`Sheet::fetch`].
    pub fn fetch(
        &mut self,
        gpu: &Gpu,
        display: &DeviceSlice<u32>,
        frame: &Frame,
        tiles: Range<u32>,
    ) -> CudaResult<Arc<Sheet>> {
        let free =
            self.0.iter_mut().position(|sheet| Arc::get_mut(sheet).is_some()).map(|index| self.0.swap_remove(index));
        let fits =
            |sheet: &Arc<Sheet>| sheet.parts.as_ref().is_some_and(|(pixels, _)| pixels.len() >= frame.pixel_count());
        let mut sheet = match free.filter(fits) {
            Some(sheet) => sheet,
            None => Arc::new(Sheet::new(gpu, display.len())?),
        };
        Arc::get_mut(&mut sheet).expect("only this hands them out").fetch(gpu, display, frame, tiles)?;
        self.0.push(sheet.clone());
        Ok(sheet)
    }
}

/// The pixels of a run of tiles, in order.
fn runs_of(frame: &Frame, tiles: Range<u32>) -> Vec<Range<usize>> {
    let (across, mut runs) = (frame.tiles_across(), Vec::<Range<usize>>::new());
    for y in tiles.start / across * TILE_SIZE..frame.height.min(tiles.end.div_ceil(across) * TILE_SIZE) {
        let place = |tile: u32| {
            let x = tile.saturating_sub(y / TILE_SIZE * across).saturating_mul(TILE_SIZE).min(frame.width);
            y as usize * frame.width as usize + x as usize
        };
        match runs.last_mut() {
            Some(last) if last.end == place(tiles.start) => last.end = place(tiles.end),
            _ => runs.push(place(tiles.start)..place(tiles.end)),
        }
    }
    runs
}

impl Print for Sheet {
    fn paste(&self, picture: &mut [u32]) -> Result<(), TracerError> {
        let _current = Current::make(&self.context);
        if let Some((pixels, copied)) = &self.parts {
            copied.synchronize().map_err(failed("fetching the picture"))?;
            self.runs.iter().for_each(|run| picture[run.clone()].copy_from_slice(&pixels[run.clone()]));
        }
        Ok(())
    }
}

impl Drop for Sheet {
    fn drop(&mut self) {
        let _current = Current::make(&self.context);
        // If this fails the context is lost, and copies nothing more.
        self.parts.take().map(|(_pixels, copied)| copied.synchronize());
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use tandem_kernels::camera::Camera;
    use tandem_kernels::frame::TILE_PIXELS;
    use tandem_kernels::math::{Rows, splat};

    #[test]
    fn runs_hold_the_pixels_of_the_tiles_and_no_others() {
        let axes = Rows([splat(0.0); 3]);
        let camera = Camera { position: splat(0.0), axes, half_height: 1.0, aperture: 0.0, focus_distance: 1.0 };
        let frame = Frame::new(camera, [40, 37], 0, 0);
        for tiles in (0..9).flat_map(|start| (start + 1..=9).map(move |end| start..end)) {
            let pixels = |tile| (0..TILE_PIXELS as u32).filter_map(move |within| frame.pixel(tile, within));
            let mut expected: Vec<_> = tiles.clone().flat_map(pixels).map(|[x, y]| (y * 40 + x) as usize).collect();
            expected.sort_unstable();
            assert!(runs_of(&frame, tiles.clone()).into_iter().flatten().eq(expected), "{tiles:?}");
        }
        assert_eq!(runs_of(&frame, 0..9).len(), 1);
    }
}
