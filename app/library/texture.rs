use super::check;
use crate::{Error, Result, Scene};
use std::path::Path;
use tandem_tiles::TextureData;
use tandem_world::{Handle, images};

/// A texture in a [`Scene`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct TextureId(pub(crate) Handle);

/// Texels in the caller's memory, in rows from the top left, for a [`Scene`] to copy. Textures repeat.
///
/// ```
/// # use tandem::*;
/// let mut scene = Scene::new();
/// let (dark, light) = ([40, 40, 40, 255], [220, 220, 220, 255]);
/// let checks = scene.add_texture(Texture::rgba([2, 2], [dark, light, light, dark].as_flattened()))?;
/// let floor = scene.add_material(Material::diffuse([1.0; 3]).texture(checks))?;
/// # Ok::<(), Error>(())
/// ```
#[derive(Clone, Copy, Debug)]
#[must_use]
pub struct Texture<'a> {
    size: [u32; 2],
    texels: Texels<'a>,
}

#[derive(Clone, Copy, Debug)]
enum Texels<'a> {
    Rgba(&'a [u8]),
    Linear(&'a [[f32; 3]]),
    Mask(&'a [u8]),
}

impl<'a> Texture<'a> {
    /// Four bytes for each texel: sRGB red, green and blue, and an alpha that is ignored.
    pub fn rgba(size: [u32; 2], bytes: &'a [u8]) -> Self {
        Self { size, texels: Texels::Rgba(bytes) }
    }

    /// Linear colours, which may be above 1, as a sky needs.
    pub fn linear(size: [u32; 2], texels: &'a [[f32; 3]]) -> Self {
        Self { size, texels: Texels::Linear(texels) }
    }

    /// A byte for each texel, linear from 0 to 255, as [`Material::opacity_map`](crate::Material::opacity_map) needs.
    pub fn mask(size: [u32; 2], levels: &'a [u8]) -> Self {
        Self { size, texels: Texels::Mask(levels) }
    }

    fn data(self) -> Result<TextureData> {
        let (count, [width, height]) = (check::size(self.size)?, self.size);
        Ok(match self.texels {
            Texels::Rgba(bytes) => {
                check::length("bytes, four for each texel", bytes.len(), 4 * count)?;
                images::from_srgb(width, height, bytes.as_chunks().0.iter().map(|&[r, g, b, _]| [r, g, b]))
            }
            Texels::Linear(texels) => {
                check::length("texels", texels.len(), count)?;
                check::numbers("a texel's colour", texels.as_flattened(), check::NOT_NEGATIVE)?;
                images::from_floats(width, height, texels.as_flattened().iter().copied())
            }
            Texels::Mask(levels) => {
                check::length("texels", levels.len(), count)?;
                images::from_levels(width, height, levels.into())
            }
        })
    }
}

/// # Textures
impl Scene {
    /// Adds a texture for materials or the sky to use. See [`Texture`].
    pub fn add_texture(&mut self, texture: Texture<'_>) -> Result<TextureId> {
        Ok(TextureId(self.world.add_texture(texture.data()?)))
    }

    /// Adds the colours of a TGA, PNG, JPEG, BMP, GIF, HDR or EXR file.
    ///
    /// ```
    /// # use tandem::*;
    /// # let mut scene = Scene::new();
    /// let poster = scene.load_texture("docs/dusk.jpg")?;
    /// scene.remove_texture(poster)?;
    /// # Ok::<(), Error>(())
    /// ```
    pub fn load_texture(&mut self, path: impl AsRef<Path>) -> Result<TextureId> {
        Ok(TextureId(self.world.add_texture(images::load(path.as_ref()).map_err(Error::file)?)))
    }

    /// Replaces a texture's texels, wherever it is used.
    ///
    /// ```
    /// # use tandem::*;
    /// # let (mut scene, mut seen) = (Scene::new(), [[0.0; 3]]);
    /// let video = scene.add_texture(Texture::linear([1, 1], &[[0.0; 3]]))?;
    /// scene.set_sky(Sky::image(video, 1.0, 0.0))?;
    /// # let mut renderer = Renderer::new(Options::new())?;
    /// # renderer.render(&mut scene, Frame::new([1, 1]), Output::new([1, 1]))?;
    /// scene.set_texture(video, Texture::linear([2, 1], &[[0.5; 3]; 2]))?;
    /// # renderer.render(&mut scene, Frame::new([1, 1]), Output::new([1, 1]).radiance(&mut seen))?;
    /// # assert!((seen[0][0] - 0.5).abs() < 1e-5);
    /// # Ok::<(), Error>(())
    /// ```
    pub fn set_texture(&mut self, texture: TextureId, new: Texture<'_>) -> Result<()> {
        self.world.set_texture(texture.0, new.data()?).map_err(Error::edit)
    }

    /// Frees a texture that neither a material nor the sky uses.
    pub fn remove_texture(&mut self, texture: TextureId) -> Result<()> {
        self.world.remove_texture(texture.0).map_err(Error::edit)
    }
}
