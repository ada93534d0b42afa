//! The inputs of materials, with their names, ranges and defaults.

use super::DEFAULT_GREY;
use crate::description::{Param, ParamType, Range, Value};

/// A property of a material. It may have a value, a texture that multiplies the value, or both.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Input {
    Color,
    Metallic,
    Roughness,
    /// A texture takes this and the other indices of refraction from 1, at black, to their value, at white.
    Ior,
    /// The specular layer's reflectance at normal incidence (F0). By default it follows from the [`Self::Ior`].
    Reflectance,
    /// The fraction of the non-metallic part that is glass.
    Transmission,
    /// The absorption coefficient inside glass, per unit of distance.
    Absorption,
    /// Where dielectrics overlap, the higher priority fills the overlap.
    Priority,
    /// The real and imaginary parts of a conductor's index of refraction.
    Eta,
    K,
    /// Radiance emitted from the front face.
    Emission,
    Opacity,
    /// A tangent-space normal map. The value scales its slopes.
    Normal,
    /// A height map. The value is the height of white, relative to the map's width.
    Bump,
    /// Baked irradiance, read with the second UVs. The value multiplies it.
    Lightmap,
    /// The baked mean direction of the light.
    LightmapDirection,
    /// The strength of the specular layer, at every angle.
    Specular,
    /// Tints the specular layer's reflectance at normal incidence.
    SpecularColor,
    /// How much rougher the specular lobe is along its direction than across it.
    Anisotropy,
    /// Turns that direction from `u` towards `v`, in degrees.
    AnisotropyRotation,
    /// A map of that direction in tangent space, in red and green.
    AnisotropyDirection,
    /// The fraction of the surface that has a clearcoat.
    Coat,
    CoatColor,
    CoatRoughness,
    CoatIor,
    /// The coat's normal map. The value scales its slopes.
    CoatNormal,
    /// The colour of the sheen.
    Sheen,
    SheenRoughness,
    /// The fraction of the surface that has a thin film.
    Iridescence,
    IridescenceIor,
    /// In nanometres. With a texture, it is the thickness at white.
    IridescenceThickness,
    /// The thickness at black.
    IridescenceMinThickness,
    /// The fraction of the diffuse light that is scattered to the far side.
    DiffuseTransmission,
    DiffuseTransmissionColor,
    /// 20 over the Abbe number of glass.
    Dispersion,
    /// 1 if the transmission is through a sheet, and 0 if it is into a solid.
    ThinWalled,
    /// 1 if refraction leaves radiance as it is, as in Cycles.
    UnscaledRadiance,
    /// The scattering coefficient of a volume or inside glass, per unit of distance.
    Scattering,
    /// The mean cosine of scattering in a volume, inside glass or under a surface.
    ScatteringAnisotropy,
    /// The fraction of the diffuse light that takes a random walk.
    Subsurface,
    /// Times the scale, it is how far the light of each channel spreads.
    SubsurfaceRadius,
    SubsurfaceScale,
    /// Multiplies a volume's coefficients.
    Density,
    /// The height above its origin over which a volume thins by a factor of `e`, or 0 if it does not.
    Falloff,
    /// In kelvins. Above 0, a volume glows like a black body.
    Temperature,
}

impl Input {
    /// The inputs that a principled material has beyond the metallic-roughness model.
    pub(super) const LAYERS: [Self; 26] = {
        use Input::*;
        [
            Specular,
            SpecularColor,
            Anisotropy,
            AnisotropyRotation,
            AnisotropyDirection,
            Coat,
            CoatColor,
            CoatRoughness,
            CoatIor,
            CoatNormal,
            Sheen,
            SheenRoughness,
            Iridescence,
            IridescenceIor,
            IridescenceThickness,
            IridescenceMinThickness,
            DiffuseTransmission,
            DiffuseTransmissionColor,
            Dispersion,
            ThinWalled,
            UnscaledRadiance,
            Subsurface,
            SubsurfaceRadius,
            SubsurfaceScale,
            Scattering,
            ScatteringAnisotropy,
        ]
    };

    /// Its name, range and default, and the name of its texture, on most kinds of material.
    pub(super) fn slot(self) -> Slot {
        const ROUGHNESS: Range = Range::new(0.0, 1.0, "a roughness from 0 to 1");
        const IOR: Range = Range::new(0.01, 100.0, "an index of refraction from 0.01 to 100");
        const THICKNESS: Range = Range::new(0.0, 10_000.0, "a thickness from 0 to 10000 nanometres");
        const ROTATION: Range = Range::new(-360.0, 360.0, "an angle from -360 to 360 degrees");
        const DISPERSION: Range = Range::new(0.0, 20.0, "a dispersion from 0 to 20");
        const LAYER_IOR: Range = Range::new(1.0, 4.0, "an index of refraction from 1 to 4");
        const MEAN_COSINE: Range = Range::new(-0.99, 0.99, "an anisotropy from -0.99 to 0.99");
        const TEMPERATURE: Range = Range::new(0.0, 40_000.0, "a temperature from 0 to 40000 kelvins");
        let non_negative = |name| Param::scalar(name, Range::NON_NEGATIVE);
        let roughness = |name| Param::scalar(name, ROUGHNESS);
        let fraction = |name| Param::scalar(name, Range::FRACTION);
        let value = |param| Slot { input: self, param, has_field: true, texture_field: None };
        let textured = |param, texture_field| Slot { texture_field: Some(texture_field), ..value(param) };
        let texture_only = |param, texture_field| Slot { has_field: false, ..textured(param, texture_field) };
        let imported = |param| Slot { has_field: false, ..value(param) };
        match self {
            Self::Color => textured(Param::color("color").or(DEFAULT_GREY.into()), "texture"),
            Self::Metallic => textured(fraction("metallic").or(0.0), "metallic_texture"),
            Self::Roughness => textured(roughness("roughness").or(0.5), "roughness_texture"),
            Self::Ior => textured(Param::scalar("ior", IOR).or(1.5), "ior_texture"),
            Self::Reflectance => imported(fraction("reflectance")),
            Self::Transmission => textured(fraction("transmission").or(0.0), "transmission_texture"),
            Self::Absorption => value(Param::color("absorption").or(0.0)),
            Self::Priority => value(Param::scalar("priority", Range::integers(0, 1000)).or(0.0)),
            Self::Eta => value(Param::color("eta")),
            Self::K => value(Param::color("k")),
            Self::Emission => textured(Param::color("emission").or(0.0), "emission_texture"),
            Self::Opacity => textured(fraction("opacity").or(1.0), "opacity_texture"),
            Self::Normal => texture_only(Param::scalar("normal_strength", Range::ANY).or(1.0), "normal_texture"),
            Self::Bump => texture_only(Param::scalar("bump_height", Range::ANY).or(0.01), "bump_texture"),
            Self::Lightmap => imported(Param::scalar("lightmap", Range::NON_NEGATIVE).or(1.0)),
            Self::LightmapDirection => imported(Param::scalar("lightmap_direction", Range::ANY)),
            Self::Specular => textured(fraction("specular").or(1.0), "specular_texture"),
            Self::SpecularColor => textured(Param::color("specular_color").or(1.0), "specular_color_texture"),
            Self::Anisotropy => textured(fraction("anisotropy").or(0.0), "anisotropy_texture"),
            Self::AnisotropyRotation => {
                textured(Param::scalar("anisotropy_rotation", ROTATION).or(0.0), "anisotropy_rotation_texture")
            }
            Self::AnisotropyDirection => {
                texture_only(Param::scalar("anisotropy_direction", Range::ANY), "anisotropy_direction_texture")
            }
            Self::Coat => textured(fraction("coat").or(0.0), "coat_texture"),
            Self::CoatColor => textured(Param::color("coat_color").or(1.0), "coat_color_texture"),
            Self::CoatRoughness => textured(roughness("coat_roughness").or(0.03), "coat_roughness_texture"),
            Self::CoatIor => textured(Param::scalar("coat_ior", LAYER_IOR).or(1.5), "coat_ior_texture"),
            Self::CoatNormal => {
                texture_only(Param::scalar("coat_normal_strength", Range::ANY).or(1.0), "coat_normal_texture")
            }
            Self::Sheen => textured(Param::color("sheen").or(0.0), "sheen_texture"),
            Self::SheenRoughness => textured(roughness("sheen_roughness").or(0.5), "sheen_roughness_texture"),
            Self::Iridescence => textured(fraction("iridescence").or(0.0), "iridescence_texture"),
            Self::IridescenceIor => {
                textured(Param::scalar("iridescence_ior", LAYER_IOR).or(1.3), "iridescence_ior_texture")
            }
            Self::IridescenceThickness => {
                textured(Param::scalar("iridescence_thickness", THICKNESS).or(400.0), "iridescence_thickness_texture")
            }
            Self::IridescenceMinThickness => value(Param::scalar("iridescence_min_thickness", THICKNESS).or(100.0)),
            Self::DiffuseTransmission => {
                textured(fraction("diffuse_transmission").or(0.0), "diffuse_transmission_texture")
            }
            Self::DiffuseTransmissionColor => {
                textured(Param::color("diffuse_transmission_color").or(1.0), "diffuse_transmission_color_texture")
            }
            Self::Dispersion => textured(Param::scalar("dispersion", DISPERSION).or(0.0), "dispersion_texture"),
            Self::ThinWalled => value(Param::switch("thin_walled")),
            Self::UnscaledRadiance => value(Param::switch("unscaled_radiance")),
            Self::Scattering => value(Param::color("scattering").or(0.0)),
            Self::ScatteringAnisotropy => value(Param::scalar("scattering_anisotropy", MEAN_COSINE).or(0.0)),
            Self::Subsurface => textured(fraction("subsurface").or(0.0), "subsurface_texture"),
            Self::SubsurfaceRadius => {
                value(Param::vector("subsurface_radius", Range::NON_NEGATIVE).or_vector([1.0, 0.2, 0.1]))
            }
            Self::SubsurfaceScale => value(non_negative("subsurface_scale").or(0.05)),
            Self::Density => textured(non_negative("density").or(1.0), "density_texture"),
            Self::Falloff => value(non_negative("falloff").or(0.0)),
            Self::Temperature => textured(Param::scalar("temperature", TEMPERATURE).or(0.0), "temperature_texture"),
        }
    }

    /// Its default under a texture, which then shows as it is.
    pub(super) fn value_under_texture(self) -> Value {
        match self {
            Self::AnisotropyRotation => Value::splat(360.0),
            Self::Temperature => Value::splat(1000.0),
            Self::IridescenceThickness | Self::Ior | Self::CoatIor | Self::IridescenceIor => {
                self.slot().param.default.expect("these have defaults")
            }
            _ => Value::splat(1.0),
        }
    }

    /// A scalar input's value where its texture is black. An iridescent film's thickness falls to its own minimum instead.
    pub(super) fn value_at_black(self) -> f32 {
        if matches!(self, Self::Ior | Self::CoatIor | Self::IridescenceIor) { 1.0 } else { 0.0 }
    }

    /// The value nearest to `value` that is in range, for numbers from a model.
    pub fn clamp(self, value: impl Into<Value>) -> Value {
        let Range { min, max, .. } = self.slot().param.range;
        Value(value.into().0.map(|number| if number.is_nan() { min.max(0.0) } else { number.clamp(min, max) }))
    }

    /// Whether it is a property of a layer, or otherwise seldom needed. A panel keeps these apart.
    pub fn is_advanced(self) -> bool {
        Self::LAYERS.contains(&self)
    }

    /// Whether its texture is read throughout a volume, rather than on a surface.
    pub fn is_volumetric(self) -> bool {
        matches!(self, Self::Density | Self::Temperature)
    }

    /// Whether its texture is a normal or a bump map.
    pub fn perturbs_normal(self) -> bool {
        matches!(self, Self::Normal | Self::Bump | Self::CoatNormal)
    }

    /// Whether its texture holds colours, and so is decoded from sRGB.
    pub fn is_color(self) -> bool {
        self == Self::Lightmap || self.slot().param.param_type == ParamType::Color
    }
}

/// An input, as one kind of material offers it.
#[derive(Clone, Copy, Debug)]
pub struct Slot {
    pub input: Input,
    pub param: Param,
    /// Whether a scene file gives the value in a field of the material, named like `param`.
    pub has_field: bool,
    /// The field that names its texture, if it takes one.
    pub texture_field: Option<&'static str>,
}
