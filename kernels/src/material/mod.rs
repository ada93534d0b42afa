//! BSDFs and materials. To add a BSDF, write its file, add a variant to [`Bsdf`], and update [`Bsdf::KINDS`].
//!
//! Directions are in the shading frame, whose +Z is the shading normal on the viewer's side, and point away from the
//! surface: `wo` towards the viewer (so `wo.z > 0`) and `wi` towards the light. In formulae, `cos_o` and `cos_i` are
//! their Z components, and `wm` is the microfacet normal.

mod diffuse;
mod ggx;
mod glass;
mod media;
mod metal;
mod mirror;
mod principled;
mod record;

pub use diffuse::Diffuse;
pub use ggx::Ggx;
pub use glass::Glass;
pub use media::MediumStack;
pub use metal::Metal;
pub use mirror::Mirror;
pub use principled::Principled;
pub use record::{Input, Material, Medium};

use crate::features::Feature;
use crate::math::*;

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

/// The interface of every BSDF.
pub trait Bxdf {
    /// Samples `wi` with `u`. `u_lobe` supplies one more random number, if needed to choose a lobe.
    fn sample(&self, wo: Vec3, u: [f32; 2], u_lobe: impl FnOnce() -> f32) -> Option<BsdfSample>;

    /// The value and pdf for a pair of directions. `None` if the BSDF is zero there, or is a delta distribution.
    fn evaluate(&self, wo: Vec3, wi: Vec3) -> Option<BsdfEval>;

    /// Whether the BSDF has only delta lobes, so that `evaluate` always returns `None`.
    fn is_specular(&self) -> bool;
}

#[derive(Clone, Copy, Debug, PartialEq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[repr(C, u32)]
pub enum Bsdf {
    Black,
    Diffuse(Diffuse),
    Mirror(Mirror),
    Metal(Metal),
    Glass(Glass),
    Principled(Principled),
}

macro_rules! dispatch {
    ($bsdf:expr, $lobe:ident => $call:expr, black => $black:expr) => {
        match $bsdf {
            Bsdf::Diffuse($lobe) => $call,
            Bsdf::Mirror($lobe) => $call,
            Bsdf::Metal($lobe) if Feature::Metal.is_on() => $call,
            Bsdf::Glass($lobe) if Feature::Glass.is_on() => $call,
            Bsdf::Principled($lobe) if Feature::Principled.is_on() => $call,
            Bsdf::Black | Bsdf::Metal(_) | Bsdf::Glass(_) | Bsdf::Principled(_) => $black,
        }
    };
}

impl Bxdf for Bsdf {
    #[inline(always)]
    fn sample(&self, wo: Vec3, u: [f32; 2], u_lobe: impl FnOnce() -> f32) -> Option<BsdfSample> {
        dispatch!(self, lobe => lobe.sample(wo, u, u_lobe), black => None)
    }

    #[inline(always)]
    fn evaluate(&self, wo: Vec3, wi: Vec3) -> Option<BsdfEval> {
        dispatch!(self, lobe => lobe.evaluate(wo, wi), black => None)
    }

    #[inline(always)]
    fn is_specular(&self) -> bool {
        dispatch!(self, lobe => lobe.is_specular(), black => true)
    }
}

impl Bsdf {
    pub const KINDS: usize = 6;

    #[inline(always)]
    pub fn kind(&self) -> usize {
        match self {
            Self::Black => 0,
            Self::Diffuse(_) => 1,
            Self::Mirror(_) => 2,
            Self::Metal(_) => 3,
            Self::Glass(_) => 4,
            Self::Principled(_) => 5,
        }
    }

    /// The albedo, if the BSDF is Lambertian. Only those are guided: the guiding field ignores `wo`, so on glossy
    /// surfaces it adds noise.
    #[inline(always)]
    pub fn diffuse_albedo(&self) -> Option<Rgb> {
        if let Self::Diffuse(diffuse) = self { Some(diffuse.color) } else { None }
    }

    /// The base colour, if the BSDF is diffuse enough to be lit by a lightmap.
    #[inline(always)]
    pub(crate) fn dielectric_color(&self) -> Option<Rgb> {
        match self {
            Self::Principled(principled) if principled.metallic < 0.5 => Some(principled.color),
            _ => self.diffuse_albedo(),
        }
    }

    /// An approximate albedo.
    #[inline(always)]
    pub fn albedo(&self) -> Rgb {
        match *self {
            Self::Black => splat(0.0),
            Self::Diffuse(Diffuse { color })
            | Self::Mirror(Mirror { color })
            | Self::Glass(Glass { tint: color, .. }) => color,
            Self::Metal(metal) => metal.reflectance(1.0),
            Self::Principled(principled) => {
                lerp(principled.color, splat(1.0), 2.0 * min(principled.f0, 0.5) * (1.0 - principled.metallic))
            }
        }
    }

    /// Multiplies the base colour by a texture or vertex colour.
    #[inline(always)]
    pub(crate) fn tint(&mut self, color: Rgb) {
        match self {
            Self::Diffuse(diffuse) => diffuse.color = mul(diffuse.color, color),
            Self::Principled(principled) if Feature::Principled.is_on() => {
                principled.color = mul(principled.color, color)
            }
            _ => {}
        }
    }

    /// Path regularisation: raises the GGX alpha to at least `alpha`.
    #[inline(always)]
    pub(crate) fn regularize(&mut self, alpha: f32) {
        match self {
            Self::Black | Self::Diffuse(_) => {}
            &mut Self::Mirror(Mirror { color }) => {
                let ggx = Ggx::with_roughness(0.0).with_min_alpha(alpha);
                *self = Self::Principled(Principled { color, metallic: 1.0, ggx, f0: 0.0 });
            }
            Self::Metal(metal) => metal.ggx = metal.ggx.with_min_alpha(alpha),
            Self::Glass(glass) => glass.ggx = glass.ggx.with_min_alpha(alpha),
            Self::Principled(principled) => principled.ggx = principled.ggx.with_min_alpha(alpha),
        }
    }
}
