//! What is known of a GPU before it is opened.

use crate::Tuning;
use crate::driver::{Driver, Result};
use std::sync::Arc;
use tandem_tiles::{GpuApi, GpuId, TracerError};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum GpuKind {
    Discrete,
    /// It shares memory and power with the CPU.
    Integrated,
    /// A driver that runs on the CPU, such as Mesa's lavapipe.
    Software,
}

type Open = dyn Fn(&Tuning) -> Result<Arc<dyn Driver>>;

/// A device's properties.
pub struct GpuInfo {
    pub id: GpuId,
    /// The model, its memory and so on. Or why it cannot be used.
    pub description: Result<String, TracerError>,
    /// The same through every API.
    pub uuid: [u8; 16],
    pub driver_version: u32,
    pub kind: GpuKind,
    /// NVIDIA's streaming multiprocessors, or their equivalent. It is a guess for a device that does not say.
    pub multiprocessors: u32,
    pub(crate) open: Box<Open>,
}

/// The reason why no GPU was found.
#[derive(Debug, thiserror::Error)]
pub enum GpuDiscoveryError {
    #[error("this program was built without the `{}` feature", .0.prefix())]
    NotBuilt(GpuApi),
    #[error("no {0} driver is installed ({1} did not load)")]
    NoDriver(GpuApi, &'static str),
    #[error("the {0} driver finds no GPU")]
    NoGpu(GpuApi),
    #[error(transparent)]
    Driver(TracerError),
}

impl GpuDiscoveryError {
    pub fn is_driver_error(&self) -> bool {
        matches!(self, Self::Driver(_))
    }
}

pub fn gibibytes(bytes: u64) -> String {
    format!("{:.1} GiB", bytes as f64 / f64::from(1 << 30))
}
