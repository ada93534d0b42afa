//! The buffers for a wave of paths, and the launches that trace it. Only the GPU knows how many paths survive each
//! bounce, so a whole wave is queued at once.

use crate::gpu::{Gpu, Grid, allocate, arguments};
use cust::error::CudaResult;
use cust::memory::{DeviceBuffer, mem_get_info};
use tandem_kernels::features::{Feature, ORDINARY};
use tandem_kernels::frame::{Frame, Layer};
use tandem_kernels::launch::{BounceCounters, BounceQueues, PackedHit, Queue, Wave};
use tandem_kernels::path::{Path, ShadowRay};

/// Max paths in a wave, per multiprocessor: 16 for each resident lane, so that few lanes idle at the end.
const MAX_WAVE_PATHS: u32 = 1 << 14;
/// The few paths still alive after this many rays are finished by the megakernel, if it supports the scene's features.
/// This bounds the number of launches per wave.
const MAX_STAGES: u32 = 9;
const COUNTS_BYTES: usize = (MAX_STAGES as usize + 1) * size_of::<BounceCounters>();
const RADIANCE_BYTES: usize = size_of::<[f32; 3]>();
/// Bytes per path in each queue. The queues follow the counts and the radiance in memory, in this order.
const QUEUE_BYTES: [usize; 4] = [
    Queue::<Path>::RECORD_BYTES,
    Queue::<Path>::RECORD_BYTES,
    Queue::<PackedHit>::RECORD_BYTES,
    Queue::<ShadowRay>::RECORD_BYTES,
];

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Schedule {
    #[default]
    Wavefront,
    Megakernel,
}

pub struct WaveBuffers {
    schedule: Schedule,
    memory: Option<DeviceBuffer<u32>>,
    /// The allocated size, in paths. It is a multiple of 256.
    capacity: u32,
    /// The size that was requested at that allocation, which may not have fitted.
    requested: u32,
}

impl WaveBuffers {
    pub fn new(schedule: Schedule) -> Self {
        Self { schedule, memory: None, capacity: 0, requested: 0 }
    }

    /// Switches to the wavefront for good if the megakernel lacks one of these features. No kernel may be running.
    pub fn require_features(&mut self, features: u32) {
        if features > ORDINARY && self.schedule == Schedule::Megakernel {
            *self = Self::new(Schedule::Wavefront);
        }
    }

    pub fn bytes_for(&self, paths: u32) -> usize {
        let queues = if self.schedule == Schedule::Wavefront { QUEUE_BYTES.iter().sum() } else { 0 };
        COUNTS_BYTES + paths as usize * (RADIANCE_BYTES + queues)
    }

    /// Frees the buffers, and returns whether there were any. No kernel may be running.
    pub fn release(&mut self) -> bool {
        std::mem::replace(self, Self::new(self.schedule)).memory.is_some()
    }

    /// Allocates for up to `paths` paths, in at most half of the free memory, but for at least `min_paths`. Returns the
    /// capacity. No kernel may be running.
    pub fn reserve(&mut self, gpu: &Gpu, min_paths: u32, paths: u64) -> CudaResult<u32> {
        let max_paths = (gpu.multiprocessors * MAX_WAVE_PATHS).max(min_paths);
        if u64::from(self.requested) < paths.min(max_paths.into()) || self.capacity < min_paths {
            self.release();
            // Leave room to grow, since the frame's size and the splitter's borders keep changing.
            let requested = (2 * paths).min(max_paths.into()) as u32;
            let affordable = mem_get_info()?.0 / 2 / (self.bytes_for(1) - COUNTS_BYTES);
            let capacity = (affordable.min(requested as usize) as u32 / 256 * 256).max(min_paths);
            self.memory = Some(allocate(self.bytes_for(capacity) / 4)?);
            self.capacity = capacity;
            self.requested = requested;
        }
        Ok(self.capacity)
    }

    fn address(&self, offset: usize) -> u64 {
        self.memory.as_ref().map_or(0, |memory| memory.as_device_ptr().as_raw()) + offset as u64
    }

    pub fn radiance(&self) -> *mut [f32; 3] {
        self.address(COUNTS_BYTES) as _
    }

    /// The byte offset of a bounce's counters. They form a ring, so late bounces reuse those of early ones.
    fn counts_offset(bounce: u32) -> usize {
        (bounce % (MAX_STAGES + 1)) as usize * size_of::<BounceCounters>()
    }

    /// The queues for one bounce. The two path queues swap roles each bounce.
    pub fn stage(&self, bounce: u32) -> BounceQueues {
        let queue = |index: usize| {
            let offset: usize = QUEUE_BYTES[..index].iter().sum();
            self.address(COUNTS_BYTES + self.capacity as usize * (RADIANCE_BYTES + offset))
        };
        BounceQueues {
            counts: self.address(Self::counts_offset(bounce)) as _,
            next_counts: self.address(Self::counts_offset(bounce + 1)) as _,
            paths: Queue::from_address(queue(bounce as usize % 2)),
            next_paths: Queue::from_address(queue(1 - bounce as usize % 2)),
            hits: Queue::from_address(queue(2)),
            shadow_rays: Queue::from_address(queue(3)),
        }
    }

    /// Queues the launches that render the wave's layer into `radiance`.
    ///
    /// # Safety
    /// The wave must point to this `radiance`, which must have room for every AOV of its paths. Its scene must be in
    /// GPU memory, use only features that the kernels have, and not change until they have run.
    pub unsafe fn trace(&self, gpu: &Gpu, wave: &Wave, layer: Layer, features: u32) -> CudaResult<()> {
        let Some(memory) = &self.memory else { return Ok(()) };
        let per_path = Grid::Exactly(wave.paths);
        let persistent = Grid::Resident(wave.paths);
        // SAFETY: guaranteed by the caller. The kernels are launched in their required order, on one stream.
        unsafe {
            memory
                .index(..(COUNTS_BYTES + (wave.paths * layer.planes()) as usize * RADIANCE_BYTES) / 4)
                .set_32_async(0, &gpu.compute_stream)?;
            match layer {
                Layer::Depth => return gpu.launch("trace_depth", per_path, arguments![*wave]),
                Layer::GBuffer => {
                    if wave.frame.has(Frame::TRANSPARENT) {
                        gpu.launch("trace_shadow_catchers", per_path, arguments![*wave])?;
                    }
                    return gpu.launch("trace_aovs", per_path, arguments![*wave]);
                }
                Layer::Radiance | Layer::Split | Layer::Directional => {}
            }
            if self.schedule == Schedule::Megakernel {
                return gpu.launch("finish_paths", persistent, arguments![*wave, self.stage(0), 1u32]);
            }
            let [trace_paths, trace_shadows] = match features & Feature::Procedurals.bit() {
                0 => ["trace_paths", "trace_shadows"],
                _ => ["trace_paths_procedural", "trace_shadows_procedural"],
            };
            gpu.launch("start_paths", per_path, arguments![*wave, self.stage(0)])?;
            for bounce in 0..=wave.frame.max_bounces {
                let stage = self.stage(bounce);
                if bounce == MAX_STAGES && features <= ORDINARY {
                    return gpu.launch("finish_paths", persistent, arguments![*wave, stage, 0u32]);
                } else if bounce >= MAX_STAGES {
                    let next = Self::counts_offset(bounce + 1);
                    memory
                        .index(next / 4..(next + size_of::<BounceCounters>()) / 4)
                        .set_32_async(0, &gpu.compute_stream)?;
                }
                let cross_thin_glass = |is_for_shadows: u32| match features & Feature::ThinGlass.bit() {
                    0 => Ok(()),
                    _ => gpu.launch("trace_thin_glass", per_path, arguments![*wave, stage, is_for_shadows]),
                };
                if bounce > 0 || !wave.frame.has(Frame::TEXELS) {
                    gpu.launch(trace_paths, persistent, arguments![*wave, stage])?;
                    cross_thin_glass(0)?;
                }
                gpu.launch("shade_paths", per_path, arguments![*wave, stage])?;
                if bounce < wave.frame.max_bounces {
                    cross_thin_glass(1)?;
                    gpu.launch(trace_shadows, persistent, arguments![*wave, stage])?;
                }
            }
        }
        Ok(())
    }
}
