//! All that a scene says of a material, before its maps are read at a point.

use super::{Bsdf, Ggx, Glass, Media, Principled};
use crate::math::*;
use crate::texture::Map;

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
    Normals,
    Heights,
    /// These two are baked, and are read by a mesh's second UVs. The first is irradiance, times the first of its map's
    /// `scale`; the second is the mean of the directions that it comes from, halved and raised by a half.
    Light,
    LightDirection,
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
        Self::Normals,
        Self::Heights,
        Self::Light,
        Self::LightDirection,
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
    pub maps: [Map; Input::COUNT],
    pub opacity_map: Map,
    pub medium: Medium,
    /// Multiplies the slopes of the normal map; and the height of white in the bump map, over that map's width.
    pub relief: [f32; 2],
}

impl Material {
    pub const VERTEX_COLORS: u32 = 1;
    /// Thin glass. Its `opacity` is 0, which hides it from a traversal, and its `bsdf` is glass.
    pub const PANE: u32 = 2;
    /// Over a transparent background, the camera sees only the shadows on it.
    pub const CATCHER: u32 = 4;
    /// It has a map other than a plain image for its colour, by UVs. A commit sets it.
    pub const DRESSED: u32 = 8;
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
            maps: [Map::NONE; Input::COUNT],
            opacity_map: Map::NONE,
            medium: Medium::AIR,
            relief: [1.0, 0.01],
        }
    }

    pub fn glass(medium: Medium, roughness: f32, tint: Rgb) -> Self {
        let glass = Glass { ior: medium.ior, tint, beyond: Media::AIR, ggx: Ggx::with_roughness(roughness) };
        Self { medium, ..Self::new(Bsdf::Glass(glass)) }
    }

    pub fn pane(ior: f32, tint: Rgb) -> Self {
        Self { flags: Self::PANE, opacity: 0.0, ..Self::glass(Medium { ior, ..Medium::AIR }, 0.0, tint) }
    }

    pub fn principled(color: Rgb, metallic: f32, roughness: f32, medium: Medium) -> Self {
        let amplitude = (medium.ior - 1.0) / (medium.ior + 1.0);
        let surface = Principled { color, metallic, ggx: Ggx::with_roughness(roughness), f0: amplitude * amplitude };
        Self { medium, ..Self::new(Bsdf::Principled(surface)) }
    }

    pub fn with_map(mut self, input: Input, map: Map) -> Self {
        self.maps[input as usize] = map;
        self
    }

    #[inline(always)]
    pub fn map(&self, input: Input) -> Map {
        self.maps[input as usize]
    }

    /// The opacity's too.
    pub fn all_maps(&mut self) -> impl Iterator<Item = &mut Map> {
        self.maps.iter_mut().chain([&mut self.opacity_map])
    }

    #[inline(always)]
    pub fn is(&self, flag: u32) -> bool {
        self.flags & flag != 0
    }

    #[inline(always)]
    pub fn emits(&self) -> bool {
        largest(self.emission) > 0.0
    }

    pub fn is_cutout(&self) -> bool {
        self.opacity < 1.0 || self.opacity_map.is_some()
    }

    /// Whether a ray can be inside it.
    pub fn has_inside(&self) -> bool {
        (matches!(self.bsdf, Bsdf::Glass(_)) && !self.is(Self::PANE)) || self.transmission > 0.0
    }
}
