//! Internal to tandem: the interface between the frame loop and the tracers, and the load balancing of tiles.

mod arrays;
mod error;
mod film;
mod gpu_id;
mod host;
mod memory;
mod mesh;
mod procedural;
mod recording;
mod resources;
mod shader_graph;
mod snapshot;
mod splitter;
mod srgb;
mod texture;
mod threaded_bvh;
mod tone;
mod tracer;
mod validate;

pub use arrays::shared_array;
pub use error::TracerError;
pub use film::{Film, PostDevice, Readback};
pub use gpu_id::{GpuApi, GpuId};
pub use host::{HostReservoirs, HostScene};
pub use memory::{Element, HostMemory, Memory, Slot, VERTICES};
pub use mesh::{HostBvh, IndexedTriangles, MeshData, padded_position};
pub use procedural::ProceduralData;
pub use recording::{RecordedPaths, Recording};
pub use resources::{
    GuidingData, IrradianceCacheData, JobResourceData, PhotonData, PreviousPoseData, ReservoirHistory, TexelData,
};
pub use shader_graph::HostGraph;
pub use snapshot::{LightTable, Snapshot};
pub use splitter::{Assignment, Splitter};
pub use srgb::{SRGB_CODES, linear_to_srgb, srgb_table, srgb_to_linear};
pub use texture::TextureData;
pub use threaded_bvh::ThreadedBvh;
pub use tone::{Lut, ToneData};
pub use tracer::{Availability, Job, JobResult, StopToken, Tracer};
pub use validate::{Invalid, ValidationCache};
