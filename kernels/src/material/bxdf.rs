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
}

impl BsdfEval {
    pub const NONE: Self = Self { value: splat(0.0), pdf: 0.0 };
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
    /// Whether the reflected light hardly depends on the view, so that path guiding, ReSTIR and the irradiance cache
    /// may treat the surface as diffuse.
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
    /// Samples `wi` with `u`. `u_lobe` supplies one more random number, if needed to choose a lobe.
    fn sample(&self, wo: Vec3, u: [f32; 2], u_lobe: impl FnOnce() -> f32) -> Option<BsdfSample>;

    /// The value and pdf for a pair of directions. `None` if the BSDF is zero there, or is a delta distribution.
    fn evaluate(&self, wo: Vec3, wi: Vec3) -> Option<BsdfEval>;

    fn flags(&self) -> BsdfFlags;
}
