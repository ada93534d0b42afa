//! Internal to tandem: what the frame loop and the tracers say to each other, and who draws which tiles.

mod film;
mod snapshot;
mod splitter;
mod tracer;

pub use film::Film;
pub use snapshot::{Memory, MeshData, Snapshot, TextureData, srgb_table, srgb_to_linear};
pub use splitter::Splitter;
pub use tracer::{Job, Stop, Traced, Tracer, TracerError};
