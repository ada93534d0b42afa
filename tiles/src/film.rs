use crate::{Slot, ToneData, TracerError};
use std::ops::Range;
use std::sync::Arc;
use tandem_kernels::frame::{Frame, Layer, TileSums};
use tandem_kernels::post::{FilmTiles, Image, Pass};
use tandem_kernels::tonemap::ToneMapper;

/// A picture in a tracer's own memory, of which only the pixels for a display need come back. It is lost with the
/// tracer. It keeps no count of samples: all tiles get theirs in order, from the first on.
pub trait Film {
    /// Makes room for a picture of the frame's size in that layer of radiance, and if need be for its surfaces.
    fn restart(&mut self, frame: &Frame, layer: Layer, has_gbuffer: bool) -> Result<(), TracerError>;

    /// Adds what another tracer has drawn of these samples: a run of tiles, in any order. The film's own tracer may
    /// be at work meanwhile.
    fn add(&mut self, layer: Layer, tiles: &[(u32, &TileSums)], samples: Range<u32>) -> Result<(), TracerError>;

    /// Tone maps tiles of plain radiance that each have so many samples, and starts to fetch them.
    fn resolve(&mut self, tiles: Range<u32>, samples: u32, tone: &ToneData) -> Result<Arc<dyn Readback>, TracerError>;

    /// Every tile's sums of radiance.
    fn read(&mut self) -> Result<Vec<TileSums>, TracerError>;
}

/// Developed tiles on their way to the host, which need not hold up the next job.
pub trait Readback: Send + Sync {
    /// Waits for them, and puts them in their places in a picture of `0x00RRGGBB`, in rows from the top left.
    fn copy_to(&self, image: &mut [u32]) -> Result<(), TracerError>;
}

/// Where the darkroom's passes run on a film. Addresses are in that device's memory.
pub trait PostDevice {
    /// Room for so many floats, which are zero or what was last left in this slot. It stays where it is, with what it
    /// holds, until more is asked for.
    fn image_buffer(&mut self, slot: Slot, floats: usize) -> Result<*mut f32, TracerError>;

    /// Good until the film is next restarted, or this layer is next asked for. If it keeps no count, each tile has so many samples.
    fn tiles(&mut self, layer: Layer, samples: u32) -> Result<FilmTiles, TracerError>;

    /// Good until this is next called.
    fn tone(&mut self, tone: &ToneData) -> Result<ToneMapper, TracerError>;

    /// # Safety
    /// As for [`Pass::run`]. The image must be on a shelf, with room for the pass's planes.
    unsafe fn run(&mut self, pass: &Pass, output: Image) -> Result<(), TracerError>;

    /// Starts to fetch a picture of a display's pixels, which begins after the guard of that shelf.
    fn read_back(&mut self, slot: Slot, size: [u32; 2]) -> Result<Arc<dyn Readback>, TracerError>;
}
