//! Internal to tandem: one GPU as a tracer, through CUDA or Vulkan.

#![cfg_attr(not(all(feature = "cuda", feature = "vulkan")), allow(dead_code, reason = "each API uses its own part"))]

mod buffer;
#[cfg(feature = "cuda")]
mod cuda;
mod discovery;
mod driver;
mod film;
mod findings;
mod gpu;
mod info;
mod job;
mod memory;
mod plan;
mod pool;
mod post;
mod readback;
mod recording;
mod resident;
mod submission;
mod tuning;
#[cfg(feature = "vulkan")]
mod vulkan;
mod waves;

pub use driver::DEVICE_LOST;
pub use findings::{Attempt, Findings};
pub use gpu::is_compiling;
pub use info::{GpuDiscoveryError, GpuInfo, GpuKind};
pub use tuning::Tuning;

use buffer::DeviceBuffer;
use driver::{Error, Result, Stream, failed};
use film::{DeviceFilm, SUM_SAMPLES};
use gpu::{GENERAL, Gpu};
use job::JobOutput;
use plan::WavePlan;
use recording::RecordingBuffer;
use resident::{DeviceScene, ResidentScene};
use std::sync::{Arc, Weak};
use tandem_kernels::frame::TileSums;
use tandem_kernels::light::Reservoir;
use tandem_tiles::{Film, Job, JobResult, PostDevice, Recording, ReservoirHistory, Snapshot, Tracer, TracerError};
use waves::WaveBuffers;

/// Pixel samples in a batch, per multiprocessor.
const BATCH_SAMPLES: u64 = 1 << 18;
const TILE_FLOATS: usize = size_of::<TileSums>() / size_of::<f32>();
const RESERVOIR_WORDS: usize = size_of::<Reservoir>() / size_of::<u32>();

pub struct GpuTracer {
    name: String,
    kind: GpuKind,
    memory_needs: MemoryNeeds,
    resident: ResidentScene,
    waves: WaveBuffers,
    job_output: JobOutput,
    reservoirs: [Option<DeviceBuffer<u32>>; 2],
    recording_buffer: Option<Arc<RecordingBuffer>>,
    film: Option<DeviceFilm>,
    post: post::PostBuffers,
    gpu: Gpu,
}

/// The latest memory requirements, for the message of an out-of-memory error. Sizes are in bytes.
#[derive(Default)]
struct MemoryNeeds {
    scene: Weak<Snapshot>,
    film: usize,
    /// The film's staging buffer for other tracers' tiles.
    staging: usize,
    post: usize,
    resources: usize,
    /// A job's sums, plus the smallest wave that can trace it.
    job: usize,
}

impl GpuTracer {
    /// `ptx` must be `tandem-kernels`, compiled from the same source as the host's copy.
    pub fn new(info: &GpuInfo, ptx: &'static str, tuning: Tuning) -> Result<Self, TracerError> {
        let gpu = Gpu::open(info, ptx, tuning)?;
        Ok(Self {
            name: info.id.to_string(),
            kind: info.kind,
            memory_needs: MemoryNeeds::default(),
            resident: ResidentScene::default(),
            waves: WaveBuffers::default(),
            job_output: JobOutput::new(gpu.driver()).map_err(failed("setting up the GPU"))?,
            reservoirs: Default::default(),
            recording_buffer: None,
            film: None,
            post: Default::default(),
            gpu,
        })
    }

    /// Waits for running kernels, then uploads what has changed in the snapshot.
    fn upload(&mut self, snapshot: &Arc<Snapshot>) -> Result<DeviceScene, TracerError> {
        self.gpu.feeder.wait();
        self.gpu.driver().synchronize(Stream::Compute).map_err(failed("tracing"))?;
        if let Some(film) = &mut self.film {
            // Each staged copy came before a kernel on that stream.
            film.staging_used = 0;
        }
        self.memory_needs.scene = Arc::downgrade(snapshot);
        let mut device_scene = self.resident.update(&mut self.gpu.uploader, snapshot);
        // Freeing the previous scene and the wave buffers may be enough to make it fit.
        if matches!(device_scene, Err(Error::OutOfMemory)) && self.waves.release() {
            self.resident = ResidentScene::default();
            self.recording_buffer = None;
            device_scene = self.resident.update(&mut self.gpu.uploader, snapshot);
        }
        device_scene.map_err(|error| self.describe_error("uploading the scene", error))
    }

    /// Uploads the job's scene, and decides on its launches.
    fn plan(&mut self, job: &Job) -> Result<(DeviceScene, WavePlan), TracerError> {
        let mut device_scene = self.upload(&job.snapshot)?;
        device_scene.features |= job.features(device_scene.features);
        let plan = WavePlan::new(&job.frame, job.layer, &device_scene);
        Ok((device_scene, plan))
    }

    /// Frees the wave buffers if memory is short for an allocation of `bytes`. They are later resized to fit what is
    /// left.
    fn make_room(&mut self, bytes: usize) -> Result<()> {
        if self.gpu.driver().free_memory()? < 2 * bytes {
            self.gpu.synchronize()?;
            self.waves.release();
            self.recording_buffer = None;
        }
        Ok(())
    }

    /// Uploads the job's resources, and adds them to the scene. No kernel may be running.
    fn upload_resources(&mut self, job: &Job, scene: &mut DeviceScene) -> Result<()> {
        let needed = job
            .resources
            .reservoir_history
            .map_or(0, |_| ReservoirHistory::reservoir_count(&job.frame) * RESERVOIR_WORDS);
        let bytes = resident::resource_bytes(&job.resources) + 2 * 4 * needed;
        if std::mem::replace(&mut self.memory_needs.resources, bytes) < bytes {
            self.make_room(bytes)?;
        }
        self.resident.update_resources(&mut self.gpu.uploader, &job.resources, scene)?;
        let Some(history) = job.resources.reservoir_history else { return Ok(()) };
        let next = &mut self.reservoirs[history.write_index()];
        if next.as_ref().is_none_or(|buffer| buffer.len() < needed) {
            // Free the old buffer before allocating its replacement.
            *next = None;
            *next = Some(DeviceBuffer::zeroed(self.gpu.driver(), needed + needed / 4)?);
        }
        let raw_parts = |buffer: &DeviceBuffer<u32>| (buffer.pointer(), buffer.len() / RESERVOIR_WORDS);
        let buffers =
            self.reservoirs.each_ref().map(|buffer| buffer.as_ref().map_or((std::ptr::null_mut(), 0), raw_parts));
        // SAFETY: the buffer was sized above, and neither is touched until `upload` has waited for the kernels.
        unsafe { scene.bind_reservoirs(&history, &job.frame, buffers) };
        Ok(())
    }

    /// Adds context to an error. If memory ran out, this frees everything, to report how much is available.
    fn describe_error(&mut self, operation: &'static str, error: Error) -> TracerError {
        let TracerError(message) = failed(operation)(error.clone());
        let (Error::OutOfMemory, Ok(free)) = (error, self.free_all()) else { return TracerError(message) };
        let scene = self.memory_needs.scene.upgrade().map_or(0, |snapshot| resident::scene_bytes(&snapshot));
        let format_size = |bytes: usize| format!("{:.1} MiB", (10 * bytes).div_ceil(1 << 20) as f64 / 10.0);
        let memory_needs = &self.memory_needs;
        let rendering_note = match memory_needs.film
            + memory_needs.staging
            + memory_needs.post
            + memory_needs.resources
            + memory_needs.job
        {
            0 => String::new(),
            bytes => format!(" and drawing it {} more", format_size(bytes)),
        };
        TracerError(format!(
            "{message}: the scene needs {}{rendering_note}, and the card has {} free",
            format_size(scene),
            format_size(free)
        ))
    }

    /// Frees the tracer's buffers. Returns the free memory, in bytes.
    fn free_all(&mut self) -> Result<usize> {
        self.gpu.synchronize()?;
        self.resident = ResidentScene::default();
        self.film = None;
        self.recording_buffer = None;
        self.post = Default::default();
        self.reservoirs = Default::default();
        self.waves.release();
        self.job_output.release();
        self.gpu.driver().free_memory()
    }
}

impl Tracer for GpuTracer {
    fn name(&self) -> &str {
        &self.name
    }

    fn batch_size(&self) -> u64 {
        u64::from(self.gpu.multiprocessors) * BATCH_SAMPLES
    }

    fn competes_with_cpu(&self) -> bool {
        self.kind == GpuKind::Integrated
    }

    fn prepare(&mut self, snapshot: &Arc<Snapshot>) -> Result<(), TracerError> {
        self.upload(snapshot).map(drop)
    }

    fn warm_up(&mut self, job: &Job) -> Result<bool, TracerError> {
        let (device_scene, plan) = self.plan(job)?;
        let can_trace = self.gpu.request_kernels(&plan.kernels(), device_scene.features);
        let can_sum = self.gpu.request_kernels(&[SUM_SAMPLES], 0);
        Ok(can_trace && can_sum)
    }

    fn start(&mut self, job: Job) -> Result<(), TracerError> {
        const OPERATION: &str = "starting a frame";
        let (mut device_scene, plan) = self.plan(&job)?;
        self.gpu.load_kernels(&plan.kernels(), device_scene.features)?;
        self.gpu.load_kernels(&[SUM_SAMPLES], 0)?;
        let submission = self
            .upload_resources(&job, &mut device_scene)
            .and_then(|()| self.prepare_submission(&job, &device_scene, plan))
            .map_err(|error| self.describe_error(OPERATION, error))?;
        let is_long = submission.is_long();
        let run = move || {
            // SAFETY: the plan and the buffers were made for this job. Whatever changes or frees the scene or the buffers
            // first waits for the feeder and the kernels.
            unsafe { submission.run() }.map_err(failed(OPERATION))
        };
        if is_long { self.gpu.feeder.start(run) } else { run() }
    }

    fn record_paths(&mut self, job: &Job, sample_step: u32) -> Result<Option<Box<dyn Recording>>, TracerError> {
        let (mut device_scene, plan) = self.plan(job)?;
        self.gpu.load_kernels(&plan.kernels(), device_scene.features)?;
        self.upload_resources(job, &mut device_scene)
            .and_then(|()| self.record(job, sample_step, &device_scene, &plan))
            .map_err(|error| self.describe_error("training", error))
    }

    fn is_done(&mut self) -> bool {
        !self.gpu.feeder.is_running() && self.job_output.is_done()
    }

    fn finish(&mut self) -> Result<JobResult<'_>, TracerError> {
        self.gpu.feeder.finish()?;
        self.job_output.finish().map_err(failed("tracing"))
    }

    fn warm_up_film(&mut self, has_passes: bool) -> bool {
        let can_post_process = !has_passes || self.gpu.request_kernels(&self.gpu.post_kernels(), GENERAL);
        let can_sum = self.gpu.request_kernels(&[SUM_SAMPLES], 0);
        can_post_process && can_sum
    }

    fn free_memory(&mut self) -> usize {
        self.gpu.driver().free_memory().unwrap_or(0)
    }

    fn film(&mut self) -> Option<&mut dyn Film> {
        Some(self)
    }

    fn post_device(&mut self) -> Option<&mut dyn PostDevice> {
        Some(self)
    }
}

impl Drop for GpuTracer {
    fn drop(&mut self) {
        // If this fails, the device is lost and has no work left to wait for.
        let _ = self.gpu.synchronize();
    }
}
