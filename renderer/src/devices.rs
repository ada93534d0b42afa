//! From the user's choice of devices to tracers.

use crate::{Error, Notify};
use std::num::NonZeroUsize;
use std::str::FromStr;
use tandem_cpu_tracer::{CpuTracer, InstructionSet};
#[cfg(feature = "cuda")]
use tandem_gpu_tracer::{Card, GpuTracer};
use tandem_tiles::Tracer;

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

/// How to use the machine.
#[derive(Clone, Copy)]
pub struct Hardware {
    pub threads: NonZeroUsize,
    pub instructions: InstructionSet,
    /// The kernels, compiled for NVPTX.
    pub ptx: &'static str,
}

/// At least one tracer, GPUs first.
pub struct Devices(pub(crate) Vec<Box<dyn Tracer>>);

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
        if !matches!(choice, DeviceChoice::Cuda(_)) {
            tracers.push(Box::new(CpuTracer::new(self.threads, self.instructions).map_err(|error| Error(error.0))?));
        }
        Ok(Devices(tracers))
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
