//! Triangle meshes, and the ways to make them: from polygons, analytic shapes, subdivision and text.

mod builder;
pub mod catmull_clark;
mod mesh;
mod origin;
pub mod points;
pub(crate) mod repair;
mod rig;
pub mod subdivide;
pub mod tangents;
pub mod tessellate;
pub mod text;
mod triangulate;

pub use builder::{MeshBuilder, Polygons, SourceMesh, too_many_triangles};
pub use mesh::{Mesh, MeshGeometry, smooth_normals};
pub(crate) use mesh::{pose_in_parallel, vertex_bounds};
pub use origin::near_origin;
pub use rig::{Influence, MorphDelta, MorphTarget};
// A snapshot shares a mesh's arrays, so they have the kernels' layout from the start.
pub use tandem_kernels::scene::{Triangle, TriangleTangents, Vertex};
pub use triangulate::triangulate;

/// Indices of the built-in materials that every world starts with, for faces that have none of their own.
pub const DEFAULT_MATERIAL: u32 = 0;
pub const VERTEX_COLOR_MATERIAL: u32 = 1;
