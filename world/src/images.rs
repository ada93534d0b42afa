//! Images as textures.

use crate::{Problem, files, limits};
use image::{DynamicImage, ImageDecoder, ImageFormat, ImageReader};
use rayon::prelude::*;
use std::collections::HashMap;
use std::io::Cursor;
use std::path::{Path, PathBuf};
use tandem_kernels::math::Rgb;
use tandem_kernels::texture::Format;
use tandem_tiles::{TextureData, srgb_table, srgb_to_linear};

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Role {
    Color,
    Opacity,
    /// A colour that the scene cannot do without.
    Sky,
}

/// The images that a scene names, each once, in the order of their texture indices.
#[derive(Default)]
pub(crate) struct Wanted {
    list: Vec<(PathBuf, Role)>,
    indices: HashMap<(PathBuf, Role), u32>,
}

enum Failure {
    Unreadable(String),
    TooLarge(String),
}

impl Wanted {
    pub fn index_of(&mut self, path: PathBuf, role: Role) -> u32 {
        *self.indices.entry((files::identity(&path), role)).or_insert_with(|| {
            self.list.push((path, role));
            self.list.len() as u32 - 1
        })
    }

    /// A broken texture becomes white, so that its material shows its plain colour.
    pub fn load(self, warnings: &mut Vec<Problem>) -> Result<Vec<TextureData>, Problem> {
        let convert = |image, role| if role == Role::Opacity { opacity(image) } else { color(image) };
        let loaded: Vec<_> =
            self.list.par_iter().map(|(path, role)| decode(path).map(|image| convert(image, *role))).collect();
        let settle = |((path, role), texture): (&(PathBuf, Role), _)| match texture {
            Ok(texture) => Ok(texture),
            Err(Failure::Unreadable(reason)) if *role != Role::Sky => {
                warnings.push(Problem::in_file(path, format!("{reason}; drawing without this texture")));
                Ok(from_floats(1, 1, [1.0; 3]))
            }
            Err(Failure::Unreadable(reason) | Failure::TooLarge(reason)) => Err(Problem::in_file(path, reason)),
        };
        self.list.iter().zip(loaded).map(settle).collect()
    }
}

/// A colour texture, which unlike a scene's is an error if it is broken.
pub fn load(path: &Path) -> Result<TextureData, Problem> {
    decode(path).map(color).map_err(|(Failure::Unreadable(why) | Failure::TooLarge(why))| Problem::in_file(path, why))
}

fn decode(path: &Path) -> Result<DynamicImage, Failure> {
    let mut bytes = files::read(path).map_err(|problem| Failure::Unreadable(problem.message))?;
    if bytes.starts_with(b"#?RGBE") {
        // The decoder knows only the other of this format's two signatures.
        bytes.splice(..6, *b"#?RADIANCE");
    }
    // Files often have the wrong extension, so the content decides. TGA alone has no signature.
    let format = image::guess_format(&bytes).ok().filter(ImageFormat::reading_enabled);
    let format = format.or((files::extension(path) == "tga").then_some(ImageFormat::Tga));
    let format =
        format.ok_or_else(|| Failure::Unreadable("not a TGA, PNG, JPEG, HDR, EXR, BMP or GIF image".into()))?;
    let broken = |error: image::ImageError| Failure::Unreadable(format!("broken image: {error}"));
    let mut reader = ImageReader::with_format(Cursor::new(bytes), format);
    reader.no_limits();
    let decoder = reader.into_decoder().map_err(broken)?;
    match decoder.dimensions() {
        (0, _) | (_, 0) => return Err(Failure::Unreadable("the image has no pixels".into())),
        size => limits::check_image_size(size.into()).map_err(Failure::TooLarge)?,
    }
    let image = DynamicImage::from_decoder(decoder).map_err(broken)?;
    // Many TGA writers fill an alpha channel that they do not use with zeros.
    let unused_alpha =
        format == ImageFormat::Tga && image.as_rgba8().is_some_and(|rgba| rgba.pixels().all(|pixel| pixel[3] == 0));
    Ok(if unused_alpha { image.into_rgb8().into() } else { image })
}

fn color(image: DynamicImage) -> TextureData {
    let (width, height) = (image.width(), image.height());
    match image.color().bytes_per_pixel() / image.color().channel_count() {
        1 => from_srgb(width, height, image.into_rgb8().as_chunks().0.iter().copied()),
        2 => from_floats(width, height, image.into_rgb32f().into_raw().into_iter().map(srgb_to_linear)),
        _ => {
            // Infinity is a sun that overflowed a half float.
            let tame = |value: f32| {
                if value == f32::INFINITY { 65_504.0 } else { value.max(0.0).min(limits::MAGNITUDE as f32) }
            };
            from_floats(width, height, image.into_rgb32f().into_raw().into_iter().map(tame))
        }
    }
}

pub fn from_srgb(width: u32, height: u32, texels: impl Iterator<Item = [u8; 3]>) -> TextureData {
    let words = texels.map(|[r, g, b]| u32::from_le_bytes([r, g, b, 0])).collect();
    TextureData { words, width, height, format: Format::Srgb8 }
}

pub fn from_floats(width: u32, height: u32, channels: impl IntoIterator<Item = f32>) -> TextureData {
    TextureData { words: channels.into_iter().map(f32::to_bits).collect(), width, height, format: Format::Float }
}

fn opacity(image: DynamicImage) -> TextureData {
    let (width, height) = (image.width(), image.height());
    let levels = if image.color().has_alpha() {
        image.into_rgba8().pixels().map(|pixel| pixel[3]).collect()
    } else {
        image.into_luma8().into_raw()
    };
    from_levels(width, height, levels)
}

pub fn from_levels(width: u32, height: u32, mut levels: Vec<u8>) -> TextureData {
    levels.resize(levels.len().next_multiple_of(4), 0);
    let words = levels.as_chunks().0.iter().map(|&four| u32::from_le_bytes(four)).collect();
    TextureData { words, width, height, format: Format::Grey8 }
}

/// A sky. The horizon's colour fades slowly upwards, as haze does, and quickly downwards.
pub(crate) fn gradient([zenith, horizon, ground]: [Rgb; 3]) -> TextureData {
    const ROWS: u32 = 512;
    let row = |row: u32| -> [f32; 3] {
        let height = (std::f32::consts::PI * (row as f32 + 0.5) / ROWS as f32).cos();
        let (far, steepness) = if height > 0.0 { (zenith, 6) } else { (ground, 12) };
        far.lerp(&horizon, (1.0 - height.abs()).powi(steepness)).into()
    };
    from_floats(1, ROWS, (0..ROWS).flat_map(row))
}

/// Applies `measure` to each texel.
pub(crate) fn measure_texels(texture: &TextureData, measure: impl Fn(Rgb) -> f32) -> Vec<f32> {
    let (words, linear) = (&texture.words, srgb_table());
    match texture.format {
        Format::Float => {
            words.as_chunks::<3>().0.iter().map(|words| measure(words.map(f32::from_bits).into())).collect()
        }
        Format::Srgb8 => {
            let decode = |word: &u32| Rgb::from_fn(|channel, _| linear[usize::from(word.to_le_bytes()[channel])]);
            words.iter().map(decode).map(measure).collect()
        }
        Format::Grey8 => {
            let levels =
                words.iter().flat_map(|word| word.to_le_bytes()).take((texture.width * texture.height) as usize);
            levels.map(|level| measure(Rgb::repeat(f32::from(level) / 255.0))).collect()
        }
    }
}
