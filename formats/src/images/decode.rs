//! Decodes image files to texels.

use super::codecs::{self, Codec, CubeMap, Decoded, Header};
use super::{ImageSource, Role, udim};
use crate::files;
use image::{ColorType, DynamicImage};
use std::borrow::Cow;
use std::fs::File;
use std::io::{BufRead, BufReader, Cursor, Seek};
use std::path::Path;
use tandem_world::memory::{Cost, MemoryBudget};
use tandem_world::texture::{Format, TextureData};
use tandem_world::{limits, skies};

pub enum Failure {
    Unreadable(String),
    TooLarge(String),
}

impl Failure {
    pub fn in_tile(self, file: &Path) -> Self {
        let name = file.file_name().unwrap_or_default().display();
        match self {
            Self::Unreadable(why) => Self::Unreadable(format!("tile {name}: {why}")),
            Self::TooLarge(why) => Self::TooLarge(format!("tile {name}: {why}")),
        }
    }
}

fn format_for(color: ColorType, role: Role) -> Format {
    if let Role::Alpha { .. } | Role::InverseAlpha { .. } | Role::Inverse = role {
        return Format::Grey8;
    }
    let is_grey = role == Role::Opacity || (role == Role::Data && !color.has_color());
    match (color.bytes_per_pixel() / color.channel_count(), is_grey, role == Role::Data) {
        (1, true, _) => Format::Grey8,
        (1, _, true) => Format::Linear8,
        (1, ..) => Format::Srgb8,
        (_, true, _) => Format::Grey16,
        (2, _, true) => Format::Linear16,
        (2, ..) => Format::Srgb16,
        _ => Format::Float,
    }
}

impl ImageSource {
    fn codec(&self, start: &[u8]) -> Option<Codec> {
        Codec::detect(start, self.embedded.is_some() || files::extension(&self.file) == "tga")
    }
}

/// `None` if it is unreadable.
pub fn header(source: &ImageSource) -> Option<Header> {
    fn from(source: &ImageSource, mut reader: impl BufRead + Seek) -> Option<Header> {
        source.codec(reader.fill_buf().ok()?)?.header(reader).ok()
    }
    match &source.embedded {
        Some((_, bytes)) => from(source, Cursor::new(&bytes[..])),
        None if !source.tiles.is_empty() => udim::header(&source.tiles),
        None => from(source, BufReader::new(File::open(&source.file).ok()?)),
    }
}

impl Header {
    pub fn pixels(self) -> u64 {
        (u64::from(self.size[0]) * u64::from(self.size[1])).min(limits::IMAGE_PIXELS)
    }

    /// The memory cost of loading the image. The decoded image and the texels before packing count as scratch memory.
    pub fn cost(self, role: Role) -> Cost {
        // A cube map becomes a panorama with a third more pixels.
        let texels = if self.cube_map.is_some() { self.pixels() / 3 * 4 } else { self.pixels() };
        let resident = texels * TextureData::texel_bytes(format_for(self.color, role)) as u64;
        Cost { resident, scratch: resident + texels * u64::from(self.color.bytes_per_pixel().max(4)) }
    }
}

pub fn read(source: &ImageSource, role: Role, memory: &MemoryBudget) -> Result<TextureData, Failure> {
    let (header, Decoded { image, .. }) = decode(source, role, memory)?;
    match header.cube_map {
        Some(convention) if role == Role::Sky => to_panorama(image, convention),
        _ => Ok(to_texture(image, role)),
    }
}

/// Decodes an image and applies its EXIF orientation. Textures ignore the orientation, since UVs refer to the stored
/// layout.
pub fn read_photo(source: &ImageSource, memory: &MemoryBudget) -> Result<TextureData, Failure> {
    let (_, Decoded { mut image, orientation }) = decode(source, Role::Color, memory)?;
    image.apply_orientation(orientation);
    Ok(to_texture(image, Role::Color))
}

fn to_panorama(image: DynamicImage, convention: CubeMap) -> Result<TextureData, Failure> {
    let side = image.height() / 6;
    let face = |index: u32| image.crop_imm(0, index * side, image.width(), side);
    let faces = match convention {
        CubeMap::Direct3d => [0, 1, 2, 3, 4, 5].map(face),
        // The middle of an OpenEXR panorama is +Z, so this turns it by 180 degrees.
        CubeMap::OpenExr => [face(1), face(0), face(2).rotate180(), face(3).rotate180(), face(4), face(5)],
    };
    drop(image);
    skies::from_cube_map(faces.map(|face| to_texture(face, Role::Sky)).each_ref()).map_err(Failure::Unreadable)
}

/// Floating-point images are premultiplied already.
fn premultiply(image: &mut DynamicImage) {
    fn scale<T: Copy + Into<u32> + TryFrom<u32>>(samples: &mut [T], channels: usize, opaque: u32) {
        for pixel in samples.chunks_exact_mut(channels) {
            let alpha: u32 = pixel[channels - 1].into();
            for sample in &mut pixel[..channels - 1] {
                *sample = T::try_from((*sample).into() * alpha / opaque).unwrap_or(*sample);
            }
        }
    }
    match image {
        DynamicImage::ImageLumaA8(samples) => scale(samples, 2, u8::MAX.into()),
        DynamicImage::ImageRgba8(samples) => scale(samples, 4, u8::MAX.into()),
        DynamicImage::ImageLumaA16(samples) => scale(samples, 2, u16::MAX.into()),
        DynamicImage::ImageRgba16(samples) => scale(samples, 4, u16::MAX.into()),
        _ => {}
    }
}

fn to_texture(mut image: DynamicImage, role: Role) -> TextureData {
    if role == Role::Premultiplied {
        premultiply(&mut image);
    }
    let size = [image.width(), image.height()];
    let format = format_for(image.color(), role);
    let is_alpha = role == Role::Opacity && image.color().has_alpha();
    // Infinity is usually a sun that overflowed a half float, so it becomes the max half value.
    let sanitize =
        |value: f32| if value == f32::INFINITY { 65_504.0 } else { value.max(0.0).min(limits::MAGNITUDE as f32) };
    let bytes: Vec<u8> = match format {
        _ if let Role::Alpha { threshold } = role => {
            let level = |alpha: u8| threshold.map_or(alpha, |threshold| if alpha >= threshold { 255 } else { 0 });
            image.into_rgba8().pixels().map(|pixel| level(pixel[3])).collect()
        }
        _ if let Role::InverseAlpha { factor } = role => image
            .into_rgba8()
            .pixels()
            .map(|pixel| 255 - (u32::from(pixel[3]) * u32::from(factor) / 255) as u8)
            .collect(),
        _ if role == Role::Inverse => image.into_luma8().iter().map(|level| 255 - level).collect(),
        Format::Srgb8 | Format::Linear8 => image.into_rgba8().into_raw(),
        Format::Grey8 if is_alpha => image.into_rgba8().pixels().map(|pixel| pixel[3]).collect(),
        Format::Grey8 => image.into_luma8().into_raw(),
        Format::Grey16 if is_alpha => image.into_rgba16().pixels().flat_map(|pixel| pixel[3].to_le_bytes()).collect(),
        Format::Grey16 => image.into_luma16().iter().flat_map(|level| level.to_le_bytes()).collect(),
        Format::Srgb16 | Format::Linear16 => {
            let texel = |&[r, g, b]: &[u16; 3]| (u64::from(r) | u64::from(g) << 16 | u64::from(b) << 32).to_le_bytes();
            image.into_rgb16().as_chunks().0.iter().flat_map(texel).collect()
        }
        _ => image.into_rgb32f().iter().flat_map(|&channel| sanitize(channel).to_le_bytes()).collect(),
    };
    TextureData::new(size, format, &bytes)
}

fn decode(source: &ImageSource, role: Role, memory: &MemoryBudget) -> Result<(Header, Decoded), Failure> {
    let bytes: Cow<[u8]> = match &source.embedded {
        Some((_, bytes)) => bytes[..].into(),
        None => {
            files::check_memory(&source.file, 1, memory).map_err(|problem| Failure::TooLarge(problem.message))?;
            files::read(&source.file).map_err(|problem| Failure::Unreadable(problem.message))?.into()
        }
    };
    let codec = source.codec(&bytes).ok_or_else(|| Failure::Unreadable(format!("not a {} image", codecs::NAMES)))?;
    let broken = |why: String| Failure::Unreadable(format!("broken or unsupported image: {why}"));
    let header @ Header { size: [width, height], .. } = codec.header(Cursor::new(&bytes[..])).map_err(broken)?;
    if width == 0 || height == 0 {
        return Err(Failure::Unreadable("the image has no pixels".into()));
    }
    limits::check_image_size(header.size).map_err(Failure::TooLarge)?;
    let scratch = header.cost(role).scratch;
    memory.check(scratch, format_args!("this image of {width}x{height}")).map_err(Failure::TooLarge)?;
    // Tiles and channels that are not read may take more than the image itself, though not without bound.
    let max_bytes = (4 * scratch + (256 << 20)).min(memory.available());
    Ok((header, codec.decode(&bytes, max_bytes).map_err(broken)?))
}
