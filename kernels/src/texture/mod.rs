//! Textures (images and procedural patterns), and how materials map them onto surfaces.

mod image;
mod lookup;
mod pattern;

pub use lookup::{MapUsage, TextureLookup};
pub use pattern::{Pattern, noise};

use crate::NONE;
use tandem_intrinsics::Buffer;

/// Texel formats. Images keep the bit depth of their file, and channels are packed from the lowest bits up.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[repr(u32)]
pub enum Format {
    /// One word per texel.
    Srgb8,
    /// Three words per texel.
    Float,
    /// Four texels per word; linear.
    Grey8,
    Linear8,
    /// Two words per texel.
    Srgb16,
    Linear16,
    /// Two texels per word; linear.
    Grey16,
    /// Like the other [patterns](Self::is_pattern), it has no texels: its words encode a [`Pattern`].
    Checker,
    Turbulence,
    Marble,
    Wood,
}

impl Format {
    /// Whether it can be read without [`Feature::AdvancedTextures`](crate::features::Feature::AdvancedTextures).
    pub fn is_basic(self) -> bool {
        matches!(self, Self::Srgb8 | Self::Float | Self::Grey8)
    }

    #[inline(always)]
    pub fn is_pattern(self) -> bool {
        matches!(self, Self::Checker | Self::Turbulence | Self::Marble | Self::Wood)
    }
}

/// Texels are in row-major order from the top left. Mip levels follow one another, each half the size of the last,
/// rounded down. For `n >= 1`, `words[len - n]` is the index of the first texel of level `n`.
#[derive(Clone, Copy, PartialEq)]
#[repr(C)]
pub struct Texture<'a> {
    pub words: Buffer<'a, u32>,
    pub width: u32,
    pub height: u32,
    pub format: Format,
    pub levels: u32,
}

/// A texture as a material uses it, looked up at `uv * scale + offset`. A pattern is scaled by `scale[0]`.
#[derive(Clone, Copy, Debug, PartialEq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[repr(C)]
pub struct TextureMap {
    /// Texture index, or [`NONE`].
    pub texture: u32,
    pub scale: [f32; 2],
    pub offset: [f32; 2],
    /// The channel that scalar inputs read: 0, 1 or 2 for red, green or blue.
    pub channel: u32,
    /// 0 for the first UVs, [`Self::TRIPLANAR`] or [`Self::SECOND_UVS`].
    pub projection: u32,
    /// Wrap modes, for `u` in bits 0-1 and for `v` in bits 2-3: 0 to repeat, [`Self::CLAMP`] or [`Self::MIRROR`].
    pub wrap: u32,
}

impl TextureMap {
    pub const NONE: Self = Self::of(NONE);
    pub const CLAMP: u32 = 1;
    pub const MIRROR: u32 = 2;
    /// Projected along the three object-space axes.
    pub const TRIPLANAR: u32 = 1;
    pub const SECOND_UVS: u32 = 2;

    pub const fn of(texture: u32) -> Self {
        Self { texture, scale: [1.0; 2], offset: [0.0; 2], channel: 0, projection: 0, wrap: 0 }
    }

    #[inline(always)]
    pub fn is_some(&self) -> bool {
        self.texture != NONE
    }

    /// Applies the scale and offset, and flips `v`, since images start at the top left.
    #[inline(always)]
    fn transform_uv(&self, [u, v]: [f32; 2]) -> [f32; 2] {
        use crate::math::mad;
        [mad(u, self.scale[0], self.offset[0]), -mad(v, self.scale[1], self.offset[1])]
    }

    /// The index of the texel at `uv`, in an image of this size.
    pub fn texel_at(&self, uv: [f32; 2], size @ [width, height]: [u32; 2]) -> usize {
        use crate::math::{floor, floor_index};
        let [x, y] = self.apply_wrap(self.transform_uv(uv), size);
        let index =
            |coordinate: f32, size: u32| floor_index((coordinate - floor(coordinate)) * size as f32, size) as usize;
        index(y, height) * width as usize + index(x, width)
    }

    /// Applies the clamp and mirror modes for an image of this size. The result stays half a texel inside the edges, so
    /// that filtering does not wrap around.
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
pub struct Textures<'a> {
    pub all: Buffer<'a, Texture<'a>>,
    /// The linear value of each of the 256 sRGB codes.
    pub srgb_to_linear: Buffer<'a, f32>,
}
