//! Offline rendering, for images that are written to files.
//!
//! [`OfflineRender`] accumulates the samples of one film. [`OfflineSession`] drives it: it animates the scene, cuts a
//! large image into bands, and decides when an image is finished.

mod adaptive;
mod bands;
mod batches;
mod camera_hits;
mod checkpoint;
mod compositing;
mod detail;
mod device_film;
mod extent;
mod high_precision;
mod history;
mod light_passes;
mod look_ahead;
mod mattes;
mod output;
mod overview;
mod part;
mod planes;
mod preview;
mod render;
mod session;
mod shutter;
mod unfinished;

pub use bands::Bands;
pub use checkpoint::{CheckpointPosition, CheckpointWriter};
pub use compositing::{Compositing, PassImages};
pub use device_film::FilmFate;
pub use extent::Extent;
pub use mattes::{MatteSource, RANKS, Rank, Ranks};
pub use output::{Outputs, RenderOutput};
pub use part::PartResult;
pub use planes::AovPlane;
pub use preview::Previewer;
pub use render::OfflineRender;
pub use session::{ImageProgress, ImageState, OfflineOptions, OfflineSession, RenderResult, Shot};
pub use unfinished::UnfinishedImage;
