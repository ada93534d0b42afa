#![doc = include_str!("../docs/library.md")]
#![deny(missing_docs, missing_debug_implementations)]

mod library {
    #[cfg(feature = "bake")]
    pub mod bake;
    pub mod burst;
    pub mod camera;
    pub mod check;
    pub mod error;
    pub mod film;
    pub mod frame;
    pub mod light;
    pub mod map;
    pub mod material;
    pub mod mesh;
    pub mod node;
    pub mod output;
    pub mod particle;
    pub mod rays;
    #[cfg(feature = "network")]
    pub mod remote;
    pub mod renderer;
    pub mod scene;
    pub mod sky;
    pub mod stats;
    pub mod text;
    pub mod texture;
    pub mod transform;
}

#[cfg(feature = "bake")]
pub use library::bake::{Bake, Lighting, Lightmaps};
pub use library::burst::Burst;
pub use library::camera::Camera;
pub use library::error::{Error, ErrorKind, Result};
pub use library::film::{Film, Lut, Tone};
pub use library::frame::{Filter, Frame, Mode};
pub use library::light::{Light, LightId};
pub use library::map::Map;
pub use library::material::{Material, MaterialId, Metal};
pub use library::mesh::{Mesh, MeshId};
pub use library::node::{Node, NodeId};
pub use library::output::Output;
pub use library::particle::Particle;
pub use library::rays::{Hit, Ray, RayCaster};
#[cfg(feature = "network")]
pub use library::remote::Remote;
pub use library::renderer::{Device, Options, Renderer};
pub use library::scene::Scene;
pub use library::sky::Sky;
pub use library::stats::{DeviceStats, Stats};
pub use library::text::Text;
pub use library::texture::{Texture, TextureId};
pub use library::transform::Transform;
