//! The opaque part of the principled (metallic-roughness) BSDF.

use super::ggx::{Microfacets, schlick_weight};
use super::{BsdfEval, BsdfFlags, BsdfSample, Bxdf, Ggx, GuidedDirection};
use crate::math::*;
use crate::warp;
use bytemuck::{Pod, Zeroable};
use core::f32::consts::FRAC_1_PI;

/// A blend of a metal and a dielectric, which is a specular layer over a diffuse base. Both use GGX and Schlick's
/// Fresnel. The base gets the energy that the specular layer does not reflect, on the way in and out: Kelemen and
/// Szirmay-Kalos, "A Microfacet Based Coupled Specular-Matte BRDF Model with Importance Sampling" (2001).
///
/// `f = metallic f_metal + (1 - metallic) (f_specular + (color / pi) T(wo) T(wi) / T_mean)`
///
/// `T = 1 - E`, where `E` is the specular layer's directional albedo.
#[derive(Clone, Copy, Debug, PartialEq, Pod, Zeroable)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[repr(C)]
pub struct Principled {
    pub color: Rgb,
    pub metallic: f32,
    pub ggx: Ggx,
    /// The specular layer's reflectance at normal incidence.
    pub f0: f32,
    /// Its reflectance at grazing incidence.
    pub f90: f32,
}

/// Fresnel reflectance at normal incidence against air: `F0 = ((ior - 1) / (ior + 1))^2`.
#[inline(always)]
pub fn dielectric_f0(ior: f32) -> f32 {
    let amplitude = div(ior - 1.0, ior + 1.0);
    amplitude * amplitude
}

impl Principled {
    #[inline(always)]
    pub fn new(color: Rgb, metallic: f32, ggx: Ggx, f0: f32) -> Self {
        Self { color, metallic, ggx, f0, f90: Self::default_f90(f0) }
    }

    /// It is 1, but fades to 0 with `f0`, so that an index of refraction of 1 reflects nothing.
    #[inline(always)]
    pub(super) fn default_f90(f0: f32) -> f32 {
        min(50.0 * f0, 1.0)
    }

    /// Whether it has next to no diffuse base.
    #[inline(always)]
    pub(super) fn is_metal(&self) -> bool {
        self.metallic >= 0.9
    }

    /// Scales the specular layer's reflectance at every angle.
    #[inline(always)]
    pub fn with_specular_weight(self, weight: f32) -> Self {
        Self { f0: min(self.f0 * weight, 1.0), f90: min(self.f90 * weight, 1.0), ..self }
    }

    /// `T = 1 - E`: the fraction of the light that reaches the diffuse base.
    #[inline(always)]
    fn transmittance(&self, microfacets: &Microfacets, w: Vec3) -> f32 {
        1.0 - microfacets.albedo(w).with_fresnel(self.f0, self.f90)
    }

    /// Probability of sampling the specular lobe rather than the diffuse one.
    #[inline(always)]
    fn specular_probability(&self, wo: Vec3) -> f32 {
        let transmitted = self.transmittance(&self.ggx.glossy_microfacets(), wo);
        let base_weight = max_component(self.color);
        let specular_weight = mix(2.0 * (1.0 - transmitted), max(base_weight, 0.05), self.metallic);
        div(specular_weight, max(mad((1.0 - self.metallic) * transmitted, base_weight, specular_weight), 1e-12))
    }

    /// `f cos_i`, and the pdf `p D G1(wo) / (4 cos_o) + (1 - p) cos_i / pi`, where `p` is the specular probability.
    #[inline(always)]
    fn value_and_pdf(&self, wo: Vec3, wi: Vec3) -> BsdfEval {
        let microfacets = self.ggx.glossy_microfacets();
        let reflection = microfacets.reflection(wo, wi, normalize(wo + wi));
        let grazing = schlick_weight(reflection.cos);
        let metal = reflection.color_weight(lerp(self.color, splat(1.0), grazing));
        let specular = lerp(splat(reflection.weight(mix(self.f0, self.f90, grazing))), metal, self.metallic);

        let diffuse_pdf = wi.z * FRAC_1_PI;
        let mean_transmittance = max(1.0 - microfacets.mean_albedo().with_fresnel(self.f0, self.f90), 1e-3);
        let transmittance = self.transmittance(&microfacets, wo) * self.transmittance(&microfacets, wi);
        let diffuse_scale = (1.0 - self.metallic) * div(transmittance, mean_transmittance);
        BsdfEval {
            value: scale_add(self.color, diffuse_scale * diffuse_pdf, specular * reflection.pdf),
            pdf: mix(diffuse_pdf, reflection.pdf, self.specular_probability(wo)),
        }
    }
}

impl Bxdf for Principled {
    #[inline(always)]
    fn sample_guided(
        &self,
        wo: Vec3,
        [u, v]: [f32; 2],
        _: impl FnOnce() -> f32,
        guided: GuidedDirection,
    ) -> BsdfSample {
        let p_specular = self.specular_probability(wo);
        let is_specular = u < p_specular;
        let u = min(if is_specular { div(u, p_specular) } else { div(u - p_specular, 1.0 - p_specular) }, 1.0);
        let wi = select(
            is_specular,
            reflect(wo, self.ggx.glossy_microfacets().sample_visible_normal(wo, [u, v])),
            warp::cosine_hemisphere([u, v]),
        );
        let wi = select(guided.is_chosen, guided.wi, wi);
        self.value_and_pdf(wo, wi).as_sample(wi, wi.z > 0.0)
    }

    #[inline(always)]
    fn evaluate(&self, wo: Vec3, wi: Vec3) -> Option<BsdfEval> {
        (wi.z > 0.0).then_some(self.value_and_pdf(wo, wi))
    }

    #[inline(always)]
    fn flags(&self) -> BsdfFlags {
        let base = if self.metallic < 0.5 { BsdfFlags::DIFFUSE } else { BsdfFlags::empty() };
        self.ggx.glossy_flags().union(base)
    }
}
