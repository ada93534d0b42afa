//! Queues a job's launches.
//!
//! Only the GPU knows how many paths survive each bounce. A short job is queued whole, whatever survives. A long one is
//! queued in chunks, with two in flight: while the GPU works on one, the host learns whether the other left any path.

use crate::buffer::{DeviceSlice, MirroredBuffer};
use crate::driver::{Driver, Event, Result, Stream};
use crate::film::accumulate;
use crate::gpu::Launcher;
use crate::plan::WavePlan;
use crate::waves::WaveMemory;
use bytemuck::Pod;
use std::ops::Range;
use std::sync::{Arc, OnceLock};
use tandem_kernels::frame::TILE_PIXELS;
use tandem_kernels::launch::Wave;

/// The driver's queue holds about 1,000 entries, and a call that finds it full blocks.
const MAX_LAUNCHES_IN_FLIGHT: u32 = 500;
/// A wave's entries besides its plan's: clearing, summing, copying, and the events that order those.
const LAUNCHES_AROUND_WAVE: u32 = 8;
/// Few waves end within their first chunk, so it is the longest.
const FIRST_CHUNK_BOUNCES: u32 = 6;
const CHUNK_BOUNCES: u32 = 3;

/// A copy from the GPU to pinned memory.
pub struct Download<T> {
    from: DeviceSlice<T>,
    to: *mut T,
}

impl<T: Pod> Download<T> {
    pub fn of(buffer: &mut MirroredBuffer<T>, range: Range<usize>) -> Self {
        Self { from: buffer.device.slice(range.clone()), to: buffer.host[range].as_mut_ptr() }
    }

    /// # Safety
    /// The buffer must be alive, and not be touched until the copy has run.
    unsafe fn queue(&self, driver: &dyn Driver, stream: Stream) -> Result<()> {
        // SAFETY: guaranteed by the caller.
        unsafe { self.from.download(driver, stream, self.to) }
    }
}

/// A wave, and where its sums go.
pub struct WaveTask {
    pub wave: Wave,
    pub sums: u64,
    /// Whether it has the first samples of its tiles.
    pub overwrites: bool,
    /// Copies the sums to the host. Only the last wave of each range of tiles has one, and none does with a device film.
    pub download: Option<Download<f32>>,
}

/// A job whose buffers are all in place.
pub struct Submission {
    pub launcher: Launcher,
    pub memory: WaveMemory,
    pub plan: WavePlan,
    pub waves: Vec<WaveTask>,
    pub ray_count: Download<u64>,
    /// Pinned memory for the number of paths that each chunk in flight leaves.
    pub path_counts: *mut [u32; 2],
    pub finished: Arc<OnceLock<Box<dyn Event>>>,
}

// SAFETY: its addresses belong to the GPU, not to a thread, and only `run` follows them.
unsafe impl Send for Submission {}

/// Queues the launches of one wave after another.
pub struct WaveRunner<'a> {
    launcher: &'a Launcher,
    memory: WaveMemory,
    plan: &'a WavePlan,
    /// See [`Submission::path_counts`].
    path_counts: *mut [u32; 2],
    is_chunked: bool,
    /// The end of the latest chunk, and the number of chunks so far.
    latest_chunk: Option<Box<dyn Event>>,
    chunks: usize,
}

impl Submission {
    /// Whether [`Self::run`] waits for the GPU.
    pub fn is_long(&self) -> bool {
        let plan = &self.plan;
        let per_wave = LAUNCHES_AROUND_WAVE + plan.start.len() as u32 + plan.bounces * plan.launches_per_bounce();
        plan.is_long() || self.waves.len() as u64 * u64::from(per_wave) > MAX_LAUNCHES_IN_FLIGHT.into()
    }

    /// Queues the job, and records `finished` after it. Each wave's sums are copied out while the next is traced.
    ///
    /// # Safety
    /// The plan must be for the waves' frame and features, with its kernels loaded. Every
    /// address must have room for what goes there, and its memory must not be touched until the job has run.
    pub unsafe fn run(&self) -> Result<()> {
        let driver = &*self.launcher.driver;
        let mut runner = WaveRunner::new(&self.launcher, self.memory, &self.plan, self.path_counts, self.is_long());
        // SAFETY: guaranteed by the caller.
        unsafe {
            for WaveTask { wave, sums, overwrites, download } in &self.waves {
                runner.trace(wave)?;
                let tiles = (wave.pixels * wave.planes) as usize / TILE_PIXELS;
                accumulate(&self.launcher, wave.radiance as u64, wave.paths / wave.pixels, tiles, *sums, *overwrites)?;
                if let Some(download) = download {
                    driver.order_streams(Stream::Compute, Stream::Copy)?;
                    download.queue(driver, Stream::Copy)?;
                }
            }
            driver.order_streams(Stream::Copy, Stream::Compute)?;
            self.ray_count.queue(driver, Stream::Compute)?;
        }
        let finished = driver.record_event(Stream::Compute, true)?;
        self.finished.get_or_init(|| finished);
        Ok(())
    }
}

impl<'a> WaveRunner<'a> {
    pub fn new(
        launcher: &'a Launcher,
        memory: WaveMemory,
        plan: &'a WavePlan,
        path_counts: *mut [u32; 2],
        is_chunked: bool,
    ) -> Self {
        Self { launcher, memory, plan, path_counts, is_chunked, latest_chunk: None, chunks: 0 }
    }

    /// # Safety
    /// As for [`Submission::run`].
    pub unsafe fn trace(&mut self, wave: &Wave) -> Result<()> {
        let Self { launcher, memory, plan, .. } = *self;
        // SAFETY: guaranteed by the caller. The steps are launched in the plan's order, on one stream.
        unsafe {
            memory.clear(launcher, wave)?;
            for &step in &plan.start {
                memory.launch(launcher, wave, 0, step)?;
            }
            for bounce in 0..plan.bounces {
                let is_chunk_start =
                    bounce.checked_sub(FIRST_CHUNK_BOUNCES).is_some_and(|rest| rest % CHUNK_BOUNCES == 0);
                if self.is_chunked && is_chunk_start {
                    // The chunk before a wave's first belongs to another wave.
                    let paths_left_earlier = self.end_chunk(bounce)?;
                    if bounce > FIRST_CHUNK_BOUNCES && paths_left_earlier == 0 {
                        return Ok(());
                    }
                }
                memory.clear_counters(launcher, bounce + 1)?;
                for step in plan.bounce(bounce) {
                    memory.launch(launcher, wave, bounce, step)?;
                }
            }
            if self.is_chunked {
                self.end_chunk(plan.bounces)?;
            }
        }
        Ok(())
    }

    /// Ends a chunk just before `bounce`, and waits for the chunk before it. Returns how many paths that one left.
    ///
    /// # Safety
    /// As for [`Submission::run`].
    unsafe fn end_chunk(&mut self, bounce: u32) -> Result<u32> {
        let driver = &*self.launcher.driver;
        let path_counts = self.path_counts;
        let slot = |chunk: usize| path_counts.cast::<u32>().wrapping_add(chunk % 2);
        // SAFETY: guaranteed by the caller. The last copy into this slot was waited for when the chunk after it ended.
        unsafe { self.memory.path_count(bounce).download(driver, Stream::Compute, slot(self.chunks))? };
        self.chunks += 1;
        let end = driver.record_event(Stream::Compute, false)?;
        let Some(earlier) = self.latest_chunk.replace(end) else { return Ok(0) };
        earlier.wait()?;
        // SAFETY: the copy into this slot came before that event.
        Ok(unsafe { slot(self.chunks).read_volatile() })
    }
}
