//! From the user's choice of devices to tracers.

use crate::guiding::Surveyors;
use crate::{Error, Notify};
use rayon::{ThreadPool, ThreadPoolBuilder};
use std::num::NonZeroUsize;
use std::str::FromStr;
use std::sync::Arc;
use tandem_cpu_tracer::{CpuTracer, InstructionSet};
#[cfg(feature = "cuda")]
use tandem_gpu_tracer::{Card, GpuTracer};
use tandem_tiles::{Snapshot, Tracer};
use tandem_world::{Device, World};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum DeviceChoice {
    /// Whatever works.
    Auto,
    Cpu,
    /// One GPU, or all of them.
    Cuda(Option<u32>),
    /// The CPU and all GPUs, of which there must be one.
    Hybrid,
}

impl FromStr for DeviceChoice {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        match text {
            "auto" => Ok(Self::Auto),
            "cpu" => Ok(Self::Cpu),
            "cuda" => Ok(Self::Cuda(None)),
            "hybrid" => Ok(Self::Hybrid),
            _ => {
                let ordinal = text.strip_prefix("cuda:").and_then(|number| number.parse().ok());
                ordinal.map(|ordinal| Self::Cuda(Some(ordinal))).ok_or("expected auto, cpu, cuda, cuda:N or hybrid")
            }
        }
    }
}

impl From<Device> for DeviceChoice {
    fn from(in_file: Device) -> Self {
        match in_file {
            Device::Auto => Self::Auto,
            Device::Cpu => Self::Cpu,
            Device::Cuda => Self::Cuda(None),
            Device::Hybrid => Self::Hybrid,
        }
    }
}

/// How to use the machine.
#[derive(Clone, Copy)]
pub struct Hardware {
    pub threads: NonZeroUsize,
    pub instructions: InstructionSet,
    /// The kernels, compiled for NVPTX.
    pub ptx: &'static str,
}

pub struct Devices {
    /// At least one, GPUs first.
    pub(crate) tracers: Vec<Box<dyn Tracer>>,
    pub(crate) notify: Notify,
    pub committer: Committer,
    pub(crate) surveyors: Surveyors,
}

/// Does all of a frame's work on trees, apart from the tracers, so that they can be drawing the frame before.
#[derive(Clone)]
pub struct Committer {
    pub(crate) pool: Arc<ThreadPool>,
    pub has_gpu: bool,
}

impl Committer {
    pub(crate) fn new(threads: NonZeroUsize, has_gpu: bool) -> Result<Self, Error> {
        // With more threads than cores, rayon crawls.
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
                snapshot.compress_trees();
            }
            snapshot
        })
    }
}

impl Hardware {
    pub fn open(&self, choice: DeviceChoice, notify: Notify) -> Result<Devices, Error> {
        let (mut tracers, mut reasons) = (Vec::new(), Vec::new());
        if choice != DeviceChoice::Cpu {
            for gpu in self.open_gpus(if let DeviceChoice::Cuda(only) = choice { only } else { None }) {
                match gpu {
                    Ok(tracer) => tracers.push(tracer),
                    Err(reason) => reasons.push(reason),
                }
            }
        }
        match (reasons.join("; ").as_str(), tracers.is_empty()) {
            ("", _) => {}
            (reasons, false) => notify(&format!("{reasons}; using the other devices")),
            (reasons, true) if choice == DeviceChoice::Auto => notify(&format!("{reasons}; using the CPU")),
            (reasons, true) => return Err(Error(format!("cannot use CUDA: {reasons}"))),
        }
        let committer = Committer::new(self.threads, !tracers.is_empty())?;
        if !matches!(choice, DeviceChoice::Cuda(_)) {
            tracers.push(Box::new(CpuTracer::new(self.threads, self.instructions).map_err(|error| Error(error.0))?));
        }
        let surveyors = Surveyors { pool: committer.pool.clone(), instructions: self.instructions };
        Ok(Devices { tracers, notify, committer, surveyors })
    }

    /// The name and a description of each device, and why there is no GPU if there is none.
    pub fn list(&self) -> Vec<(String, String)> {
        let cpu = ("cpu".into(), format!("{} threads, {}", self.threads, self.instructions.name()));
        [cpu].into_iter().chain(list_gpus()).collect()
    }

    /// Never empty.
    #[cfg(feature = "cuda")]
    fn open_gpus(&self, only: Option<u32>) -> Vec<Result<Box<dyn Tracer>, String>> {
        let cards = match Card::all() {
            Ok(cards) => cards,
            Err(error) => return vec![Err(error.0)],
        };
        let open = |card: &Card| match GpuTracer::new(card, self.ptx) {
            Ok(tracer) => Ok(Box::new(tracer) as Box<dyn Tracer>),
            Err(error) => Err(format!("{}: {error}", card.name())),
        };
        let missing = |ordinal| Err(format!("there is no cuda:{ordinal}; the last GPU is cuda:{}", cards.len() - 1));
        match only {
            Some(ordinal) => vec![cards.get(ordinal as usize).map_or_else(|| missing(ordinal), open)],
            None => cards.iter().map(open).collect(),
        }
    }

    #[cfg(not(feature = "cuda"))]
    fn open_gpus(&self, _: Option<u32>) -> Vec<Result<Box<dyn Tracer>, String>> {
        vec![Err(NOT_BUILT.into())]
    }
}

#[cfg(feature = "cuda")]
fn list_gpus() -> Vec<(String, String)> {
    let describe = |card: &Card| {
        let (model, (major, minor), size) = (&card.model, card.compute, card.memory_bytes as f64 / f64::from(1 << 30));
        let usable = format!("{model}, compute capability {major}.{minor}, {size:.1} GiB");
        (card.name(), card.check_usable().map_or_else(|error| format!("unusable: {error}"), |()| usable))
    };
    match Card::all() {
        Ok(cards) => cards.iter().map(describe).collect(),
        Err(error) => vec![("cuda".into(), format!("unusable: {error}"))],
    }
}

#[cfg(not(feature = "cuda"))]
const NOT_BUILT: &str = "this program was built without the `cuda` feature";

#[cfg(not(feature = "cuda"))]
fn list_gpus() -> Vec<(String, String)> {
    vec![("cuda".into(), format!("unusable: {NOT_BUILT}"))]
}
