//! The interface between the integrator and the BSDFs.

use crate::math::*;
use bitflags::bitflags;

/// The pdf of a perfectly specular (delta) direction. It gets the full MIS weight, since light sampling cannot find it.
pub const DELTA_PDF: f32 = f32::INFINITY;

#[derive(Clone, Copy, Debug)]
pub struct BsdfSample {
    pub wi: Vec3,
    /// `f |cos_i| / pdf`.
    pub weight: Rgb,
    /// With respect to solid angle, or [`DELTA_PDF`].
    pub pdf: f32,
}

#[derive(Clone, Copy, Debug)]
pub struct BsdfEval {
    /// `f |cos_i|`.
    pub value: Rgb,
    pub pdf: f32,
}

impl BsdfSample {
    pub const NONE: Self = Self { wi: vec3(0.0, 0.0, 1.0), weight: splat(0.0), pdf: 0.0 };

    #[inline(always)]
    pub(super) fn zero_unless(self, is_valid: bool) -> Self {
        Self {
            wi: self.wi,
            weight: select(is_valid, self.weight, splat(0.0)),
            pdf: if is_valid { self.pdf } else { 0.0 },
        }
    }
}

impl BsdfEval {
    pub const NONE: Self = Self { value: splat(0.0), pdf: 0.0 };

    /// The sample that has this value at `wi`. Unless it `is_valid`, its weight and its pdf are 0.
    #[inline(always)]
    pub(super) fn as_sample(&self, wi: Vec3, is_valid: bool) -> BsdfSample {
        BsdfSample { wi, weight: self.value * rcp(self.pdf), pdf: self.pdf }.zero_unless(is_valid & (self.pdf > 0.0))
    }
}

/// The direction that path guiding offers in place of a BSDF's own. It is not an `Option`, which would not vectorise.
#[derive(Clone, Copy)]
pub struct GuidedDirection {
    pub wi: Vec3,
    pub is_chosen: bool,
}

impl GuidedDirection {
    pub const NONE: Self = Self { wi: vec3(0.0, 0.0, 1.0), is_chosen: false };
}

bitflags! {
    /// The kinds of lobe that a BSDF has, like pbrt's `BxDFFlags`. The integrator decides by these, not by the BSDF's type.
    #[derive(Clone, Copy, Debug, PartialEq)]
    pub struct BsdfFlags: u32 {
        /// A diffuse lobe that makes up more than half of the material.
        const DIFFUSE = 1;
        /// A microfacet lobe of finite width.
        const GLOSSY = 1 << 1;
        /// The glossy lobe is narrow enough to show a recognisable image.
        const SHARP = 1 << 2;
        /// A delta lobe.
        const SPECULAR = 1 << 3;
        /// Light can pass through the surface.
        const TRANSMISSION = 1 << 4;
    }
}

impl BsdfFlags {
    /// Whether the reflected light hardly depends on the view, so that ReSTIR and the irradiance cache may
    /// treat the surface as diffuse.
    #[inline(always)]
    pub fn is_near_diffuse(self) -> bool {
        self.contains(Self::DIFFUSE) && !self.intersects(Self::SHARP.union(Self::SPECULAR).union(Self::TRANSMISSION))
    }

    /// Whether there is a lobe that [`Bxdf::evaluate`] can find, and so a reason to sample a light.
    #[inline(always)]
    pub fn is_non_specular(self) -> bool {
        self.intersects(Self::DIFFUSE.union(Self::GLOSSY))
    }
}

/// The interface of every BSDF.
pub trait Bxdf {
    /// Samples `wi` with `u`. `u_lobe` supplies one more random number, if needed to choose a lobe. If it fails, the weight
    /// and the pdf are 0.
    ///
    /// A BSDF that [can be guided](super::Bsdf::is_guided) takes the `guided` direction if that is chosen, and gives it the
    /// weight and the pdf that it would have had as its own.
    fn sample_guided(&self, wo: Vec3, u: [f32; 2], u_lobe: impl FnOnce() -> f32, guided: GuidedDirection)
    -> BsdfSample;

    #[inline(always)]
    fn sample(&self, wo: Vec3, u: [f32; 2], u_lobe: impl FnOnce() -> f32) -> Option<BsdfSample> {
        Some(self.sample_guided(wo, u, u_lobe, GuidedDirection::NONE)).filter(|sample| sample.pdf > 0.0)
    }

    /// The value and pdf for a pair of directions. `None` if the BSDF is zero there, or is a delta distribution.
    fn evaluate(&self, wo: Vec3, wi: Vec3) -> Option<BsdfEval>;

    fn flags(&self) -> BsdfFlags;
}
