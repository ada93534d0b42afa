//! Enumerates the CUDA devices.

use crate::driver;
use crate::error::failed;
use cust::CudaFlags;
use cust::device::{Device, DeviceAttribute};
use cust::error::{CudaError, CudaResult};
use tandem_tiles::TracerError;

/// The target that `kernels/ptx` compiles for: Turing.
const MIN_COMPUTE_CAPABILITY: (i32, i32) = (7, 5);

/// A CUDA device's properties.
pub struct GpuInfo {
    pub ordinal: u32,
    pub model: String,
    pub memory_bytes: usize,
    /// Major and minor version.
    pub compute_capability: (i32, i32),
    pub multiprocessors: u32,
    pub(crate) device: Device,
}

/// The reason why no GPU was found.
#[derive(Debug, thiserror::Error)]
pub enum GpuDiscoveryError {
    #[error("no CUDA driver is installed ({} did not load)", driver::LIBRARY_NAME)]
    NoDriver,
    #[error("the CUDA driver finds no GPU")]
    NoGpu,
    #[error(transparent)]
    Driver(TracerError),
}

impl GpuDiscoveryError {
    pub fn is_driver_error(&self) -> bool {
        matches!(self, Self::Driver(_))
    }
}

impl GpuInfo {
    /// Lists the GPUs. On success there is at least one.
    pub fn enumerate() -> Result<Vec<Self>, GpuDiscoveryError> {
        if !driver::is_installed() {
            return Err(GpuDiscoveryError::NoDriver);
        }
        match cust::init(CudaFlags::empty()).and_then(|()| Device::num_devices()) {
            Ok(0) | Err(CudaError::NoDevice) => Err(GpuDiscoveryError::NoGpu),
            count => count
                .and_then(|count| (0..count).map(Self::query).collect())
                .map_err(|error| GpuDiscoveryError::Driver(failed("starting the CUDA driver")(error))),
        }
    }

    fn query(ordinal: u32) -> CudaResult<Self> {
        let device = Device::get_device(ordinal)?;
        let major = device.get_attribute(DeviceAttribute::ComputeCapabilityMajor)?;
        Ok(Self {
            ordinal,
            model: device.name()?,
            memory_bytes: device.total_memory()?,
            compute_capability: (major, device.get_attribute(DeviceAttribute::ComputeCapabilityMinor)?),
            multiprocessors: device.get_attribute(DeviceAttribute::MultiprocessorCount)? as u32,
            device,
        })
    }

    pub fn name(&self) -> String {
        format!("cuda:{}", self.ordinal)
    }

    pub fn check_usable(&self) -> Result<(), TracerError> {
        let (major, minor) = self.compute_capability;
        let (min_major, min_minor) = MIN_COMPUTE_CAPABILITY;
        if self.compute_capability >= MIN_COMPUTE_CAPABILITY {
            return Ok(());
        }
        let model = &self.model;
        Err(TracerError(format!(
            "{model} is too old: compute capability {major}.{minor}, where {min_major}.{min_minor} is needed"
        )))
    }
}
