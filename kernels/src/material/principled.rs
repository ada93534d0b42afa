//! The opaque part of the principled (metallic-roughness) BSDF.

use super::{BsdfEval, BsdfFlags, BsdfSample, Bxdf, Ggx};
use crate::math::*;
use crate::warp;
use bytemuck::{Pod, Zeroable};
use core::f32::consts::FRAC_1_PI;

/// Alpha is clamped to this. A narrower lobe would need a delta special case, and looks no sharper.
const MIN_ALPHA: f32 = 1e-3;

/// A blend of a metal and a dielectric, which is a specular layer over a diffuse base. Both use GGX and Schlick's
/// Fresnel. The base gets the energy that the specular layer does not reflect, on the way in and out: Kelemen and
/// Szirmay-Kalos, "A Microfacet Based Coupled Specular-Matte BRDF Model with Importance Sampling" (2001).
///
/// `f = F D G1(wo) G1(wi) / (4 cos_o cos_i) + (1 - metallic) (color / pi) T(wo) T(wi) / T_mean`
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
}

impl Principled {
    #[inline(always)]
    pub(super) fn metal(color: Rgb, ggx: Ggx) -> Self {
        Self { color, metallic: 1.0, ggx, f0: 0.0 }
    }

    #[inline(always)]
    fn distribution(&self) -> Ggx {
        self.ggx.with_min_alpha(MIN_ALPHA)
    }

    /// The specular layer's reflectance at grazing incidence. It fades to 0 with `f0`, so that the layer can be turned
    /// off.
    #[inline(always)]
    fn f90(&self) -> f32 {
        min(50.0 * self.f0, 1.0)
    }

    /// A fit of the specular layer's directional albedo `E`, accurate to 0.01. The argument is `(1 - cos)^n` for `n` =
    /// 1, 2, 5 and 15. The fit is linear in those, so passing their cosine-weighted means gives the mean albedo.
    #[inline(always)]
    fn specular_albedo(&self, [first, second, fifth, fifteenth]: [f32; 4]) -> f32 {
        let alpha = self.ggx.alpha();
        let k = rcp(mad(30.0, alpha, 1.0));
        let cubic = |[a, b, c, d]: [f32; 4]| mad(mad(mad(d, k, c), k, b), k, a);
        let fresnel_term =
            mad(fifth, cubic([-0.1352, 2.3578, 0.5508, -1.9352]), fifteenth * cubic([0.1278, -2.0206, 1.9383, 0.1146]));
        let fresnel_term = mad(second, cubic([0.0056, 0.9338, -2.7245, 1.8504]), fresnel_term);
        let quadratic = |[a, b, c]: [f32; 3]| mad(mad(c, alpha, b), alpha, a);
        let masking_loss =
            alpha * mad(first, quadratic([1.295, -4.4924, 2.9758]), quadratic([-0.0306, 2.1012, -1.392]));
        mad(self.f0, 1.0 - masking_loss, (self.f90() - self.f0) * max(fresnel_term, 0.0))
    }

    /// `T = 1 - E`: the fraction of the light that reaches the diffuse base.
    #[inline(always)]
    fn transmittance(&self, cos: f32) -> f32 {
        let first = 1.0 - cos;
        let second = (1.0 - cos) * (1.0 - cos);
        let fifth = second * second * first;
        max(1.0 - self.specular_albedo([first, second, fifth, fifth * fifth * fifth]), 0.0)
    }

    /// Probability of sampling the specular lobe rather than the diffuse one.
    #[inline(always)]
    fn specular_probability(&self, wo: Vec3) -> f32 {
        let transmitted = self.transmittance(wo.z);
        let base_weight = max_component(self.color);
        let specular_weight = mix(2.0 * (1.0 - transmitted), max(base_weight, 0.05), self.metallic);
        div(specular_weight, max(mad((1.0 - self.metallic) * transmitted, base_weight, specular_weight), 1e-12))
    }

    /// `f cos_i`, and the pdf `p D G1(wo) / (4 cos_o) + (1 - p) cos_i / pi`, where `p` is the specular probability.
    #[inline(always)]
    fn value_and_pdf(&self, wo: Vec3, wi: Vec3) -> BsdfEval {
        let ggx = self.distribution();
        let wm = normalize(wo + wi);
        let specular_pdf = 0.25 * ggx.visible_pdf_over_cos(wo, wm);
        let diffuse_pdf = wi.z * FRAC_1_PI;
        let one_minus_cos = max(1.0 - dot(wo, wm), 0.0);
        let f0 = lerp(splat(self.f0), self.color, self.metallic);
        let fresnel = lerp(
            f0,
            splat(mix(self.f90(), 1.0, self.metallic)),
            one_minus_cos * one_minus_cos * one_minus_cos * one_minus_cos * one_minus_cos,
        );
        let mean_transmittance = max(1.0 - self.specular_albedo([1.0 / 3.0, 1.0 / 6.0, 1.0 / 21.0, 1.0 / 136.0]), 1e-3);
        let diffuse_scale =
            (1.0 - self.metallic) * div(self.transmittance(wo.z) * self.transmittance(wi.z), mean_transmittance);
        BsdfEval {
            value: scale_add(self.color, diffuse_scale * diffuse_pdf, fresnel * (specular_pdf * ggx.g1(wi))),
            pdf: mix(diffuse_pdf, specular_pdf, self.specular_probability(wo)),
        }
    }
}

impl Bxdf for Principled {
    #[inline(always)]
    fn sample(&self, wo: Vec3, [u, v]: [f32; 2], _: impl FnOnce() -> f32) -> Option<BsdfSample> {
        let p_specular = self.specular_probability(wo);
        let is_specular = u < p_specular;
        let u = min(if is_specular { div(u, p_specular) } else { div(u - p_specular, 1.0 - p_specular) }, 1.0);
        let wi = select(
            is_specular,
            reflect(wo, self.distribution().sample_visible_normal(wo, [u, v])),
            warp::cosine_hemisphere([u, v]),
        );
        let BsdfEval { value, pdf } = self.value_and_pdf(wo, wi);
        ((wi.z > 0.0) & (pdf > 0.0)).then_some(BsdfSample { wi, weight: value * rcp(pdf), pdf })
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
