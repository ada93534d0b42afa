//! Internal to tandem: what the frame loop and the tracers say to each other, and who draws which tiles.

mod aids;
mod arrays;
mod figure;
mod film;
mod host;
mod memory;
mod mesh;
mod snapshot;
mod splitter;
mod texture;
mod tone;
mod tracer;

pub use aids::{AidData, CacheData, GuideData, Recall, TexelData};
pub use arrays::shared_array;
pub use figure::FigureData;
pub use film::{Bench, Film, Print};
pub use host::{HostMemory, HostScene};
pub use memory::{Element, Memory, Slot};
pub use mesh::{Indexed, MeshData, Tree, padded_position};
pub use snapshot::{LightTable, Snapshot};
pub use splitter::{Share, Splitter};
pub use texture::{TextureData, linear_to_srgb, srgb_table, srgb_to_linear};
pub use tone::{Lut, SRGB_CODES, ToneData};
pub use tracer::{Job, Reach, Stop, Traced, Tracer, TracerError};
