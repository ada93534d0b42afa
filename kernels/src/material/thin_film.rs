//! Iridescence, from interference in a thin film: Belcour and Barla, "A Practical Extension to Microfacet Theory for the
//! Modeling of Varying Iridescence" (2017), in the form that glTF specifies.

use super::dielectric_f0;
use super::ggx::schlick_weight;
use crate::math::*;
use core::f32::consts::TAU;

/// A film thinner than this, in nanometres, fades out.
const FADE_THICKNESS: f32 = 30.0;

/// Gaussians fitted to the CIE colour matching functions over wavenumber. Each is its weight in X, Y and Z, then its
/// centre and its standard deviation in cycles per micrometre. The weights sum to equal-energy white.
const SENSITIVITY: [(Vec3, f32, f32); 4] = [
    (vec3(0.846_59, 0.0, 0.0), 1.6810, 0.065_786),
    (vec3(0.153_87, 0.0, 0.0), 2.2399, 0.067_292),
    (vec3(0.0, 1.000_22, 0.0), 1.7953, 0.096_460),
    (vec3(0.0, 0.0, 1.001_12), 2.2084, 0.081_315),
];
const XYZ_TO_RGB: Mat3 = Mat3([
    vec3(3.240_454, -1.537_139, -0.498_531),
    vec3(-0.969_266, 1.876_011, 0.041_556),
    vec3(0.055_643, -0.204_026, 1.057_225),
]);

#[derive(Clone, Copy, Debug, PartialEq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[repr(C)]
pub struct ThinFilm {
    /// The fraction of the surface that it covers.
    pub weight: f32,
    pub ior: f32,
    /// In nanometres.
    pub thickness: f32,
    /// The thickness where its map is black.
    pub min_thickness: f32,
}

/// The colour of `cos(2 pi path_difference / wavelength)` over the spectrum. The difference is in micrometres.
#[inline(always)]
fn interference_color(path_difference: f32) -> Rgb {
    let mut xyz = splat(0.0);
    for (weight, centre, deviation) in SENSITIVITY {
        let spread = TAU * path_difference * deviation;
        xyz = scale_add(weight, sin_cos_turns(centre * path_difference).1 * exp(-spread * spread), xyz);
    }
    XYZ_TO_RGB.apply(xyz)
}

impl ThinFilm {
    pub const NONE: Self = Self { weight: 0.0, ior: 1.3, thickness: 0.0, min_thickness: 0.0 };

    /// The reflectance at `cos` of the film on a base whose reflectance at normal incidence is `base_f0`.
    #[inline(always)]
    pub fn reflectance(&self, cos: f32, base_f0: Rgb) -> Rgb {
        let ior = mix(1.0, self.ior, min(self.thickness * (1.0 / FADE_THICKNESS), 1.0));
        let cos_film = sqrt(max(1.0 - div(1.0 - cos * cos, ior * ior), 0.0));
        let top = mix(dielectric_f0(ior), 1.0, schlick_weight(cos));
        let path_difference = 2e-3 * ior * self.thickness * cos_film;
        let first_order = interference_color(path_difference);
        let second_order = interference_color(2.0 * path_difference);

        let channel = |base_f0: f32, first_order: f32, second_order: f32| {
            let amplitude = sqrt(clamp(base_f0, 0.0, 0.9999));
            let base_ior = div(1.0 + amplitude, 1.0 - amplitude);
            let bottom = mix(dielectric_f0(div(base_ior, ior)), 1.0, schlick_weight(cos_film));
            let round_trip = min(top * bottom, 0.9999);
            // All reflections from the base, added without interference.
            let incoherent = div((1.0 - top) * (1.0 - top) * bottom, 1.0 - round_trip);
            // Reflection at a denser medium flips the phase.
            let ratio = sqrt(round_trip) * if base_ior < ior { 1.0 } else { -1.0 };
            let series = ratio * mad(ratio, second_order, first_order);
            clamp(mad(2.0 * (incoherent - (1.0 - top)), series, top + incoherent), 0.0, 1.0)
        };
        vec3(
            channel(base_f0.x, first_order.x, second_order.x),
            channel(base_f0.y, first_order.y, second_order.y),
            channel(base_f0.z, first_order.z, second_order.z),
        )
    }

    /// The `f0` for which Schlick's Fresnel term is [`Self::reflectance`] at `cos`. A lobe that uses it is exact if it
    /// is smooth, and if rough has the colour of its mean normal.
    #[inline(always)]
    pub fn equivalent_f0(&self, cos: f32, base_f0: Rgb) -> Rgb {
        let grazing = min(schlick_weight(cos), 0.9999);
        vec_max((self.reflectance(cos, base_f0) - splat(grazing)) * rcp(1.0 - grazing), splat(0.0))
    }
}
