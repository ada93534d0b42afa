//! The perfect mirror BRDF.

use super::{BsdfEval, BsdfFlags, BsdfSample, Bxdf, DELTA_PDF, GuidedDirection};
use crate::math::*;
use bytemuck::{Pod, Zeroable};

/// Specular reflection with a constant reflectance: no Fresnel term.
#[derive(Clone, Copy, Debug, PartialEq, Pod, Zeroable)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[repr(C)]
pub struct Mirror {
    pub color: Rgb,
}

impl Bxdf for Mirror {
    #[inline(always)]
    fn sample_guided(&self, wo: Vec3, _: [f32; 2], _: impl FnOnce() -> f32, _: GuidedDirection) -> BsdfSample {
        BsdfSample { wi: vec3(-wo.x, -wo.y, wo.z), weight: self.color, pdf: DELTA_PDF }
    }

    #[inline(always)]
    fn evaluate(&self, _: Vec3, _: Vec3) -> Option<BsdfEval> {
        None
    }

    #[inline(always)]
    fn flags(&self) -> BsdfFlags {
        BsdfFlags::SPECULAR
    }
}
