//! Internal to tandem: the frame loop. Splits each frame among the tracers and accumulates their tiles in a film.
//!
//! - [`OfflineRender`] renders an image for a file, however long that takes.
//! - [`InteractiveSession`] renders for a display, within a frame-time budget.
//! - [`BakeSession`] renders lightmap texels.

pub mod arrays;
mod bake;
mod budget;
mod change;
mod device_choice;
mod devices;
mod display_image;
mod film;
mod frame_setup;
mod guiding;
mod interactive;
mod irradiance_cache;
mod medium;
mod multi_device;
mod offline;
mod post;
mod scheduler;
mod session;
mod stats;

pub use bake::BakeSession;
pub use device_choice::DeviceChoice;
pub use devices::{Committer, Devices, Hardware};
pub use display_image::{AovSet, DisplayImage, FrameTimes, resize_nearest};
pub use film::HostContext;
pub use interactive::{FramePacing, FrameRequest};
pub use irradiance_cache::{MIN_PROBE_COVERAGE, probe_inverse_radius};
pub use multi_device::MultiDevice;
pub use offline::{AovPlane, OfflineRender, Overview, RenderOutput};
pub use post::oidn::Oidn;
pub use session::InteractiveSession;
pub use stats::DeviceStats;
pub use tandem_cpu_tracer::InstructionSet;

/// No device is left to render with, or a denoiser has failed.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{0}")]
pub struct Error(String);

impl From<tandem_tiles::TracerError> for Error {
    fn from(error: tandem_tiles::TracerError) -> Self {
        Self(error.0)
    }
}

/// Callback for one-line warnings about failures that rendering survives.
pub type Notify = std::sync::Arc<dyn Fn(&str) + Send + Sync>;

#[cfg(test)]
mod tests;
