use super::{Evaluation, Ggx, Lobe, Sample};
use crate::math::*;
use crate::warp;
use core::f32::consts::FRAC_1_PI;

/// A narrower lobe would have to be a case of its own, and looks no sharper.
const LEAST_ALPHA: f32 = 1e-3;

/// A blend of metal and of a coat over a matte base, both with GGX and Schlick's Fresnel. The base gets what the coat
/// does not reflect, on the way in and on the way out: Kelemen and Szirmay-Kalos, "A Microfacet Based Coupled
/// Specular-Matte BRDF Model with Importance Sampling" (2001).
#[derive(Clone, Copy, Debug, PartialEq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[repr(C)]
pub struct Principled {
    pub color: Rgb,
    pub metallic: f32,
    pub ggx: Ggx,
    /// What the coat reflects head on.
    pub f0: f32,
}

impl Principled {
    #[inline(always)]
    fn facets(&self) -> Ggx {
        self.ggx.at_least(LEAST_ALPHA)
    }

    /// What the coat reflects at a grazing angle. It fades out with the rest, where there is next to no coat.
    #[inline(always)]
    fn f90(&self) -> f32 {
        min(50.0 * self.f0, 1.0)
    }

    /// A fit, good to 0.01, of the share that the coat reflects. It is linear in the 1st, 2nd, 5th and 15th powers of
    /// one minus the cosine, so their means give its mean.
    #[inline(always)]
    fn coat_albedo(&self, [first, second, fifth, fifteenth]: [f32; 4]) -> f32 {
        let alpha = self.ggx.alpha();
        let k = rcp(mad(30.0, alpha, 1.0));
        let cubic = |[a, b, c, d]: [f32; 4]| mad(mad(mad(d, k, c), k, b), k, a);
        let rim =
            mad(fifth, cubic([-0.1352, 2.3578, 0.5508, -1.9352]), fifteenth * cubic([0.1278, -2.0206, 1.9383, 0.1146]));
        let rim = mad(second, cubic([0.0056, 0.9338, -2.7245, 1.8504]), rim);
        let square = |[a, b, c]: [f32; 3]| mad(mad(c, alpha, b), alpha, a);
        let masked = alpha * mad(first, square([1.295, -4.4924, 2.9758]), square([-0.0306, 2.1012, -1.392]));
        mad(self.f0, 1.0 - masked, (self.f90() - self.f0) * max(rim, 0.0))
    }

    /// The share that gets to the base.
    #[inline(always)]
    fn passed(&self, cos: f32) -> f32 {
        let (first, second) = (1.0 - cos, (1.0 - cos) * (1.0 - cos));
        let fifth = second * second * first;
        max(1.0 - self.coat_albedo([first, second, fifth, fifth * fifth * fifth]), 0.0)
    }

    /// The chance of sampling the facets rather than the base.
    #[inline(always)]
    fn gloss_share(&self, wo: Vec3) -> f32 {
        let (passed, brightness) = (self.passed(wo.z), largest(self.color));
        let gloss = mix(2.0 * (1.0 - passed), max(brightness, 0.05), self.metallic);
        div(gloss, max(mad((1.0 - self.metallic) * passed, brightness, gloss), 1e-12))
    }

    #[inline(always)]
    fn towards(&self, wo: Vec3, wi: Vec3) -> Evaluation {
        let (facets, normal) = (self.facets(), normalize(wo + wi));
        let (gloss_pdf, matte_pdf) = (0.25 * facets.visible_density(wo, normal), wi.z * FRAC_1_PI);
        let (grazing, f0) = (max(1.0 - dot(wo, normal), 0.0), blend(splat(self.f0), self.color, self.metallic));
        let fresnel =
            blend(f0, splat(mix(self.f90(), 1.0, self.metallic)), grazing * grazing * grazing * grazing * grazing);
        let mean_passed = max(1.0 - self.coat_albedo([1.0 / 3.0, 1.0 / 6.0, 1.0 / 21.0, 1.0 / 136.0]), 1e-3);
        let base = (1.0 - self.metallic) * div(self.passed(wo.z) * self.passed(wi.z), mean_passed);
        Evaluation {
            value: scale_add(self.color, base * matte_pdf, fresnel * (gloss_pdf * facets.masking(wi))),
            pdf: mix(matte_pdf, gloss_pdf, self.gloss_share(wo)),
        }
    }
}

impl Lobe for Principled {
    #[inline(always)]
    fn sample(&self, wo: Vec3, [u, v]: [f32; 2], _: impl FnOnce() -> f32) -> Option<Sample> {
        let share = self.gloss_share(wo);
        let is_gloss = u < share;
        let u = min(if is_gloss { div(u, share) } else { div(u - share, 1.0 - share) }, 1.0);
        let wi =
            choose(is_gloss, reflect(wo, self.facets().visible_normal(wo, [u, v])), warp::cosine_hemisphere([u, v]));
        let Evaluation { value, pdf } = self.towards(wo, wi);
        ((wi.z > 0.0) & (pdf > 0.0)).then_some(Sample { wi, weight: value * rcp(pdf), pdf })
    }

    #[inline(always)]
    fn evaluate(&self, wo: Vec3, wi: Vec3) -> Option<Evaluation> {
        (wi.z > 0.0).then_some(self.towards(wo, wi))
    }

    #[inline(always)]
    fn is_specular(&self) -> bool {
        false
    }
}
