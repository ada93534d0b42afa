//! Internal to tandem: the frame loop. It splits each frame among the tracers, and adds what they draw to a film.
//!
//! An [`Exposure`] draws a file, however long that takes. A [`Painter`] draws for a screen, on time. An [`Oven`]
//! draws for a lightmap.

pub mod arrays;
mod budget;
mod cache;
mod change;
mod choice;
mod crew;
mod darkroom;
mod devices;
mod exposure;
mod film;
mod guiding;
mod live;
mod medium;
mod oven;
mod painter;
mod picture;
mod subject;
mod tally;
mod team;

pub use cache::{COVERED, tightness};
pub use choice::DeviceChoice;
pub use darkroom::oidn::Oidn;
pub use devices::{Committer, Devices, Hardware};
pub use exposure::{Developed, Exposure, Overview, Plane};
pub use film::Hands;
pub use live::{Pace, Request};
pub use oven::Oven;
pub use painter::Painter;
pub use picture::{Layers, Picture, Times, stretch};
pub use tally::Tally;
pub use tandem_cpu_tracer::InstructionSet;
pub use team::Team;

/// No device is left to draw with, or a denoiser has failed.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{0}")]
pub struct Error(String);

impl From<tandem_tiles::TracerError> for Error {
    fn from(error: tandem_tiles::TracerError) -> Self {
        Self(error.0)
    }
}

/// Takes one line about something that went wrong, but that rendering survives.
pub type Notify = std::sync::Arc<dyn Fn(&str) + Send + Sync>;

#[cfg(test)]
mod tests;
