//! The buffers for a wave of paths, and the launches that trace it. Only the GPU knows how many paths survive each
//! bounce, so every bounce of a wave is queued at once, unless the bounce limit is very high.

use crate::bounce::BounceLaunches;
use crate::gpu::{Gpu, Grid, allocate, arguments};
use cust::error::CudaResult;
use cust::memory::{CopyDestination, DeviceBuffer, mem_get_info};
use std::mem::offset_of;
use tandem_kernels::features::Feature;
use tandem_kernels::frame::{Frame, Layer};
use tandem_kernels::launch::{BackgroundView, BounceCounters, BounceQueues, PackedHit, Queue, QueueCounters, Wave};
use tandem_kernels::path::{AovLobe, AovState, CatcherRay, Path, ShadowRay};

/// Max paths in a wave, per multiprocessor: 16 for each resident lane, so that few lanes idle at the end.
const MAX_WAVE_PATHS: u32 = 1 << 14;
/// The number of bounces whose counters are zeroed when a wave starts. Later bounces reuse them in a ring.
const COUNTER_SETS: u32 = 10;
/// With a bounce limit of at least this, a wave would have more calls than the driver's queue holds (about 1,024), so
/// queueing it blocks in any case. The host then checks every [`POLL_INTERVAL`] bounces whether any path is left.
const MIN_POLLED_BOUNCES: u32 = 256;
const POLL_INTERVAL: u32 = 16;

// The buffer holds the counters, and then an array for each of these, in this order. They are sizes per path.
const RADIANCE_BYTES: usize = size_of::<[f32; 3]>();
const PATH_BYTES: usize = Queue::<Path>::RECORD_BYTES;
const HIT_BYTES: usize = Queue::<PackedHit>::RECORD_BYTES;
const SHADOW_RAY_BYTES: usize = Queue::<ShadowRay>::RECORD_BYTES;
/// There are two queues of paths.
const BYTES_PER_PATH: usize = RADIANCE_BYTES + 2 * PATH_BYTES + HIT_BYTES + SHADOW_RAY_BYTES;
const COUNTS_BYTES: usize = COUNTER_SETS as usize * size_of::<BounceCounters>();

#[derive(Default)]
pub struct WaveBuffers {
    memory: Option<DeviceBuffer<u32>>,
    /// The allocated size, in paths. It is a multiple of 256.
    capacity: u32,
    /// The size that was requested at that allocation, which may not have fitted.
    requested: u32,
}

impl WaveBuffers {
    pub fn bytes_for(paths: u32) -> usize {
        COUNTS_BYTES + paths as usize * BYTES_PER_PATH
    }

    /// Frees the buffers, and returns whether there were any. No kernel may be running.
    pub fn release(&mut self) -> bool {
        std::mem::take(self).memory.is_some()
    }

    /// Allocates for up to `paths` paths, in at most half of the free memory, but for at least `min_paths`. Returns the
    /// capacity. No kernel may be running.
    pub fn reserve(&mut self, gpu: &Gpu, min_paths: u32, paths: u64) -> CudaResult<u32> {
        let max_paths = (gpu.multiprocessors * MAX_WAVE_PATHS).max(min_paths);
        if u64::from(self.requested) < paths.min(max_paths.into()) || self.capacity < min_paths {
            self.release();
            // Leave room to grow, since the frame's size and the splitter's borders keep changing.
            let requested = (2 * paths).min(max_paths.into()) as u32;
            let affordable = mem_get_info()?.0 / 2 / BYTES_PER_PATH;
            let capacity = (affordable.min(requested as usize) as u32 / 256 * 256).max(min_paths);
            self.memory = Some(allocate(Self::bytes_for(capacity) / 4)?);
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
        }
    }

    /// Waits for the launches so far, and returns how many paths they have queued for this bounce.
    fn count_paths(memory: &DeviceBuffer<u32>, gpu: &Gpu, bounce: u32) -> CudaResult<u32> {
        let word = (Self::counts_offset(bounce) + offset_of!(BounceCounters, paths.queued)) / 4;
        let mut count = [0];
        gpu.compute_stream.synchronize()?;
        memory.index(word..word + 1).copy_to(&mut count)?;
        Ok(count[0])
    }

    /// Queues the launches that render the wave's layer into `radiance`.
    ///
    /// # Safety
    /// The wave must point to this `radiance`, which must have room for every AOV of its paths. Its scene must be in
    /// GPU memory, use only features that the kernels have, and not change until they have run.
    pub unsafe fn trace(&self, gpu: &Gpu, wave: &Wave, layer: Layer, features: u32) -> CudaResult<()> {
        let Some(memory) = &self.memory else { return Ok(()) };
        let has = |feature: Feature| features & feature.bit() != 0;
        let per_path = Grid::Exactly(wave.paths);
        // SAFETY: guaranteed by the caller. The kernels are launched in their required order, on one stream.
        unsafe {
            memory
                .index(..(COUNTS_BYTES + (wave.paths * layer.planes()) as usize * RADIANCE_BYTES) / 4)
                .set_32_async(0, &gpu.compute_stream)?;
            match layer {
                Layer::Depth => return gpu.launch("trace_depth", per_path, arguments![*wave]),
                Layer::GBuffer => return self.trace_gbuffer(gpu, wave, features),
                Layer::Radiance | Layer::Split | Layer::Directional => {}
            }

            let free_bounces = if has(Feature::Media) {
                Frame::MAX_MEDIUM_BOUNCES
            } else if has(Feature::Glass) {
                wave.frame.glass_bounces
            } else {
                0
            };
            let last_bounce = wave.frame.max_bounces + free_bounces;
            let is_polled = last_bounce >= MIN_POLLED_BOUNCES;
            gpu.launch("start_paths", per_path, arguments![*wave, self.queues(0)])?;
            if wave.frame.film_cuts_media() {
                gpu.launch("trace_start_media", per_path, arguments![*wave, self.queues(0)])?;
            }
            for bounce in 0..=last_bounce {
                let should_poll = is_polled && bounce > 0 && bounce.is_multiple_of(POLL_INTERVAL);
                if should_poll && Self::count_paths(memory, gpu, bounce)? == 0 {
                    break;
                }
                if bounce + 1 >= COUNTER_SETS {
                    let next = Self::counts_offset(bounce + 1);
                    memory
                        .index(next / 4..(next + size_of::<BounceCounters>()) / 4)
                        .set_32_async(0, &gpu.compute_stream)?;
                }
                let launches = BounceLaunches { gpu, wave, queues: self.queues(bounce), features };
                if bounce > 0 || !wave.frame.has(Frame::TEXELS) {
                    let counters = Self::counts_offset(bounce) + offset_of!(BounceCounters, shadow_rays);
                    let counters = memory.index(counters / 4..(counters + size_of::<QueueCounters>()) / 4);
                    launches.trace_paths(counters)?;
                }
                launches.shade(bounce < last_bounce)?;
            }
        }
        Ok(())
    }

    /// # Safety
    /// As for [`Self::trace`].
    unsafe fn trace_gbuffer(&self, gpu: &Gpu, wave: &Wave, features: u32) -> CudaResult<()> {
        let has = |feature: Feature| features & feature.bit() != 0;
        let per_path = Grid::Exactly(wave.paths);
        let queues = self.queues(0);
        // There are no shadow rays, so their queue holds the AOV states.
        let states = queues.shadow_rays.reused_for::<AovState>();
        let lobes = if has(Feature::Glass) { &[AovLobe::Dominant, AovLobe::Minor][..] } else { &[AovLobe::Dominant] };
        let max_rays = if has(Feature::Specular) { AovState::max_rays(&wave.frame) } else { 1 };
        // SAFETY: guaranteed by the caller. The kernels are launched in their required order, on one stream.
        unsafe {
            if wave.frame.has(Frame::TRANSPARENT) {
                let views = queues.shadow_rays.reused_for::<BackgroundView>();
                for kernel in ["trace_transparency", "trace_background"] {
                    gpu.launch(kernel, per_path, arguments![*wave, queues, views])?;
                }
                for ray in [CatcherRay::ToLight, CatcherRay::ToSky] {
                    gpu.launch("trace_shadow_catchers", per_path, arguments![*wave, queues, ray])?;
                }
            }
            for &lobe in lobes {
                for rays_before in 0..max_rays {
                    gpu.launch("trace_aovs", per_path, arguments![*wave, lobe, rays_before, queues.paths, states])?;
                }
            }
        }
        Ok(())
    }
}
