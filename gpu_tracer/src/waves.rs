//! The buffers for a wave of paths, and the launches that use them.

use crate::buffer::{DeviceBuffer, DeviceSlice};
use crate::driver::{Grid, Result};
use crate::gpu::{Gpu, Launcher, arguments};
use crate::plan::Step;
use std::mem::offset_of;
use tandem_kernels::launch::{
    BackgroundView, BounceCounters, BounceQueues, IndexLists, PackedHit, Queue, QueueCounters, SHADING_CLASSES,
    VertexRecorder, Wave,
};
use tandem_kernels::path::{AovState, Path, ShadowRay};

/// The number of bounces whose counters are zeroed when a wave starts. Later bounces reuse them in a ring.
const COUNTER_SETS: u32 = 10;

// The buffer holds the counters, and then an array for each of these, in this order. They are sizes per path.
const RADIANCE_BYTES: usize = size_of::<[f32; 3]>();
const PATH_BYTES: usize = Queue::<Path>::RECORD_BYTES;
const HIT_BYTES: usize = Queue::<PackedHit>::RECORD_BYTES;
const SHADOW_RAY_BYTES: usize = Queue::<ShadowRay>::RECORD_BYTES;
const LIST_BYTES: usize = SHADING_CLASSES as usize * size_of::<u32>();
/// There are two queues of paths.
const BYTES_PER_PATH: usize = RADIANCE_BYTES + 2 * PATH_BYTES + HIT_BYTES + SHADOW_RAY_BYTES + LIST_BYTES;
const COUNTS_BYTES: usize = COUNTER_SETS as usize * size_of::<BounceCounters>();

#[derive(Default)]
pub struct WaveBuffers {
    memory: Option<DeviceBuffer<u32>>,
    /// The allocated size, in paths. It is a multiple of 256.
    capacity: u32,
    /// The size that was requested at that allocation, which may not have fitted.
    requested: u32,
}

/// A view of the [`WaveBuffers`], which is valid until they are released or resized.
#[derive(Clone, Copy)]
pub struct WaveMemory {
    words: DeviceSlice<u32>,
    /// In paths.
    pub capacity: u32,
    recorder: VertexRecorder,
}

impl WaveBuffers {
    pub fn bytes_for(paths: u32) -> usize {
        COUNTS_BYTES + paths as usize * BYTES_PER_PATH
    }

    /// Frees the buffers, and returns whether there were any. No kernel may be running.
    pub fn release(&mut self) -> bool {
        std::mem::take(self).memory.is_some()
    }

    /// Allocates for up to `paths` paths, in at most half of the free memory, but for at least `min_paths`. No kernel
    /// may be running.
    pub fn reserve(&mut self, gpu: &Gpu, min_paths: u32, paths: u64) -> Result<WaveMemory> {
        let max_paths = gpu.max_wave_paths.max(min_paths);
        if u64::from(self.requested) < paths.min(max_paths.into()) || self.capacity < min_paths {
            self.release();
            // Leave room to grow, since the frame's size and the splitter's borders keep changing.
            let requested = (2 * paths).min(max_paths.into()) as u32;
            let affordable = gpu.driver().free_memory()? / 2 / BYTES_PER_PATH;
            let capacity = (affordable.min(requested as usize) as u32 / 256 * 256).max(min_paths);
            self.memory = Some(DeviceBuffer::uninitialised(gpu.driver(), Self::bytes_for(capacity) / 4)?);
            self.capacity = capacity;
            self.requested = requested;
        }
        let words = **self.memory.as_ref().expect("it has a capacity");
        Ok(WaveMemory { words, capacity: self.capacity, recorder: VertexRecorder::OFF })
    }
}

impl WaveMemory {
    pub fn with_recorder(self, recorder: VertexRecorder) -> Self {
        Self { recorder, ..self }
    }

    fn address(&self, offset: usize) -> u64 {
        self.words.address() + offset as u64
    }

    fn bytes(&self, offset: usize, len: usize) -> DeviceSlice<u32> {
        self.words.slice(offset / 4..(offset + len) / 4)
    }

    pub fn radiance(&self) -> *mut [f32; 3] {
        self.address(COUNTS_BYTES) as _
    }

    /// The byte offset of a bounce's counters.
    fn counts_offset(bounce: u32) -> usize {
        (bounce % COUNTER_SETS) as usize * size_of::<BounceCounters>()
    }

    /// The queues for one bounce. The two path queues swap roles each bounce.
    fn queues(&self, bounce: u32) -> BounceQueues {
        let mut end = self.address(COUNTS_BYTES + self.capacity as usize * RADIANCE_BYTES);
        let mut next_array = |record_bytes: usize| {
            let start = end;
            end += u64::from(self.capacity) * record_bytes as u64;
            start
        };
        let mut paths = Queue::from_address(next_array(PATH_BYTES));
        let mut next_paths = Queue::from_address(next_array(PATH_BYTES));
        if bounce % 2 == 1 {
            std::mem::swap(&mut paths, &mut next_paths);
        }
        BounceQueues {
            counts: self.address(Self::counts_offset(bounce)) as _,
            next_counts: self.address(Self::counts_offset(bounce + 1)) as _,
            paths,
            next_paths,
            hits: Queue::from_address(next_array(HIT_BYTES)),
            shadow_rays: Queue::from_address(next_array(SHADOW_RAY_BYTES)),
            lists: IndexLists { start: next_array(LIST_BYTES) as _, capacity: self.capacity },
            recorder: if bounce < VertexRecorder::BOUNCES { self.recorder } else { VertexRecorder::OFF },
        }
    }

    /// The number of paths that are queued for a bounce.
    pub fn path_count(&self, bounce: u32) -> DeviceSlice<u32> {
        self.bytes(Self::counts_offset(bounce) + offset_of!(BounceCounters, paths.queued), size_of::<u32>())
    }

    /// Starts a wave: zeroes its radiance, and the first bounces' counters.
    ///
    /// # Safety
    /// The view must stay valid until the work has run.
    pub unsafe fn clear(&self, launcher: &Launcher, wave: &Wave) -> Result<()> {
        let words = self.bytes(0, COUNTS_BYTES + (wave.paths * wave.planes) as usize * RADIANCE_BYTES);
        // SAFETY: guaranteed by the caller.
        unsafe { words.zero(&*launcher.driver) }
    }

    /// Zeroes a bounce's counters, unless [`Self::clear`] has.
    ///
    /// # Safety
    /// As for [`Self::clear`].
    pub unsafe fn clear_counters(&self, launcher: &Launcher, bounce: u32) -> Result<()> {
        if bounce < COUNTER_SETS {
            return Ok(());
        }
        let words = self.bytes(Self::counts_offset(bounce), size_of::<BounceCounters>());
        // SAFETY: guaranteed by the caller.
        unsafe { words.zero(&*launcher.driver) }
    }

    /// # Safety
    /// As for [`Self::clear`]. The wave's `radiance` must have room for every plane of its paths, and for the recorder's vertices.
    /// Its scene must be in GPU memory. The steps must come in the order of a plan that was made for it.
    pub unsafe fn launch(&self, launcher: &Launcher, wave: &Wave, bounce: u32, step: Step) -> Result<()> {
        let queues = self.queues(bounce);
        let kernel = step.kernel().unwrap_or_default();
        let per_path = Grid::Exactly(wave.paths);
        // SAFETY: guaranteed by the caller. AOVs have no shadow rays, so that queue is free for their own records.
        unsafe {
            match step {
                Step::PerPath(_) => launcher.launch(kernel, per_path, arguments![*wave, queues]),
                Step::Traverse(_) => launcher.launch(kernel, Grid::Resident(wave.paths), arguments![*wave, queues]),
                Step::Sheets(pass) => launcher.launch(kernel, per_path, arguments![*wave, queues, pass]),
                Step::Shade { is_sorted } => {
                    launcher.launch(kernel, per_path, arguments![*wave, queues, u32::from(is_sorted)])
                }
                Step::ClearShadowRays => {
                    let offset = Self::counts_offset(bounce) + offset_of!(BounceCounters, shadow_rays);
                    self.bytes(offset, size_of::<QueueCounters>()).zero(&*launcher.driver)
                }
                Step::Depth => launcher.launch(kernel, per_path, arguments![*wave]),
                Step::Transparency { rays_before } => {
                    let views = queues.shadow_rays.reused_for::<BackgroundView>();
                    launcher.launch(kernel, per_path, arguments![*wave, queues, views, rays_before])
                }
                Step::Background => {
                    let views = queues.shadow_rays.reused_for::<BackgroundView>();
                    launcher.launch(kernel, per_path, arguments![*wave, queues, views])
                }
                Step::ShadowCatchers(ray) => launcher.launch(kernel, per_path, arguments![*wave, queues, ray]),
                Step::Aovs { lobe, rays_before } => {
                    let states = queues.shadow_rays.reused_for::<AovState>();
                    launcher.launch(kernel, per_path, arguments![*wave, lobe, rays_before, queues.paths, states])
                }
            }
        }
    }
}
