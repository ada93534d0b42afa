#![doc = include_str!("../docs/library.md")]

#[cfg(feature = "network")]
pub use tandem_api::Remote;
#[cfg(feature = "bake")]
pub use tandem_api::{Bake, Lighting, Lightmaps};
pub use tandem_api::{
    Burst, Camera, Device, DeviceStats, Error, ErrorKind, Film, Filter, Frame, Hit, Light, LightId, Lut, Map, Material,
    MaterialId, Mesh, MeshId, Metal, Mode, Node, NodeId, Options, Output, Particle, Ray, RayCaster, Renderer, Result,
    Scene, Sky, Stats, Text, Texture, TextureId, Tone, Transform,
};
