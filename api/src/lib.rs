//! tandem's public library. The package `tandem` re-exports it, and has its manual.

#![deny(missing_docs, missing_debug_implementations)]

#[cfg(feature = "bake")]
mod bake;
mod burst;
mod camera;
mod check;
#[cfg(feature = "formats")]
mod checkpoint;
mod error;
mod film;
#[cfg(feature = "formats")]
mod fingerprint;
mod frame;
#[cfg(feature = "formats")]
#[doc(hidden)]
pub mod internal;
mod light;
#[cfg(feature = "formats")]
mod load;
#[cfg(feature = "formats")]
mod loader;
mod map;
mod material;
mod material_layers;
mod material_media;
mod mesh;
mod monitor;
mod node;
mod options;
mod output;
mod particle;
mod procedural;
mod rays;
#[cfg(feature = "network")]
mod remote;
mod renderer;
mod scene;
mod sky;
mod stats;
mod still;
mod text;
mod texture;
mod transform;

#[cfg(feature = "bake")]
pub use bake::{Bake, Baker, Lighting, Lightmaps};
pub use burst::Burst;
pub use camera::Camera;
pub use error::{Error, ErrorKind, Result};
pub use film::{Film, Lut};
pub use frame::Frame;
pub use light::{Light, LightId};
#[cfg(feature = "formats")]
pub use loader::Loader;
pub use map::Map;
pub use material::{Material, MaterialId, Metal};
pub use mesh::{Mesh, MeshId};
pub use monitor::{Monitor, Progress, Stage, Work};
pub use node::{Node, NodeId};
pub use options::{Device, Options};
pub use output::Output;
pub use particle::Particle;
pub use procedural::{Part, Procedural, Rule};
pub use rays::{Hit, Ray, RayCaster};
#[cfg(feature = "network")]
pub use remote::Remote;
pub use renderer::Renderer;
pub use scene::Scene;
pub use sky::Sky;
pub use stats::Stats;
#[cfg(feature = "formats")]
pub use still::merge_parts;
pub use still::{Layer, Picture, Sequence, Still};
#[cfg(feature = "formats")]
pub use tandem_formats::edits::Studio;
pub use tandem_renderer::DeviceStats;
pub use tandem_world::RayVisibility;
pub use tandem_world::description::Wrap;
pub use tandem_world::settings::{Filter, Mode, Tone};
pub use text::Text;
pub use texture::{Texture, TextureId};
pub use transform::Transform;

/// The GPU kernels. Empty without the features `cuda` and `vulkan`.
#[doc(hidden)]
pub const PTX: &str = include_str!(concat!(env!("OUT_DIR"), "/kernels.ptx"));
/// Identifies the kernels' source. A server admits only clients that have the same.
#[doc(hidden)]
pub const KERNELS_HASH: &str = env!("KERNELS_HASH");
