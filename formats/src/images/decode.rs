//! Decodes image files to texels.

use super::{ImageSource, Role};
use crate::files;
use image::codecs::hdr::HdrDecoder;
use image::metadata::Orientation;
use image::{ColorType, DynamicImage, ImageDecoder, ImageFormat, ImageReader};
use std::fs::File;
use std::io::{BufRead, BufReader, Cursor, Seek};
use tandem_world::limits;
use tandem_world::memory::{Cost, MemoryBudget};
use tandem_world::texture::Format;
use tandem_world::texture::TextureData;

pub enum Failure {
    Unreadable(String),
    TooLarge(String),
}

fn format_for(color: ColorType, role: Role) -> Format {
    if let Role::Alpha { .. } | Role::InverseAlpha { .. } = role {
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

/// An image's size and colour type, which are known without decoding it.
#[derive(Clone, Copy)]
pub struct Header {
    size: (u32, u32),
    color: ColorType,
}

impl Header {
    fn of(decoder: &impl ImageDecoder) -> Self {
        Self { size: decoder.dimensions(), color: decoder.color_type() }
    }

    pub fn read(ImageSource { file, embedded }: &ImageSource) -> Option<Self> {
        fn from(reader: ImageReader<impl BufRead + Seek>) -> Option<Header> {
            let mut reader = reader.with_guessed_format().ok()?;
            reader.no_limits();
            Some(Header::of(&reader.into_decoder().ok()?))
        }
        if let Some((_, bytes)) = embedded {
            return from(ImageReader::new(Cursor::new(bytes)));
        }
        let mut reader = BufReader::new(File::open(file).ok()?);
        // The strict decoder rejects this signature.
        if reader.fill_buf().ok()?.starts_with(b"#?RGBE") {
            return Some(Self::of(&HdrDecoder::new_nonstrict(reader).ok()?));
        }
        from(ImageReader::open(file).ok()?)
    }

    pub fn pixels(self) -> u64 {
        (u64::from(self.size.0) * u64::from(self.size.1)).min(limits::IMAGE_PIXELS)
    }

    /// The memory cost of loading the image. The decoded image and the texels before packing count as scratch memory.
    pub fn cost(self, role: Role) -> Cost {
        let resident = self.pixels() * TextureData::texel_bytes(format_for(self.color, role)) as u64;
        Cost { resident, scratch: resident + self.pixels() * u64::from(self.color.bytes_per_pixel().max(4)) }
    }
}

pub fn read(source: &ImageSource, role: Role, memory: &MemoryBudget) -> Result<TextureData, Failure> {
    to_texture(decode(source, role, memory)?.0, role)
}

/// Decodes an image and applies its EXIF orientation. Textures ignore the orientation, since UVs refer to the stored
/// layout.
pub fn read_photo(source: &ImageSource, memory: &MemoryBudget) -> Result<TextureData, Failure> {
    let (mut image, orientation) = decode(source, Role::Color, memory)?;
    image.apply_orientation(orientation);
    to_texture(image, Role::Color)
}

fn to_texture(image: DynamicImage, role: Role) -> Result<TextureData, Failure> {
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
    Ok(TextureData::new(size, format, &bytes))
}

fn decode(
    ImageSource { file, embedded }: &ImageSource,
    role: Role,
    memory: &MemoryBudget,
) -> Result<(DynamicImage, Orientation), Failure> {
    if embedded.is_none() {
        files::check_memory(file, 1, memory).map_err(|problem| Failure::TooLarge(problem.message))?;
    }
    let bytes = embedded.as_ref().map_or_else(|| files::read(file), |(_, bytes)| Ok(bytes.to_vec()));
    let mut bytes = bytes.map_err(|problem| Failure::Unreadable(problem.message))?;
    if bytes.starts_with(b"#?RGBE") {
        // The decoder accepts only the format's other signature.
        bytes.splice(..6, *b"#?RADIANCE");
    }
    // Files often have the wrong extension, so detect the format from the content. Only TGA has no signature.
    let format = image::guess_format(&bytes).ok().filter(ImageFormat::reading_enabled);
    let format = format.or((embedded.is_some() || files::extension(file) == "tga").then_some(ImageFormat::Tga));
    let format =
        format.ok_or_else(|| Failure::Unreadable("not a TGA, PNG, JPEG, HDR, EXR, BMP or GIF image".into()))?;
    let decode_error = |error: image::ImageError| Failure::Unreadable(format!("broken image: {error}"));
    let mut reader = ImageReader::with_format(Cursor::new(bytes), format);
    reader.no_limits();
    let mut decoder = reader.into_decoder().map_err(decode_error)?;
    let orientation = decoder.orientation().unwrap_or(Orientation::NoTransforms);
    match decoder.dimensions() {
        (0, _) | (_, 0) => return Err(Failure::Unreadable("the image has no pixels".into())),
        size => limits::check_image_size(size.into()).map_err(Failure::TooLarge)?,
    }
    let header @ Header { size: (width, height), .. } = Header::of(&decoder);
    let decoding = memory.check(header.cost(role).scratch, format_args!("this image of {width}x{height}"));
    decoding.map_err(Failure::TooLarge)?;
    let image = DynamicImage::from_decoder(decoder).map_err(decode_error)?;
    // Many TGA writers fill an unused alpha channel with zeros.
    let unused_alpha =
        format == ImageFormat::Tga && image.as_rgba8().is_some_and(|rgba| rgba.pixels().all(|pixel| pixel[3] == 0));
    Ok((if unused_alpha { image.into_rgb8().into() } else { image }, orientation))
}
