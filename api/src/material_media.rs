//! Volumes, and scattering inside glass and under surfaces.

use crate::{Map, Material};
use tandem_world::description::{Input, MaterialKind};

/// # Media
///
/// ```
/// # use tandem::*;
/// let mut scene = Scene::new();
/// let puff = scene.add_texture(Texture::grid([2, 1, 1], &[1.0, 0.25]))?;
/// let smoke = Material::volume([0.1; 3], [2.0; 3]).scattering_anisotropy(0.3).density_map(puff);
/// let milk = Material::glass(1.35).scattering([90.0, 100.0, 110.0]);
/// let jade = Material::principled([0.3, 0.8, 0.5]).subsurface(1.0).subsurface_radius([0.4, 1.0, 0.6]);
/// for material in [smoke, milk, jade] {
///     scene.add_material(material)?;
/// }
/// # Ok::<(), Error>(())
/// ```
impl Material {
    /// Creates a medium that fills a closed shape, or all below a plane. The shape's surface is not seen. The coefficients
    /// are per unit of distance, and so is its [`emission`](Self::emission).
    pub fn volume(absorption: [f32; 3], scattering: [f32; 3]) -> Self {
        Self::of(MaterialKind::Volume).absorption(absorption).scattering(scattering)
    }

    /// Sets the scattering coefficient of a volume, or inside glass or a principled material.
    pub fn scattering(self, scattering: [f32; 3]) -> Self {
        self.with(Input::Scattering, scattering)
    }

    /// Sets the mean cosine of all scattering in the material, from -0.99 (backwards) to 0.99 (forwards). The default is 0.
    pub fn scattering_anisotropy(self, anisotropy: f32) -> Self {
        self.with(Input::ScatteringAnisotropy, anisotropy)
    }

    /// Multiplies a volume's coefficients. The default is 1.
    pub fn density(self, density: f32) -> Self {
        self.with(Input::Density, density)
    }

    /// Sets a [grid](crate::Texture::grid) or a pattern that multiplies the [`density`](Self::density).
    pub fn density_map(self, map: impl Into<Map>) -> Self {
        self.with_map(Input::Density, map)
    }

    /// Thins a volume out above its node's origin, by a factor of `e` over each such height.
    pub fn falloff(self, height: f32) -> Self {
        self.with(Input::Falloff, height)
    }

    /// Makes a volume glow like a black body, whatever its density. Its emission then defaults to 1.
    pub fn temperature(self, kelvin: f32) -> Self {
        self.with(Input::Temperature, kelvin)
    }

    /// Sets a grid or a pattern that multiplies the [`temperature`](Self::temperature), which then defaults to 1,000. The
    /// emission goes with its fourth power.
    pub fn temperature_map(self, map: impl Into<Map>) -> Self {
        self.with_map(Input::Temperature, map)
    }

    /// Sets the fraction of a principled material's diffuse light that is scattered under its surface, from 0 (the
    /// default) to 1.
    pub fn subsurface(self, fraction: f32) -> Self {
        self.with(Input::Subsurface, fraction)
    }

    /// Sets a texture that multiplies [`subsurface`](Self::subsurface), which then defaults to 1.
    pub fn subsurface_map(self, map: impl Into<Map>) -> Self {
        self.with_map(Input::Subsurface, map)
    }

    /// Sets how far each channel's light spreads under the surface, as in Blender. The default is skin's: 1, 0.2 and 0.1.
    pub fn subsurface_radius(self, radius: [f32; 3]) -> Self {
        self.with(Input::SubsurfaceRadius, radius)
    }

    /// Multiplies the [`subsurface_radius`](Self::subsurface_radius). The default is 0.05.
    pub fn subsurface_scale(self, scale: f32) -> Self {
        self.with(Input::SubsurfaceScale, scale)
    }
}
