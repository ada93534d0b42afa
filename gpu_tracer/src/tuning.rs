//! Performance options, from the `TANDEM_CUDA` environment variable.

use crate::kernels::Specialisation;
use crate::waves::Schedule;
use tandem_tiles::TracerError;

const ENV_VAR: &str = "TANDEM_CUDA";

/// Options that affect only speed, so that they can be benchmarked against each other.
#[derive(Clone, Copy, Debug, Default)]
pub struct Tuning {
    pub schedule: Schedule,
    pub specialisation: Specialisation,
}

impl Tuning {
    pub fn from_environment() -> Result<Self, TracerError> {
        let mut tuning = Self::default();
        for word in std::env::var(ENV_VAR).unwrap_or_default().split(',').filter(|word| !word.is_empty()) {
            match word {
                "wavefront" => tuning.schedule = Schedule::Wavefront,
                "megakernel" => tuning.schedule = Schedule::Megakernel,
                "specialised" => tuning.specialisation = Specialisation::Blocking,
                "general" => tuning.specialisation = Specialisation::Never,
                _ => {
                    let known = "wavefront, megakernel, specialised or general";
                    return Err(TracerError(format!("{ENV_VAR} says `{word}`, where {known} is expected")));
                }
            }
        }
        Ok(tuning)
    }
}
