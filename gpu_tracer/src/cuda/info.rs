//! Enumerates the CUDA devices.

use super::context::Context;
use super::error::check;
use super::{CudaDriver, library};
use crate::driver::{Result, failed};
use crate::info::{GpuDiscoveryError, GpuInfo, GpuKind, gibibytes};
use cust::CudaFlags;
use cust::device::{Device, DeviceAttribute};
use cust::error::CudaError;
use cust::sys;
use std::sync::Arc;
use tandem_tiles::{GpuApi, GpuId, TracerError};

/// The target that `kernels/ptx` compiles for: Turing.
const MIN_COMPUTE_CAPABILITY: (i32, i32) = (7, 5);

pub fn enumerate() -> Result<Vec<GpuInfo>, GpuDiscoveryError> {
    if !library::is_installed() {
        return Err(GpuDiscoveryError::NoDriver(GpuApi::Cuda, library::LIBRARY_NAME));
    }
    match cust::init(CudaFlags::empty()).and_then(|()| Device::num_devices()) {
        Ok(0) | Err(CudaError::NoDevice) => Err(GpuDiscoveryError::NoGpu(GpuApi::Cuda)),
        count => count
            .map_err(Into::into)
            .and_then(|count| (0..count).map(query).collect())
            .map_err(|error| GpuDiscoveryError::Driver(failed("starting the CUDA driver")(error))),
    }
}

fn query(ordinal: u32) -> Result<GpuInfo> {
    let device = Device::get_device(ordinal)?;
    let multiprocessors = device.get_attribute(DeviceAttribute::MultiprocessorCount)? as u32;
    let mut uuid = sys::CUuuid { bytes: [0; 16] };
    let mut driver_version = 0;
    // SAFETY: each result has a place.
    unsafe {
        check(sys::cuDeviceGetUuid(&raw mut uuid, device.as_raw()))?;
        check(sys::cuDriverGetVersion(&raw mut driver_version))?;
    }
    Ok(GpuInfo {
        id: GpuId { api: GpuApi::Cuda, ordinal },
        description: describe(device)?,
        uuid: bytemuck::cast(uuid.bytes),
        driver_version: driver_version as u32,
        // NVIDIA's integrated GPUs are far faster than their CPUs.
        kind: GpuKind::Discrete,
        multiprocessors,
        open: Box::new(move |_| Ok(Arc::new(CudaDriver { context: Arc::new(Context::new(device, multiprocessors)?) }))),
    })
}

fn describe(device: Device) -> Result<Result<String, TracerError>> {
    let model = device.name()?;
    let major = device.get_attribute(DeviceAttribute::ComputeCapabilityMajor)?;
    let minor = device.get_attribute(DeviceAttribute::ComputeCapabilityMinor)?;
    if (major, minor) < MIN_COMPUTE_CAPABILITY {
        let (min_major, min_minor) = MIN_COMPUTE_CAPABILITY;
        return Ok(Err(TracerError(format!(
            "{model} is too old: compute capability {major}.{minor}, where {min_major}.{min_minor} is needed"
        ))));
    }
    Ok(Ok(format!("{model}, compute capability {major}.{minor}, {}", gibibytes(device.total_memory()? as u64))))
}
