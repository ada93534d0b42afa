//! Internal to tandem: one CUDA device as a tracer.

mod bench;
mod card;
mod driver;
mod film;
mod gpu;
mod job;
mod kernels;
mod memory;
mod print;
mod resident;
mod tuning;
mod waves;

pub use card::Card;
pub use tuning::Tuning;

use cust::error::{CudaError, CudaResult};
use cust::memory::{DeviceBuffer, mem_get_info};
use film::DeviceFilm;
use gpu::{Current, Gpu};
use job::InHand;
use resident::{Placed, Resident};
use std::sync::{Arc, Weak};
use tandem_kernels::frame::TileSums;
use tandem_kernels::light::Reservoir;
use tandem_kernels::scene::Aids;
use tandem_tiles::{Bench, Film, Job, Recall, Snapshot, Traced, Tracer, TracerError};
use waves::Waves;

/// Samples in a batch, for each multiprocessor. While its waves are of full size, all of its launches fit the driver's
/// queue: starting it does not wait, and the GPU needs nothing from the host until it is done.
const BATCH_SAMPLES: u64 = 1 << 18;
const TILE_FLOATS: usize = size_of::<TileSums>() / size_of::<f32>();
const RESERVOIR_WORDS: usize = size_of::<Reservoir>() / size_of::<u32>();

pub struct GpuTracer {
    name: String,
    needs: Needs,
    resident: Resident,
    waves: Waves,
    in_hand: InHand,
    reservoirs: [Option<DeviceBuffer<u32>>; 2],
    film: Option<DeviceFilm>,
    darkroom: bench::Darkroom,
    gpu: Gpu,
    /// From when it is dropped until all of the above is.
    leaving: Option<Current>,
}

// SAFETY: driver objects belong to a context, not to a thread, and every entry point makes the context current.
unsafe impl Send for GpuTracer {}

/// What it has last been asked to hold, to say so if that does not fit.
#[derive(Default)]
struct Needs {
    scene: Weak<Snapshot>,
    /// In bytes: the film, its inbox, the darkroom, the aids, and a job's sums with the least room to trace in.
    film: usize,
    inbox: usize,
    darkroom: usize,
    aids: usize,
    job: usize,
}

fn failed(doing: &'static str) -> impl Fn(CudaError) -> TracerError {
    move |error| TracerError(format!("{doing} failed: {}", error.to_string().trim_matches('"')))
}

impl GpuTracer {
    /// `ptx` is `tandem-kernels`, compiled from the same source as the host's copy.
    pub fn new(card: &Card, ptx: &'static str, tuning: Tuning) -> Result<Self, TracerError> {
        let _before = Current::keep();
        let gpu = Gpu::open(card, ptx, tuning)?;
        Ok(Self {
            name: card.name(),
            needs: Needs::default(),
            resident: Resident::default(),
            waves: Waves::new(tuning.schedule),
            in_hand: InHand::new().map_err(failed("setting up the GPU"))?,
            reservoirs: Default::default(),
            film: None,
            darkroom: Default::default(),
            gpu,
            leaving: None,
        })
    }

    /// Waits for the kernels, and has the snapshot ready.
    fn upload(&mut self, snapshot: &Arc<Snapshot>) -> Result<Placed, TracerError> {
        self.gpu.tracing.synchronize().map_err(failed("tracing"))?;
        self.needs.scene = Arc::downgrade(snapshot);
        let mut placed = self.resident.update(snapshot);
        // What is left of the last scene, and room that the paths can do without, may be all that is in the way.
        if matches!(placed, Err(CudaError::OutOfMemory)) && self.waves.release() {
            self.resident = Resident::default();
            placed = self.resident.update(snapshot);
        }
        placed.map_err(|error| self.explain("uploading the scene", error))
    }

    /// For an allocation that is to come. The waves give way to it, and later make do with what is left.
    fn make_room(&mut self, bytes: usize) -> CudaResult<()> {
        if mem_get_info()?.0 < 2 * bytes {
            self.gpu.drain()?;
            self.waves.release();
        }
        Ok(())
    }

    /// No kernel may be running.
    fn upload_aids(&mut self, job: &Job) -> CudaResult<Aids> {
        let needed = job.aids.recall.map_or(0, |_| Recall::reservoirs_for(&job.frame) * RESERVOIR_WORDS);
        let bytes = resident::bytes_for_aids(&job.aids) + 2 * 4 * needed;
        if std::mem::replace(&mut self.needs.aids, bytes) < bytes {
            self.make_room(bytes)?;
        }
        let aids = self.resident.update_aids(&job.aids)?;
        let Some(recall) = job.aids.recall else { return Ok(aids) };
        let next = &mut self.reservoirs[recall.turn()];
        if next.take_if(|store| store.len() < needed).is_some() || next.is_none() {
            *next = Some(self.gpu.allocate_zeros(needed + needed / 4)?);
        }
        let place =
            |store: &DeviceBuffer<u32>| (store.as_device_ptr().as_mut_ptr().cast(), store.len() / RESERVOIR_WORDS);
        let stores = self.reservoirs.each_ref().map(|store| store.as_ref().map_or((std::ptr::null_mut(), 0), place));
        // SAFETY: there is room, and the stores are left alone until `upload` has waited for the kernels.
        Ok(Aids { reuse: unsafe { recall.bind(stores, aids.reuse) }, ..aids })
    }

    /// If memory has run out, this gives all of it back to see how much there is.
    fn explain(&mut self, doing: &'static str, error: CudaError) -> TracerError {
        let TracerError(message) = failed(doing)(error);
        let (CudaError::OutOfMemory, Ok(free)) = (error, self.free_all()) else { return TracerError(message) };
        let scene = self.needs.scene.upgrade().map_or(0, |snapshot| resident::bytes_for(&snapshot));
        let size = |bytes: usize| format!("{:.1} MiB", (10 * bytes).div_ceil(1 << 20) as f64 / 10.0);
        let drawing = match self.needs.film + self.needs.inbox + self.needs.darkroom + self.needs.aids + self.needs.job
        {
            0 => String::new(),
            bytes => format!(" and drawing it {} more", size(bytes)),
        };
        TracerError(format!(
            "{message}: the scene needs {}{drawing}, and the card has {} free",
            size(scene),
            size(free)
        ))
    }

    /// Gives the bytes that are then free.
    fn free_all(&mut self) -> CudaResult<usize> {
        self.gpu.drain()?;
        (self.resident, self.film, self.darkroom, self.reservoirs) = Default::default();
        self.waves.release();
        self.in_hand.release();
        Ok(mem_get_info()?.0)
    }
}

impl Tracer for GpuTracer {
    fn name(&self) -> &str {
        &self.name
    }

    fn batch_size(&self) -> u64 {
        u64::from(self.gpu.multiprocessors) * BATCH_SAMPLES
    }

    fn prepare(&mut self, snapshot: &Arc<Snapshot>) -> Result<(), TracerError> {
        let _current = Current::make(&self.gpu.context);
        self.upload(snapshot).map(drop)
    }

    fn start(&mut self, job: Job) -> Result<(), TracerError> {
        let _current = Current::make(&self.gpu.context);
        let mut placed = self.upload(&job.snapshot)?;
        placed.features |= job.frame.features(placed.features);
        self.gpu.kernels.cover(placed.features, &self.gpu.context)?;
        placed.scene.aids = self.upload_aids(&job).map_err(|error| self.explain("starting a frame", error))?;
        self.enqueue(&job, &placed).map_err(|error| self.explain("starting a frame", error))
    }

    fn is_done(&mut self) -> bool {
        let _current = Current::make(&self.gpu.context);
        self.in_hand.is_done()
    }

    fn finish(&mut self) -> Result<Traced<'_>, TracerError> {
        let _current = Current::make(&self.gpu.context);
        self.in_hand.finish().map_err(failed("tracing"))
    }

    fn film(&mut self) -> Option<&mut dyn Film> {
        Some(self)
    }

    fn bench(&mut self) -> Option<&mut dyn Bench> {
        Some(self)
    }
}

impl Drop for GpuTracer {
    fn drop(&mut self) {
        self.leaving = Some(Current::make(&self.gpu.context));
        // If this fails the context is lost, and runs nothing more.
        let _ = self.gpu.drain();
    }
}
