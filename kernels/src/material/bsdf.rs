//! The closed set of BSDFs, and dispatch over it.

use super::{
    BsdfEval, BsdfFlags, BsdfSample, Bxdf, Diffuse, Ggx, Glass, GuidedDirection, Layered, Metal, Mirror, Principled,
    SmoothGlass,
};
use crate::features::Feature;
use crate::indexed_enum::indexed_enum;
use crate::math::*;
use bytemuck::{Pod, Zeroable};

/// A metal is guided from this GGX alpha on.
const MIN_GUIDED_ALPHA: f32 = 0.3;

/// An operation that is compiled once for each type of BSDF.
pub trait BsdfVisitor {
    fn visit<B: Pod + Into<Bsdf>>(self);
}

/// Defines [`Bsdf`] with a variant for each type. A GPU compiles a type out of a scene that lacks its feature.
macro_rules! bsdfs {
    ($($name:ident $(if $feature:expr)?,)+) => {
        #[derive(Clone, Copy, Debug, PartialEq, Zeroable)]
        #[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
        #[repr(C, u32)]
        #[allow(clippy::large_enum_variant, reason = "the kernels have no heap")]
        pub enum Bsdf {
            /// Absorbs all light.
            Black,
            $($name($name),)+
        }

        indexed_enum! {
            enum Kind { Black, $($name,)+ }
        }

        $(const _: () = assert!(matches!(Kind::$name, Kind::Layered) || size_of::<$name>() < 4 * Bsdf::PLAIN_WORDS);)+

        $(impl From<$name> for Bsdf {
            #[inline(always)]
            fn from(bxdf: $name) -> Self {
                Self::$name(bxdf)
            }
        })+

        impl Bsdf {
            pub const KINDS: usize = Kind::COUNT;
            /// The words that every variant but [`Self::Layered`] fits in, the tag included. [`Glass`] is the largest.
            pub const PLAIN_WORDS: usize = 1 + size_of::<Glass>() / 4;

            /// An index below [`Self::KINDS`] that identifies the variant.
            #[inline(always)]
            pub fn kind(&self) -> usize {
                match self {
                    Self::Black => Kind::Black as usize,
                    $(Self::$name(_) => Kind::$name as usize,)+
                }
            }

            /// Calls the visitor with the type that this variant holds, if any.
            #[inline(always)]
            pub fn visit_type(&self, visitor: impl BsdfVisitor) {
                match self {
                    Self::Black => {}
                    $(Self::$name(_) => visitor.visit::<$name>(),)+
                }
            }
        }

        impl Bxdf for Bsdf {
            #[inline(always)]
            fn sample_guided(
                &self,
                wo: Vec3,
                u: [f32; 2],
                u_lobe: impl FnOnce() -> f32,
                guided: GuidedDirection,
            ) -> BsdfSample {
                match self {
                    $(Self::$name(bxdf) $(if $feature.is_on())? => bxdf.sample_guided(wo, u, u_lobe, guided),)+
                    _ => BsdfSample::NONE,
                }
            }

            #[inline(always)]
            fn evaluate(&self, wo: Vec3, wi: Vec3) -> Option<BsdfEval> {
                match self {
                    $(Self::$name(bxdf) $(if $feature.is_on())? => bxdf.evaluate(wo, wi),)+
                    _ => None,
                }
            }

            #[inline(always)]
            fn flags(&self) -> BsdfFlags {
                match self {
                    $(Self::$name(bxdf) $(if $feature.is_on())? => bxdf.flags(),)+
                    _ => BsdfFlags::empty(),
                }
            }
        }
    };
}

bsdfs! {
    Diffuse,
    Mirror,
    Metal if Feature::Metal,
    Glass if Feature::RoughGlass,
    SmoothGlass if Feature::Glass,
    Principled if Feature::Principled,
    Layered if Feature::Layered,
}

impl Bsdf {
    /// The glass, whether it is rough or smooth.
    #[inline(always)]
    pub fn as_glass(&self) -> Option<Glass> {
        match *self {
            Self::Glass(glass) | Self::SmoothGlass(SmoothGlass(glass)) if Feature::Glass.is_on() => Some(glass),
            _ => None,
        }
    }

    /// The metallic-roughness part of a principled BSDF, whether or not it has layers.
    #[inline(always)]
    pub fn as_principled(&self) -> Option<Principled> {
        match *self {
            Self::Principled(principled) if Feature::Principled.is_on() => Some(principled),
            Self::Layered(layered) if Feature::Layered.is_on() => Some(layered.base),
            _ => None,
        }
    }

    /// Whether it has only sharp lobes, so that [photons](crate::photon_map) go on from it.
    #[inline(always)]
    pub fn casts_caustics(&self) -> bool {
        match self {
            Self::Mirror(_) | Self::SmoothGlass(_) => true,
            Self::Metal(Metal { ggx, .. }) | Self::Glass(Glass { ggx, .. }) => ggx.casts_caustics(),
            Self::Principled(principled) => principled.is_metal() & principled.ggx.casts_caustics(),
            Self::Black | Self::Diffuse(_) | Self::Layered(_) => false,
        }
    }

    /// Whether it is a metal that casts caustics, and reflects between these directions by the tail of its lobe. Such light
    /// spreads too thinly for photons, and light sampling finds it well.
    #[inline(always)]
    pub fn reflects_by_tail(&self, normal: Vec3, wo: Vec3, wi: Vec3) -> bool {
        let ggx = match self {
            Self::Metal(metal) if Feature::Metal.is_on() => metal.ggx,
            Self::Principled(principled) if Feature::Principled.is_on() => principled.ggx,
            _ => return false,
        };
        let half = wo + wi;
        let across = cross(half, normal);
        self.casts_caustics() & ggx.is_in_tail(div(dot(across, across), dot(half, half)))
    }

    /// Whether paths are guided at it: it is opaque, and diffuse or rough. The guiding field ignores `wo`, so at a narrow
    /// lobe alone it would add noise.
    #[inline(always)]
    pub fn is_guided(&self) -> bool {
        let flags = self.flags();
        let is_rough = self.as_principled().is_some_and(|principled| principled.ggx.alpha() >= MIN_GUIDED_ALPHA);
        self.is_of_guided_kind()
            & (flags.contains(BsdfFlags::DIFFUSE) | is_rough)
            & !flags.contains(BsdfFlags::TRANSMISSION)
    }

    #[inline(always)]
    pub fn is_of_guided_kind(&self) -> bool {
        matches!(self, Self::Diffuse(_) | Self::Principled(_) | Self::Layered(_))
    }

    /// The colour of the diffuse lobe, or black if there is none.
    #[inline(always)]
    pub(crate) fn diffuse_color(&self) -> Rgb {
        match self {
            Self::Diffuse(diffuse) => diffuse.color,
            _ => self.as_principled().map_or(splat(0.0), |principled| principled.color),
        }
    }

    /// An approximate albedo.
    #[inline(always)]
    pub fn albedo(&self) -> Rgb {
        match *self {
            Self::Black => splat(0.0),
            Self::Diffuse(Diffuse { color })
            | Self::Mirror(Mirror { color })
            | Self::Glass(Glass { tint: color, .. })
            | Self::SmoothGlass(SmoothGlass(Glass { tint: color, .. })) => color,
            Self::Metal(metal) => metal.reflectance(1.0),
            Self::Principled(principled) => {
                lerp(principled.color, splat(1.0), 2.0 * min(principled.f0, 0.5) * (1.0 - principled.metallic))
            }
            Self::Layered(Layered { base, fresnel, .. }) => {
                let dielectric = base.color + mul(fresnel.dielectric, splat(1.0) - base.color);
                lerp(dielectric, fresnel.metal, base.metallic)
            }
        }
    }

    /// Replaces the roughness of every microfacet lobe.
    #[inline(always)]
    pub(crate) fn map_roughness(&mut self, convert: impl Fn(Ggx) -> Ggx) {
        match self {
            Self::Metal(metal) => metal.ggx = convert(metal.ggx),
            Self::Glass(glass) => glass.ggx = convert(glass.ggx),
            Self::Principled(principled) => principled.ggx = convert(principled.ggx),
            Self::Layered(layered) if Feature::Layered.is_on() => {
                layered.base.ggx = convert(layered.base.ggx);
                layered.thin_ggx = convert(layered.thin_ggx);
                layered.coat.ggx = convert(layered.coat.ggx);
            }
            _ => {}
        }
    }

    /// Path regularisation: raises the GGX alpha to at least `alpha`.
    #[inline(always)]
    pub(crate) fn regularize(&mut self, alpha: f32) {
        if let Self::Mirror(Mirror { color }) = *self {
            *self = Self::Principled(Principled::new(color, 1.0, Ggx::SMOOTH, 0.0));
        }
        self.map_roughness(|ggx| ggx.with_min_alpha(alpha));
    }
}
