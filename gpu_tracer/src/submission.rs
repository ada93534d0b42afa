//! Queues a job's launches.
//!
//! Only the GPU knows how many paths survive each bounce. A short job is queued whole, whatever survives. A long one is
//! queued in chunks, with two in flight: while the GPU works on one, the host learns whether the other left any path.

use crate::film::accumulate;
use crate::gpu::{Launcher, MirroredBuffer, make_sleeping_event, order_streams};
use crate::plan::WavePlan;
use crate::waves::WaveMemory;
use cust::error::CudaResult;
use cust::event::Event;
use cust::memory::{AsyncCopyDestination, DeviceCopy, DeviceSlice};
use std::ops::Range;
use std::sync::Arc;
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
pub struct Download<T: DeviceCopy> {
    from: DeviceSlice<T>,
    to: *mut [T],
}

impl<T: DeviceCopy> Download<T> {
    pub fn of(buffer: &mut MirroredBuffer<T>, range: Range<usize>) -> Self {
        Self { from: buffer.device.index(range.clone()), to: &raw mut buffer.host[range] }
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
    pub finished: Arc<Event>,
}

// SAFETY: its addresses belong to the GPU's context, not to a thread, and only `run` follows them.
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
    latest_chunk: Option<Event>,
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
    /// The context must be current. The plan must be for the waves' frame and features, with its kernels loaded. Every
    /// address must have room for what goes there, and its memory must not be touched until the job has run.
    pub unsafe fn run(&self) -> CudaResult<()> {
        let Launcher { compute_stream, copy_stream, .. } = &self.launcher;
        let mut runner = WaveRunner::new(&self.launcher, self.memory, &self.plan, self.path_counts, self.is_long());
        // SAFETY: guaranteed by the caller.
        unsafe {
            for WaveTask { wave, sums, overwrites, download } in &self.waves {
                runner.trace(wave)?;
                let tiles = (wave.pixels * wave.planes) as usize / TILE_PIXELS;
                accumulate(&self.launcher, wave.radiance as u64, wave.paths / wave.pixels, tiles, *sums, *overwrites)?;
                if let Some(Download { from, to }) = download {
                    order_streams(compute_stream, copy_stream)?;
                    from.async_copy_to(&mut **to, copy_stream)?;
                }
            }
            order_streams(copy_stream, compute_stream)?;
            self.ray_count.from.async_copy_to(&mut *self.ray_count.to, compute_stream)?;
        }
        self.finished.record(compute_stream)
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
    pub unsafe fn trace(&mut self, wave: &Wave) -> CudaResult<()> {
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
    unsafe fn end_chunk(&mut self, bounce: u32) -> CudaResult<u32> {
        let stream = &self.launcher.compute_stream;
        let path_counts = self.path_counts;
        let slot = |chunk: usize| path_counts.cast::<[u32; 1]>().wrapping_add(chunk % 2);
        // SAFETY: guaranteed by the caller. The last copy into this slot was waited for when the chunk after it ended.
        unsafe { self.memory.path_count(bounce).async_copy_to(&mut *slot(self.chunks), stream)? };
        self.chunks += 1;
        let end = make_sleeping_event()?;
        end.record(stream)?;
        let Some(earlier) = self.latest_chunk.replace(end) else { return Ok(0) };
        earlier.synchronize()?;
        // SAFETY: the copy into this slot came before that event.
        let [paths] = unsafe { slot(self.chunks).read_volatile() };
        Ok(paths)
    }
}
