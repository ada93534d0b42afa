use super::{Evaluation, Ggx, Lobe, Media, SPECULAR, Sample};
use crate::math::*;

/// A boundary between two dielectrics: Walter et al., "Microfacet Models for Refraction through Rough
/// Surfaces" (2007).
#[derive(Clone, Copy, Debug, PartialEq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[repr(C)]
pub struct Glass {
    /// The index of refraction beyond the surface, over that on the viewer's side.
    pub ior: f32,
    /// Of what passes through.
    pub tint: Rgb,
    pub beyond: Media,
    pub ggx: Ggx,
}

impl Glass {
    /// The exact reflectance, and the cosine of the refracted ray.
    #[inline(always)]
    pub(crate) fn fresnel(&self, cos: f32) -> (f32, f32) {
        let squared = 1.0 - div(1.0 - cos * cos, self.ior * self.ior);
        if squared <= 0.0 {
            return (1.0, 0.0);
        }
        let refracted = sqrt(squared);
        let perpendicular = div(cos - self.ior * refracted, cos + self.ior * refracted);
        let parallel = div(self.ior * cos - refracted, self.ior * cos + refracted);
        (0.5 * mad(perpendicular, perpendicular, parallel * parallel), refracted)
    }

    /// The weight and density of going from `wo` to `wi` by the facet `normal`, which reflects `reflectance`.
    #[inline(always)]
    fn by_facet(&self, wo: Vec3, wi: Vec3, normal: Vec3, reflectance: f32) -> Sample {
        // Radiance is concentrated by the square of the index on its way into the denser side.
        let gain = choose(wi.z > 0.0, splat(1.0), self.tint * rcp(self.ior * self.ior));
        if self.is_specular() {
            return Sample { wi, weight: gain, pdf: SPECULAR };
        }
        let (cos_o, cos_i) = (dot(wo, normal), dot(wi, normal));
        let spread = cos_i + div(cos_o, self.ior);
        let share =
            if wi.z > 0.0 { 0.25 * reflectance } else { div((reflectance - 1.0) * cos_o * cos_i, spread * spread) };
        Sample { wi, weight: gain * self.ggx.masking(wi), pdf: share * self.ggx.visible_density(wo, normal) }
    }
}

impl Lobe for Glass {
    #[inline(always)]
    fn sample(&self, wo: Vec3, u: [f32; 2], choice: impl FnOnce() -> f32) -> Option<Sample> {
        let (normal, choice) =
            if self.is_specular() { (vec3(0.0, 0.0, 1.0), u[0]) } else { (self.ggx.visible_normal(wo, u), choice()) };
        let cos = dot(wo, normal);
        let (reflectance, refracted) = self.fresnel(cos);
        let reflects = choice < reflectance;
        let ratio = rcp(self.ior);
        let wi =
            if reflects { reflect(wo, normal) } else { scale_add(normal, mad(cos, ratio, -refracted), wo * -ratio) };
        (reflects == (wi.z > 0.0)).then_some(self.by_facet(wo, wi, normal, reflectance))
    }

    #[inline(always)]
    fn evaluate(&self, wo: Vec3, wi: Vec3) -> Option<Evaluation> {
        if self.is_specular() {
            return None;
        }
        let half = normalize(scale_add(wi, if wi.z > 0.0 { 1.0 } else { self.ior }, wo));
        let normal = if half.z > 0.0 { half } else { -half };
        let cos = dot(wo, normal);
        let Sample { weight, pdf, .. } = self.by_facet(wo, wi, normal, self.fresnel(cos).0);
        (cos > 0.0 && dot(wi, normal) * wi.z > 0.0).then_some(Evaluation { value: weight * pdf, pdf })
    }

    /// With the same index on both sides, every facet lets a ray straight through.
    #[inline(always)]
    fn is_specular(&self) -> bool {
        self.ggx.is_smooth() || (self.ior - 1.0).abs() < 1e-3
    }
}
