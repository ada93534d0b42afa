use super::check;
use crate::{Error, Result, TextureId};
use tandem_kernels::texture as kernel;
use tandem_world::World;

/// A texture as a [`Material`](crate::Material) lays it on a surface. A [`TextureId`] alone is laid by UVs as it is.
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

impl From<TextureId> for Map {
    fn from(texture: TextureId) -> Self {
        Self::new(texture)
    }
}

impl Map {
    /// By UVs; or if it is a pattern, in a space that moves with the shape and has the world's units.
    pub fn new(texture: TextureId) -> Self {
        Self { texture, mapping: kernel::TextureMap::NONE }
    }

    /// An image is read at uv × `scale` + offset. A pattern takes the first for all three axes.
    pub fn scale(self, scale: [f32; 2]) -> Self {
        Self { mapping: kernel::TextureMap { scale, ..self.mapping }, ..self }
    }

    /// See [`scale`](Self::scale).
    pub fn offset(self, offset: [f32; 2]) -> Self {
        Self { mapping: kernel::TextureMap { offset, ..self.mapping }, ..self }
    }

    /// That gives a number, such as a roughness: 0 (the default) for red, 1 for green or 2 for blue.
    pub fn channel(self, channel: u32) -> Self {
        Self { mapping: kernel::TextureMap { channel, ..self.mapping }, ..self }
    }

    /// Casts an image along the shape's three axes, once for each unit of the world, with no need of UVs.
    pub fn triplanar(self) -> Self {
        Self { mapping: kernel::TextureMap { is_triplanar: 1, ..self.mapping }, ..self }
    }

    pub(crate) fn resolve(self, world: &World, needs_image: bool) -> Result<kernel::TextureMap> {
        check::numbers(
            "a map's scale or offset",
            [self.mapping.scale, self.mapping.offset].as_flattened(),
            check::ANY,
        )?;
        check::count("a channel", self.mapping.channel, 0..=2)?;
        let index = if needs_image {
            world.image(self.texture.0).map(|entry| entry.0)
        } else {
            world.texture_index(self.texture.0)
        };
        Ok(kernel::TextureMap { texture: index.map_err(Error::edit)?, ..self.mapping })
    }
}
