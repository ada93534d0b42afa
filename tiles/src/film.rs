//! A film and its post-processing, in the memory of the host or of one GPU.

use crate::{Slot, ToneData, TracerError};
use std::ops::Range;
use std::sync::Arc;
use tandem_kernels::frame::{Frame, Layer, TileSums};
use tandem_kernels::post::{FilmTiles, ImageRows, Pass};
use tandem_kernels::tonemap::ToneMapper;

/// An accumulation buffer. One in a GPU's memory sends back only display pixels, and is lost if that GPU fails. Unlike
/// the host's, it keeps no sample counts: every tile must get its samples in order, starting from 0.
pub trait Film {
    /// Sizes the film for the frame and a radiance layer, with a G-buffer if `has_gbuffer`.
    fn restart(&mut self, frame: &Frame, layer: Layer, has_gbuffer: bool) -> Result<(), TracerError>;

    /// Accumulates a tracer's result for these samples, in any order. A GPU's film takes only a contiguous range of
    /// tiles, and its own tracer may be running a job meanwhile.
    fn add(&mut self, layer: Layer, tiles: &[(u32, &TileSums)], samples: Range<u32>) -> Result<(), TracerError>;

    /// Reads back the radiance sums of every tile.
    fn read(&mut self) -> Result<Vec<TileSums>, TracerError>;
}

/// An asynchronous readback of display pixels, which can overlap the next job.
pub trait Readback: Send + Sync {
    /// Waits for the pixels, and copies them to their places in `image`.
    fn copy_to(&self, image: &mut [u32]) -> Result<(), TracerError>;
}

/// The device that runs the post-processing passes on a film. Addresses are in that device's memory.
pub trait PostDevice {
    /// A buffer of at least `floats` floats, holding zeros or what was last left in this slot. It keeps its address and
    /// contents until a larger size is requested.
    fn image_buffer(&mut self, slot: Slot, floats: usize) -> Result<*mut f32, TracerError>;

    /// The film's sums for a layer. If the film keeps no counts, every tile is taken to have `samples` samples.
    ///
    /// # Safety
    /// Only this device may read the result, and only until the film changes or this layer is requested again.
    unsafe fn tiles(&mut self, layer: Layer, samples: u32) -> Result<FilmTiles, TracerError>;

    /// Binds the tone mapping settings.
    ///
    /// # Safety
    /// Only this device may read the result, and only until it is dropped or binds other settings.
    unsafe fn tone(&mut self, tone: &ToneData) -> Result<ToneMapper, TracerError>;

    /// # Safety
    /// As for [`Pass::run`]. The image must be in an `image_buffer`, with room for all of the pass's planes, and the
    /// rows inside it.
    unsafe fn run(&mut self, pass: &Pass, output: ImageRows) -> Result<(), TracerError>;

    /// Waits for the device, and copies floats from it.
    ///
    /// # Safety
    /// They must all be in one `image_buffer`, or in the sums of [`Self::tiles`].
    unsafe fn read_floats(&mut self, from: *const f32, to: &mut [f32]) -> Result<(), TracerError>;

    /// # Safety
    /// The floats must all go to one `image_buffer`.
    unsafe fn write_floats(&mut self, from: &[f32], to: *mut f32) -> Result<(), TracerError>;

    /// Starts reading back these ranges, in ascending order, of an image of display pixels. The image begins after the
    /// guard floats of the slot's buffer.
    fn read_back(&mut self, slot: Slot, pixels: Vec<Range<usize>>) -> Result<Arc<dyn Readback>, TracerError>;
}
