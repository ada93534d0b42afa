//! The scene format's materials and textures. A field that ends in `texture` names an entry of the scene's `textures`,
//! or else a file.

use super::numbers::*;
use crate::limits;
use crate::materials::NamedMetal;
use serde::Deserialize;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
#[expect(clippy::large_enum_variant, reason = "only one is held at a time")]
pub enum Material {
    Diffuse {
        color: Option<Color>,
        texture: Option<String>,
        normal_texture: Option<String>,
        bump_texture: Option<String>,
    },
    Emissive {
        radiance: Color,
        texture: Option<String>,
    },
    Mirror {
        color: Option<Color>,
        normal_texture: Option<String>,
        bump_texture: Option<String>,
    },
    Metal {
        name: Option<NamedMetal>,
        eta: Option<Color>,
        k: Option<Color>,
        roughness: Option<Roughness>,
        roughness_texture: Option<String>,
        normal_texture: Option<String>,
        bump_texture: Option<String>,
    },
    Glass {
        ior: Option<Ior>,
        #[serde(default)]
        absorption: Color,
        priority: Option<Count<0, 1000>>,
        roughness: Option<Roughness>,
        roughness_texture: Option<String>,
        normal_texture: Option<String>,
        bump_texture: Option<String>,
    },
    ThinGlass {
        ior: Option<Ior>,
        color: Option<Color>,
        texture: Option<String>,
    },
    /// Overrides these parameters in any model material of the same name.
    Adjusted {
        color: Option<Color>,
        metallic: Option<Fraction>,
        roughness: Option<Roughness>,
        ior: Option<Ior>,
        transmission: Option<Fraction>,
        emission: Option<Color>,
        opacity: Option<Fraction>,
    },
    ShadowCatcher {
        color: Option<Color>,
    },
    Principled {
        color: Option<Color>,
        texture: Option<String>,
        metallic: Option<Fraction>,
        metallic_texture: Option<String>,
        roughness: Option<Roughness>,
        roughness_texture: Option<String>,
        ior: Option<Ior>,
        specular_texture: Option<String>,
        transmission: Option<Fraction>,
        transmission_texture: Option<String>,
        #[serde(default)]
        absorption: Color,
        priority: Option<Count<0, 1000>>,
        emission: Option<Color>,
        emission_texture: Option<String>,
        opacity: Option<Fraction>,
        opacity_texture: Option<String>,
        normal_texture: Option<String>,
        bump_texture: Option<String>,
    },
}

#[derive(Clone, Copy, Default, Deserialize)]
pub enum Channel {
    #[default]
    Red,
    Green,
    Blue,
}

#[derive(Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub enum Texture {
    Image {
        file: String,
        scale: Option<[Scale; 2]>,
        #[serde(default)]
        offset: [Real; 2],
        #[serde(default)]
        channel: Channel,
        #[serde(default)]
        triplanar: bool,
        relief: Option<Real>,
    },
    Checker {
        colors: Option<[Color; 2]>,
        scale: Option<Positive>,
        relief: Option<Real>,
    },
    Turbulence {
        colors: Option<[Color; 2]>,
        scale: Option<Positive>,
        relief: Option<Real>,
        octaves: Option<Octaves>,
    },
    Marble {
        colors: Option<[Color; 2]>,
        scale: Option<Positive>,
        relief: Option<Real>,
        octaves: Option<Octaves>,
        distortion: Option<Real>,
    },
    Wood {
        colors: Option<[Color; 2]>,
        scale: Option<Positive>,
        relief: Option<Real>,
        octaves: Option<Octaves>,
        distortion: Option<Real>,
    },
}

pub type Octaves = Count<1, { limits::OCTAVES }>;
