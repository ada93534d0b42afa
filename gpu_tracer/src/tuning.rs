//! Performance options, from the `TANDEM_CUDA` environment variable.

use tandem_tiles::TracerError;

const ENV_VAR: &str = "TANDEM_CUDA";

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
}

impl Tuning {
    pub fn from_environment() -> Result<Self, TracerError> {
        let mut tuning = Self::default();
        for word in std::env::var(ENV_VAR).unwrap_or_default().split(',').filter(|word| !word.is_empty()) {
            match word {
                "specialised" => tuning.specialisation = Specialisation::Blocking,
                "general" => tuning.specialisation = Specialisation::Never,
                _ => {
                    let known = "specialised or general";
                    return Err(TracerError(format!("{ENV_VAR} says `{word}`, where {known} is expected")));
                }
            }
        }
        Ok(tuning)
    }
}
