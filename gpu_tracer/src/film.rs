//! A film in the GPU's memory.

use crate::gpu::{Current, Gpu, Grid, Mirrored, allocate, arguments, order};
use crate::print::Sheet;
use crate::{GpuTracer, TILE_FLOATS, failed};
use cust::error::CudaResult;
use cust::memory::{AsyncCopyDestination, CopyDestination, DeviceBuffer};
use std::ops::Range;
use std::sync::Arc;
use tandem_intrinsics::Buffer;
use tandem_kernels::frame::{Frame, TILE_PIXELS, TileSums};
use tandem_kernels::launch::Developing;
use tandem_tiles::{Film, Print, SRGB_CODES, TracerError};

pub struct DeviceFilm {
    frame: Frame,
    /// By tile and pixel. These and `display` have room for the largest frame so far.
    sums: DeviceBuffer<f32>,
    display: DeviceBuffer<u32>,
    codes: DeviceBuffer<u32>,
    /// Other tracers' tiles pass through here. The first so many floats may still be on their way.
    inbox: Option<Mirrored<f32>>,
    inbox_used: usize,
    sheets: Vec<Arc<Sheet>>,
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
    pub fn bytes_for(frame: &Frame) -> usize {
        frame.tile_count() as usize * (size_of::<TileSums>() + TILE_PIXELS * size_of::<u32>())
    }

    fn new(frame: &Frame) -> CudaResult<Self> {
        Ok(Self {
            frame: *frame,
            sums: allocate(frame.tile_count() as usize * TILE_FLOATS)?,
            display: allocate(frame.tile_count() as usize * TILE_PIXELS)?,
            codes: DeviceBuffer::from_slice(&SRGB_CODES)?,
            inbox: None,
            inbox_used: 0,
            sheets: Vec::new(),
        })
    }

    /// The address of the first of the tiles, if it has them all.
    pub fn place_of(&self, tiles: &Range<u32>) -> u64 {
        self.sums.index(tiles.start as usize * TILE_FLOATS..tiles.end as usize * TILE_FLOATS).as_device_ptr().as_raw()
    }

    fn add(&mut self, gpu: &Gpu, tiles: &[(u32, &TileSums)], is_first: bool) -> CudaResult<()> {
        let Some(first) = tiles.iter().map(|&(number, _)| number).min() else { return Ok(()) };
        let (floats, sums) = (tiles.len() * TILE_FLOATS, self.place_of(&(first..first + tiles.len() as u32)));
        let room = self.inbox.as_ref().map_or(0, |inbox| inbox.host.len());
        if self.inbox_used + floats > room {
            gpu.drain()?;
            let wanted = (2 * (std::mem::take(&mut self.inbox_used) + floats)).min(self.sums.len());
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

    fn develop(&mut self, gpu: &Gpu, tiles: Range<u32>, samples: u32) -> CudaResult<Arc<Sheet>> {
        assert!(tiles.end <= self.frame.tile_count());
        // The last print may still be coming from `display`.
        order(&gpu.copying, &gpu.tracing)?;
        // SAFETY: the frame's tiles are in `sums` and its pixels in `display`, and the kernel is waited for.
        unsafe {
            let sums = Buffer::new(self.sums.as_device_ptr().as_ptr(), self.sums.len() as u32);
            let codes = Buffer::new(self.codes.as_device_ptr().as_ptr(), self.codes.len() as u32);
            let job = Developing { frame: self.frame, first_tile: tiles.start, samples, sums, codes };
            let threads = Grid::Exactly((tiles.len() * TILE_PIXELS) as u32);
            gpu.launch("develop", threads, arguments![job, self.display.as_device_ptr()])?;
        }
        gpu.tracing.synchronize()?;
        self.inbox_used = 0;

        let free = self.sheets.iter_mut().position(|sheet| Arc::get_mut(sheet).is_some());
        let mut sheet = match free {
            Some(index) => self.sheets.swap_remove(index),
            None => Arc::new(Sheet::new(gpu, self.display.len())?),
        };
        let unshared = Arc::get_mut(&mut sheet).expect("only this film hands out its sheets");
        unshared.fetch(gpu, &self.display, &self.frame, tiles)?;
        self.sheets.push(sheet.clone());
        Ok(sheet)
    }

    fn read(&self) -> CudaResult<Vec<TileSums>> {
        let mut tiles = vec![[[0.0; 3]; TILE_PIXELS]; self.frame.tile_count() as usize];
        self.sums.index(..tiles.len() * TILE_FLOATS).copy_to(tiles.as_flattened_mut().as_flattened_mut())?;
        Ok(tiles)
    }
}

impl GpuTracer {
    fn with_film<T>(
        &mut self,
        doing: &'static str,
        work: impl FnOnce(&mut DeviceFilm, &Gpu) -> CudaResult<T>,
    ) -> Result<T, TracerError> {
        let _current = Current::make(&self.gpu.context);
        let film = self.film.as_mut().ok_or_else(|| TracerError("it has no film".into()))?;
        work(film, &self.gpu).map_err(|error| self.explain(doing, error))
    }
}

impl Film for GpuTracer {
    fn restart(&mut self, frame: &Frame) -> Result<(), TracerError> {
        if let Some(film) =
            self.film.as_mut().filter(|film| film.sums.len() >= frame.tile_count() as usize * TILE_FLOATS)
        {
            film.frame = *frame;
            return Ok(());
        }
        let _current = Current::make(&self.gpu.context);
        self.needs.film = DeviceFilm::bytes_for(frame);
        let made = self.gpu.drain().and_then(|()| {
            self.film = None;
            self.waves.release();
            DeviceFilm::new(frame)
        });
        self.film = Some(made.map_err(|error| self.explain("making room for the picture", error))?);
        Ok(())
    }

    fn add(&mut self, tiles: &[(u32, &TileSums)], samples: Range<u32>) -> Result<(), TracerError> {
        let bytes = 2 * tiles.len() * size_of::<TileSums>();
        if bytes > self.needs.inbox {
            let _current = Current::make(&self.gpu.context);
            self.needs.inbox = bytes;
            self.make_room(bytes).map_err(failed("adding to the picture"))?;
        }
        self.with_film("adding to the picture", |film, gpu| film.add(gpu, tiles, samples.start == 0))
    }

    fn develop(&mut self, tiles: Range<u32>, samples: u32) -> Result<Arc<dyn Print>, TracerError> {
        Ok(self.with_film("developing the picture", |film, gpu| film.develop(gpu, tiles, samples))?)
    }

    fn read(&mut self) -> Result<Vec<TileSums>, TracerError> {
        self.with_film("fetching the picture", |film, _| film.read())
    }
}
