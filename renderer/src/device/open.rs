//! Opens a tracer for each device that the user has selected.

use super::DeviceChoice;
use crate::error::{Error, Notify};
use rayon::{ThreadPool, ThreadPoolBuilder};
use std::num::NonZeroUsize;
use std::sync::Arc;
use tandem_cpu_tracer::{CpuTracer, InstructionSet};
#[cfg(feature = "cuda")]
use tandem_gpu_tracer::{GpuInfo, GpuTracer, Tuning};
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
    /// Must not be empty once rendering starts. GPUs come first, largest first.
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

struct GpuUnavailable {
    reason: String,
    /// A suitable GPU exists but has failed, as opposed to there being none.
    is_failure: bool,
}

type OpenResult = Result<Box<dyn Tracer>, GpuUnavailable>;

impl Hardware {
    pub fn open(&self, choice: impl Into<DeviceChoice>, notify: Notify) -> Result<Devices, Error> {
        let DeviceChoice { kind, gpus } = choice.into();
        let mut tracers = Vec::new();
        let mut reasons = Vec::new();
        let mut has_failure = false;
        for gpu in if matches!(kind, None | Some(Device::Cpu)) { Vec::new() } else { self.open_gpus(&gpus)? } {
            match gpu {
                Ok(tracer) => tracers.push(tracer),
                Err(GpuUnavailable { reason, is_failure }) => {
                    reasons.push(reason);
                    has_failure |= is_failure;
                }
            }
        }
        // If a GPU exists but fails, fall back to the CPU, unless only GPUs were requested.
        let may_fall_back = kind == Some(Device::Auto) || (kind == Some(Device::Hybrid) && has_failure);
        match (reasons.join("; ").as_str(), tracers.is_empty()) {
            ("", _) => {}
            (reasons, false) => notify(&format!("{reasons}; using the other devices")),
            (reasons, true) if may_fall_back => notify(&format!("{reasons}; using the CPU")),
            (reasons, true) => return Err(Error(format!("cannot use CUDA: {reasons}"))),
        }
        let committer = Committer::new(self.threads, !tracers.is_empty())?;
        if !matches!(kind, None | Some(Device::Cuda)) {
            tracers.push(Box::new(CpuTracer::new(self.threads, self.instructions).map_err(|error| Error(error.0))?));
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

    /// Name and description of each device. If there is no GPU, an entry says why.
    pub fn list(&self) -> Vec<(String, String)> {
        let cpu = ("cpu".into(), format!("{} threads, {}", self.threads, self.instructions.name()));
        [cpu].into_iter().chain(list_gpus()).collect()
    }

    /// Opens the GPUs with these ordinals, or all if there are none. The result is never empty.
    #[cfg(feature = "cuda")]
    fn open_gpus(&self, ordinals: &[u32]) -> Result<Vec<OpenResult>, Error> {
        let tuning = Tuning::from_environment().map_err(|error| Error(error.0))?;
        let mut gpus = match GpuInfo::enumerate() {
            Ok(gpus) => gpus,
            Err(error) => {
                return Ok(vec![Err(GpuUnavailable {
                    is_failure: error.is_driver_error(),
                    reason: error.to_string(),
                })]);
            }
        };
        if let Some(missing) = ordinals.iter().find(|&&ordinal| ordinal as usize >= gpus.len()) {
            let last = gpus.len() - 1;
            return Err(Error(format!("cannot use CUDA: there is no cuda:{missing}; the last GPU is cuda:{last}")));
        }
        gpus.retain(|device| ordinals.is_empty() || ordinals.contains(&device.ordinal));
        gpus.sort_by_key(|device| std::cmp::Reverse(device.multiprocessors));
        let open = |device: &GpuInfo| match GpuTracer::new(device, self.ptx, tuning) {
            Ok(tracer) => Ok(Box::new(tracer) as Box<dyn Tracer>),
            Err(error) => Err(GpuUnavailable {
                reason: format!("{}: {error}", device.name()),
                is_failure: device.check_usable().is_ok(),
            }),
        };
        Ok(gpus.iter().map(open).collect())
    }

    #[cfg(not(feature = "cuda"))]
    fn open_gpus(&self, _: &[u32]) -> Result<Vec<OpenResult>, Error> {
        Ok(vec![Err(GpuUnavailable { reason: NOT_BUILT.into(), is_failure: false })])
    }
}

#[cfg(feature = "cuda")]
fn list_gpus() -> Vec<(String, String)> {
    let describe = |device: &GpuInfo| {
        let model = &device.model;
        let (major, minor) = device.compute_capability;
        let gibibytes = device.memory_bytes as f64 / f64::from(1 << 30);
        let usable = format!("{model}, compute capability {major}.{minor}, {gibibytes:.1} GiB");
        (device.name(), device.check_usable().map_or_else(|error| format!("unusable: {error}"), |()| usable))
    };
    match GpuInfo::enumerate() {
        Ok(gpus) => gpus.iter().map(describe).collect(),
        Err(error) => vec![("cuda".into(), format!("unusable: {error}"))],
    }
}

#[cfg(not(feature = "cuda"))]
const NOT_BUILT: &str = "this program was built without the `cuda` feature";

#[cfg(not(feature = "cuda"))]
fn list_gpus() -> Vec<(String, String)> {
    vec![("cuda".into(), format!("unusable: {NOT_BUILT}"))]
}

/// Whether a GPU's driver is still compiling kernels. A program should then exit without running the driver's exit handlers.
pub fn is_compiling_kernels() -> bool {
    #[cfg(feature = "cuda")]
    return tandem_gpu_tracer::is_compiling();
    #[cfg(not(feature = "cuda"))]
    false
}
