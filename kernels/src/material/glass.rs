//! The smooth and the rough dielectric BSDF.

use super::{BsdfEval, BsdfFlags, BsdfSample, Bxdf, DELTA_PDF, Ggx, GuidedDirection, MediumStack};
use crate::math::*;
use bytemuck::{Pod, Zeroable};

/// How many more directions [`Glass::resample`] tries on the roughest glass than on nearly smooth glass.
const MAX_EXTRA_CANDIDATES: f32 = 16.0;

/// A boundary between two dielectrics: Walter et al., "Microfacet Models for Refraction through Rough Surfaces" (2007).
/// Reflection is sampled with probability `F`, and refraction with `1 - F`.
///
/// As a [`Bxdf`] it must be rough. Shading turns it into [`SmoothGlass`] where it [is specular](Self::is_specular).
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
    /// Multiplies the Fresnel reflectance: 1, or 0 if layers above have accounted for the reflection.
    pub reflection_weight: f32,
}

/// Perfectly specular glass.
#[derive(Clone, Copy, Debug, PartialEq, Pod, Zeroable)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[repr(C)]
pub struct SmoothGlass(pub Glass);

impl Glass {
    #[inline(always)]
    pub fn new(ior: f32, tint: Rgb, ggx: Ggx) -> Self {
        Self { ior, tint, far_media: MediumStack::AIR, ggx, reflection_weight: 1.0 }
    }

    /// Multiplies the relative index of refraction. Radiance is still scaled by the former `1 / eta^2`. Otherwise a path
    /// that enters and leaves at different indices would gain or lose energy.
    #[inline(always)]
    pub(crate) fn scale_ior(&mut self, factor: f32) {
        self.ior *= factor;
        self.tint *= factor * factor;
    }

    /// With matched indices every microfacet transmits straight through, so that is specular too.
    #[inline(always)]
    pub fn is_specular(&self) -> bool {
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
        (0.5 * self.reflection_weight * mad(perpendicular, perpendicular, parallel * parallel), cos_t)
    }

    /// Reflects or refracts at the normal `wm`. Returns the direction, `F`, and whether it leaves on the right side.
    #[inline(always)]
    fn scatter(&self, wo: Vec3, wm: Vec3, u_lobe: f32) -> (Vec3, f32, bool) {
        let cos = dot(wo, wm);
        let (reflectance, cos_t) = self.fresnel(cos);
        let reflects = u_lobe < reflectance;
        let inv_eta = rcp(self.ior);
        let wi = select(reflects, reflect(wo, wm), scale_add(wm, mad(cos, inv_eta, -cos_t), wo * -inv_eta));
        (wi, reflectance, reflects == (wi.z > 0.0))
    }

    /// How many directions [`Self::resample`] tries.
    #[inline(always)]
    pub fn candidates(&self) -> u32 {
        let alpha = self.ggx.multiple_scattering_alpha();
        1 + (MAX_EXTRA_CANDIDATES * alpha * sqrt(alpha)) as u32
    }

    /// [`Bxdf::sample`], with resampled importance sampling where the glass is very rough. Most directions are then
    /// masked, and the gain scales up the rest. Over the many bounces inside, those weights would compound into fireflies.
    ///
    /// The pdf stays that of one candidate, which does for MIS.
    #[inline(always)]
    pub(crate) fn resample(&self, wo: Vec3, u: [f32; 2], u_lobe: f32, mut u_pick: f32) -> BsdfSample {
        // The candidates lie on the R3 sequence (Roberts 2018).
        const STEPS: [f32; 3] = [0.819_172_5, 0.671_043_6, 0.549_700_5];
        let candidates = self.candidates();
        let mut picked = BsdfSample::NONE;
        let mut total = 0.0;
        for candidate in 0..candidates {
            let shifted = |u: f32, axis: usize| {
                let u = mad(candidate as f32, STEPS[axis], u);
                u - floor(u)
            };
            let Some(sample) = self.sample(wo, [shifted(u[0], 0), shifted(u[1], 1)], || shifted(u_lobe, 2)) else {
                continue;
            };
            let color = self.color_towards(sample.wi);
            let target = div(max_component(sample.weight), max(max_component(color), 1e-20));
            total += target;
            let probability = div(target, max(total, 1e-20));
            if u_pick < probability {
                picked = BsdfSample { weight: color, ..sample };
                u_pick = div(u_pick, probability);
            } else {
                u_pick = div(u_pick - probability, 1.0 - probability);
            }
            u_pick = min(u_pick, 1.0 - f32::EPSILON);
        }
        BsdfSample { weight: picked.weight * div(total, candidates as f32), ..picked }
    }

    /// Refraction tints the light, and scales its radiance by `1 / eta^2`.
    #[inline(always)]
    fn color_towards(&self, wi: Vec3) -> Rgb {
        select(wi.z > 0.0, splat(1.0), self.tint * rcp(self.ior * self.ior))
    }

    /// The weight `f cos / pdf` and the pdf of scattering from `wo` to `wi` at the microfacet `wm`. With `V = D(wm)
    /// G1(wo) / wo.z` and `S = (1 + gain) G2(wo, wi) / G1(wo)`:
    /// - reflection: `pdf = F V / 4`, and `weight = S`;
    /// - refraction: `pdf = (1 - F) V |wo . wm| |wi . wm| / (wi . wm + wo . wm / eta)^2`, and `weight = S tint / eta^2`.
    #[inline(always)]
    fn weight_and_pdf(&self, wo: Vec3, wi: Vec3, wm: Vec3, reflectance: f32) -> BsdfSample {
        let microfacets = self.ggx.microfacets();
        let wo_dot_wm = dot(wo, wm);
        let wi_dot_wm = dot(wi, wm);
        let denominator = wi_dot_wm + div(wo_dot_wm, self.ior);
        let lobe_factor = if wi.z > 0.0 {
            0.25 * reflectance
        } else {
            div((reflectance - 1.0) * wo_dot_wm * wi_dot_wm, denominator * denominator)
        };
        let gain = microfacets.glass_gain(wo, wi, self.ior);
        // Under layers, all the light that is left must enter. The gain suits only both lobes together.
        let scale = mix(1.0, microfacets.shadowing(wo, wi) * (1.0 + gain), self.reflection_weight);
        BsdfSample {
            wi,
            weight: self.color_towards(wi) * scale,
            pdf: lobe_factor * microfacets.visible_pdf_over_cos(wo, wm),
        }
    }
}

impl Bxdf for Glass {
    #[inline(always)]
    fn sample_guided(&self, wo: Vec3, u: [f32; 2], u_lobe: impl FnOnce() -> f32, _: GuidedDirection) -> BsdfSample {
        let wm = self.ggx.microfacets().sample_visible_normal(wo, u);
        let (wi, reflectance, is_valid) = self.scatter(wo, wm, u_lobe());
        self.weight_and_pdf(wo, wi, wm, reflectance).zero_unless(is_valid)
    }

    #[inline(always)]
    fn evaluate(&self, wo: Vec3, wi: Vec3) -> Option<BsdfEval> {
        let half = normalize(scale_add(wi, if wi.z > 0.0 { 1.0 } else { self.ior }, wo));
        let wm = select(half.z > 0.0, half, -half);
        let cos = dot(wo, wm);
        let BsdfSample { weight, pdf, .. } = self.weight_and_pdf(wo, wi, wm, self.fresnel(cos).0);
        (cos > 0.0 && dot(wi, wm) * wi.z > 0.0).then_some(BsdfEval { value: weight * pdf, pdf })
    }

    #[inline(always)]
    fn flags(&self) -> BsdfFlags {
        self.ggx.glossy_flags().union(BsdfFlags::TRANSMISSION)
    }
}

impl Bxdf for SmoothGlass {
    #[inline(always)]
    fn sample_guided(&self, wo: Vec3, [u, _]: [f32; 2], _: impl FnOnce() -> f32, _: GuidedDirection) -> BsdfSample {
        let (wi, _, is_valid) = self.0.scatter(wo, vec3(0.0, 0.0, 1.0), u);
        BsdfSample { wi, weight: self.0.color_towards(wi), pdf: DELTA_PDF }.zero_unless(is_valid)
    }

    #[inline(always)]
    fn evaluate(&self, _: Vec3, _: Vec3) -> Option<BsdfEval> {
        None
    }

    #[inline(always)]
    fn flags(&self) -> BsdfFlags {
        BsdfFlags::SPECULAR.union(BsdfFlags::TRANSMISSION)
    }
}
