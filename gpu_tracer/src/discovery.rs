//! Lists the GPUs of an API.

use crate::info::{GpuDiscoveryError, GpuInfo};
use tandem_tiles::GpuApi;

impl GpuInfo {
    /// Lists the GPUs in the order of their ordinals. On success there is at least one.
    pub fn enumerate(api: GpuApi) -> Result<Vec<Self>, GpuDiscoveryError> {
        match api {
            #[cfg(feature = "cuda")]
            GpuApi::Cuda => crate::cuda::enumerate(),
            #[cfg(feature = "vulkan")]
            GpuApi::Vulkan => crate::vulkan::enumerate(),
            #[cfg(not(all(feature = "cuda", feature = "vulkan")))]
            _ => Err(GpuDiscoveryError::NotBuilt(api)),
        }
    }
}
