//! The smooth or rough dielectric BSDF.

use super::{BsdfEval, BsdfFlags, BsdfSample, Bxdf, DELTA_PDF, Ggx, MediumStack};
use crate::math::*;
use bytemuck::{Pod, Zeroable};

/// A boundary between two dielectrics: Walter et al., "Microfacet Models for Refraction through Rough Surfaces" (2007).
/// Reflection is sampled with probability `F`, and refraction with `1 - F`.
#[derive(Clone, Copy, Debug, PartialEq, Pod, Zeroable)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[repr(C)]
pub struct Glass {
    /// Relative index of refraction `eta`: the far side's over the viewer's side's.
    pub ior: f32,
    /// Multiplies transmitted light.
    pub tint: Rgb,
    /// The medium stack on the far side.
    pub far_media: MediumStack,
    pub ggx: Ggx,
}

impl Glass {
    /// With matched indices every microfacet transmits straight through, so that is specular too.
    #[inline(always)]
    fn is_specular(&self) -> bool {
        self.ggx.is_smooth() || (self.ior - 1.0).abs() < 1e-3
    }

    /// The exact Fresnel reflectance `F`, and the cosine of the refracted direction (0 for total internal reflection).
    #[inline(always)]
    pub(crate) fn fresnel(&self, cos: f32) -> (f32, f32) {
        let cos2_t = 1.0 - div(1.0 - cos * cos, self.ior * self.ior);
        if cos2_t <= 0.0 {
            return (1.0, 0.0);
        }
        let cos_t = sqrt(cos2_t);
        let perpendicular = div(cos - self.ior * cos_t, cos + self.ior * cos_t);
        let parallel = div(self.ior * cos - cos_t, self.ior * cos + cos_t);
        (0.5 * mad(perpendicular, perpendicular, parallel * parallel), cos_t)
    }

    /// The weight `f cos / pdf` and the pdf of scattering from `wo` to `wi` at the microfacet `wm`. With `V = D(wm)
    /// G1(wo) / wo.z`:
    /// - reflection: `pdf = F V / 4`, and `weight = G1(wi)`;
    /// - refraction: `pdf = (1 - F) V |wo . wm| |wi . wm| / (wi . wm + wo . wm / eta)^2`, and `weight = tint G1(wi) /
    ///   eta^2`.
    #[inline(always)]
    fn weight_and_pdf(&self, wo: Vec3, wi: Vec3, wm: Vec3, reflectance: f32) -> BsdfSample {
        // Refraction scales radiance by `1 / eta^2`.
        let transmittance = select(wi.z > 0.0, splat(1.0), self.tint * rcp(self.ior * self.ior));
        if self.is_specular() {
            return BsdfSample { wi, weight: transmittance, pdf: DELTA_PDF };
        }
        let wo_dot_wm = dot(wo, wm);
        let wi_dot_wm = dot(wi, wm);
        let denominator = wi_dot_wm + div(wo_dot_wm, self.ior);
        let lobe_factor = if wi.z > 0.0 {
            0.25 * reflectance
        } else {
            div((reflectance - 1.0) * wo_dot_wm * wi_dot_wm, denominator * denominator)
        };
        BsdfSample {
            wi,
            weight: transmittance * self.ggx.g1(wi),
            pdf: lobe_factor * self.ggx.visible_pdf_over_cos(wo, wm),
        }
    }
}

impl Bxdf for Glass {
    #[inline(always)]
    fn sample(&self, wo: Vec3, u: [f32; 2], u_lobe: impl FnOnce() -> f32) -> Option<BsdfSample> {
        let (wm, u_lobe) = if self.is_specular() {
            (vec3(0.0, 0.0, 1.0), u[0])
        } else {
            (self.ggx.sample_visible_normal(wo, u), u_lobe())
        };
        let cos = dot(wo, wm);
        let (reflectance, cos_t) = self.fresnel(cos);
        let reflects = u_lobe < reflectance;
        let inv_eta = rcp(self.ior);
        let wi = if reflects { reflect(wo, wm) } else { scale_add(wm, mad(cos, inv_eta, -cos_t), wo * -inv_eta) };
        (reflects == (wi.z > 0.0)).then_some(self.weight_and_pdf(wo, wi, wm, reflectance))
    }

    #[inline(always)]
    fn evaluate(&self, wo: Vec3, wi: Vec3) -> Option<BsdfEval> {
        if self.is_specular() {
            return None;
        }
        let half = normalize(scale_add(wi, if wi.z > 0.0 { 1.0 } else { self.ior }, wo));
        let wm = if half.z > 0.0 { half } else { -half };
        let cos = dot(wo, wm);
        let BsdfSample { weight, pdf, .. } = self.weight_and_pdf(wo, wi, wm, self.fresnel(cos).0);
        (cos > 0.0 && dot(wi, wm) * wi.z > 0.0).then_some(BsdfEval { value: weight * pdf, pdf })
    }

    #[inline(always)]
    fn flags(&self) -> BsdfFlags {
        let lobe = if self.is_specular() { BsdfFlags::SPECULAR } else { self.ggx.glossy_flags() };
        lobe.union(BsdfFlags::TRANSMISSION)
    }
}
