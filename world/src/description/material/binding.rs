//! How a texture is bound to an input of a material.

use super::Input;
use crate::description::Range;
use crate::limits::UV_SETS;
use crate::texture::{Format, TextureData};
use tandem_kernels::texture::TextureMap;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum TextureKind {
    Image,
    Pattern,
    Grid,
    Graph,
}

impl TextureKind {
    pub fn of(texture: &TextureData) -> Self {
        match texture.format {
            format if format.is_image() => Self::Image,
            format if format.is_pattern() => Self::Pattern,
            Format::Graph => Self::Graph,
            _ => Self::Grid,
        }
    }
}

/// What an image shows beyond its edges.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Wrap {
    /// Itself again. This is the default.
    #[default]
    Repeat,
    /// The texels at its edge.
    Clamp,
    /// Its mirror image.
    Mirror,
}

/// The kernels' [`TextureMap::sampler`].
pub(crate) fn sampler(wrap: [Wrap; 2], is_nearest: bool) -> u16 {
    let [wrap_u, wrap_v] = wrap.map(|wrap| match wrap {
        Wrap::Repeat => 0,
        Wrap::Clamp => TextureMap::CLAMP,
        Wrap::Mirror => TextureMap::MIRROR,
    });
    wrap_u | wrap_v << 2 | if is_nearest { TextureMap::NEAREST } else { 0 }
}

/// A texture, and how it is mapped onto a surface. An image is read at `rotate(uv * scale) + offset`, and a pattern is scaled by
/// `scale[0]`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct TextureBinding<T = u32> {
    pub texture: T,
    pub scale: [f32; 2],
    /// Anticlockwise, in degrees.
    pub rotation: f32,
    pub offset: [f32; 2],
    /// The channel that a scalar input reads: 0, 1 or 2 for red, green or blue.
    pub channel: u32,
    /// Whether it is projected along the three object-space axes, instead of by UVs. For a shader graph it means only that
    /// the mesh needs no tangents.
    pub is_triplanar: bool,
    /// The index of the UV set that it is read with. A mesh that has no such set uses its first.
    pub uv_set: u32,
    /// For `u` and `v`.
    pub wrap: [Wrap; 2],
    /// Whether texels are sharp squares, rather than interpolated.
    pub is_nearest: bool,
}

impl<T> TextureBinding<T> {
    pub fn new(texture: T) -> Self {
        Self {
            texture,
            scale: [1.0; 2],
            rotation: 0.0,
            offset: [0.0; 2],
            channel: 0,
            is_triplanar: false,
            uv_set: 0,
            wrap: [Wrap::Repeat; 2],
            is_nearest: false,
        }
    }

    /// The same mapping of another texture.
    pub fn with_texture<U>(&self, texture: U) -> TextureBinding<U> {
        let &Self { scale, rotation, offset, channel, is_triplanar, uv_set, wrap, is_nearest, .. } = self;
        TextureBinding { texture, scale, rotation, offset, channel, is_triplanar, uv_set, wrap, is_nearest }
    }

    /// Checks that it can drive `input`.
    pub fn check(&self, input: Input, kind: TextureKind) -> Result<(), String> {
        let is_pattern = kind == TextureKind::Pattern;
        for number in [self.scale, self.offset].as_flattened().iter().chain([&self.rotation]) {
            Range::ANY
                .check(f64::from(*number))
                .map_err(|why| format!("a texture's scale, rotation or offset: {why}"))?;
        }
        Range::integers(0, 2).check(self.channel.into()).map_err(|why| format!("`channel`: {why}"))?;
        Range::integers(0, UV_SETS as u32 - 1).check(self.uv_set.into()).map_err(|why| format!("`uv_set`: {why}"))?;
        match input {
            Input::Bump if kind == TextureKind::Graph => {
                Err("a graph cannot be a `bump_texture`; make it a `normal_texture` that uses `Gradient`".into())
            }
            _ if kind == TextureKind::Graph => Ok(()),
            _ if input.is_volumetric() && kind == TextureKind::Image => {
                Err("a volume's texture is a grid or a pattern, not an image".into())
            }
            _ if !input.is_volumetric() && kind == TextureKind::Grid => {
                Err("a grid can only be a volume's density or temperature".into())
            }
            Input::Opacity if is_pattern || self.is_triplanar => {
                Err("an opacity is an image that is laid by UVs".into())
            }
            Input::Opacity if self.uv_set != 0 => Err("an opacity is laid by the first UV set".into()),
            Input::Opacity if self.channel != 0 => {
                Err("an opacity is its image's alpha or grey level, not a `channel`".into())
            }
            Input::Normal | Input::CoatNormal if is_pattern => {
                Err("a pattern has no normals; it can be a `bump_texture`".into())
            }
            _ => Ok(()),
        }
    }
}
