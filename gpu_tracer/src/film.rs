//! A film in the GPU's memory.

use crate::buffer::{DeviceBuffer, MirroredBuffer};
use crate::driver::{Driver, Error, Grid, Result, Stream, failed};
use crate::gpu::{Gpu, Launcher, arguments};
use crate::{GpuTracer, TILE_FLOATS};
use std::ops::Range;
use tandem_kernels::frame::{Frame, Layer, TILE_PIXELS, TileSums};
use tandem_tiles::{Film, TracerError};

/// The kernel behind [`accumulate`]. It has no code for any feature.
pub const SUM_SAMPLES: &str = "sum_samples";

pub struct DeviceFilm {
    pub frame: Frame,
    /// The layer of radiance that `sums` holds.
    layer: Layer,
    /// Indexed by tile, then pixel. It is sized for the largest frame so far.
    sums: DeviceBuffer<f32>,
    gbuffer: Option<DeviceBuffer<f32>>,
    /// Stages other tracers' tiles for upload. Its first `staging_used` floats may still be in flight.
    staging: Option<MirroredBuffer<f32>>,
    pub staging_used: usize,
}

/// Queues a kernel that adds `count` slices of `tiles` tiles each to `sums`, in order. With `overwrite`, their total
/// replaces `sums`.
///
/// # Safety
/// Both addresses must have room for those tiles, and not be touched until the kernel has run.
pub unsafe fn accumulate(
    launcher: &Launcher,
    slices: u64,
    count: u32,
    tiles: usize,
    sums: u64,
    overwrite: bool,
) -> Result<()> {
    let floats = (tiles * TILE_FLOATS) as u32;
    // SAFETY: guaranteed by the caller.
    unsafe {
        launcher.launch(
            SUM_SAMPLES,
            Grid::Exactly(floats),
            arguments![slices, count, floats, sums, u32::from(overwrite)],
        )
    }
}

impl DeviceFilm {
    fn bytes_for(frame: &Frame, layer: Layer, has_gbuffer: bool) -> usize {
        let aov_count = layer.planes() as usize + usize::from(has_gbuffer) * Layer::GBuffer.planes() as usize;
        frame.tile_count() as usize * aov_count * size_of::<TileSums>()
    }

    fn new(driver: &dyn Driver, frame: &Frame, layer: Layer, has_gbuffer: bool) -> Result<Self> {
        let tiles = frame.tile_count() as usize;
        Ok(Self {
            frame: *frame,
            layer,
            sums: DeviceBuffer::uninitialised(driver, tiles * layer.planes() as usize * TILE_FLOATS)?,
            gbuffer: if has_gbuffer {
                Some(DeviceBuffer::uninitialised(driver, tiles * Layer::GBuffer.planes() as usize * TILE_FLOATS)?)
            } else {
                None
            },
            staging: None,
            staging_used: 0,
        })
    }

    /// The address of a range of tiles, which must be within the film.
    pub fn address_of(&self, layer: Layer, tiles: &Range<u32>) -> Result<u64> {
        let sums = if layer == Layer::GBuffer {
            self.gbuffer.as_ref().ok_or_else(|| Error::Other("it has no G-buffer".into()))?
        } else {
            &self.sums
        };
        let floats = layer.planes() as usize * TILE_FLOATS;
        Ok(sums.slice(tiles.start as usize * floats..tiles.end as usize * floats).address())
    }

    fn add(&mut self, gpu: &Gpu, layer: Layer, tiles: &[(u32, &TileSums)], overwrite: bool) -> Result<()> {
        let Some(first) = tiles.iter().map(|&(number, _)| number).min() else { return Ok(()) };
        let range = first / layer.planes()..(first + tiles.len() as u32) / layer.planes();
        let floats = tiles.len() * TILE_FLOATS;
        let sums = self.address_of(layer, &range)?;
        let capacity = self.staging.as_ref().map_or(0, |staging| staging.host.len());
        if self.staging_used + floats > capacity {
            gpu.synchronize()?;
            let new_capacity = (2 * (std::mem::take(&mut self.staging_used) + floats))
                .min(self.sums.len() + self.gbuffer.as_ref().map_or(0, |buffer| buffer.len()));
            if capacity < new_capacity {
                // Free the old buffer before allocating its replacement.
                self.staging = None;
            }
            if self.staging.is_none() {
                self.staging = Some(MirroredBuffer::new(gpu.driver(), new_capacity)?);
            }
        }
        let Some(MirroredBuffer { host, device }) = &mut self.staging else { return Ok(()) };
        let region = self.staging_used..self.staging_used + floats;
        for &(number, sums) in tiles {
            host[region.clone()].as_chunks_mut::<TILE_FLOATS>().0[(number - first) as usize]
                .copy_from_slice(sums.as_flattened());
        }
        self.staging_used = region.end;
        // SAFETY: this region of the staging buffer is not reused until the streams have been waited for.
        unsafe {
            let staged = device.slice(region.clone());
            staged.upload(gpu.driver(), Stream::Copy, host[region].as_ptr())?;
            gpu.driver().order_streams(Stream::Copy, Stream::Compute)?;
            accumulate(&gpu.launcher, staged.address(), 1, tiles.len(), sums, overwrite)
        }
    }

    fn read(&self, gpu: &Gpu) -> Result<Vec<TileSums>> {
        gpu.synchronize()?;
        let mut tiles = vec![[[0.0; 3]; TILE_PIXELS]; (self.frame.tile_count() * self.layer.planes()) as usize];
        let floats = tiles.as_flattened_mut().as_flattened_mut();
        // SAFETY: the buffer is alive.
        unsafe { self.sums.slice(0..floats.len()).read(gpu.driver(), Stream::Compute, floats)? };
        Ok(tiles)
    }
}

fn no_film() -> TracerError {
    TracerError("it has no film".into())
}

impl GpuTracer {
    pub(crate) fn with_film<T>(
        &mut self,
        operation: &'static str,
        work: impl FnOnce(&mut DeviceFilm, &Gpu) -> Result<T>,
    ) -> Result<T, TracerError> {
        let film = self.film.as_mut().ok_or_else(no_film)?;
        work(film, &self.gpu).map_err(|error| self.describe_error(operation, error))
    }
}

impl Film for GpuTracer {
    fn restart(&mut self, frame: &Frame, layer: Layer, has_gbuffer: bool) -> Result<(), TracerError> {
        if let Some(film) = &mut self.film
            && film.layer == layer
            && film.sums.len() >= (frame.tile_count() * layer.planes()) as usize * TILE_FLOATS
            && (film.gbuffer.is_some() || !has_gbuffer)
        {
            film.frame = *frame;
            return Ok(());
        }
        self.memory_needs.film = DeviceFilm::bytes_for(frame, layer, has_gbuffer);
        let result = self.gpu.synchronize().and_then(|()| {
            self.film = None;
            self.waves.release();
            DeviceFilm::new(self.gpu.driver(), frame, layer, has_gbuffer)
        });
        self.film = Some(result.map_err(|error| self.describe_error("making room for the picture", error))?);
        Ok(())
    }

    fn add(&mut self, layer: Layer, tiles: &[(u32, &TileSums)], samples: Range<u32>) -> Result<(), TracerError> {
        let bytes = 2 * tiles.len() * size_of::<TileSums>();
        if bytes > self.memory_needs.staging {
            self.memory_needs.staging = bytes;
            self.make_room(bytes).map_err(failed("adding to the picture"))?;
        }
        self.gpu.load_kernels(&[SUM_SAMPLES], 0)?;
        self.with_film("adding to the picture", |film, gpu| film.add(gpu, layer, tiles, samples.start == 0))
    }

    fn read(&mut self) -> Result<Vec<TileSums>, TracerError> {
        self.with_film("fetching the picture", |film, gpu| film.read(gpu))
    }
}
