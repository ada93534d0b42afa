//! Integrals of the rough lobes, which layering and multiple scattering need. `ci/fit-albedo` fits them.
//!
//! A single-scattering microfacet BSDF `f` loses the light that hits a second microfacet. It is put back by scaling:
//!
//! `f_ms = f (1 + gain(wo) gain(wi))`
//!
//! The gain is fitted so that a surface which absorbs nothing has an albedo of 1 from every direction. This keeps the
//! lobe's shape, as in Turquin, "Practical Multiple Scattering Compensation for Microfacet Models" (2019), and is
//! reciprocal, as in Kulla and Conty, "Revisiting Physically Based Shading at Imageworks" (2017).

mod fit;
#[allow(clippy::approx_constant, reason = "a weight may resemble a constant by chance")]
mod weights;

use super::ggx::Microfacets;
use crate::math::*;
use weights::*;

/// The gain of glass was fitted up to this index of refraction.
const MAX_FITTED_IOR: f32 = 3.0;

/// Single-scattering directional albedos of a GGX lobe. That of any Schlick Fresnel term is a mix of the two.
#[derive(Clone, Copy)]
pub(super) struct LobeAlbedo {
    /// With `F = 1`.
    white: f32,
    /// With `F = (1 - cos)^5`.
    schlick: f32,
}

impl LobeAlbedo {
    /// The albedo for a Fresnel term that rises from `f0` to `f90`. The division sums the later bounces.
    #[inline(always)]
    pub fn with_fresnel(self, f0: f32, f90: f32) -> f32 {
        let first_bounce = mad(f0, self.white, (f90 - f0) * self.schlick);
        // The fraction `1 - white` hits a second microfacet, whose mean reflectance is `first_bounce / white`.
        clamp(div(first_bounce * self.white, mad(first_bounce, self.white - 1.0, self.white)), 0.0, 1.0)
    }
}

impl Microfacets {
    #[inline(always)]
    fn isotropic_inputs(&self, w: Vec3) -> [f32; 3] {
        [w.z.abs(), self.g1(w), self.alpha_x]
    }

    #[inline(always)]
    fn anisotropic_inputs(&self, w: Vec3) -> [f32; 5] {
        [w.z.abs(), self.g1(w), self.alpha_x, self.alpha_y, w.x * w.x]
    }

    /// `gain(wo) gain(wi)` for reflection, or 0 with single scattering. The fits give square roots, so no gain is
    /// negative.
    #[inline(always)]
    pub(super) fn reflection_gain(&self, wo: Vec3, wi: Vec3) -> f32 {
        let root = if self.is_anisotropic() {
            ANISOTROPIC_GAIN.at(self.anisotropic_inputs(wo)) * ANISOTROPIC_GAIN.at(self.anisotropic_inputs(wi))
        } else {
            GAIN.at(self.isotropic_inputs(wo)) * GAIN.at(self.isotropic_inputs(wi))
        };
        root * root * self.multiple_scattering
    }

    /// `gain(wo) gain(wi)` for glass, whose relative index of refraction is `eta`.
    #[inline(always)]
    pub(super) fn glass_gain(&self, wo: Vec3, wi: Vec3, eta: f32) -> f32 {
        let inv_ior = max(min(eta, rcp(eta)), 1.0 / MAX_FITTED_IOR);
        let critical_cos = sqrt(1.0 - inv_ior * inv_ior);
        let is_view_inside = eta < 1.0;
        let is_light_inside = is_view_inside == (wi.z > 0.0);
        let root = self.glass_gain_root(wo, critical_cos, is_view_inside)
            * self.glass_gain_root(wi, critical_cos, is_light_inside);
        root * root * self.multiple_scattering
    }

    #[inline(always)]
    fn glass_gain_root(&self, w: Vec3, critical_cos: f32, is_inside: bool) -> f32 {
        let [cos, g1, alpha] = self.isotropic_inputs(w);
        // The loss changes quickly around the critical angle, over a width that grows with the roughness.
        let beyond = div(cos - critical_cos, alpha + 0.05);
        let inputs = [cos, g1, sqrt(alpha), sqrt(critical_cos), div(beyond, 1.0 + beyond.abs())];
        if is_inside { GLASS_INSIDE_GAIN.at(inputs) } else { GLASS_OUTSIDE_GAIN.at(inputs) }
    }

    #[inline(always)]
    pub(super) fn albedo(&self, w: Vec3) -> LobeAlbedo {
        if self.is_anisotropic() {
            let inputs = self.anisotropic_inputs(w);
            LobeAlbedo { white: ANISOTROPIC_ALBEDO.at(inputs), schlick: ANISOTROPIC_SCHLICK_ALBEDO.at(inputs) }
        } else {
            let inputs = self.isotropic_inputs(w);
            LobeAlbedo { white: ALBEDO.at(inputs), schlick: SCHLICK_ALBEDO.at(inputs) }
        }
    }

    /// The cosine-weighted mean of [`Self::albedo`] over all directions.
    #[inline(always)]
    pub(super) fn mean_albedo(&self) -> LobeAlbedo {
        let inputs = [self.alpha_x, self.alpha_y];
        LobeAlbedo { white: MEAN_ALBEDO.at(inputs), schlick: MEAN_SCHLICK_ALBEDO.at(inputs) }
    }
}

/// The directional albedo of white sheen. At grazing angles it exceeds 1.
#[inline(always)]
pub(super) fn sheen_albedo(cos: f32, roughness: f32) -> f32 {
    max(SHEEN_ALBEDO.at([sqrt(cos), roughness]), 0.0)
}
