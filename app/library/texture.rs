use super::check;
use crate::{Error, Result, Scene};
use std::path::Path;
use tandem_kernels::texture::{Format, Pattern};
use tandem_tiles::TextureData;
use tandem_world::images::Role;
use tandem_world::materials::default_pattern;
use tandem_world::{Handle, limits};

/// A texture in a [`Scene`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct TextureId(pub(crate) Handle);

/// Texels in the caller's memory, in rows from the top left, for a [`Scene`] to copy; or a pattern that fills space.
/// Images repeat.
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
    noise: Option<(u32, f32)>,
}

#[derive(Clone, Copy, Debug)]
enum Texels<'a> {
    Rgba(&'a [u8], Format),
    Linear(&'a [[f32; 3]]),
    Mask(&'a [u8]),
    Pattern(Format, [[f32; 3]; 2]),
}

impl<'a> Texture<'a> {
    /// Four bytes for each texel: sRGB red, green and blue, and an alpha that is ignored.
    pub fn rgba(size: [u32; 2], bytes: &'a [u8]) -> Self {
        Self { size, texels: Texels::Rgba(bytes, Format::Srgb8), noise: None }
    }

    /// The same, not decoded: for normals, roughness and other numbers.
    pub fn data(size: [u32; 2], bytes: &'a [u8]) -> Self {
        Self { size, texels: Texels::Rgba(bytes, Format::Linear8), noise: None }
    }

    /// Linear colours, which may be above 1, as a sky needs.
    pub fn linear(size: [u32; 2], texels: &'a [[f32; 3]]) -> Self {
        Self { size, texels: Texels::Linear(texels), noise: None }
    }

    /// A byte for each texel, linear from 0 to 255, as [`Material::opacity_map`](crate::Material::opacity_map) needs.
    pub fn mask(size: [u32; 2], levels: &'a [u8]) -> Self {
        Self { size, texels: Texels::Mask(levels), noise: None }
    }

    fn pattern(format: Format, colors: [[f32; 3]; 2]) -> Self {
        Self { size: [1, 1], texels: Texels::Pattern(format, colors), noise: None }
    }

    /// Unit cubes of two colours.
    pub fn checker(colors: [[f32; 3]; 2]) -> Self {
        Self::pattern(Format::Checker, colors)
    }

    /// Fractal turbulence, from the first colour to the second.
    pub fn turbulence(colors: [[f32; 3]; 2]) -> Self {
        Self::pattern(Format::Turbulence, colors)
    }

    /// Veins of the second colour, across X.
    pub fn marble(colors: [[f32; 3]; 2]) -> Self {
        Self::pattern(Format::Marble, colors)
    }

    /// Rings about Y, which darken to the second colour.
    pub fn wood(colors: [[f32; 3]; 2]) -> Self {
        Self::pattern(Format::Wood, colors)
    }

    /// A pattern's octaves of noise, up to 12, and how far they bend its veins or rings.
    pub fn noise(self, octaves: u32, distortion: f32) -> Self {
        Self { noise: Some((octaves, distortion)), ..self }
    }

    fn resolve(self) -> Result<TextureData> {
        let (texel_count, size @ [width, _]) = (check::size(self.size)?, self.size);
        Ok(match self.texels {
            Texels::Rgba(bytes, format) => {
                check::length("bytes, four for each texel", bytes.len(), 4 * texel_count)?;
                TextureData::new(size, format, bytes)
            }
            Texels::Linear(texels) => {
                check::length("texels", texels.len(), texel_count)?;
                check::numbers("a texel's colour", texels.as_flattened(), check::NON_NEGATIVE)?;
                TextureData::from_fn(size, Format::Float, |x, y| texels[(y * width + x) as usize].into())
            }
            Texels::Mask(levels) => {
                check::length("texels", levels.len(), texel_count)?;
                TextureData::new(size, Format::Grey8, levels)
            }
            Texels::Pattern(format, [first, second]) => {
                let defaults = default_pattern(format);
                let (octaves, distortion) = self.noise.unwrap_or((defaults.octaves, defaults.distortion));
                check::count("a number of octaves", octaves, 0..=limits::OCTAVES)?;
                check::number("a distortion", distortion, check::ANY)?;
                let colors = [check::color("a colour", first)?, check::color("a colour", second)?];
                TextureData::pattern(format, &Pattern { colors, octaves, distortion })
            }
        })
    }
}

/// # Textures
impl Scene {
    /// Adds a texture for materials or the sky to use. See [`Texture`].
    pub fn add_texture(&mut self, texture: Texture<'_>) -> Result<TextureId> {
        Ok(TextureId(self.world.add_texture(texture.resolve()?)))
    }

    /// Adds the colours of a TGA, PNG, JPEG, BMP, GIF, HDR or EXR file.
    ///
    /// ```
    /// # use tandem::*;
    /// # let mut scene = Scene::new();
    /// let poster = scene.load_texture("docs/gallery/sun.jpg")?;
    /// scene.remove_texture(poster)?;
    /// # Ok::<(), Error>(())
    /// ```
    pub fn load_texture(&mut self, path: impl AsRef<Path>) -> Result<TextureId> {
        self.world.load_texture(path.as_ref(), Role::Color).map(TextureId).map_err(Error::file)
    }

    /// The same for normals, roughness and other numbers, which are not decoded.
    pub fn load_data_texture(&mut self, path: impl AsRef<Path>) -> Result<TextureId> {
        self.world.load_texture(path.as_ref(), Role::Data).map(TextureId).map_err(Error::file)
    }

    /// Scales the largest textures down until all fit in so many MiB, with their mip maps.
    pub fn fit_textures(&mut self, mebibytes: u32) {
        self.world.fit_textures(mebibytes);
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
        self.world.set_texture(texture.0, new.resolve()?).map_err(Error::edit)
    }

    /// Frees a texture that no material, light or sky uses.
    pub fn remove_texture(&mut self, texture: TextureId) -> Result<()> {
        self.world.remove_texture(texture.0).map_err(Error::edit)
    }
}
