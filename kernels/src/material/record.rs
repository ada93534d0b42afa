//! All that a scene says of a material, before its maps are read at a point.

use super::{Bsdf, Ggx, Glass, MediumStack, Principled};
use crate::math::*;
use crate::texture::TextureMap;

/// What a map multiplies.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Input {
    Color,
    Roughness,
    Metallic,
    Specular,
    Transmission,
    Emission,
    /// These two tilt the shading normal.
    Normal,
    Bump,
    /// These two are baked, and are read by a mesh's second UVs. The first is irradiance, times the first of its map's
    /// `scale`; the second is the mean of the directions that it comes from, halved and raised by a half.
    Lightmap,
    LightmapDirection,
}

impl Input {
    pub const COUNT: usize = 10;
    pub const ALL: [Self; Self::COUNT] = [
        Self::Color,
        Self::Roughness,
        Self::Metallic,
        Self::Specular,
        Self::Transmission,
        Self::Emission,
        Self::Normal,
        Self::Bump,
        Self::Lightmap,
        Self::LightmapDirection,
    ];

    #[inline(always)]
    pub const fn bit(self) -> u32 {
        1 << self as u32
    }
}

/// What is inside glass.
#[derive(Clone, Copy, Debug, PartialEq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[repr(C)]
pub struct Medium {
    /// Per unit of distance.
    pub absorption: Rgb,
    pub ior: f32,
    /// Where two overlap, the higher one is there. Two with 0 do not know of each other: each borders on air.
    pub priority: u32,
}

impl Medium {
    pub const AIR: Self = Self { absorption: splat(0.0), ior: 1.0, priority: 0 };
}

#[derive(Clone, Copy, Debug, PartialEq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[repr(C, align(16))]
pub struct Material {
    /// Radiance, from the front.
    pub emission: Rgb,
    pub flags: u32,
    pub bsdf: Bsdf,
    /// Multiplied by `opacity_map`. A ray passes through with the rest of the probability.
    pub opacity: f32,
    /// The bits of the inputs that have maps. A commit sets it.
    pub mapped: u32,
    /// The share of a principled material's dielectric that is glass.
    pub transmission: f32,
    pub maps: [TextureMap; Input::COUNT],
    pub opacity_map: TextureMap,
    pub medium: Medium,
    /// Multiplies the slopes of the normal map; and the height of white in the bump map, over that map's width.
    pub relief: [f32; 2],
}

impl Material {
    pub const VERTEX_COLORS: u32 = 1;
    /// Thin glass. Its `opacity` is 0, which hides it from a traversal, and its `bsdf` is glass.
    pub const THIN_GLASS: u32 = 2;
    /// Over a transparent background, the camera sees only the shadows on it.
    pub const SHADOW_CATCHER: u32 = 4;
    /// It has a map other than a plain image for its colour, by UVs. A commit sets it.
    pub const ADVANCED_TEXTURES: u32 = 8;
    /// The camera sees through its back. Other rays do not, so it still casts a shadow.
    pub const ONE_SIDED: u32 = 16;

    pub const fn new(bsdf: Bsdf) -> Self {
        Self {
            emission: splat(0.0),
            flags: 0,
            bsdf,
            opacity: 1.0,
            mapped: 0,
            transmission: 0.0,
            maps: [TextureMap::NONE; Input::COUNT],
            opacity_map: TextureMap::NONE,
            medium: Medium::AIR,
            relief: [1.0, 0.01],
        }
    }

    pub fn glass(medium: Medium, roughness: f32, tint: Rgb) -> Self {
        let glass = Glass { ior: medium.ior, tint, far_media: MediumStack::AIR, ggx: Ggx::with_roughness(roughness) };
        Self { medium, ..Self::new(Bsdf::Glass(glass)) }
    }

    pub fn thin_glass(ior: f32, tint: Rgb) -> Self {
        Self { flags: Self::THIN_GLASS, opacity: 0.0, ..Self::glass(Medium { ior, ..Medium::AIR }, 0.0, tint) }
    }

    pub fn principled(color: Rgb, metallic: f32, roughness: f32, medium: Medium) -> Self {
        let amplitude = (medium.ior - 1.0) / (medium.ior + 1.0);
        let principled = Principled { color, metallic, ggx: Ggx::with_roughness(roughness), f0: amplitude * amplitude };
        Self { medium, ..Self::new(Bsdf::Principled(principled)) }
    }

    pub fn with_map(mut self, input: Input, map: TextureMap) -> Self {
        self.maps[input as usize] = map;
        self
    }

    #[inline(always)]
    pub fn map(&self, input: Input) -> TextureMap {
        self.maps[input as usize]
    }

    /// The opacity's too.
    pub fn all_maps(&mut self) -> impl Iterator<Item = &mut TextureMap> {
        self.maps.iter_mut().chain([&mut self.opacity_map])
    }

    #[inline(always)]
    pub fn has_flag(&self, flag: u32) -> bool {
        self.flags & flag != 0
    }

    #[inline(always)]
    pub fn emits(&self) -> bool {
        max_component(self.emission) > 0.0
    }

    pub fn is_cutout(&self) -> bool {
        self.opacity < 1.0 || self.opacity_map.is_some()
    }

    /// Whether a ray can be inside it.
    pub fn has_medium(&self) -> bool {
        (matches!(self.bsdf, Bsdf::Glass(_)) && !self.has_flag(Self::THIN_GLASS)) || self.transmission > 0.0
    }
}
