//! The closed set of BSDFs, and dispatch over it.

use super::{BsdfEval, BsdfFlags, BsdfSample, Bxdf, Diffuse, Ggx, Glass, Metal, Mirror, Principled};
use crate::features::Feature;
use crate::indexed_enum::indexed_enum;
use crate::math::*;
use bytemuck::{Pod, Zeroable};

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
        pub enum Bsdf {
            /// Absorbs all light.
            Black,
            $($name($name),)+
        }

        indexed_enum! {
            enum Kind { Black, $($name,)+ }
        }

        $(impl From<$name> for Bsdf {
            #[inline(always)]
            fn from(bxdf: $name) -> Self {
                Self::$name(bxdf)
            }
        })+

        impl Bsdf {
            pub const KINDS: usize = Kind::COUNT;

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
            fn sample(&self, wo: Vec3, u: [f32; 2], u_lobe: impl FnOnce() -> f32) -> Option<BsdfSample> {
                match self {
                    $(Self::$name(bxdf) $(if $feature.is_on())? => bxdf.sample(wo, u, u_lobe),)+
                    _ => None,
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
    Glass if Feature::Glass,
    Principled if Feature::Principled,
}

impl Bsdf {
    /// The colour of the diffuse lobe, or black if there is none.
    #[inline(always)]
    pub(crate) fn diffuse_color(&self) -> Rgb {
        match self {
            Self::Diffuse(diffuse) => diffuse.color,
            Self::Principled(principled) if Feature::Principled.is_on() => principled.color,
            _ => splat(0.0),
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
                *self = Self::Principled(Principled::metal(color, ggx));
            }
            Self::Metal(metal) => metal.ggx = metal.ggx.with_min_alpha(alpha),
            Self::Glass(glass) => glass.ggx = glass.ggx.with_min_alpha(alpha),
            Self::Principled(principled) => principled.ggx = principled.ggx.with_min_alpha(alpha),
        }
    }
}
