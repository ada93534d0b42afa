//! Texture mappings.

use crate::TextureId;
use tandem_world::Handle;
use tandem_world::description::{TextureBinding, Wrap};

/// A texture, together with how a [`Material`](crate::Material) maps it onto a surface. A plain [`TextureId`] converts
/// to a map with the default settings.
///
/// ```
/// # use tandem::*;
/// let mut scene = Scene::new();
/// let packed = scene.add_texture(Texture::data([1, 1], &[255, 128, 0, 255]))?;
/// let laid = Map::new(packed).scale([4.0, 4.0]).offset([0.5, 0.0]).triplanar();
/// scene.add_material(Material::principled([0.8; 3]).roughness_map(laid.channel(1)).metallic_map(laid.channel(2)))?;
/// # Ok::<(), Error>(())
/// ```
#[derive(Clone, Copy, Debug)]
#[must_use]
pub struct Map(pub(crate) TextureBinding<Handle>);

impl From<TextureId> for Map {
    fn from(texture: TextureId) -> Self {
        Self::new(texture)
    }
}

impl Map {
    /// Creates the default mapping. An image is mapped by UVs. A pattern is evaluated in a space that moves with the
    /// shape, in world units.
    pub fn new(texture: TextureId) -> Self {
        Self(TextureBinding::new(texture.0))
    }

    /// Scales the texture coordinates: an image is sampled at `uv * scale + offset`. A pattern uses the first component
    /// for all three axes.
    pub fn scale(self, scale: [f32; 2]) -> Self {
        Self(TextureBinding { scale, ..self.0 })
    }

    /// Offsets the texture coordinates. See [`scale`](Self::scale).
    pub fn offset(self, offset: [f32; 2]) -> Self {
        Self(TextureBinding { offset, ..self.0 })
    }

    /// Rotates an image's coordinates anticlockwise, after the scale and before the offset.
    pub fn rotation(self, degrees: f32) -> Self {
        Self(TextureBinding { rotation: degrees, ..self.0 })
    }

    /// Sets what an image shows beyond its edges, along `u` and along `v`.
    pub fn wrap(self, wrap: [Wrap; 2]) -> Self {
        Self(TextureBinding { wrap, ..self.0 })
    }

    /// Shows an image's texels as sharp squares, instead of interpolating them.
    pub fn nearest(self) -> Self {
        Self(TextureBinding { is_nearest: true, ..self.0 })
    }

    /// Selects one of a loaded model's UV sets, counted from 0. A mesh that has no such set uses its first.
    pub fn uv_set(self, uv_set: u32) -> Self {
        Self(TextureBinding { uv_set, ..self.0 })
    }

    /// Selects the channel for a scalar input such as roughness: 0 for red (the default), 1 for green or 2 for blue.
    pub fn channel(self, channel: u32) -> Self {
        Self(TextureBinding { channel, ..self.0 })
    }

    /// Uses triplanar mapping, which needs no UVs. The image is projected along the shape's three axes, and repeats
    /// once per world unit.
    pub fn triplanar(self) -> Self {
        Self(TextureBinding { is_triplanar: true, ..self.0 })
    }
}
