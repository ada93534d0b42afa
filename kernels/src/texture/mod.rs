//! Images and patterns, and how materials lay them on surfaces.

mod image;
mod lookup;
mod pattern;

pub use lookup::{MapUsage, TextureLookup};
pub use pattern::{Pattern, noise};

use crate::NONE;
use tandem_intrinsics::Buffer;

/// Texels keep the depth that their file had. Channels are packed from the lowest bits on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[repr(u32)]
pub enum Format {
    /// A word for each texel.
    Srgb8,
    /// Three words for each texel.
    Float,
    /// Four texels to a word; linear.
    Grey8,
    Linear8,
    /// Two words for each texel.
    Srgb16,
    Linear16,
    /// Two texels to a word; linear.
    Grey16,
    /// No texels: the words are those of a [`Pattern`].
    Checker,
    Turbulence,
    Marble,
    Wood,
}

impl Format {
    /// It can be read without [`Feature::Maps`](crate::features::Feature::Maps).
    pub fn is_basic(self) -> bool {
        matches!(self, Self::Srgb8 | Self::Float | Self::Grey8)
    }

    #[inline(always)]
    pub fn is_pattern(self) -> bool {
        self as u32 >= Self::Checker as u32
    }
}

/// Texels in rows from the top left. Each further level has half the size, rounded down, and follows the one before.
/// The last word but `n` is then the index of the first texel of level `n + 1`.
#[derive(Clone, Copy, PartialEq)]
#[repr(C)]
pub struct Texture {
    pub words: Buffer<u32>,
    pub width: u32,
    pub height: u32,
    pub format: Format,
    pub levels: u32,
}

/// A texture as a material uses it, at `uv * scale + offset`. A pattern is scaled by the first of `scale`.
#[derive(Clone, Copy, Debug, PartialEq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[repr(C)]
pub struct TextureMap {
    /// Or [`NONE`].
    pub texture: u32,
    pub scale: [f32; 2],
    pub offset: [f32; 2],
    /// That gives a number, where one is wanted: red, green or blue.
    pub channel: u32,
    /// 0, or 1 if it is cast along the shape's three axes, with no need of UVs.
    pub is_triplanar: u32,
    /// Along `u`, and two bits higher along `v`: 0 to repeat, [`Self::CLAMP`] or [`Self::MIRROR`].
    pub wrap: u32,
}

impl TextureMap {
    pub const NONE: Self = Self::of(NONE);
    pub const CLAMP: u32 = 1;
    pub const MIRROR: u32 = 2;

    pub const fn of(texture: u32) -> Self {
        Self { texture, scale: [1.0; 2], offset: [0.0; 2], channel: 0, is_triplanar: 0, wrap: 0 }
    }

    #[inline(always)]
    pub fn is_some(&self) -> bool {
        self.texture != NONE
    }

    /// From the image's top left.
    #[inline(always)]
    fn transform_uv(&self, [u, v]: [f32; 2]) -> [f32; 2] {
        use crate::math::mad;
        [mad(u, self.scale[0], self.offset[0]), -mad(v, self.scale[1], self.offset[1])]
    }

    /// A place that is kept clear of the far edge's texels, in an image of that size.
    #[inline(always)]
    fn apply_wrap(&self, [x, y]: [f32; 2], [width, height]: [u32; 2]) -> [f32; 2] {
        use crate::math::{clamp, div, floor, mad};
        let wrap_axis = |coordinate: f32, wrap: u32, size: u32| {
            let mirrored = 1.0 - (mad(floor(0.5 * coordinate), -2.0, coordinate) - 1.0).abs();
            let half_texel = div(0.5, size as f32);
            if wrap == 0 {
                coordinate
            } else {
                clamp(if wrap == Self::MIRROR { mirrored } else { coordinate }, half_texel, 1.0 - half_texel)
            }
        };
        if self.wrap == 0 {
            [x, y]
        } else {
            [wrap_axis(x, self.wrap & 3, width), -wrap_axis(-y, self.wrap >> 2, height)]
        }
    }
}

#[derive(Clone, Copy)]
#[repr(C)]
pub struct Textures {
    pub all: Buffer<Texture>,
    /// The linear value of each of the 256 sRGB codes.
    pub srgb_to_linear: Buffer<f32>,
}
