//! The names of GPUs, such as `cuda:0`.

use std::fmt;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum GpuApi {
    Cuda,
    Vulkan,
}

impl GpuApi {
    /// In order of preference, for a GPU that has both.
    pub const ALL: [Self; 2] = [Self::Cuda, Self::Vulkan];

    /// The start of its devices' names.
    pub fn prefix(self) -> &'static str {
        match self {
            Self::Cuda => "cuda",
            Self::Vulkan => "vulkan",
        }
    }
}

impl fmt::Display for GpuApi {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str(match self {
            Self::Cuda => "CUDA",
            Self::Vulkan => "Vulkan",
        })
    }
}

/// A GPU, as one API numbers it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct GpuId {
    pub api: GpuApi,
    pub ordinal: u32,
}

impl fmt::Display for GpuId {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "{}:{}", self.api.prefix(), self.ordinal)
    }
}
