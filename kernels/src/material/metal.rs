//! The smooth or rough conductor BRDF.

use super::{BsdfEval, BsdfFlags, BsdfSample, Bxdf, Ggx, GuidedDirection, Mirror};
use crate::math::*;
use bytemuck::{Pod, Zeroable};

/// A conductor with the complex index of refraction `eta + i k`.
#[derive(Clone, Copy, Debug, PartialEq, Pod, Zeroable)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[repr(C)]
pub struct Metal {
    pub eta: Rgb,
    pub k: Rgb,
    pub ggx: Ggx,
}

/// The exact Fresnel reflectance of a conductor, for unpolarised light.
#[inline(always)]
fn fresnel(cos: f32, eta: f32, k: f32) -> f32 {
    let cos2 = cos * cos;
    let eta2 = eta * eta;
    let k2 = k * k;
    let sin2 = 1.0 - cos2;
    let real = eta2 - k2 - sin2;
    let modulus = sqrt(mad(real, real, 4.0 * eta2 * k2));
    let cross_term = cos * sqrt(max(2.0 * (modulus + real), 0.0));
    let perpendicular = div(modulus + cos2 - cross_term, modulus + cos2 + cross_term);
    let parallel_term = mad(cos2, modulus, sin2 * sin2);
    // The mean of the two polarisations; the parallel one is the perpendicular one times a ratio.
    div(perpendicular * parallel_term, max(mad(cross_term, sin2, parallel_term), f32::MIN_POSITIVE))
}

impl Metal {
    #[inline(always)]
    pub(crate) fn reflectance(&self, cos: f32) -> Rgb {
        let eta = self.eta;
        let k = self.k;
        vec3(fresnel(cos, eta.x, k.x), fresnel(cos, eta.y, k.y), fresnel(cos, eta.z, k.z))
    }

    /// Reflection at the microfacet `wm`.
    #[inline(always)]
    fn reflection(&self, wo: Vec3, wi: Vec3, wm: Vec3) -> BsdfSample {
        let reflection = self.ggx.microfacets().reflection(wo, wi, wm);
        BsdfSample { wi, weight: reflection.color_weight(self.reflectance(reflection.cos)), pdf: reflection.pdf }
            .zero_unless(wi.z > 0.0)
    }
}

impl Bxdf for Metal {
    #[inline(always)]
    fn sample_guided(
        &self,
        wo: Vec3,
        u: [f32; 2],
        u_lobe: impl FnOnce() -> f32,
        guided: GuidedDirection,
    ) -> BsdfSample {
        if self.ggx.is_smooth() {
            return Mirror { color: self.reflectance(wo.z) }.sample_guided(wo, u, u_lobe, guided);
        }
        let wm = self.ggx.microfacets().sample_visible_normal(wo, u);
        self.reflection(wo, reflect(wo, wm), wm)
    }

    #[inline(always)]
    fn evaluate(&self, wo: Vec3, wi: Vec3) -> Option<BsdfEval> {
        if self.ggx.is_smooth() {
            return None;
        }
        let BsdfSample { weight, pdf, .. } = self.reflection(wo, wi, normalize(wo + wi));
        (wi.z > 0.0).then_some(BsdfEval { value: weight * pdf, pdf })
    }

    #[inline(always)]
    fn flags(&self) -> BsdfFlags {
        if self.ggx.is_smooth() { BsdfFlags::SPECULAR } else { self.ggx.glossy_flags() }
    }
}
