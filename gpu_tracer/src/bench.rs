//! The darkroom's passes, and their images in the GPU's memory.

use crate::GpuTracer;
use crate::gpu::{Current, Gpu, Grid, arguments, order};
use crate::memory::DeviceMemory;
use crate::print::Sheets;
use cust::error::{CudaError, CudaResult};
use cust::memory::DeviceBuffer;
use std::collections::HashMap;
use std::sync::Arc;
use tandem_intrinsics::Buffer;
use tandem_kernels::darkroom::{Image, Pass, Tiles};
use tandem_kernels::frame::{Frame, Layer};
use tandem_kernels::launch::BLOCK_THREADS;
use tandem_kernels::tone::Tone;
use tandem_tiles::{Bench, Print, Slot, ToneData, TracerError};

#[derive(Default)]
pub struct Darkroom {
    shelves: HashMap<Slot, DeviceBuffer<u32>>,
    tables: DeviceMemory,
    pub sheets: Sheets,
}

impl Darkroom {
    /// It is for kernels alone, which must end before the next call.
    pub fn tone(&mut self, tone: &ToneData) -> CudaResult<Tone> {
        // SAFETY: by that rule; and whoever prints a picture waits for its kernels.
        unsafe { tone.bind(&mut self.tables) }
    }
}

impl GpuTracer {
    fn in_darkroom<T>(&mut self, work: impl FnOnce(&mut Darkroom, &Gpu) -> CudaResult<T>) -> Result<T, TracerError> {
        let _current = Current::make(&self.gpu.context);
        work(&mut self.darkroom, &self.gpu).map_err(|error| self.explain("developing the picture", error))
    }
}

impl Bench for GpuTracer {
    fn shelf(&mut self, slot: Slot, floats: usize) -> Result<*mut f32, TracerError> {
        let held = self.darkroom.shelves.get(&slot).map_or(0, |shelf| shelf.len());
        if held < floats {
            let (_current, room) = (Current::make(&self.gpu.context), floats + floats / 8);
            self.needs.darkroom += 4 * (room - held);
            let made = self.gpu.drain().and_then(|()| {
                self.darkroom.shelves.remove(&slot);
                self.make_room(4 * room)?;
                self.gpu.allocate_zeros(room)
            });
            let shelf = made.map_err(|error| self.explain("making room for the picture", error))?;
            self.darkroom.shelves.insert(slot, shelf);
        }
        Ok(self.darkroom.shelves[&slot].as_device_ptr().as_mut_ptr().cast())
    }

    fn tiles(&mut self, layer: Layer, samples: u32) -> Result<Tiles, TracerError> {
        self.with_film("developing the picture", |film, _| {
            let (sums, across) = (film.place_of(layer, &(0..film.frame.tile_count()))? as _, film.frame.tiles_across());
            Ok(Tiles { sums, across, counts: Buffer::EMPTY, samples: samples as f32 })
        })
    }

    fn tone(&mut self, tone: &ToneData) -> Result<Tone, TracerError> {
        self.in_darkroom(|darkroom, _| darkroom.tone(tone))
    }

    unsafe fn run(&mut self, pass: &Pass, Image { start, width, height }: Image) -> Result<(), TracerError> {
        self.in_darkroom(|_, gpu| {
            if matches!(pass, Pass::Printing(_)) {
                // The last print may still be coming from there.
                order(&gpu.copying, &gpu.tracing)?;
            }
            let threads = Grid::Exactly((width * height).next_multiple_of(BLOCK_THREADS));
            let ((name, work), &[start, width, height]) = (pass.kernel(), arguments![start, width, height]);
            // SAFETY: the caller's promise.
            unsafe { gpu.launch(name, threads, &[work.cast_mut().cast(), start, width, height]) }
        })
    }

    fn print(&mut self, slot: Slot, [width, height]: [u32; 2]) -> Result<Arc<dyn Print>, TracerError> {
        let print = self.in_darkroom(|darkroom, gpu| {
            gpu.tracing.synchronize()?;
            let (shelf, frame) =
                (darkroom.shelves.get(&slot).ok_or(CudaError::InvalidValue)?, Frame { width, height, ..Frame::NONE });
            darkroom.sheets.fetch(gpu, &shelf.index(Image::GUARD..), &frame, 0..frame.tile_count())
        })?;
        self.film.iter_mut().for_each(|film| film.inbox_used = 0);
        Ok(print)
    }
}
