//! How a texture is bound to an input of a material.

use super::Input;
use crate::description::Range;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Wrap {
    #[default]
    Repeat,
    Clamp,
    Mirror,
}

/// A texture, and how it is mapped onto a surface. An image is read at `uv * scale + offset`, and a pattern is scaled by
/// `scale[0]`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct TextureBinding<T = u32> {
    pub texture: T,
    pub scale: [f32; 2],
    pub offset: [f32; 2],
    /// The channel that a scalar input reads: 0, 1 or 2 for red, green or blue.
    pub channel: u32,
    /// Whether it is projected along the three object-space axes, instead of by UVs.
    pub is_triplanar: bool,
    /// Whether it is read with the mesh's second UVs, if there are any.
    pub uses_second_uvs: bool,
    /// For `u` and `v`.
    pub wrap: [Wrap; 2],
}

impl<T> TextureBinding<T> {
    pub fn new(texture: T) -> Self {
        Self {
            texture,
            scale: [1.0; 2],
            offset: [0.0; 2],
            channel: 0,
            is_triplanar: false,
            uses_second_uvs: false,
            wrap: [Wrap::Repeat; 2],
        }
    }

    /// The same mapping of another texture.
    pub fn with_texture<U>(&self, texture: U) -> TextureBinding<U> {
        let &Self { scale, offset, channel, is_triplanar, uses_second_uvs, wrap, .. } = self;
        TextureBinding { texture, scale, offset, channel, is_triplanar, uses_second_uvs, wrap }
    }

    /// Checks that it can drive `input`.
    pub fn check(&self, input: Input, is_pattern: bool) -> Result<(), String> {
        for number in [self.scale, self.offset].as_flattened() {
            Range::ANY.check(f64::from(*number)).map_err(|why| format!("a texture's scale or offset: {why}"))?;
        }
        Range::integers(0, 2).check(self.channel.into()).map_err(|why| format!("`channel`: {why}"))?;
        match input {
            Input::Opacity if is_pattern || self.is_triplanar => {
                Err("an opacity is an image that is laid by UVs".into())
            }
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
