//! Encodes a bake's images in memory.

use super::Format;
use std::io::{self, Cursor};
use tandem_formats::picture::exr::{self, Channel};
use tandem_formats::picture::{self, Channels, DisplayFormat};
use tandem_kernels::math::Rgb;

/// `texel` takes a row-major index from the top left.
pub fn encode_radiance(size: [u32; 2], format: Format, texel: impl Fn(usize) -> Rgb) -> io::Result<Vec<u8>> {
    let texels: Vec<[f32; 3]> = (0..size[0] as usize * size[1] as usize).map(|index| texel(index).into()).collect();
    let mut bytes = Cursor::new(Vec::new());
    match format {
        Format::Hdr => picture::write_radiance_hdr(&texels, size, &mut bytes)?,
        Format::Exr => exr::write(Channel::vec3("", exr::RGB, &texels).into(), size, None, &mut bytes)?,
    }
    Ok(bytes.into_inner())
}

/// `texel(x, y)` returns four already encoded values in `[0, 1]`.
pub fn png([width, height]: [u32; 2], has_alpha: bool, texel: impl Fn(u32, u32) -> [f32; 4]) -> io::Result<Vec<u8>> {
    let (channels, count) = if has_alpha { (Channels::Rgba, 4) } else { (Channels::Rgb, 3) };
    let mut codes = Vec::new();
    for y in 0..height {
        for x in 0..width {
            codes.extend(&texel(x, y).map(|code| (255.0 * code + 0.5) as u8)[..count]);
        }
    }
    let mut bytes = Cursor::new(Vec::new());
    picture::write_bytes(&codes, [width, height], channels, DisplayFormat::Png, &mut bytes)?;
    Ok(bytes.into_inner())
}
