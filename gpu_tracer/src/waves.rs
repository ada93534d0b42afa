//! The memory that a wave of paths works in, and the launches that trace it. How many paths are left at each bounce is
//! known only to the GPU, so a whole wave is queued at once.

use crate::gpu::{Gpu, Grid, allocate, arguments};
use cust::error::CudaResult;
use cust::memory::{DeviceBuffer, mem_get_info};
use tandem_kernels::features::{Feature, ORDINARY};
use tandem_kernels::frame::{Frame, Layer};
use tandem_kernels::launch::{Counts, Found, Queue, Stage, Wave};
use tandem_kernels::path::{Connection, Path};

/// Paths in a wave, for each multiprocessor: 16 for each lane that it holds, so that few lanes idle at the end.
const WAVE_PATHS: u32 = 1 << 14;
/// The few paths that outlast this many rays are left to the megakernel, if it has the features, which bounds a
/// wave's launches.
const MOST_STAGES: u32 = 9;
const COUNTS_BYTES: usize = (MOST_STAGES as usize + 1) * size_of::<Counts>();
const LIGHT_BYTES: usize = size_of::<[f32; 3]>();
/// For each path, in the order in which they follow the counts and the light.
const QUEUE_BYTES: [usize; 4] = [
    Queue::<Path>::RECORD_BYTES,
    Queue::<Path>::RECORD_BYTES,
    Queue::<Found>::RECORD_BYTES,
    Queue::<Connection>::RECORD_BYTES,
];

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Schedule {
    #[default]
    Wavefront,
    Megakernel,
}

pub struct Waves {
    schedule: Schedule,
    memory: Option<DeviceBuffer<u32>>,
    /// In paths, a multiple of 256: what there is room for, and what was asked for then.
    capacity: u32,
    wanted: u32,
}

impl Waves {
    pub fn new(schedule: Schedule) -> Self {
        Self { schedule, memory: None, capacity: 0, wanted: 0 }
    }

    /// Leaves the megakernel for good, if it lacks one of these features. No kernel may be running.
    pub fn suit(&mut self, features: u32) {
        if features > ORDINARY && self.schedule == Schedule::Megakernel {
            *self = Self::new(Schedule::Wavefront);
        }
    }

    pub fn bytes_for(&self, paths: u32) -> usize {
        let queues = if self.schedule == Schedule::Wavefront { QUEUE_BYTES.iter().sum() } else { 0 };
        COUNTS_BYTES + paths as usize * (LIGHT_BYTES + queues)
    }

    /// Says whether it held any memory. No kernel may be running.
    pub fn release(&mut self) -> bool {
        std::mem::replace(self, Self::new(self.schedule)).memory.is_some()
    }

    /// Makes room for up to `paths`, in at most half of the free memory, but for at least `least`. Gives how many it
    /// has room for. No kernel may be running.
    pub fn reserve(&mut self, gpu: &Gpu, least: u32, paths: u64) -> CudaResult<u32> {
        let most = (gpu.multiprocessors * WAVE_PATHS).max(least);
        if u64::from(self.wanted) < paths.min(most.into()) || self.capacity < least {
            self.release();
            // With room to grow, since a frame's size and the splitter's borders keep changing.
            let wanted = (2 * paths).min(most.into()) as u32;
            let fitting = mem_get_info()?.0 / 2 / (self.bytes_for(1) - COUNTS_BYTES);
            let capacity = (fitting.min(wanted as usize) as u32 / 256 * 256).max(least);
            self.memory = Some(allocate(self.bytes_for(capacity) / 4)?);
            (self.capacity, self.wanted) = (capacity, wanted);
        }
        Ok(self.capacity)
    }

    fn address(&self, offset: usize) -> u64 {
        self.memory.as_ref().map_or(0, |memory| memory.as_device_ptr().as_raw()) + offset as u64
    }

    pub fn light(&self) -> *mut [f32; 3] {
        self.address(COUNTS_BYTES) as _
    }

    /// Where a stage's counts are, in bytes. Late stages use those of early ones again.
    fn counts(number: u32) -> usize {
        (number % (MOST_STAGES + 1)) as usize * size_of::<Counts>()
    }

    /// The queues of paths take turns.
    pub fn stage(&self, number: u32) -> Stage {
        let queue = |index: usize| {
            let before: usize = QUEUE_BYTES[..index].iter().sum();
            self.address(COUNTS_BYTES + self.capacity as usize * (LIGHT_BYTES + before))
        };
        Stage {
            counts: self.address(Self::counts(number)) as _,
            next_counts: self.address(Self::counts(number + 1)) as _,
            paths: Queue::at(queue(number as usize % 2)),
            onward: Queue::at(queue(1 - number as usize % 2)),
            hits: Queue::at(queue(2)),
            connections: Queue::at(queue(3)),
        }
    }

    /// Queues the launches that leave the wave's layer in `light`.
    ///
    /// # Safety
    /// The wave's `light` must be this one's, with room for each plane of its paths. Its scene must be in the GPU's memory,
    /// with features that the kernels have, and be left alone until they have run.
    pub unsafe fn trace(&self, gpu: &Gpu, wave: &Wave, layer: Layer, features: u32) -> CudaResult<()> {
        let Some(memory) = &self.memory else { return Ok(()) };
        let (each, resident) = (Grid::Exactly(wave.paths), Grid::Resident(wave.paths));
        // SAFETY: the caller's promise. The kernels come in the order that they ask for, on one stream.
        unsafe {
            memory
                .index(..(COUNTS_BYTES + (wave.paths * layer.planes()) as usize * LIGHT_BYTES) / 4)
                .set_32_async(0, &gpu.tracing)?;
            match layer {
                Layer::Depth => return gpu.launch("trace_depth", each, arguments![*wave]),
                Layer::Surfaces => {
                    if wave.frame.has(Frame::TRANSPARENT) {
                        gpu.launch("trace_catchers", each, arguments![*wave])?;
                    }
                    return gpu.launch("trace_surfaces", each, arguments![*wave]);
                }
                Layer::Radiance | Layer::Split | Layer::Directional => {}
            }
            if self.schedule == Schedule::Megakernel {
                return gpu.launch("finish_paths", resident, arguments![*wave, self.stage(0), 1u32]);
            }
            let [trace_paths, trace_shadows] = match features & Feature::Figures.bit() {
                0 => ["trace_paths", "trace_shadows"],
                _ => ["trace_paths_to_figures", "trace_shadows_to_figures"],
            };
            gpu.launch("start_paths", each, arguments![*wave, self.stage(0)])?;
            for number in 0..=wave.frame.bounces {
                let stage = self.stage(number);
                if number == MOST_STAGES && features <= ORDINARY {
                    return gpu.launch("finish_paths", resident, arguments![*wave, stage, 0u32]);
                } else if number >= MOST_STAGES {
                    let next = Self::counts(number + 1);
                    memory.index(next / 4..(next + size_of::<Counts>()) / 4).set_32_async(0, &gpu.tracing)?;
                }
                let cross_panes = |is_for_shadows: u32| match features & Feature::Panes.bit() {
                    0 => Ok(()),
                    _ => gpu.launch("trace_panes", each, arguments![*wave, stage, is_for_shadows]),
                };
                if number > 0 || !wave.frame.has(Frame::TEXELS) {
                    gpu.launch(trace_paths, resident, arguments![*wave, stage])?;
                    cross_panes(0)?;
                }
                gpu.launch("shade_paths", each, arguments![*wave, stage])?;
                if number < wave.frame.bounces {
                    cross_panes(1)?;
                    gpu.launch(trace_shadows, resident, arguments![*wave, stage])?;
                }
            }
        }
        Ok(())
    }
}
