//! Textures (images and procedural patterns), and how materials map them onto surfaces.

mod image;
mod lookup;
mod pattern;

pub(crate) use image::neighbours;
pub(crate) use lookup::normal_map_slopes;
pub use lookup::{MapUsage, TextureLookup};
pub use pattern::{Pattern, noise};

use crate::NONE;
use crate::features::Feature;
use crate::math::{clamp, div, floor, floor_index, mad};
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
    /// A [voxel grid](crate::volume::grid), which only a volume can use.
    Grid,
    /// The code of a [shader graph](crate::shader_graph).
    Graph,
}

impl Format {
    /// Whether it can be read without [`Feature::AdvancedTextures`].
    pub fn is_basic(self) -> bool {
        matches!(self, Self::Srgb8 | Self::Float | Self::Grey8)
    }

    #[inline(always)]
    pub fn is_pattern(self) -> bool {
        matches!(self, Self::Checker | Self::Turbulence | Self::Marble | Self::Wood)
    }

    pub fn is_image(self) -> bool {
        !self.is_pattern() && !matches!(self, Self::Grid | Self::Graph)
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

/// A texture as a material uses it, looked up at `uv * scale + vu * shear + offset`. A pattern is scaled by `scale[0]`.
#[derive(Clone, Copy, Debug, PartialEq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[repr(C)]
pub struct TextureMap {
    /// Texture index, or [`NONE`].
    pub texture: u32,
    pub scale: [f32; 2],
    pub offset: [f32; 2],
    /// The off-diagonal terms, which a rotation gives.
    pub shear: [f32; 2],
    /// The channel that scalar inputs read: 0, 1 or 2 for red, green or blue.
    pub channel: u8,
    /// The index of a UV set, or [`Self::TRIPLANAR`] or [`Self::GRAPH`].
    pub projection: u8,
    /// Wrap modes, for `u` in bits 0-1 and for `v` in bits 2-3: 0 to repeat, [`Self::CLAMP`] or [`Self::MIRROR`]. It may
    /// also have [`Self::NEAREST`].
    pub sampler: u16,
}

impl TextureMap {
    pub const NONE: Self = Self::of(NONE);
    pub const CLAMP: u16 = 1;
    pub const MIRROR: u16 = 2;
    /// Texels are not interpolated.
    pub const NEAREST: u16 = 16;
    /// Projected along the three object-space axes.
    pub const TRIPLANAR: u8 = u8::MAX;
    /// The texture is a shader graph, which maps itself.
    pub const GRAPH: u8 = u8::MAX - 1;

    pub const fn of(texture: u32) -> Self {
        Self { texture, scale: [1.0; 2], offset: [0.0; 2], shear: [0.0; 2], channel: 0, projection: 0, sampler: 0 }
    }

    #[inline(always)]
    pub fn is_some(&self) -> bool {
        self.texture != NONE
    }

    /// Whether it can be read without [`Feature::AdvancedTextures`], given an image in a basic format.
    pub fn is_basic(&self) -> bool {
        self.shear == [0.0; 2] && self.projection == 0 && self.sampler == 0
    }

    /// The factor by which the transform scales areas. It is negative if it mirrors.
    #[inline(always)]
    pub fn determinant(&self) -> f32 {
        self.scale[0] * self.scale[1] - self.shear[0] * self.shear[1]
    }

    /// Applies the scale and offset of a [basic](Self::is_basic) map, and flips `v`, since images start at the top left.
    #[inline(always)]
    fn scale_uv(&self, [u, v]: [f32; 2]) -> [f32; 2] {
        [mad(u, self.scale[0], self.offset[0]), -mad(v, self.scale[1], self.offset[1])]
    }

    /// [`Self::scale_uv`] for any map.
    #[inline(always)]
    fn transform_uv(&self, uv @ [u, v]: [f32; 2]) -> [f32; 2] {
        let [x, y] = self.scale_uv(uv);
        if Feature::AdvancedTextures.is_on() { [mad(v, self.shear[0], x), mad(-u, self.shear[1], y)] } else { [x, y] }
    }

    /// The index of the texel at `uv`, in an image of this size.
    pub fn texel_at(&self, uv: [f32; 2], size @ [width, height]: [u32; 2]) -> usize {
        let [x, y] = self.apply_sampler(self.transform_uv(uv), size);
        let index =
            |coordinate: f32, size: u32| floor_index((coordinate - floor(coordinate)) * size as f32, size) as usize;
        index(y, height) * width as usize + index(x, width)
    }

    /// Applies the sampler for an image of this size. A clamped or mirrored result stays half a texel inside the edges, so
    /// that filtering does not wrap around.
    #[inline(always)]
    fn apply_sampler(&self, [x, y]: [f32; 2], [width, height]: [u32; 2]) -> [f32; 2] {
        let sample_axis = |coordinate: f32, wrap: u16, size: u32| {
            let mirrored = 1.0 - (mad(floor(0.5 * coordinate), -2.0, coordinate) - 1.0).abs();
            let half_texel = div(0.5, size as f32);
            let wrapped = if wrap == 0 {
                coordinate
            } else {
                clamp(if wrap == Self::MIRROR { mirrored } else { coordinate }, half_texel, 1.0 - half_texel)
            };
            let texel_centre = mad(floor(wrapped * size as f32), 2.0, 1.0) * half_texel;
            if self.sampler & Self::NEAREST == 0 { wrapped } else { texel_centre }
        };
        if self.sampler == 0 {
            [x, y]
        } else {
            [sample_axis(x, self.sampler & 3, width), -sample_axis(-y, self.sampler >> 2 & 3, height)]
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
