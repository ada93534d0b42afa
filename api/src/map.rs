//! Texture mappings.

use crate::check;
use crate::{Error, Result, TextureId};
use tandem_kernels::texture as kernel;
use tandem_world::World;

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
pub struct Map {
    texture: TextureId,
    mapping: kernel::TextureMap,
}

/// The kinds of texture that a material input accepts.
#[derive(Clone, Copy)]
pub(crate) enum MapSource {
    ImageOnly,
    ImageOrPattern,
}

impl From<TextureId> for Map {
    fn from(texture: TextureId) -> Self {
        Self::new(texture)
    }
}

impl Map {
    /// Creates the default mapping. An image is mapped by UVs. A pattern is evaluated in a space that moves with the
    /// shape, in world units.
    pub fn new(texture: TextureId) -> Self {
        Self { texture, mapping: kernel::TextureMap::NONE }
    }

    /// Scales the texture coordinates: an image is sampled at `uv * scale + offset`. A pattern uses the first component
    /// for all three axes.
    pub fn scale(self, scale: [f32; 2]) -> Self {
        Self { mapping: kernel::TextureMap { scale, ..self.mapping }, ..self }
    }

    /// Offsets the texture coordinates. See [`scale`](Self::scale).
    pub fn offset(self, offset: [f32; 2]) -> Self {
        Self { mapping: kernel::TextureMap { offset, ..self.mapping }, ..self }
    }

    /// Selects the channel for a scalar input such as roughness: 0 for red (the default), 1 for green or 2 for blue.
    pub fn channel(self, channel: u32) -> Self {
        Self { mapping: kernel::TextureMap { channel, ..self.mapping }, ..self }
    }

    /// Uses triplanar mapping, which needs no UVs. The image is projected along the shape's three axes, and repeats
    /// once per world unit.
    pub fn triplanar(self) -> Self {
        Self { mapping: kernel::TextureMap { is_triplanar: 1, ..self.mapping }, ..self }
    }

    pub(crate) fn resolve(self, world: &World, map_source: MapSource) -> Result<kernel::TextureMap> {
        check::numbers(
            "a map's scale or offset",
            [self.mapping.scale, self.mapping.offset].as_flattened(),
            check::ANY,
        )?;
        check::count("a channel", self.mapping.channel, 0..=2)?;
        let index = match map_source {
            MapSource::ImageOnly => world.image(self.texture.0).map(|entry| entry.0),
            MapSource::ImageOrPattern => world.texture_index(self.texture.0),
        };
        Ok(kernel::TextureMap { texture: index.map_err(Error::edit)?, ..self.mapping })
    }
}
