//! Internal to tandem: descriptions of materials, lights and shapes, the scene graph and its animation, and the commit
//! that flattens it all into a snapshot for the tracers. It reads no files.

mod affine;
pub mod animation;
mod arena;
mod blackbody;
pub mod description;
pub mod geometry;
pub mod graph;
pub mod grid;
pub mod instancer;
pub mod limits;
pub mod math;
pub mod memory;
pub mod procedural;
mod quote;
mod scene;
pub mod settings;
pub mod shader_graph;
pub mod skies;
pub mod texture;
pub mod view;

pub use affine::Affine;
pub use animation::debris::FractureParams;
pub use arena::Handle;
pub use geometry::{DEFAULT_MATERIAL, MeshGeometry, VERTEX_COLOR_MATERIAL, smooth_normals};
pub use graph::RayVisibility;
pub use quote::quoted;
pub use scene::{
    BvhCache, BvhUpgrade, EditError, GridSequence, Illumination, InstanceOwner, LightGroupSnapshot, MatteNames,
    NodeShape, Playback, SceneLight, Summary, World, glyphs, light_bounds, light_power, outline,
};
pub use settings::Device;
pub use view::{CameraParams, DEFAULT_FOV, View};
