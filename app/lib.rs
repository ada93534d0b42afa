#![doc = include_str!("../docs/library.md")]

#[cfg(feature = "network")]
pub use tandem_api::Remote;
#[cfg(feature = "bake")]
pub use tandem_api::{Bake, Baker, Lighting, Lightmaps};
pub use tandem_api::{
    Burst, Camera, Device, DeviceStats, Error, ErrorKind, Film, Filter, Frame, Hit, Layer, Light, LightId, Loader, Lut,
    Map, Material, MaterialId, Mesh, MeshId, Metal, Mode, Monitor, Node, NodeId, Options, Output, Part, Particle,
    Picture, Procedural, Progress, Ray, RayCaster, RayVisibility, Renderer, Result, Rule, Scene, Sequence, Sky, Stage,
    Stats, Still, Studio, Text, Texture, TextureId, Tone, Transform, Work, Wrap, merge_parts,
};
