//! Splits a job into waves of whole tiles, and collects its result. A GPU that is short of memory takes a few samples
//! at a time.

use crate::buffer::{MirroredBuffer, PinnedBuffer};
use crate::driver::{Driver, Error, Event, Result, Stream};
use crate::plan::WavePlan;
use crate::resident::DeviceScene;
use crate::submission::{Download, Submission, WaveTask};
use crate::waves::WaveBuffers;
use crate::{GpuTracer, TILE_FLOATS};
use std::ops::Range;
use std::sync::{Arc, OnceLock};
use tandem_kernels::frame::{TILE_PIXELS, TileSums};
use tandem_tiles::{Job, JobResult};

/// The buffers and events that receive the current job's result.
pub struct JobOutput {
    sums: Option<MirroredBuffer<f32>>,
    /// Ray counter, cumulative over the tracer's life.
    rays: MirroredBuffer<u64>,
    rays_reported: u64,
    /// The numbers of the tile sums that `finish` returns.
    tiles: Range<u32>,
    started: Option<Box<dyn Event>>,
    /// Set once the whole job is queued.
    finished: Arc<OnceLock<Box<dyn Event>>>,
    /// See [`Submission::path_counts`].
    path_counts: PinnedBuffer<u32>,
}

impl JobOutput {
    pub fn new(driver: &dyn Driver) -> Result<Self> {
        let rays = MirroredBuffer::new(driver, 1)?;
        // SAFETY: the buffer is alive.
        unsafe { rays.device.zero(driver)? };
        Ok(Self {
            sums: None,
            rays,
            rays_reported: 0,
            tiles: 0..0,
            started: None,
            finished: Arc::default(),
            path_counts: PinnedBuffer::zeroed(driver, 2)?,
        })
    }

    /// Frees the sums. No work may be queued.
    pub fn release(&mut self) {
        self.sums = None;
        self.tiles = 0..0;
    }

    pub fn path_counts(&mut self) -> *mut [u32; 2] {
        self.path_counts.as_mut_ptr().cast()
    }

    pub fn is_done(&self) -> bool {
        self.finished.get().is_none_or(|finished| finished.is_done())
    }

    pub fn finish(&mut self) -> Result<JobResult<'_>> {
        let (Some(started), Some(finished)) = (&self.started, self.finished.get()) else {
            return Err(Error::Other("no job was started".into()));
        };
        finished.wait()?;
        let rays = self.rays.host[0] - std::mem::replace(&mut self.rays_reported, self.rays.host[0]);
        let sums = self.sums.iter().flat_map(|sums| sums.host.as_chunks().0.as_chunks().0);
        Ok(JobResult { tiles: self.tiles.clone().zip(sums).collect(), rays, time: finished.time_since(&**started)? })
    }
}

impl GpuTracer {
    fn reserve_sums(&mut self, job: &Job) -> Result<()> {
        // Leave room to grow, since the splitter moves the borders a little every frame.
        let planes = job.layer.planes() as usize;
        let capacity = (job.tiles.len() * 5 / 4).min(job.frame.tile_count() as usize);
        let tiles = planes * job.tiles.len();
        let capacity = planes * capacity;
        self.memory_needs.job += capacity * size_of::<TileSums>();
        if self.job_output.sums.as_ref().is_none_or(|sums| sums.host.len() < tiles * TILE_FLOATS) {
            self.gpu.synchronize()?;
            self.job_output.release();
            self.make_room(capacity * size_of::<TileSums>())?;
            self.job_output.sums = Some(MirroredBuffer::new(self.gpu.driver(), capacity * TILE_FLOATS)?);
        }
        Ok(())
    }

    /// Makes room for a job, divides it into waves, and starts its clock. No kernel may be running.
    pub(crate) fn prepare_submission(
        &mut self,
        job: &Job,
        device_scene: &DeviceScene,
        plan: WavePlan,
    ) -> Result<Submission> {
        const TILE: u32 = TILE_PIXELS as u32;
        let planes = job.layer.planes();
        self.memory_needs.job = WaveBuffers::bytes_for(planes * TILE);
        if !job.uses_device_film {
            self.reserve_sums(job)?;
        }
        let Self { gpu, waves, job_output, film, .. } = self;
        let samples = job.samples.len() as u32;
        let tile_count = job.tiles.len() as u32;
        let memory = waves.reserve(gpu, planes * TILE, u64::from(planes * TILE) * u64::from(samples * tile_count))?;
        let max_tile_samples = (memory.capacity / planes / TILE).max(1);
        let wave_tiles = tile_count.div_ceil(tile_count.div_ceil((max_tile_samples / samples).max(1)));

        job_output.tiles = if job.uses_device_film { 0..0 } else { planes * job.tiles.start..planes * job.tiles.end };
        let mut tasks = Vec::new();
        for first_tile in job.tiles.clone().step_by(wave_tiles as usize) {
            let tiles = first_tile..job.tiles.end.min(first_tile + wave_tiles);
            let [start, end] =
                [tiles.start, tiles.end].map(|tile| ((tile - job.tiles.start) * planes) as usize * TILE_FLOATS);
            let (sums, initial_sample) = match (job.uses_device_film, &film, &job_output.sums) {
                (true, Some(film), _) => (film.address_of(job.layer, &tiles)?, 0),
                (false, _, Some(sums)) => (sums.device.slice(start..end).address(), job.samples.start),
                _ => return Err(Error::Other("it has no film".into())),
            };
            for first_sample in job.samples.clone().step_by(max_tile_samples as usize) {
                let samples = first_sample..job.samples.end.min(first_sample + max_tile_samples);
                let ray_count = job_output.rays.device.pointer();
                // SAFETY: `upload` waits for the kernels before anything is changed.
                let wave = unsafe { device_scene.wave(job, tiles.clone(), samples, memory.radiance(), ray_count) };
                tasks.push(WaveTask { wave, sums, overwrites: first_sample == initial_sample, download: None });
            }
            if let (false, Some(sums), Some(last)) = (job.uses_device_film, &mut job_output.sums, tasks.last_mut()) {
                last.download = Some(Download::of(sums, start..end));
            }
        }
        job_output.started = Some(gpu.driver().record_event(Stream::Compute, true)?);
        job_output.finished = Arc::default();
        Ok(Submission {
            launcher: gpu.launcher.clone(),
            memory,
            plan,
            waves: tasks,
            ray_count: Download::of(&mut job_output.rays, 0..1),
            path_counts: job_output.path_counts(),
            finished: job_output.finished.clone(),
        })
    }
}
