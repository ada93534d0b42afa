//! Runs post-processing passes on the CPU.

use super::{AovBuffer, HostFilm};
use rayon::prelude::*;
use std::collections::HashMap;
use std::ops::Range;
use std::sync::Arc;
use tandem_intrinsics::Buffer;
use tandem_kernels::frame::{Layer, TILE_SIZE};
use tandem_kernels::post::{FilmTiles, Image, ImageRows, Pass};
use tandem_kernels::tonemap::ToneMapper;
use tandem_tiles::{HostMemory, PostDevice, Readback, Slot, ToneData, TracerError};

const PIXELS_PER_TASK: u32 = 1 << 13;

/// The memory that post-processing uses on the host.
#[derive(Default)]
pub struct ImagePool {
    buffers: HashMap<Slot, Vec<f32>>,
    /// Per-tile sample counts of each buffer, as of the last request for its tiles.
    radiance_counts: Vec<f32>,
    gbuffer_counts: Vec<f32>,
    detail_counts: Vec<f32>,
    tone_tables: HostMemory,
}

/// # Safety
/// The result may be read only while `buffer` and `counts` stay as they are.
unsafe fn tiles_of(buffer: &AovBuffer, counts: &mut Vec<f32>) -> FilmTiles {
    let planes = buffer.layer.planes() as usize;
    *counts = buffer.samples.iter().step_by(planes).map(|&samples| samples as f32).collect();
    FilmTiles {
        sums: buffer.sums().as_ptr().cast(),
        tiles_across: (buffer.width as u32).div_ceil(TILE_SIZE),
        // SAFETY: guaranteed by the caller.
        tile_samples: unsafe { Buffer::new(counts.as_ptr(), counts.len() as u32) },
        samples: 0.0,
    }
}

impl HostFilm {
    /// # Safety
    /// As for [`PostDevice::tiles`].
    pub unsafe fn detail_tiles(&mut self) -> FilmTiles {
        // SAFETY: guaranteed by the caller.
        unsafe { tiles_of(&self.detail, &mut self.images.detail_counts) }
    }

    /// The slot that holds `image`, and the range of `plane` within that slot's buffer.
    fn locate(&self, image: Image, plane: usize) -> (Slot, Range<usize>) {
        let start = image.skip_planes(plane).start.cast_const();
        let found = self.images.buffers.iter().find(|(_, buffer)| buffer.as_ptr_range().contains(&start));
        let (slot, buffer) = found.expect("the image is in this pool");
        let first = (start.addr() - buffer.as_ptr().addr()) / size_of::<f32>();
        (*slot, first..first + image.width as usize * image.height as usize)
    }

    pub fn plane(&self, image: Image, plane: usize) -> &[f32] {
        let (slot, range) = self.locate(image, plane);
        &self.images.buffers[&slot][range]
    }

    pub fn plane_mut(&mut self, image: Image, plane: usize) -> &mut [f32] {
        let (slot, range) = self.locate(image, plane);
        &mut self.images.buffers.entry(slot).or_default()[range]
    }

    /// Interleaves three consecutive planes, starting at `first`.
    pub fn read_rgb(&self, image: Image, first: usize) -> Vec<[f32; 3]> {
        let [red, green, blue] = [0, 1, 2].map(|plane| self.plane(image, first + plane));
        let pixels = (red, green, blue).into_par_iter().with_min_len(PIXELS_PER_TASK as usize);
        self.context.pool.install(|| pixels.map(|(&red, &green, &blue)| [red, green, blue]).collect())
    }

    /// The pixels must be finite.
    pub fn write_rgb(&mut self, image: Image, pixels: &[[f32; 3]]) {
        for plane in 0..3 {
            self.plane_mut(image, plane).iter_mut().zip(pixels).for_each(|(float, pixel)| *float = pixel[plane]);
        }
    }
}

/// Runs of display pixels, each with the index of its first.
struct HostReadback(Vec<(usize, Vec<u32>)>);

impl Readback for HostReadback {
    fn copy_to(&self, image: &mut [u32]) -> Result<(), TracerError> {
        for (first, pixels) in &self.0 {
            image[*first..][..pixels.len()].copy_from_slice(pixels);
        }
        Ok(())
    }
}

impl PostDevice for HostFilm {
    fn image_buffer(&mut self, slot: Slot, floats: usize) -> Result<*mut f32, TracerError> {
        let buffer = self.images.buffers.entry(slot).or_default();
        if buffer.len() < floats {
            *buffer = vec![0.0; floats];
        }
        Ok(buffer.as_mut_ptr())
    }

    unsafe fn tiles(&mut self, layer: Layer, _: u32) -> Result<FilmTiles, TracerError> {
        let (buffer, counts) = match layer {
            Layer::GBuffer => (&self.gbuffer, &mut self.images.gbuffer_counts),
            _ => (&self.radiance, &mut self.images.radiance_counts),
        };
        // SAFETY: `counts` is kept until this layer is next requested, and the caller reads it no longer than that.
        Ok(unsafe { tiles_of(buffer, counts) })
    }

    unsafe fn tone(&mut self, tone: &ToneData) -> Result<ToneMapper, TracerError> {
        self.images.tone_tables = HostMemory::default();
        // SAFETY: the tables are kept until the next call, and the caller reads them no longer than that.
        let Ok(tone) = unsafe { tone.bind(&mut self.images.tone_tables) };
        Ok(tone)
    }

    unsafe fn run(&mut self, pass: &Pass, output: ImageRows) -> Result<(), TracerError> {
        let band_rows = PIXELS_PER_TASK.div_ceil(output.image.width);
        let instructions = self.context.instructions;
        let run_band = |band: u32| {
            let first_row = output.first_row + band * band_rows;
            let end_row = output.end_row.min(first_row + band_rows);
            // SAFETY: the caller upholds the contract of `run`, and no two bands share a row.
            unsafe { instructions.run_pass(pass, ImageRows { first_row, end_row, ..output }) }
        };
        match (output.end_row - output.first_row).div_ceil(band_rows) {
            1 => run_band(0),
            bands => self.context.pool.install(|| (0..bands).into_par_iter().for_each(run_band)),
        }
        Ok(())
    }

    unsafe fn read_floats(&mut self, from: *const f32, to: &mut [f32]) -> Result<(), TracerError> {
        // SAFETY: guaranteed by the caller.
        unsafe { to.as_mut_ptr().copy_from_nonoverlapping(from, to.len()) };
        Ok(())
    }

    unsafe fn write_floats(&mut self, from: &[f32], to: *mut f32) -> Result<(), TracerError> {
        // SAFETY: guaranteed by the caller.
        unsafe { to.copy_from_nonoverlapping(from.as_ptr(), from.len()) };
        Ok(())
    }

    fn read_back(&mut self, slot: Slot, pixels: Vec<Range<usize>>) -> Result<Arc<dyn Readback>, TracerError> {
        let floats = &self.images.buffers[&slot][Image::GUARD..];
        let copy = |range: Range<usize>| (range.start, floats[range].iter().map(|pixel| pixel.to_bits()).collect());
        Ok(Arc::new(HostReadback(pixels.into_iter().map(copy).collect())))
    }
}
