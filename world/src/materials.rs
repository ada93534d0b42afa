//! Material defaults and warnings shared by all file formats.

use crate::diagnostic::quoted;
use crate::images::Role;
use serde::Deserialize;
use tandem_kernels::material::{Bsdf, Diffuse, Ggx, Glass, Input, Material, Metal, Mirror, Principled};
use tandem_kernels::math::{Rgb, splat, vec3};
use tandem_kernels::texture::{Format, Pattern, TextureMap};

pub const DEFAULT_GREY: Rgb = splat(0.8);

/// The material of faces that specify none.
pub(crate) fn default_material(has_vertex_colors: bool) -> Material {
    let (color, flags) = if has_vertex_colors { (splat(1.0), Material::VERTEX_COLORS) } else { (DEFAULT_GREY, 0) };
    Material { flags, ..Material::new(Bsdf::Diffuse(Diffuse { color })) }
}

/// Removes a texture map. A factor of 1 was there only for the map to multiply, so it is reset to a sensible default.
pub(crate) fn remove_map(material: &mut Material, input: Input) {
    material.maps[input as usize] = TextureMap::NONE;
    match (input, &mut material.bsdf) {
        (Input::Emission, _) if material.emission == splat(1.0) => material.emission = splat(0.0),
        (Input::Transmission, _) if material.transmission == 1.0 => material.transmission = 0.0,
        (Input::Color, Bsdf::Diffuse(Diffuse { color }) | Bsdf::Principled(Principled { color, .. }))
            if *color == splat(1.0) =>
        {
            *color = DEFAULT_GREY
        }
        (Input::Metallic, Bsdf::Principled(it)) if it.metallic == 1.0 => it.metallic = 0.0,
        (Input::Roughness, Bsdf::Principled(it)) if it.ggx.alpha() == 1.0 => it.ggx = Ggx::with_roughness(0.5),
        (Input::Roughness, Bsdf::Metal(Metal { ggx, .. }) | Bsdf::Glass(Glass { ggx, .. })) if ggx.alpha() == 1.0 => {
            *ggx = Ggx::with_roughness(0.0)
        }
        _ => {}
    }
}

pub(crate) fn missing_texture_warning(name: &str) -> String {
    format!("cannot find the texture {}; drawing without it", quoted(name))
}

pub const ENERGY_GAIN_WARNING: &str = "this colour reflects more light than falls on it; colours run from 0 to 1";

/// Whether the albedo exceeds 1. With a colour map that is allowed, since the factor may brighten a dark texture.
pub(crate) fn gains_energy(material: &Material) -> bool {
    let (Bsdf::Diffuse(Diffuse { color })
    | Bsdf::Mirror(Mirror { color })
    | Bsdf::Principled(Principled { color, .. })) = material.bsdf
    else {
        return false;
    };
    color.max() > 1.0 && !material.map(Input::Color).is_some()
}

#[derive(Clone, Copy, Deserialize)]
pub enum NamedMetal {
    #[serde(alias = "Aluminum")]
    Aluminium,
    Brass,
    Chromium,
    Copper,
    Gold,
    Iron,
    Nickel,
    Platinum,
    Silver,
    Titanium,
}

impl NamedMetal {
    /// The complex index of refraction `[eta, k]`, at the wavelengths of red, green and blue.
    pub fn complex_ior(self) -> [Rgb; 2] {
        match self {
            Self::Aluminium => [vec3(1.657, 0.880, 0.521), vec3(9.224, 6.270, 4.837)],
            Self::Brass => [vec3(0.444, 0.527, 1.094), vec3(3.695, 2.765, 1.829)],
            Self::Chromium => [vec3(3.107, 3.181, 2.323), vec3(3.331, 3.329, 3.135)],
            Self::Copper => [vec3(0.200, 0.924, 1.102), vec3(3.913, 2.453, 2.142)],
            Self::Gold => [vec3(0.143, 0.375, 1.442), vec3(3.983, 2.386, 1.603)],
            Self::Iron => [vec3(2.911, 2.950, 2.585), vec3(3.089, 2.932, 2.767)],
            Self::Nickel => [vec3(2.367, 1.663, 1.467), vec3(4.499, 3.050, 2.345)],
            Self::Platinum => [vec3(2.376, 2.085, 1.845), vec3(4.266, 3.715, 3.137)],
            Self::Silver => [vec3(0.155, 0.117, 0.138), vec3(4.828, 3.122, 2.147)],
            Self::Titanium => [vec3(2.741, 2.542, 2.267), vec3(3.814, 3.435, 3.039)],
        }
    }
}

pub(crate) fn role_of(input: Input) -> Role {
    if matches!(input, Input::Color | Input::Emission | Input::Lightmap) { Role::Color } else { Role::Data }
}

pub fn default_pattern(format: Format) -> Pattern {
    let (colors, octaves, distortion) = match format {
        Format::Checker => ([splat(0.8), splat(0.1)], 0, 0.0),
        Format::Marble => ([vec3(0.85, 0.83, 0.8), vec3(0.12, 0.13, 0.16)], 6, 2.5),
        Format::Wood => ([vec3(0.55, 0.3, 0.12), vec3(0.2, 0.08, 0.025)], 3, 1.0),
        _ => ([splat(0.0), splat(1.0)], 5, 0.0),
    };
    Pattern { colors, octaves, distortion }
}
