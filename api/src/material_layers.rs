//! The inputs of a principled material beyond the metallic-roughness model.

use crate::{Map, Material};
use tandem_world::description::Input;

/// # Layers
///
/// These apply to a [principled](Self::principled) material. Each `_map` multiplies the value of the same name, which
/// then defaults to 1.
///
/// ```
/// # use tandem::*;
/// let mut scene = Scene::new();
/// let paint = Material::principled([0.6, 0.0, 0.0]).metallic(0.8).coat(1.0);
/// let velvet = Material::principled([0.0, 0.0, 0.05]).roughness(0.9).sheen([0.1, 0.2, 0.8]);
/// let bubble = Material::principled([1.0; 3]).roughness(0.0).transmission(1.0).thin_walled(true).iridescence(1.0);
/// for material in [paint, velvet, bubble] {
///     scene.add_material(material)?;
/// }
/// # Ok::<(), Error>(())
/// ```
impl Material {
    /// Sets the strength of the specular layer, from 0 to 1 (the default).
    pub fn specular(self, weight: f32) -> Self {
        self.with(Input::Specular, weight)
    }

    /// Sets a texture that multiplies [`specular`](Self::specular).
    pub fn specular_map(self, map: impl Into<Map>) -> Self {
        self.with_map(Input::Specular, map)
    }

    /// Tints the specular layer's reflection, except at grazing angles.
    pub fn specular_color(self, color: [f32; 3]) -> Self {
        self.with(Input::SpecularColor, color)
    }

    /// Sets a texture that multiplies [`specular_color`](Self::specular_color).
    pub fn specular_color_map(self, map: impl Into<Map>) -> Self {
        self.with_map(Input::SpecularColor, map)
    }

    /// Stretches highlights along `u`, as on brushed metal, from 0 (the default) to 1.
    pub fn anisotropy(self, strength: f32) -> Self {
        self.with(Input::Anisotropy, strength)
    }

    /// Sets a texture that multiplies [`anisotropy`](Self::anisotropy).
    pub fn anisotropy_map(self, map: impl Into<Map>) -> Self {
        self.with_map(Input::Anisotropy, map)
    }

    /// Turns the direction of the anisotropy from `u` towards `v`.
    pub fn anisotropy_rotation(self, degrees: f32) -> Self {
        self.with(Input::AnisotropyRotation, degrees)
    }

    /// Sets a texture that multiplies the rotation, which then defaults to 360.
    pub fn anisotropy_rotation_map(self, map: impl Into<Map>) -> Self {
        self.with_map(Input::AnisotropyRotation, map)
    }

    /// Sets a texture whose red and green hold the direction of the anisotropy, as a normal map holds a slope.
    pub fn anisotropy_direction_map(self, map: impl Into<Map>) -> Self {
        self.with_map(Input::AnisotropyDirection, map)
    }

    /// Adds a clearcoat, from 0 (the default) to 1.
    pub fn coat(self, weight: f32) -> Self {
        self.with(Input::Coat, weight)
    }

    /// Sets a texture that multiplies [`coat`](Self::coat).
    pub fn coat_map(self, map: impl Into<Map>) -> Self {
        self.with_map(Input::Coat, map)
    }

    /// Sets the colour that the coat gives a white base, seen head on.
    pub fn coat_color(self, color: [f32; 3]) -> Self {
        self.with(Input::CoatColor, color)
    }

    /// Sets a texture that multiplies [`coat_color`](Self::coat_color).
    pub fn coat_color_map(self, map: impl Into<Map>) -> Self {
        self.with_map(Input::CoatColor, map)
    }

    /// Sets the coat's roughness, from 0 to 1. The default is 0.03.
    pub fn coat_roughness(self, roughness: f32) -> Self {
        self.with(Input::CoatRoughness, roughness)
    }

    /// Sets a texture that multiplies [`coat_roughness`](Self::coat_roughness).
    pub fn coat_roughness_map(self, map: impl Into<Map>) -> Self {
        self.with_map(Input::CoatRoughness, map)
    }

    /// Sets the coat's index of refraction, from 1 to 4. The default is 1.5.
    pub fn coat_ior(self, ior: f32) -> Self {
        self.with(Input::CoatIor, ior)
    }

    /// Sets a texture that takes [`coat_ior`](Self::coat_ior) from 1, at black, to its value, at white.
    pub fn coat_ior_map(self, map: impl Into<Map>) -> Self {
        self.with_map(Input::CoatIor, map)
    }

    /// Adds the soft highlight of velvet or dust, in this colour.
    pub fn sheen(self, color: [f32; 3]) -> Self {
        self.with(Input::Sheen, color)
    }

    /// Sets a texture that multiplies [`sheen`](Self::sheen).
    pub fn sheen_map(self, map: impl Into<Map>) -> Self {
        self.with_map(Input::Sheen, map)
    }

    /// Sets how far the sheen spreads from the silhouette, from 0 to 1. The default is 0.5.
    pub fn sheen_roughness(self, roughness: f32) -> Self {
        self.with(Input::SheenRoughness, roughness)
    }

    /// Sets a texture that multiplies [`sheen_roughness`](Self::sheen_roughness).
    pub fn sheen_roughness_map(self, map: impl Into<Map>) -> Self {
        self.with_map(Input::SheenRoughness, map)
    }

    /// Adds a thin film, whose colour changes with the angle, from 0 (the default) to 1.
    pub fn iridescence(self, weight: f32) -> Self {
        self.with(Input::Iridescence, weight)
    }

    /// Sets a texture that multiplies [`iridescence`](Self::iridescence).
    pub fn iridescence_map(self, map: impl Into<Map>) -> Self {
        self.with_map(Input::Iridescence, map)
    }

    /// Sets the film's index of refraction, from 1 to 4. The default is 1.3.
    pub fn iridescence_ior(self, ior: f32) -> Self {
        self.with(Input::IridescenceIor, ior)
    }

    /// Sets a texture that takes [`iridescence_ior`](Self::iridescence_ior) from 1, at black, to its value, at white.
    pub fn iridescence_ior_map(self, map: impl Into<Map>) -> Self {
        self.with_map(Input::IridescenceIor, map)
    }

    /// Sets the film's thickness. The default is 400.
    pub fn iridescence_thickness(self, nanometres: f32) -> Self {
        self.with(Input::IridescenceThickness, nanometres)
    }

    /// Sets a texture that takes the thickness from [its minimum](Self::iridescence_min_thickness) at black to its value at
    /// white.
    pub fn iridescence_thickness_map(self, map: impl Into<Map>) -> Self {
        self.with_map(Input::IridescenceThickness, map)
    }

    /// Sets the thickness where its map is black. The default is 100.
    pub fn iridescence_min_thickness(self, nanometres: f32) -> Self {
        self.with(Input::IridescenceMinThickness, nanometres)
    }

    /// Sets the fraction of the diffuse light that leaves on the far side, as in a leaf or a lampshade.
    pub fn diffuse_transmission(self, fraction: f32) -> Self {
        self.with(Input::DiffuseTransmission, fraction)
    }

    /// Sets a texture that multiplies [`diffuse_transmission`](Self::diffuse_transmission).
    pub fn diffuse_transmission_map(self, map: impl Into<Map>) -> Self {
        self.with_map(Input::DiffuseTransmission, map)
    }

    /// Sets the colour of that light. The default is white.
    pub fn diffuse_transmission_color(self, color: [f32; 3]) -> Self {
        self.with(Input::DiffuseTransmissionColor, color)
    }

    /// Sets a texture that multiplies [`diffuse_transmission_color`](Self::diffuse_transmission_color).
    pub fn diffuse_transmission_color_map(self, map: impl Into<Map>) -> Self {
        self.with_map(Input::DiffuseTransmissionColor, map)
    }

    /// Makes solid glass split light into colours. It is 20 over the Abbe number: 0.34 for crown glass, and 0.36 for
    /// diamond. [`Material::glass`] takes it too.
    pub fn dispersion(self, dispersion: f32) -> Self {
        self.with(Input::Dispersion, dispersion)
    }

    /// Sets a texture that multiplies [`dispersion`](Self::dispersion).
    pub fn dispersion_map(self, map: impl Into<Map>) -> Self {
        self.with_map(Input::Dispersion, map)
    }

    /// Sets whether the [transmission](Self::transmission) is through a single sheet, which does not refract. Roughness
    /// frosts it.
    pub fn thin_walled(self, is_thin: bool) -> Self {
        self.with(Input::ThinWalled, is_thin)
    }

    /// Sets whether refraction leaves radiance as it is, as in Cycles, rather than scaling it by the square of the relative
    /// index. That shows only where light crosses the surface once, as at a window that is a single face.
    pub fn unscaled_radiance(self, is_unscaled: bool) -> Self {
        self.with(Input::UnscaledRadiance, is_unscaled)
    }

    /// Sets a normal map for the coat, which does not follow the [base's](Self::normal_map).
    pub fn coat_normal_map(self, map: impl Into<Map>, strength: f32) -> Self {
        self.with(Input::CoatNormal, strength).with_map(Input::CoatNormal, map)
    }
}
