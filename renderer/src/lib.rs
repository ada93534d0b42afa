//! Internal to tandem: the frame loop. Splits each frame among the tracers and accumulates their tiles in a film.
//!
//! The sequence of passes is in `pipeline`. Three sessions decide what to put through it, and when to stop:
//!
//! - [`OfflineSession`] renders images for files, however long that takes.
//! - [`InteractiveSession`] renders for a display, within a frame-time budget.
//! - [`BakeSession`] renders lightmap texels.

pub mod arrays;
mod bake;
mod caustics;
mod device;
mod error;
mod film;
mod guiding;
mod interactive;
mod irradiance_cache;
mod offline;
mod pipeline;
mod post;
mod setup;

pub use bake::{BakeSession, ProbeView};
pub use device::stats::{self as device_stats, DeviceStats};
pub use device::{
    Committer, DeviceChoice, Devices, GpuSelector, Hardware, HostContext, MultiDevice, is_compiling_kernels,
};
pub use error::{Error, Notify};
pub use film::AovSet;
pub use interactive::{
    DisplayImage, FramePacing, FrameRequest, FrameTimes, InteractiveSession, Timings, TimingsSummary, nearest_index,
    resize_nearest,
};
pub use irradiance_cache::{MIN_PROBE_COVERAGE, probe_inverse_radius};
pub use offline::{
    AovPlane, Bands, CheckpointPosition, CheckpointWriter, Compositing, Extent, FilmFate, ImageProgress, ImageState,
    MatteSource, OfflineOptions, OfflineRender, OfflineSession, Outputs, PartResult, PassImages, Previewer, RANKS,
    Rank, Ranks, RenderOutput, RenderResult, Shot, UnfinishedImage,
};
pub use post::{Oidn, PostSettings};
pub use setup::kernel_frame;
pub use tandem_cpu_tracer::InstructionSet;

#[cfg(test)]
mod tests;
