//! Opens a tracer for each device that the user has selected.

use super::DeviceChoice;
use super::gpus::{OpenGpus, list_gpus};
use crate::error::{Error, Notify};
use rayon::{ThreadPool, ThreadPoolBuilder};
use std::num::NonZeroUsize;
use std::sync::Arc;
use tandem_cpu_tracer::{CpuTracer, InstructionSet};
use tandem_gpu_tracer::GpuKind;
use tandem_tiles::{Snapshot, Tracer};
use tandem_world::World;
use tandem_world::settings::Device;

/// Settings for opening this machine's devices.
#[derive(Clone, Copy)]
pub struct Hardware {
    pub threads: NonZeroUsize,
    pub instructions: InstructionSet,
    /// The kernels, compiled for NVPTX.
    pub ptx: &'static str,
}

/// The thread pool and instruction set for host work other than tracing.
#[derive(Clone)]
pub struct HostContext {
    pub pool: Arc<ThreadPool>,
    pub instructions: InstructionSet,
}

/// The opened tracers, and the host resources that go with them.
pub struct Devices {
    /// Must not be empty once rendering starts. Discrete GPUs come first, largest first. Other GPUs follow the CPU,
    /// so they get neither the film nor most of the first frame.
    pub(crate) tracers: Vec<Box<dyn Tracer>>,
    pub(crate) notify: Notify,
    pub committer: Committer,
    pub host_context: HostContext,
    /// If every tracer is a server and all are unreachable, wait indefinitely instead of failing.
    pub waits_for_servers: bool,
    /// Whether the user has asked for the GPUs. If not, the CPU renders alone while their kernels are compiled.
    pub(crate) waits_for_gpus: bool,
}

/// Builds a frame's BVHs on its own thread pool, so that the tracers can render the previous frame meanwhile.
#[derive(Clone)]
pub struct Committer {
    pub(crate) pool: Arc<ThreadPool>,
    pub has_gpu: bool,
}

impl Committer {
    pub(crate) fn new(threads: NonZeroUsize, has_gpu: bool) -> Result<Self, Error> {
        // rayon is very slow with more threads than cores.
        let threads = std::thread::available_parallelism().map_or(threads, |cores| cores.min(threads));
        let pool = ThreadPoolBuilder::new().num_threads(threads.get()).thread_name(|index| format!("builder {index}"));
        Ok(Self {
            pool: Arc::new(pool.build().map_err(|error| Error(format!("cannot start a thread: {error}")))?),
            has_gpu,
        })
    }

    pub fn commit(&self, world: &mut World) -> Arc<Snapshot> {
        if world.is_committed() && (!self.has_gpu || world.commit().is_compressed()) {
            return world.commit();
        }
        self.pool.install(|| {
            let snapshot = world.commit();
            if self.has_gpu {
                snapshot.compress_bvhs();
            }
            snapshot
        })
    }
}

impl Devices {
    /// Adds a remote tracer.
    pub fn add(&mut self, tracer: Box<dyn Tracer>) {
        self.tracers.push(tracer);
    }

    /// The CUDA ordinal of the largest GPU, if there is one.
    pub(crate) fn first_gpu(&self) -> Option<u32> {
        self.tracers.first()?.name().strip_prefix("cuda:")?.parse().ok()
    }

    pub fn names(&self) -> Vec<String> {
        self.tracers.iter().map(|tracer| tracer.name().into()).collect()
    }
}

impl Hardware {
    pub fn open(&self, choice: impl Into<DeviceChoice>, notify: Notify) -> Result<Devices, Error> {
        let choice = choice.into();
        let kind = choice.kind;
        let named = choice.named_gpus();
        let OpenGpus { mut gpus, mut problems, absences, has_failure } = match &named {
            Some(named) => self.open_named_gpus(named)?,
            None => self.open_every_gpu()?,
        };
        if gpus.is_empty() {
            problems.extend(absences);
        }
        // If a GPU exists but fails, fall back to the CPU, unless only GPUs were requested.
        let may_fall_back = kind == Some(Device::Auto) || (kind == Some(Device::Hybrid) && has_failure);
        match (problems.join("; ").as_str(), gpus.is_empty()) {
            ("", _) => {}
            (reasons, false) => notify(&format!("{reasons}; using the other devices")),
            (reasons, true) if may_fall_back => notify(&format!("{reasons}; using the CPU")),
            (reasons, true) => {
                let wanted = named.iter().flatten().next().map_or("a GPU".into(), |gpu| gpu.api.to_string());
                return Err(Error(format!("cannot use {wanted}: {reasons}")));
            }
        }
        let committer = Committer::new(self.threads, !gpus.is_empty())?;
        gpus.sort_by_key(|gpu| (gpu.kind != GpuKind::Discrete, std::cmp::Reverse(gpu.multiprocessors)));
        let discrete_gpus = gpus.iter().filter(|gpu| gpu.kind == GpuKind::Discrete).count();
        let mut tracers = Vec::from_iter(gpus.into_iter().map(|gpu| gpu.tracer));
        if choice.has_cpu() {
            let cpu = CpuTracer::new(self.threads, self.instructions).map_err(|error| Error(error.0))?;
            tracers.insert(discrete_gpus, Box::new(cpu));
        }
        let host_context = HostContext { pool: committer.pool.clone(), instructions: self.instructions };
        Ok(Devices {
            tracers,
            notify,
            committer,
            host_context,
            waits_for_servers: false,
            waits_for_gpus: kind != Some(Device::Auto),
        })
    }

    /// Name and description of each device. For an API without a GPU, an entry says why.
    pub fn list(&self) -> Vec<(String, String)> {
        let cpu = ("cpu".into(), format!("{} threads, {}", self.threads, self.instructions.name()));
        [cpu].into_iter().chain(list_gpus()).collect()
    }
}
