//! The GGX (Trowbridge-Reitz) microfacet distribution.

use super::BsdfFlags;
use crate::math::*;
use crate::warp;
use bytemuck::{Pod, Zeroable};
use core::f32::consts::PI;

/// A lobe with a larger alpha than this is not [`BsdfFlags::SHARP`].
const MAX_SHARP_ALPHA: f32 = 0.1;
/// Up to this alpha, light sampling at the lobe would make fireflies on the surfaces around it.
const MAX_CASTER_ALPHA: f32 = 0.0401;
/// A lobe's tail is where the GGX distribution `D` is below this value. It is about as flat as a diffuse lobe.
const MAX_TAIL_DISTRIBUTION: f32 = 4.0;
/// A BSDF that has no delta case clamps alpha to this. A narrower lobe looks no sharper.
const MIN_ALPHA: f32 = 1e-3;
/// The alpha along the grain of a smooth surface with full anisotropy.
const BRUSHED_MIRROR_ALPHA: f32 = 0.1;

/// The roughness of a lobe. `alpha = roughness^2`.
#[derive(Clone, Copy, Debug, PartialEq, Pod, Zeroable)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[repr(C)]
pub struct Ggx {
    alpha: f32,
    /// 1 for height-correlated masking and multiple scattering. 0 for the textbook model, which has neither.
    multiple_scattering: f32,
}

impl Ggx {
    /// Samples a microfacet normal that is visible from `wo`.
    #[inline(always)]
    pub(crate) fn sample_normal(self, wo: Vec3, u: [f32; 2]) -> Vec3 {
        self.glossy_microfacets().sample_visible_normal(wo, u)
    }

    /// The pdf of reflecting from `wo` to `wi`, which must both be above the surface.
    #[inline(always)]
    pub(crate) fn reflection_pdf(self, wo: Vec3, wi: Vec3) -> f32 {
        0.25 * self.glossy_microfacets().visible_pdf_over_cos(wo, normalize(wo + wi))
    }

    pub const SMOOTH: Self = Self { alpha: 0.0, multiple_scattering: 1.0 };

    #[inline(always)]
    pub fn with_roughness(roughness: f32) -> Self {
        Self { alpha: roughness * roughness, multiple_scattering: 1.0 }
    }

    #[inline(always)]
    pub fn single_scattering(self) -> Self {
        Self { multiple_scattering: 0.0, ..self }
    }

    #[inline(always)]
    pub(crate) fn with_min_alpha(self, alpha: f32) -> Self {
        Self { alpha: max(self.alpha, alpha), ..self }
    }

    /// Multiplies the roughness by `factor`.
    #[inline(always)]
    pub(crate) fn scaled(self, factor: f32) -> Self {
        Self { alpha: min(self.alpha * factor * factor, 1.0), ..self }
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

    #[inline(always)]
    pub(crate) fn casts_caustics(self) -> bool {
        self.alpha <= MAX_CASTER_ALPHA
    }

    /// Whether a microfacet normal with this squared sine is in the lobe's tail. It takes `D = alpha^2 / (pi (alpha^2 +
    /// sin^2)^2)`, which holds for a narrow lobe.
    #[inline(always)]
    pub(super) fn is_in_tail(self, sin2: f32) -> bool {
        let alpha2 = self.alpha * self.alpha;
        let width2 = alpha2 + sin2;
        !self.is_smooth() & (alpha2 < MAX_TAIL_DISTRIBUTION * PI * width2 * width2)
    }

    /// The alpha, or 0 with single scattering. The share of multiple scattering grows with it.
    #[inline(always)]
    pub(super) fn multiple_scattering_alpha(self) -> f32 {
        self.alpha * self.multiple_scattering
    }

    /// The flags of a lobe with this distribution that is not treated as specular.
    #[inline(always)]
    pub(super) fn glossy_flags(self) -> BsdfFlags {
        if self.alpha > MAX_SHARP_ALPHA { BsdfFlags::GLOSSY } else { BsdfFlags::GLOSSY.union(BsdfFlags::SHARP) }
    }

    #[inline(always)]
    pub(super) fn microfacets(self) -> Microfacets {
        Microfacets { alpha_x: self.alpha, alpha_y: self.alpha, multiple_scattering: self.multiple_scattering }
    }

    /// Like [`Self::microfacets`], but never so narrow that the lobe would have to be treated as specular.
    #[inline(always)]
    pub(super) fn glossy_microfacets(self) -> Microfacets {
        self.with_min_alpha(MIN_ALPHA).microfacets()
    }
}

/// A distribution of microfacet normals, with Smith masking. It is at least as rough along X as along Y.
#[derive(Clone, Copy)]
pub(super) struct Microfacets {
    pub alpha_x: f32,
    pub alpha_y: f32,
    pub multiple_scattering: f32,
}

/// The terms of a microfacet reflection that do not depend on the Fresnel term.
#[derive(Clone, Copy)]
pub(super) struct Reflection {
    /// `D(wm) G1(wo) / (4 cos_o)`.
    pub pdf: f32,
    /// `wo . wm`.
    pub cos: f32,
    /// `G2(wo, wi) / G1(wo)`.
    shadowing: f32,
    gain: f32,
}

impl Reflection {
    /// `f cos_i / pdf` for the reflectance `F`. Light that scatters again is tinted again, and the geometric series of
    /// those bounces is `(1 + gain) / (1 + gain (1 - F))`.
    #[inline(always)]
    pub fn weight(&self, fresnel: f32) -> f32 {
        div(fresnel * self.shadowing * (1.0 + self.gain), mad(self.gain, max(1.0 - fresnel, 0.0), 1.0))
    }

    #[inline(always)]
    pub fn color_weight(&self, fresnel: Rgb) -> Rgb {
        vec3(self.weight(fresnel.x), self.weight(fresnel.y), self.weight(fresnel.z))
    }
}

/// The fraction of the way from `f0` to `f90` in Schlick's approximation: `(1 - cos)^5`.
#[inline(always)]
pub(super) fn schlick_weight(cos: f32) -> f32 {
    let x = max(1.0 - cos, 0.0);
    (x * x) * (x * x) * x
}

impl Microfacets {
    #[inline(always)]
    pub fn select(condition: bool, first: Self, second: Self) -> Self {
        let pick = |first: f32, second: f32| if condition { first } else { second };
        Self {
            alpha_x: pick(first.alpha_x, second.alpha_x),
            alpha_y: pick(first.alpha_y, second.alpha_y),
            multiple_scattering: pick(first.multiple_scattering, second.multiple_scattering),
        }
    }

    /// Roughens the distribution along X and smooths it along Y, up to a ratio of 10, as Cycles does: Burley, "Physically
    /// Based Shading at Disney" (2012). That would leave a mirror as it is, so X also gets a minimum.
    #[inline(always)]
    pub fn stretched(self, anisotropy: f32) -> Self {
        let aspect = sqrt(1.0 - 0.9 * anisotropy);
        let alpha_x = max(div(self.alpha_x, aspect), BRUSHED_MIRROR_ALPHA * anisotropy * anisotropy);
        Self { alpha_x: min(alpha_x, 1.0), alpha_y: max(self.alpha_y * aspect, MIN_ALPHA), ..self }
    }

    #[inline(always)]
    pub fn is_anisotropic(&self) -> bool {
        self.alpha_x > self.alpha_y
    }

    /// Smith's masking function: `G1(w) = 2 z / (z + sqrt((alpha_x x)^2 + (alpha_y y)^2 + z^2))`.
    #[inline(always)]
    pub fn g1(&self, w: Vec3) -> f32 {
        let stretched = vec3(self.alpha_x * w.x, self.alpha_y * w.y, w.z);
        div(2.0 * w.z.abs(), w.z.abs() + sqrt(dot(stretched, stretched)))
    }

    /// `G2(wo, wi) / G1(wo)`: the fraction of the microfacets visible from `wo` that `wi` also sees.
    #[inline(always)]
    pub fn shadowing(&self, wo: Vec3, wi: Vec3) -> f32 {
        let g1_i = self.g1(wi);
        let both_masked = (1.0 - self.g1(wo)) * (1.0 - g1_i);
        div(g1_i, max(1.0 - both_masked * self.multiple_scattering, 1e-7))
    }

    /// `D(wm) G1(wo) / cos_o`: the visible normal pdf divided by `wo . wm`. The pdf of the reflected direction is a
    /// quarter of this.
    #[inline(always)]
    pub fn visible_pdf_over_cos(&self, wo: Vec3, wm: Vec3) -> f32 {
        let area = self.alpha_x * self.alpha_y;
        let aspect = if self.is_anisotropic() { div(self.alpha_x, self.alpha_y) } else { 1.0 };
        let denominator = mad(wm.z * wm.z, area, mad(wm.y * wm.y, aspect, div(wm.x * wm.x, aspect)));
        div(area * self.g1(wo), PI * denominator * denominator * wo.z)
    }

    /// Samples the distribution of visible normals: Dupuy and Benyoub, "Sampling Visible GGX Normals with Spherical
    /// Caps" (2023).
    #[inline(always)]
    pub fn sample_visible_normal(&self, wo: Vec3, u: [f32; 2]) -> Vec3 {
        let stretch = vec3(self.alpha_x, self.alpha_y, 1.0);
        let view = normalize(mul(wo, stretch));
        let half = warp::spherical_cap(u, 1.0 + view.z) + view;
        // On the rim of the cap the half vector can vanish.
        normalize(mul(vec3(half.x, half.y, max(half.z, 1e-7)), stretch))
    }

    /// Reflection from `wo` to `wi` at the microfacet `wm`. Both directions must be above the surface.
    #[inline(always)]
    pub fn reflection(&self, wo: Vec3, wi: Vec3, wm: Vec3) -> Reflection {
        Reflection {
            pdf: 0.25 * self.visible_pdf_over_cos(wo, wm),
            cos: dot(wo, wm),
            shadowing: self.shadowing(wo, wi),
            gain: self.reflection_gain(wo, wi),
        }
    }
}
