//! Performance options, from the environment variables `TANDEM_CUDA` and `TANDEM_VULKAN`.

use tandem_tiles::{GpuApi, TracerError};

/// Whether to compile kernels for only the features that the scene uses, and when.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Specialisation {
    /// The driver takes seconds to compile kernels that are not in its cache. Other devices render meanwhile.
    #[default]
    InBackground,
    Blocking,
    Never,
}

/// Options that affect only speed, so that they can be benchmarked against each other.
#[derive(Clone, Copy, Debug, Default)]
pub struct Tuning {
    pub specialisation: Specialisation,
    /// These two have Vulkan do without something that the device has.
    pub avoids_ray_queries: bool,
    pub avoids_subgroups: bool,
}

impl Tuning {
    pub fn from_environment(api: GpuApi) -> Result<Self, TracerError> {
        let (variable, known) = match api {
            GpuApi::Cuda => ("TANDEM_CUDA", "specialised or general"),
            GpuApi::Vulkan => ("TANDEM_VULKAN", "specialised, general, no-ray-queries or no-subgroups"),
        };
        let mut tuning = Self::default();
        for word in std::env::var(variable).unwrap_or_default().split(',').filter(|word| !word.is_empty()) {
            match (word, api) {
                ("specialised", _) => tuning.specialisation = Specialisation::Blocking,
                ("general", _) => tuning.specialisation = Specialisation::Never,
                ("no-ray-queries", GpuApi::Vulkan) => tuning.avoids_ray_queries = true,
                ("no-subgroups", GpuApi::Vulkan) => tuning.avoids_subgroups = true,
                _ => return Err(TracerError(format!("{variable} says `{word}`, where {known} is expected"))),
            }
        }
        Ok(tuning)
    }
}
