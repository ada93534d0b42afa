//! Post-processing on the GPU, and the images that it uses.

use crate::GpuTracer;
use crate::buffer::{DeviceBuffer, DeviceSlice};
use crate::driver::{Error, Grid, Result, Stream};
use crate::gpu::{GENERAL, Gpu, arguments};
use crate::memory::DeviceMemory;
use crate::readback::StagingPool;
use std::collections::HashMap;
use std::ops::Range;
use std::sync::Arc;
use tandem_intrinsics::Buffer;
use tandem_kernels::frame::Layer;
use tandem_kernels::launch::BLOCK_THREADS;
use tandem_kernels::post::{FilmTiles, Image, ImageRows, Pass};
use tandem_kernels::tonemap::ToneMapper;
use tandem_tiles::{PostDevice, Readback, Slot, ToneData, TracerError};

#[derive(Default)]
pub struct PostBuffers {
    images: HashMap<Slot, DeviceBuffer<u32>>,
    tone_tables: DeviceMemory,
    staging: StagingPool,
}

impl GpuTracer {
    fn with_post<T>(&mut self, work: impl FnOnce(&mut PostBuffers, &mut Gpu) -> Result<T>) -> Result<T, TracerError> {
        work(&mut self.post, &mut self.gpu).map_err(|error| self.describe_error("post-processing", error))
    }
}

impl PostDevice for GpuTracer {
    fn image_buffer(&mut self, slot: Slot, floats: usize) -> Result<*mut f32, TracerError> {
        let old_capacity = self.post.images.get(&slot).map_or(0, |buffer| buffer.len());
        if old_capacity < floats {
            let capacity = floats + floats / 8;
            self.memory_needs.post += 4 * (capacity - old_capacity);
            let result = self.gpu.synchronize().and_then(|()| {
                self.post.images.remove(&slot);
                self.make_room(4 * capacity)?;
                DeviceBuffer::zeroed(self.gpu.driver(), capacity)
            });
            let buffer = result.map_err(|error| self.describe_error("making room for the picture", error))?;
            self.post.images.insert(slot, buffer);
        }
        Ok(self.post.images[&slot].pointer())
    }

    unsafe fn tiles(&mut self, layer: Layer, samples: u32) -> Result<FilmTiles, TracerError> {
        self.with_film("post-processing", |film, _| {
            let sums = film.address_of(layer, &(0..film.frame.tile_count()))? as _;
            let tiles_across = film.frame.tiles_across();
            Ok(FilmTiles { sums, tiles_across, tile_samples: Buffer::EMPTY, samples: samples as f32 })
        })
    }

    unsafe fn tone(&mut self, tone: &ToneData) -> Result<ToneMapper, TracerError> {
        // SAFETY: guaranteed by the caller.
        self.with_post(|post, gpu| post.tone_tables.update(&mut gpu.uploader, |memory| unsafe { tone.bind(memory) }))
    }

    unsafe fn run(&mut self, pass: &Pass, output: ImageRows) -> Result<(), TracerError> {
        let (name, params) = pass.kernel();
        self.gpu.load_kernels(&[name], GENERAL)?;
        self.with_post(|_, gpu| {
            if matches!(pass, Pass::Tonemap(_)) {
                // The last readback may still be copying from the output image.
                gpu.driver().order_streams(Stream::Copy, Stream::Compute)?;
            }
            let pixels = output.image.width * (output.end_row - output.first_row);
            let threads = Grid::Exactly(pixels.next_multiple_of(BLOCK_THREADS));
            let &[output] = arguments![output];
            // SAFETY: guaranteed by the caller.
            unsafe { gpu.launcher.launch(name, threads, &[params.cast_mut().cast(), output]) }
        })
    }

    unsafe fn read_floats(&mut self, from: *const f32, to: &mut [f32]) -> Result<(), TracerError> {
        self.with_post(|_, gpu| {
            gpu.synchronize()?;
            // SAFETY: guaranteed by the caller.
            unsafe { DeviceSlice::new(from as u64, to.len()).read(gpu.driver(), Stream::Compute, to) }
        })
    }

    unsafe fn write_floats(&mut self, from: &[f32], to: *mut f32) -> Result<(), TracerError> {
        self.with_post(|_, gpu| {
            // SAFETY: guaranteed by the caller.
            unsafe { gpu.uploader.write(to as u64, None, from.as_ptr().cast(), size_of_val(from))? };
            gpu.uploader.flush()
        })
    }

    fn read_back(&mut self, slot: Slot, pixels: Vec<Range<usize>>) -> Result<Arc<dyn Readback>, TracerError> {
        let readback = self.with_post(|post, gpu| {
            gpu.driver().synchronize(Stream::Compute)?;
            let buffer = post.images.get(&slot).ok_or_else(|| Error::Other("it has no such image".into()))?;
            post.staging.start_copy(gpu.driver(), buffer.slice(Image::GUARD..buffer.len()), pixels)
        })?;
        Ok(readback)
    }
}
