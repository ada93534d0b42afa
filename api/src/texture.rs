//! Image textures and procedural patterns.

use crate::{Error, Result, Scene, check};
use tandem_world::grid::GridSource;
use tandem_world::texture::{Format, PatternDesc, PatternKind, TextureData};
use tandem_world::{Handle, World, limits};

/// A handle to a texture in a [`Scene`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct TextureId(pub(crate) Handle);

/// An image texture, a procedural 3D pattern, or a grid of voxels.
///
/// An image borrows the caller's texels, in row-major order from the top left, and [`Scene::add_texture`] copies them.
/// Images wrap by repeating.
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
    /// A pattern's octaves and distortion, if not the defaults.
    noise: Option<(u32, f32)>,
}

#[derive(Clone, Copy, Debug)]
enum Texels<'a> {
    Rgba(&'a [u8], Format),
    Linear(&'a [[f32; 3]]),
    Mask(&'a [u8]),
    Pattern(PatternKind, [[f32; 3]; 2]),
    Grid([u32; 3], &'a [f32]),
}

impl<'a> Texture<'a> {
    /// Creates a colour image from four bytes per texel: sRGB red, green and blue, and an alpha that is ignored.
    pub fn rgba(size: [u32; 2], bytes: &'a [u8]) -> Self {
        Self { size, texels: Texels::Rgba(bytes, Format::Srgb8), noise: None }
    }

    /// Like [`rgba`](Self::rgba), but without sRGB decoding: for normals, roughness and other non-colour data.
    pub fn data(size: [u32; 2], bytes: &'a [u8]) -> Self {
        Self { size, texels: Texels::Rgba(bytes, Format::Linear8), noise: None }
    }

    /// Creates an HDR image from linear colours. They may exceed 1, as in an environment map.
    pub fn linear(size: [u32; 2], texels: &'a [[f32; 3]]) -> Self {
        Self { size, texels: Texels::Linear(texels), noise: None }
    }

    /// Creates a single-channel image from one byte per texel, linear from 0 to 255. It suits
    /// [`Material::opacity_map`](crate::Material::opacity_map).
    pub fn mask(size: [u32; 2], levels: &'a [u8]) -> Self {
        Self { size, texels: Texels::Mask(levels), noise: None }
    }

    /// Creates a grid for a [volume](crate::Material::volume), from one value per voxel. X varies fastest, and then Y. The
    /// grid is scaled evenly to fit into the bounds of the volume's shape, and is 0 around it.
    pub fn grid(size: [u32; 3], voxels: &'a [f32]) -> Self {
        Self { size: [1, 1], texels: Texels::Grid(size, voxels), noise: None }
    }

    fn pattern(kind: PatternKind, colors: [[f32; 3]; 2]) -> Self {
        Self { size: [1, 1], texels: Texels::Pattern(kind, colors), noise: None }
    }

    /// Creates a 3D checkerboard of unit cubes in two colours.
    pub fn checker(colors: [[f32; 3]; 2]) -> Self {
        Self::pattern(PatternKind::Checker, colors)
    }

    /// Creates fractal turbulence that blends from the first colour to the second.
    pub fn turbulence(colors: [[f32; 3]; 2]) -> Self {
        Self::pattern(PatternKind::Turbulence, colors)
    }

    /// Creates marble, with veins of the second colour across the X axis.
    pub fn marble(colors: [[f32; 3]; 2]) -> Self {
        Self::pattern(PatternKind::Marble, colors)
    }

    /// Creates wood, with rings around the Y axis that fade from the first colour to the second.
    pub fn wood(colors: [[f32; 3]; 2]) -> Self {
        Self::pattern(PatternKind::Wood, colors)
    }

    /// Sets a pattern's number of noise octaves, up to 12, and how strongly the noise distorts its veins or rings.
    /// Images ignore it.
    pub fn noise(self, octaves: u32, distortion: f32) -> Self {
        Self { noise: Some((octaves, distortion)), ..self }
    }

    fn resolve(self, world: &World) -> Result<TextureData> {
        let texel_count = check::size(self.size)?;
        let size @ [width, _] = self.size;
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
            Texels::Grid(size, voxels) => {
                for side in size {
                    check::count("a side of a grid", side, 1..=limits::GRID_SIDE as u32)?;
                }
                let sides = size.map(|side| side as usize);
                check::length("voxels", voxels.len(), sides.iter().product())?;
                check::numbers("a voxel", voxels, check::NON_NEGATIVE)?;
                let domain = [[-0.5; 3].into(), size.map(|side| f64::from(side) - 0.5).into()];
                GridSource::dense(sides, voxels).build(Some(domain), &world.memory_budget()).map_err(Error::invalid)?
            }
            Texels::Pattern(kind, [first, second]) => {
                let defaults = PatternDesc::new(kind);
                let (octaves, distortion) = self.noise.unwrap_or((defaults.octaves, defaults.distortion));
                check::count("a number of octaves", octaves, 0..=limits::OCTAVES)?;
                check::number("a distortion", distortion, check::ANY)?;
                let colors = [check::color("a colour", first)?, check::color("a colour", second)?];
                PatternDesc { kind, colors, octaves, distortion }.texture()
            }
        })
    }
}

/// # Textures
impl Scene {
    /// Adds a texture for use by materials, spot lights or the sky. See [`Texture`].
    pub fn add_texture(&mut self, texture: Texture<'_>) -> Result<TextureId> {
        Ok(TextureId(self.world.add_texture(texture.resolve(&self.world)?)))
    }

    /// Downscales the largest textures until all of them, with their mip maps, fit in this many MiB.
    pub fn fit_textures(&mut self, mebibytes: u32) {
        self.world.fit_textures(mebibytes);
    }

    /// Replaces a texture's contents, everywhere that it is used.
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
        self.world.set_texture(texture.0, new.resolve(&self.world)?).map_err(Error::edit)
    }

    /// Removes a texture. Fails with [`ErrorKind::InUse`](crate::ErrorKind::InUse) if a material, a light or the sky
    /// still uses it.
    pub fn remove_texture(&mut self, texture: TextureId) -> Result<()> {
        self.world.remove_texture(texture.0).map_err(Error::edit)
    }
}
