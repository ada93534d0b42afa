//! A film in the GPU's memory.

use crate::bench::Darkroom;
use crate::gpu::{Current, Gpu, Grid, Mirrored, allocate, arguments, order};
use crate::print::Sheet;
use crate::{GpuTracer, TILE_FLOATS, failed};
use cust::error::{CudaError, CudaResult};
use cust::memory::{AsyncCopyDestination, CopyDestination, DeviceBuffer};
use std::ops::Range;
use std::sync::Arc;
use tandem_intrinsics::Buffer;
use tandem_kernels::frame::{Frame, Layer, TILE_PIXELS, TileSums};
use tandem_kernels::launch::Developing;
use tandem_tiles::{Film, Print, ToneData, TracerError};

pub struct DeviceFilm {
    pub frame: Frame,
    /// That its radiance is.
    layer: Layer,
    /// By tile and pixel. These and `display` have room for the largest frame so far.
    sums: DeviceBuffer<f32>,
    display: DeviceBuffer<u32>,
    surfaces: Option<DeviceBuffer<f32>>,
    /// Other tracers' tiles pass through here. The first so many floats may still be on their way.
    inbox: Option<Mirrored<f32>>,
    pub inbox_used: usize,
}

/// Queues the addition of layers of tiles to `sums`, in order, or puts their sum there if it `is_first`.
///
/// # Safety
/// Both addresses must have that many tiles, and be left alone until it has run.
pub unsafe fn add_layers(
    gpu: &Gpu,
    layers: u64,
    count: u32,
    tiles: usize,
    sums: u64,
    is_first: bool,
) -> CudaResult<()> {
    let floats = (tiles * TILE_FLOATS) as u32;
    // SAFETY: the caller's promise.
    unsafe {
        gpu.launch("add_layers", Grid::Exactly(floats), arguments![layers, count, floats, sums, u32::from(is_first)])
    }
}

impl DeviceFilm {
    fn bytes_for(frame: &Frame, layer: Layer, has_surfaces: bool) -> usize {
        let planes = layer.planes() as usize + usize::from(has_surfaces) * Layer::Surfaces.planes() as usize;
        frame.tile_count() as usize * (planes * size_of::<TileSums>() + TILE_PIXELS * size_of::<u32>())
    }

    fn new(frame: &Frame, layer: Layer, has_surfaces: bool) -> CudaResult<Self> {
        let tiles = frame.tile_count() as usize;
        Ok(Self {
            frame: *frame,
            layer,
            sums: allocate(tiles * layer.planes() as usize * TILE_FLOATS)?,
            surfaces: has_surfaces
                .then(|| allocate(tiles * Layer::Surfaces.planes() as usize * TILE_FLOATS))
                .transpose()?,
            display: allocate(tiles * TILE_PIXELS)?,
            inbox: None,
            inbox_used: 0,
        })
    }

    /// The address of the first of the tiles, if it has them all.
    pub fn place_of(&self, layer: Layer, tiles: &Range<u32>) -> CudaResult<u64> {
        let sums =
            if layer == Layer::Surfaces { self.surfaces.as_ref().ok_or(CudaError::InvalidValue)? } else { &self.sums };
        let floats = layer.planes() as usize * TILE_FLOATS;
        Ok(sums.index(tiles.start as usize * floats..tiles.end as usize * floats).as_device_ptr().as_raw())
    }

    fn add(&mut self, gpu: &Gpu, layer: Layer, tiles: &[(u32, &TileSums)], is_first: bool) -> CudaResult<()> {
        let Some(first) = tiles.iter().map(|&(number, _)| number).min() else { return Ok(()) };
        let run = first / layer.planes()..(first + tiles.len() as u32) / layer.planes();
        let (floats, sums) = (tiles.len() * TILE_FLOATS, self.place_of(layer, &run)?);
        let room = self.inbox.as_ref().map_or(0, |inbox| inbox.host.len());
        if self.inbox_used + floats > room {
            gpu.drain()?;
            let wanted = (2 * (std::mem::take(&mut self.inbox_used) + floats))
                .min(self.sums.len() + self.surfaces.as_ref().map_or(0, |it| it.len()));
            self.inbox.take_if(|_| room < wanted);
            if self.inbox.is_none() {
                self.inbox = Some(Mirrored::new(wanted)?);
            }
        }
        let Some(Mirrored { host, device }) = &mut self.inbox else { return Ok(()) };
        let part = self.inbox_used..self.inbox_used + floats;
        for &(number, sums) in tiles {
            host[part.clone()].as_chunks_mut::<TILE_FLOATS>().0[(number - first) as usize]
                .copy_from_slice(sums.as_flattened());
        }
        self.inbox_used = part.end;
        // SAFETY: this part of the inbox is not used again until the streams have been waited for.
        unsafe {
            device.index(part.clone()).async_copy_from(&host[part.clone()], &gpu.copying)?;
            order(&gpu.copying, &gpu.tracing)?;
            add_layers(gpu, device.index(part).as_device_ptr().as_raw(), 1, tiles.len(), sums, is_first)
        }
    }

    fn develop(
        &mut self,
        gpu: &Gpu,
        darkroom: &mut Darkroom,
        tiles: Range<u32>,
        samples: u32,
        tone: &ToneData,
    ) -> CudaResult<Arc<Sheet>> {
        assert!(tiles.end <= self.frame.tile_count());
        // The last print may still be coming from `display`.
        order(&gpu.copying, &gpu.tracing)?;
        // SAFETY: the frame's tiles are in `sums` and its pixels in `display`, and the kernel is waited for.
        unsafe {
            let sums = Buffer::new(self.sums.as_device_ptr().as_ptr(), self.sums.len() as u32);
            let job =
                Developing { frame: self.frame, first_tile: tiles.start, samples, sums, tone: darkroom.tone(tone)? };
            let threads = Grid::Exactly((tiles.len() * TILE_PIXELS) as u32);
            gpu.launch("develop", threads, arguments![job, self.display.as_device_ptr()])?;
        }
        gpu.tracing.synchronize()?;
        self.inbox_used = 0;

        darkroom.sheets.fetch(gpu, &self.display, &self.frame, tiles)
    }

    fn read(&self) -> CudaResult<Vec<TileSums>> {
        let mut tiles = vec![[[0.0; 3]; TILE_PIXELS]; (self.frame.tile_count() * self.layer.planes()) as usize];
        self.sums.index(..tiles.len() * TILE_FLOATS).copy_to(tiles.as_flattened_mut().as_flattened_mut())?;
        Ok(tiles)
    }
}

fn no_film() -> TracerError {
    TracerError("it has no film".into())
}

impl GpuTracer {
    pub(crate) fn with_film<T>(
        &mut self,
        doing: &'static str,
        work: impl FnOnce(&mut DeviceFilm, &Gpu) -> CudaResult<T>,
    ) -> Result<T, TracerError> {
        let _current = Current::make(&self.gpu.context);
        let film = self.film.as_mut().ok_or_else(no_film)?;
        work(film, &self.gpu).map_err(|error| self.explain(doing, error))
    }
}

impl Film for GpuTracer {
    fn restart(&mut self, frame: &Frame, layer: Layer, has_surfaces: bool) -> Result<(), TracerError> {
        if let Some(film) = self.film.as_mut().filter(|film| {
            film.layer == layer
                && film.display.len() >= frame.tile_count() as usize * TILE_PIXELS
                && film.surfaces.is_some() >= has_surfaces
        }) {
            film.frame = *frame;
            return Ok(());
        }
        let _current = Current::make(&self.gpu.context);
        self.needs.film = DeviceFilm::bytes_for(frame, layer, has_surfaces);
        let made = self.gpu.drain().and_then(|()| {
            self.film = None;
            self.waves.release();
            DeviceFilm::new(frame, layer, has_surfaces)
        });
        self.film = Some(made.map_err(|error| self.explain("making room for the picture", error))?);
        Ok(())
    }

    fn add(&mut self, layer: Layer, tiles: &[(u32, &TileSums)], samples: Range<u32>) -> Result<(), TracerError> {
        let bytes = 2 * tiles.len() * size_of::<TileSums>();
        if bytes > self.needs.inbox {
            let _current = Current::make(&self.gpu.context);
            self.needs.inbox = bytes;
            self.make_room(bytes).map_err(failed("adding to the picture"))?;
        }
        self.with_film("adding to the picture", |film, gpu| film.add(gpu, layer, tiles, samples.start == 0))
    }

    fn develop(&mut self, tiles: Range<u32>, samples: u32, tone: &ToneData) -> Result<Arc<dyn Print>, TracerError> {
        let _current = Current::make(&self.gpu.context);
        let film = self.film.as_mut().ok_or_else(no_film)?;
        let print = film.develop(&self.gpu, &mut self.darkroom, tiles, samples, tone);
        Ok(print.map_err(|error| self.explain("developing the picture", error))?)
    }

    fn read(&mut self) -> Result<Vec<TileSums>, TracerError> {
        self.with_film("fetching the picture", |film, _| film.read())
    }
}
