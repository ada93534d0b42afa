//! How surfaces scatter light. A new kind is one file, and a variant of [`Bsdf`], counted in [`Bsdf::KINDS`].
//!
//! Directions point away from the surface, in a frame whose +Z is the shading normal on the viewer's side: `wo`
//! towards the viewer, so `wo.z > 0`, and `wi` towards the light.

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

/// The density of a direction that was the only one possible. No light sample can match it.
pub const DELTA_PDF: f32 = f32::INFINITY;

#[derive(Clone, Copy, Debug)]
pub struct BsdfSample {
    pub wi: Vec3,
    /// The BSDF times the cosine, over the density.
    pub weight: Rgb,
    /// By solid angle, or [`DELTA_PDF`].
    pub pdf: f32,
}

#[derive(Clone, Copy, Debug)]
pub struct BsdfEval {
    /// The BSDF times the cosine of `wi`.
    pub value: Rgb,
    pub pdf: f32,
}

impl BsdfSample {
    pub const NONE: Self = Self { wi: vec3(0.0, 0.0, 1.0), weight: splat(0.0), pdf: 0.0 };
}

impl BsdfEval {
    pub const NONE: Self = Self { value: splat(0.0), pdf: 0.0 };
}

pub trait Bxdf {
    /// `u` picks a direction; `choice` gives one more random number to a lobe that needs it.
    fn sample(&self, wo: Vec3, u: [f32; 2], u_lobe: impl FnOnce() -> f32) -> Option<BsdfSample>;

    /// `None` where no light goes from `wi` to `wo`, or only specular light.
    fn evaluate(&self, wo: Vec3, wi: Vec3) -> Option<BsdfEval>;

    /// Whether `evaluate` always gives `None`.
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

    /// Only a matte surface is guided: a guide does not know where a path comes from, and on metal it adds noise.
    #[inline(always)]
    pub fn diffuse_albedo(&self) -> Option<Rgb> {
        if let Self::Diffuse(diffuse) = self { Some(diffuse.color) } else { None }
    }

    /// Of a surface that a lightmap can stand for.
    #[inline(always)]
    pub(crate) fn dielectric_color(&self) -> Option<Rgb> {
        match self {
            Self::Principled(principled) if principled.metallic < 0.5 => Some(principled.color),
            _ => self.diffuse_albedo(),
        }
    }

    /// Roughly, the share of the light that it sends on.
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

    /// Applies a texture's or a vertex's colour.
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

    /// Makes it at least so rough.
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
