//! Turns Vulkan's errors into messages.

use crate::driver::{DEVICE_LOST, Error};
use ash::vk;
use gpu_allocator::AllocationError;

impl From<vk::Result> for Error {
    fn from(result: vk::Result) -> Self {
        match result {
            vk::Result::ERROR_OUT_OF_DEVICE_MEMORY | vk::Result::ERROR_OUT_OF_HOST_MEMORY => Self::OutOfMemory,
            vk::Result::ERROR_DEVICE_LOST => Self::Other(DEVICE_LOST.into()),
            _ => Self::Other(format!("Vulkan returned {result:?}")),
        }
    }
}

impl From<AllocationError> for Error {
    fn from(error: AllocationError) -> Self {
        match error {
            AllocationError::OutOfMemory => Self::OutOfMemory,
            _ => Self::Other(error.to_string()),
        }
    }
}
