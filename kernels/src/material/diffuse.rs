//! The diffuse BRDF.

use super::{BsdfEval, BsdfFlags, BsdfSample, Bxdf, GuidedDirection};
use crate::math::*;
use crate::warp;
use bytemuck::{Pod, Zeroable};
use core::f32::consts::FRAC_1_PI;

/// Lambertian reflection: `f = color / pi`, sampled with `pdf = cos / pi`.
#[derive(Clone, Copy, Debug, PartialEq, Pod, Zeroable)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[repr(C)]
pub struct Diffuse {
    pub color: Rgb,
}

impl Bxdf for Diffuse {
    #[inline(always)]
    fn sample_guided(&self, _: Vec3, u: [f32; 2], _: impl FnOnce() -> f32, guided: GuidedDirection) -> BsdfSample {
        let wi = select(guided.is_chosen, guided.wi, warp::cosine_hemisphere(u));
        BsdfSample { wi, weight: select(wi.z > 0.0, self.color, splat(0.0)), pdf: max(wi.z, 0.0) * FRAC_1_PI }
    }

    #[inline(always)]
    fn evaluate(&self, _: Vec3, wi: Vec3) -> Option<BsdfEval> {
        let pdf = wi.z * FRAC_1_PI;
        (wi.z > 0.0).then_some(BsdfEval { value: self.color * pdf, pdf })
    }

    #[inline(always)]
    fn flags(&self) -> BsdfFlags {
        BsdfFlags::DIFFUSE
    }
}
