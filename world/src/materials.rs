//! The defaults and warnings that the materials of all file formats share.

use crate::problem::quoted;
use tandem_kernels::material::{Bsdf, Diffuse, Material, Mirror};
use tandem_kernels::math::{Rgb, splat};

pub const DEFAULT_GREY: Rgb = splat(0.8);

pub fn missing_texture(name: &str) -> String {
    format!("cannot find the texture {}; drawing without it", quoted(name))
}

pub const MAKES_ENERGY: &str = "this colour reflects more light than falls on it; colours run from 0 to 1";

/// A colour above 1 may rightly brighten a dark texture.
pub fn makes_energy(material: &Material) -> bool {
    let (Bsdf::Diffuse(Diffuse { color }) | Bsdf::Mirror(Mirror { color })) = material.bsdf else { return false };
    color.max() > 1.0 && !material.color_map.is_some()
}
