//! From the user's choice of devices to tracers.

use crate::film::Hands;
use crate::{DeviceChoice, Error, Notify};
use rayon::{ThreadPool, ThreadPoolBuilder};
use std::num::NonZeroUsize;
use std::sync::Arc;
use tandem_cpu_tracer::{CpuTracer, InstructionSet};
#[cfg(feature = "cuda")]
use tandem_gpu_tracer::{Card, GpuTracer, Tuning};
use tandem_tiles::{Snapshot, Tracer};
use tandem_world::{Device, World};

/// How to use the machine.
#[derive(Clone, Copy)]
pub struct Hardware {
    pub threads: NonZeroUsize,
    pub instructions: InstructionSet,
    /// The kernels, compiled for NVPTX.
    pub ptx: &'static str,
}

pub struct Devices {
    /// At least one, by the time that they draw. GPUs come first, the largest at their head.
    pub(crate) tracers: Vec<Box<dyn Tracer>>,
    pub(crate) notify: Notify,
    pub committer: Committer,
    pub hands: Hands,
    /// If all are servers and are away, a picture waits for as long as it takes.
    pub is_patient: bool,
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

impl Devices {
    /// For one on another machine.
    pub fn add(&mut self, tracer: Box<dyn Tracer>) {
        self.tracers.push(tracer);
    }

    pub fn names(&self) -> Vec<String> {
        self.tracers.iter().map(|tracer| tracer.name().into()).collect()
    }
}

struct Unusable {
    reason: String,
    /// Rather than that there is no fit GPU.
    is_fault: bool,
}

type Opened = Result<Box<dyn Tracer>, Unusable>;

impl Hardware {
    pub fn open(&self, choice: impl Into<DeviceChoice>, notify: Notify) -> Result<Devices, Error> {
        let DeviceChoice { kind, cards } = choice.into();
        let (mut tracers, mut reasons, mut has_fault) = (Vec::new(), Vec::new(), false);
        for gpu in if matches!(kind, None | Some(Device::Cpu)) { Vec::new() } else { self.open_gpus(&cards)? } {
            match gpu {
                Ok(tracer) => tracers.push(tracer),
                Err(Unusable { reason, is_fault }) => {
                    reasons.push(reason);
                    has_fault |= is_fault;
                }
            }
        }
        // A GPU that is there and fails is no reason to draw nothing, unless it was all that was asked for.
        let may_do_without = kind == Some(Device::Auto) || (kind == Some(Device::Hybrid) && has_fault);
        match (reasons.join("; ").as_str(), tracers.is_empty()) {
            ("", _) => {}
            (reasons, false) => notify(&format!("{reasons}; using the other devices")),
            (reasons, true) if may_do_without => notify(&format!("{reasons}; using the CPU")),
            (reasons, true) => return Err(Error(format!("cannot use CUDA: {reasons}"))),
        }
        let committer = Committer::new(self.threads, !tracers.is_empty())?;
        if !matches!(kind, None | Some(Device::Cuda)) {
            tracers.push(Box::new(CpuTracer::new(self.threads, self.instructions).map_err(|error| Error(error.0))?));
        }
        let hands = Hands { pool: committer.pool.clone(), instructions: self.instructions };
        Ok(Devices { tracers, notify, committer, hands, is_patient: false })
    }

    /// The name and a description of each device, and why there is no GPU if there is none.
    pub fn list(&self) -> Vec<(String, String)> {
        let cpu = ("cpu".into(), format!("{} threads, {}", self.threads, self.instructions.name()));
        [cpu].into_iter().chain(list_gpus()).collect()
    }

    /// Those with these numbers, or all. Never empty.
    #[cfg(feature = "cuda")]
    fn open_gpus(&self, numbers: &[u32]) -> Result<Vec<Opened>, Error> {
        let tuning = Tuning::from_environment().map_err(|error| Error(error.0))?;
        let mut cards = match Card::all() {
            Ok(cards) => cards,
            Err(none) => return Ok(vec![Err(Unusable { is_fault: none.is_fault(), reason: none.to_string() })]),
        };
        if let Some(missing) = numbers.iter().find(|&&number| number as usize >= cards.len()) {
            let last = cards.len() - 1;
            return Err(Error(format!("cannot use CUDA: there is no cuda:{missing}; the last GPU is cuda:{last}")));
        }
        cards.retain(|card| numbers.is_empty() || numbers.contains(&card.ordinal));
        cards.sort_by_key(|card| std::cmp::Reverse(card.multiprocessors));
        let open = |card: &Card| match GpuTracer::new(card, self.ptx, tuning) {
            Ok(tracer) => Ok(Box::new(tracer) as Box<dyn Tracer>),
            Err(error) => {
                Err(Unusable { reason: format!("{}: {error}", card.name()), is_fault: card.check_usable().is_ok() })
            }
        };
        Ok(cards.iter().map(open).collect())
    }

    #[cfg(not(feature = "cuda"))]
    fn open_gpus(&self, _: &[u32]) -> Result<Vec<Opened>, Error> {
        Ok(vec![Err(Unusable { reason: NOT_BUILT.into(), is_fault: false })])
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
