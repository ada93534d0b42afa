//! Encodes images as EXR, Radiance HDR or PNG.

use super::Format;
use exr::prelude::{Blocks, Compression, Encoding, Image, LineOrder, SpecificChannels, Vec2, WritableImage};
use image::codecs::hdr::HdrEncoder;
use image::codecs::png::PngEncoder;
use image::{ExtendedColorType, ImageEncoder};
use std::io::{self, Cursor};
use tandem_kernels::math::Rgb;

/// `texel` takes a row-major index from the top left.
pub fn encode_radiance(size: [u32; 2], format: Format, texel: impl Fn(usize) -> Rgb) -> io::Result<Vec<u8>> {
    let [width, height] = size.map(|side| side as usize);
    let mut bytes = Vec::new();
    let texels = Vec::from_iter((0..width * height).map(|index| image::Rgb(texel(index).into())));
    match format {
        Format::Hdr => HdrEncoder::new(&mut bytes).encode(&texels, width, height).map_err(io::Error::other)?,
        Format::Exr => exr(&texels, width, &mut bytes).map_err(io::Error::other)?,
    }
    Ok(bytes)
}

/// Writes scan lines instead of tiles, since every engine reads those.
fn exr(texels: &[image::Rgb<f32>], width: usize, bytes: &mut Vec<u8>) -> exr::error::UnitResult {
    let encoding =
        Encoding { compression: Compression::ZIP16, blocks: Blocks::ScanLines, line_order: LineOrder::Increasing };
    let channels = SpecificChannels::rgb(|Vec2(x, y): Vec2<usize>| <(f32, f32, f32)>::from(texels[y * width + x].0));
    let image = Image::from_encoded_channels((width, texels.len() / width), encoding, channels);
    image.write().non_parallel().to_buffered(Cursor::new(bytes))
}

/// `texel(x, y)` returns four already encoded values in `[0, 1]`.
pub fn png([width, height]: [u32; 2], has_alpha: bool, texel: impl Fn(u32, u32) -> [f32; 4]) -> io::Result<Vec<u8>> {
    let (channels, color) = if has_alpha { (4, ExtendedColorType::Rgba8) } else { (3, ExtendedColorType::Rgb8) };
    let mut codes = Vec::new();
    let mut bytes = Vec::new();
    for (x, y) in (0..height).flat_map(|y| (0..width).map(move |x| (x, y))) {
        codes.extend(&texel(x, y).map(|code| (255.0 * code + 0.5) as u8)[..channels]);
    }
    PngEncoder::new(&mut bytes).write_image(&codes, width, height, color).map_err(io::Error::other)?;
    Ok(bytes)
}
