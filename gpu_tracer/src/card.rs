//! Finding the GPUs.

use crate::{driver, failed};
use cust::CudaFlags;
use cust::device::{Device, DeviceAttribute};
use cust::error::{CudaError, CudaResult};
use tandem_tiles::TracerError;

/// The target that `build.rs` compiles for: Turing.
const LEAST_COMPUTE: (i32, i32) = (7, 5);

pub struct Card {
    pub ordinal: u32,
    pub model: String,
    pub memory_bytes: usize,
    /// The compute capability, major and minor.
    pub compute: (i32, i32),
    pub multiprocessors: u32,
    pub(crate) device: Device,
}

/// Why there is no card.
#[derive(Debug, thiserror::Error)]
pub enum NoCard {
    #[error("no CUDA driver is installed ({} did not load)", driver::LIBRARY_NAME)]
    NoDriver,
    #[error("the CUDA driver finds no GPU")]
    NoGpu,
    #[error(transparent)]
    Fault(TracerError),
}

impl NoCard {
    pub fn is_fault(&self) -> bool {
        matches!(self, Self::Fault(_))
    }
}

impl Card {
    /// At least one.
    pub fn all() -> Result<Vec<Self>, NoCard> {
        if !driver::is_installed() {
            return Err(NoCard::NoDriver);
        }
        match cust::init(CudaFlags::empty()).and_then(|()| Device::num_devices()) {
            Ok(0) | Err(CudaError::NoDevice) => Err(NoCard::NoGpu),
            count => count
                .and_then(|count| (0..count).map(Self::query).collect())
                .map_err(|error| NoCard::Fault(failed("starting the CUDA driver")(error))),
        }
    }

    fn query(ordinal: u32) -> CudaResult<Self> {
        let device = Device::get_device(ordinal)?;
        let major = device.get_attribute(DeviceAttribute::ComputeCapabilityMajor)?;
        Ok(Self {
            ordinal,
            model: device.name()?,
            memory_bytes: device.total_memory()?,
            compute: (major, device.get_attribute(DeviceAttribute::ComputeCapabilityMinor)?),
            multiprocessors: device.get_attribute(DeviceAttribute::MultiprocessorCount)? as u32,
            device,
        })
    }

    pub fn name(&self) -> String {
        format!("cuda:{}", self.ordinal)
    }

    pub fn check_usable(&self) -> Result<(), TracerError> {
        let ((major, minor), (least_major, least_minor)) = (self.compute, LEAST_COMPUTE);
        if self.compute >= LEAST_COMPUTE {
            return Ok(());
        }
        let model = &self.model;
        Err(TracerError(format!(
            "{model} is too old: compute capability {major}.{minor}, where {least_major}.{least_minor} is needed"
        )))
    }
}
