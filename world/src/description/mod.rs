//! The one description of each material, light, sky and shape: its parameters in authored units, with their field
//! names, ranges and defaults.
//!
//! Scene files, importers, the library and the panels all fill in these types, and read their tables to parse, check
//! or show them. Only the commit turns a description into the records that kernels read.

pub mod light;
mod light_group;
pub mod material;
mod metal;
mod param;
pub mod shape;
pub mod sky;

pub use light::{LightDesc, LightKind};
pub use light_group::LightGroup;
pub use material::{Input, MaterialDesc, MaterialKind, Slot, TextureBinding, TextureKind, Wrap};
pub use metal::NamedMetal;
pub use param::{Desc, Kind, Param, ParamSet, ParamType, Range, Value};
pub use shape::{ShapeDesc, ShapeKind};
pub use sky::{SkyDesc, SkyKind};
