//! Internal to tandem: one CUDA device as a tracer.

mod card;
mod driver;
mod memory;
mod resident;

pub use card::Card;

use cust::context::{Context, CurrentContext};
use cust::error::{CudaError, CudaResult};
use cust::event::{Event, EventFlags};
use cust::memory::{AsyncCopyDestination, DeviceBuffer, DeviceCopy, LockedBuffer};
use cust::module::Module;
use cust::stream::{Stream, StreamFlags};
use resident::Resident;
use std::ffi::c_void;
use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;
use tandem_bvh::compressed::Forest;
use tandem_kernels::frame::{BLOCK_THREADS, Launch, Layer, TILE_PIXELS, TileSums};
use tandem_kernels::scene::Scene;
use tandem_tiles::{Job, Snapshot, Traced, Tracer, TracerError};

/// Rays in one launch, for each multiprocessor. Windows resets a card whose kernel runs for two seconds.
const LAUNCH_RAYS: f64 = (1 << 19) as f64;
/// Samples in a batch, for each multiprocessor.
const BATCH_SAMPLES: u64 = 1 << 19;
const TILE_FLOATS: usize = size_of::<TileSums>() / size_of::<f32>();

pub struct GpuTracer {
    name: String,
    multiprocessors: u32,
    resident: Resident,
    sums: Readback<f32>,
    /// Counts up for the tracer's whole life.
    rays: Readback<u64>,
    rays_reported: u64,
    /// On the last job for radiance.
    rays_per_sample: Option<f64>,
    /// Of the job in hand.
    tiles: Range<u32>,
    layer: Layer,
    samples_per_tile: usize,
    started: Event,
    finished: Event,
    stream: Stream,
    module: Module,
    /// Last, because dropping it destroys all of the above.
    context: Context,
}

// SAFETY: driver objects belong to a context, not to a thread, and every entry point makes the context current.
unsafe impl Send for GpuTracer {}

/// What a kernel writes, and the pinned memory that it is copied to.
struct Readback<T: DeviceCopy> {
    device: DeviceBuffer<T>,
    host: LockedBuffer<T>,
}

impl<T: DeviceCopy + Default> Readback<T> {
    fn zeroed(len: usize) -> CudaResult<Self> {
        let host = LockedBuffer::new(&T::default(), len)?;
        Ok(Self { device: DeviceBuffer::from_slice(&host)?, host })
    }

    /// # Safety
    /// `host` must be left alone until the stream has done the copy.
    unsafe fn copy(&mut self, len: usize, stream: &Stream) -> CudaResult<()> {
        // SAFETY: the caller's promise.
        unsafe { self.device.index(..len).async_copy_to(&mut self.host[..len], stream) }
    }
}

fn failed(doing: &'static str) -> impl Fn(CudaError) -> TracerError {
    move |error| TracerError(format!("{doing} failed: {}", error.to_string().trim_matches('"')))
}

impl GpuTracer {
    /// `ptx` is `tandem-kernels`, compiled from the same source as the host's copy.
    pub fn new(card: &Card, ptx: &str) -> Result<Self, TracerError> {
        card.check_usable()?;
        let context = Context::new(card.device).map_err(failed("opening the GPU"))?;
        let module = Module::from_ptx(ptx, &[]).map_err(failed("loading the kernels"))?;
        let parts = || {
            // Waiting on this event sleeps rather than spins, which leaves the core to the CPU's tiles.
            let events = (Event::new(EventFlags::DEFAULT)?, Event::new(EventFlags::BLOCKING_SYNC)?);
            Ok((Readback::zeroed(TILE_FLOATS)?, Readback::zeroed(1)?, events, Stream::new(StreamFlags::DEFAULT, None)?))
        };
        let (sums, rays, (started, finished), stream) = parts().map_err(failed("setting up the GPU"))?;
        Ok(Self {
            name: card.name(),
            multiprocessors: card.multiprocessors,
            resident: Resident::default(),
            sums,
            rays,
            rays_reported: 0,
            rays_per_sample: None,
            tiles: 0..0,
            layer: Layer::Radiance,
            samples_per_tile: 0,
            started,
            finished,
            stream,
            module,
            context,
        })
    }

    /// Makes the context current, and waits out any job that was started but never finished.
    fn enter(&self) -> CudaResult<()> {
        CurrentContext::set_current(&self.context)?;
        self.stream.synchronize()
    }

    fn upload(&mut self, snapshot: &Arc<Snapshot>) -> Result<(Scene, Forest), TracerError> {
        self.enter().map_err(failed("tracing"))?;
        self.resident.update(snapshot).map_err(failed("uploading the scene"))
    }

    fn enqueue(&mut self, job: &Job, scene: Scene, trees: Forest) -> CudaResult<()> {
        let floats = job.tiles.len() * TILE_FLOATS;
        if self.sums.host.len() < floats {
            // With room to grow, since the splitter moves the borders a little on every frame.
            let most = job.frame.tile_count() as usize * TILE_FLOATS;
            self.sums = Readback::zeroed((floats + floats / 4).min(most).max(floats))?;
        }
        let kernel = self.module.get_function(match job.layer {
            Layer::Radiance => "trace_tiles",
            Layer::Depth => "trace_depth",
        })?;
        (self.tiles, self.layer, self.samples_per_tile) =
            (job.tiles.clone(), job.layer, TILE_PIXELS * job.samples.len());
        let rays_per_sample = self.rays_per_sample.unwrap_or(f64::from(2 * job.frame.bounces + 1)).max(1.0);
        let tiles_each = (LAUNCH_RAYS / (rays_per_sample * self.samples_per_tile as f64)) as u32;
        let tiles_per_launch = self.multiprocessors.saturating_mul(tiles_each.max(1));
        self.started.record(&self.stream)?;
        for first_tile in job.tiles.clone().step_by(tiles_per_launch as usize) {
            let Range { start: first_sample, end: end_sample } = job.samples;
            let mut launch = Launch { scene, trees, frame: job.frame, first_tile, first_sample, end_sample };
            let mut sums =
                self.sums.device.index((first_tile - job.tiles.start) as usize * TILE_FLOATS..).as_device_ptr();
            let mut rays = self.rays.device.as_device_ptr();
            let arguments: [*mut c_void; 3] =
                [(&raw mut launch).cast(), (&raw mut sums).cast(), (&raw mut rays).cast()];
            let blocks = tiles_per_launch.min(job.tiles.end - first_tile) * (TILE_PIXELS as u32 / BLOCK_THREADS);
            // SAFETY: these are the arguments of both kernels, with a thread and three floats for each pixel. The
            // snapshot's indices are in range, and `enter` comes before anything is changed or freed.
            unsafe { self.stream.launch(&kernel, blocks, BLOCK_THREADS, 0, &arguments)? };
        }
        // SAFETY: `finish` and `enter` wait before the pinned memory is read or freed.
        unsafe {
            self.sums.copy(floats, &self.stream)?;
            self.rays.copy(1, &self.stream)?;
        }
        self.finished.record(&self.stream)
    }

    fn wait(&self) -> CudaResult<Duration> {
        CurrentContext::set_current(&self.context)?;
        self.finished.synchronize()?;
        self.finished.elapsed(&self.started)
    }
}

impl Tracer for GpuTracer {
    fn name(&self) -> &str {
        &self.name
    }

    fn batch_size(&self) -> u64 {
        u64::from(self.multiprocessors) * BATCH_SAMPLES
    }

    fn prepare(&mut self, snapshot: &Arc<Snapshot>) -> Result<(), TracerError> {
        self.upload(snapshot).map(drop)
    }

    fn start(&mut self, job: Job) -> Result<(), TracerError> {
        let (scene, trees) = self.upload(&job.snapshot)?;
        let guide = self.resident.update_guide(&job.guide).map_err(failed("uploading the guide"))?;
        self.enqueue(&job, Scene { guide, ..scene }, trees).map_err(failed("starting a frame"))
    }

    fn finish(&mut self) -> Result<Traced<'_>, TracerError> {
        let time = self.wait().map_err(failed("tracing"))?;
        let rays = self.rays.host[0] - std::mem::replace(&mut self.rays_reported, self.rays.host[0]);
        if self.layer == Layer::Radiance {
            self.rays_per_sample = Some(rays as f64 / (self.tiles.len() * self.samples_per_tile) as f64);
        }
        let tiles = self.tiles.clone().zip(self.sums.host.as_chunks().0.as_chunks().0).collect();
        Ok(Traced { tiles, rays, time })
    }
}

impl Drop for GpuTracer {
    fn drop(&mut self) {
        // If this fails the context is lost, and runs nothing more.
        let _ = self.enter();
    }
}
