//! tandem's public library. The package `tandem` re-exports it, and has its manual.

#![deny(missing_docs, missing_debug_implementations)]

#[cfg(feature = "bake")]
mod bake;
mod burst;
mod camera;
mod check;
mod error;
mod film;
mod frame;
mod light;
mod map;
mod material;
mod mesh;
mod node;
mod output;
mod particle;
mod rays;
#[cfg(feature = "network")]
mod remote;
mod renderer;
mod scene;
mod sky;
mod stats;
mod text;
mod texture;
mod transform;

#[cfg(feature = "bake")]
pub use bake::{Bake, Lighting, Lightmaps};
pub use burst::Burst;
pub use camera::Camera;
pub use error::{Error, ErrorKind, Result};
pub use film::{Film, Lut, Tone};
pub use frame::{Filter, Frame, Mode};
pub use light::{Light, LightId};
pub use map::Map;
pub use material::{Material, MaterialId, Metal};
pub use mesh::{Mesh, MeshId};
pub use node::{Node, NodeId};
pub use output::Output;
pub use particle::Particle;
pub use rays::{Hit, Ray, RayCaster};
#[cfg(feature = "network")]
pub use remote::Remote;
pub use renderer::{Device, Options, Renderer};
pub use scene::Scene;
pub use sky::Sky;
pub use stats::{DeviceStats, Stats};
pub use text::Text;
pub use texture::{Texture, TextureId};
pub use transform::Transform;

/// The CUDA kernels. Empty without the feature `cuda`.
#[doc(hidden)]
pub const PTX: &str = include_str!(concat!(env!("OUT_DIR"), "/kernels.ptx"));
/// Identifies the kernels' source. A server admits only clients that have the same.
#[doc(hidden)]
pub const KERNELS_HASH: &str = env!("KERNELS_HASH");
