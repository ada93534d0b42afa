//! Post-processing on the GPU, and the images that it uses.

use crate::GpuTracer;
use crate::gpu::{GENERAL, Gpu, Grid, arguments, order_streams};
use crate::memory::DeviceMemory;
use crate::readback::StagingPool;
use cust::error::{CudaError, CudaResult};
use cust::memory::{CopyDestination, DeviceBuffer, DevicePointer, DeviceSlice};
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
    fn with_post<T>(
        &mut self,
        work: impl FnOnce(&mut PostBuffers, &mut Gpu) -> CudaResult<T>,
    ) -> Result<T, TracerError> {
        let _guard = self.gpu.make_current();
        work(&mut self.post, &mut self.gpu).map_err(|error| self.describe_error("post-processing", error))
    }
}

impl PostDevice for GpuTracer {
    fn image_buffer(&mut self, slot: Slot, floats: usize) -> Result<*mut f32, TracerError> {
        let old_capacity = self.post.images.get(&slot).map_or(0, |buffer| buffer.len());
        if old_capacity < floats {
            let _guard = self.gpu.make_current();
            let capacity = floats + floats / 8;
            self.memory_needs.post += 4 * (capacity - old_capacity);
            let result = self.gpu.synchronize().and_then(|()| {
                self.post.images.remove(&slot);
                self.make_room(4 * capacity)?;
                self.gpu.allocate_zeros(capacity)
            });
            let buffer = result.map_err(|error| self.describe_error("making room for the picture", error))?;
            self.post.images.insert(slot, buffer);
        }
        Ok(self.post.images[&slot].as_device_ptr().as_mut_ptr().cast())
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
                order_streams(&gpu.launcher.copy_stream, &gpu.launcher.compute_stream)?;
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
            unsafe { DeviceSlice::from_raw_parts(DevicePointer::from_raw(from as u64), to.len()) }.copy_to(to)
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
            gpu.launcher.compute_stream.synchronize()?;
            let buffer = post.images.get(&slot).ok_or(CudaError::InvalidValue)?;

            post.staging.start_copy(gpu, &buffer.index(Image::GUARD..), pixels)
        })?;
        Ok(readback)
    }
}
