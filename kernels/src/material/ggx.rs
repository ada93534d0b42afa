//! The GGX (Trowbridge-Reitz) microfacet distribution.

use super::BsdfFlags;
use crate::math::*;
use crate::warp;
use bytemuck::{Pod, Zeroable};
use core::f32::consts::PI;

/// A lobe with a larger alpha than this is not [`BsdfFlags::SHARP`].
const MAX_SHARP_ALPHA: f32 = 0.1;

/// An isotropic GGX distribution with separable Smith masking. `alpha = roughness^2`.
#[derive(Clone, Copy, Debug, PartialEq, Pod, Zeroable)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[repr(C)]
pub struct Ggx {
    alpha: f32,
}

impl Ggx {
    #[inline(always)]
    pub fn with_roughness(roughness: f32) -> Self {
        Self { alpha: roughness * roughness }
    }

    #[inline(always)]
    pub(crate) fn with_min_alpha(self, alpha: f32) -> Self {
        Self { alpha: max(self.alpha, alpha) }
    }

    /// Multiplies the roughness by `factor`.
    #[inline(always)]
    pub(crate) fn scaled(self, factor: f32) -> Self {
        Self { alpha: min(self.alpha * factor * factor, 1.0) }
    }

    /// Whether to treat the lobe as perfectly specular: a narrower one is beyond float precision.
    #[inline(always)]
    pub(super) fn is_smooth(self) -> bool {
        self.alpha < 1e-4
    }

    #[inline(always)]
    pub fn alpha(self) -> f32 {
        self.alpha
    }

    /// The flags of a lobe with this distribution that is not treated as specular.
    #[inline(always)]
    pub(super) fn glossy_flags(self) -> BsdfFlags {
        if self.alpha > MAX_SHARP_ALPHA { BsdfFlags::GLOSSY } else { BsdfFlags::GLOSSY.union(BsdfFlags::SHARP) }
    }

    /// Smith's masking function: `G1(w) = 2 cos / (cos + sqrt(alpha^2 sin^2 + cos^2))`.
    #[inline(always)]
    pub(super) fn g1(self, w: Vec3) -> f32 {
        let cos = w.z.abs();
        div(2.0 * cos, cos + sqrt(mad(self.alpha * self.alpha, mad(w.x, w.x, w.y * w.y), cos * cos)))
    }

    /// `D(wm) G1(wo) / cos_o`: the visible normal pdf divided by `wo . wm`. The pdf of the reflected direction is a
    /// quarter of this.
    #[inline(always)]
    pub(super) fn visible_pdf_over_cos(self, wo: Vec3, wm: Vec3) -> f32 {
        let alpha2 = self.alpha * self.alpha;
        let denominator = mad(wm.z * wm.z, alpha2, mad(wm.x, wm.x, wm.y * wm.y));
        div(alpha2 * self.g1(wo), PI * denominator * denominator * wo.z)
    }

    /// Samples the distribution of visible normals: Dupuy and Benyoub, "Sampling Visible GGX Normals with Spherical
    /// Caps" (2023).
    #[inline(always)]
    pub(super) fn sample_visible_normal(self, wo: Vec3, u: [f32; 2]) -> Vec3 {
        let stretch = vec3(self.alpha, self.alpha, 1.0);
        let view = normalize(mul(wo, stretch));
        let half = warp::spherical_cap(u, 1.0 + view.z) + view;
        // On the rim of the cap the half vector can vanish.
        normalize(mul(vec3(half.x, half.y, max(half.z, 1e-7)), stretch))
    }
}
