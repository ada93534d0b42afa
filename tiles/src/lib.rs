//! Internal to tandem: what the frame loop and the tracers say to each other, and who draws which tiles.

mod arrays;
mod film;
mod guide;
mod host;
mod memory;
mod mesh;
mod snapshot;
mod splitter;
mod texture;
mod tracer;

pub use arrays::shared_array;
pub use film::{Film, Print, SRGB_CODES};
pub use guide::GuideData;
pub use host::HostScene;
pub use memory::{Element, Memory, Slot};
pub use mesh::{Indexed, MeshData, Tree, padded_position};
pub use snapshot::{LightTable, Snapshot};
pub use splitter::{Share, Splitter};
pub use texture::{TextureData, linear_to_srgb, srgb_table, srgb_to_linear};
pub use tracer::{Job, Stop, Traced, Tracer, TracerError};
