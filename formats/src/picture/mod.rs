//! Writes pictures: tone-mapped ones as PNG, TIFF, JPEG or TGA, and linear ones as EXR, PFM or Radiance HDR.
//!
//! All pixels are row-major from the top left.

pub mod cryptomatte;
pub mod exr;
mod tiff;

use image::codecs::hdr::HdrEncoder;
use image::codecs::jpeg::JpegEncoder;
use image::{ColorType, ImageFormat};
use std::io;
use std::path::Path;
use tandem_output::Sink;

const JPEG_QUALITY: u8 = 95;

/// A file format that a rendered picture can be saved in.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Format {
    Display(DisplayFormat),
    Exr,
    Pfm,
}

/// A format for tone-mapped sRGB.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum DisplayFormat {
    Png,
    Tiff,
    Jpeg,
    Tga,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Channels {
    Rgb,
    Rgba,
}

impl Format {
    /// Picks the format by the file's extension.
    pub fn of(path: &Path) -> Result<Self, &'static str> {
        match path.extension().unwrap_or_default().to_ascii_lowercase().to_str() {
            Some("png") => Ok(Self::Display(DisplayFormat::Png)),
            Some("tif" | "tiff") => Ok(Self::Display(DisplayFormat::Tiff)),
            Some("jpg" | "jpeg") => Ok(Self::Display(DisplayFormat::Jpeg)),
            Some("tga") => Ok(Self::Display(DisplayFormat::Tga)),
            Some("exr") => Ok(Self::Exr),
            Some("pfm") => Ok(Self::Pfm),
            _ => Err("expected a name that ends in .png, .jpg, .tga, .tif, .exr or .pfm"),
        }
    }

    pub fn is_linear(self) -> bool {
        !matches!(self, Self::Display(_))
    }

    /// The bits per channel to write: those that were asked for, if the format has them, or else its default.
    pub fn bits(self, requested: Option<u32>) -> Result<u32, String> {
        let supported: &[u32] = match self {
            Self::Display(DisplayFormat::Png | DisplayFormat::Tiff) => &[8, 16],
            Self::Display(DisplayFormat::Jpeg | DisplayFormat::Tga) => &[8],
            Self::Exr => &[32, 16],
            Self::Pfm => &[32],
        };
        let bits = requested.unwrap_or(supported[0]);
        if supported.contains(&bits) {
            return Ok(bits);
        }
        let choices = Vec::from_iter(supported.iter().map(u32::to_string)).join(" or ");
        Err(format!("this format has {choices} bits per channel, not {bits}"))
    }

    pub fn has_alpha(self) -> bool {
        !matches!(self, Self::Pfm | Self::Display(DisplayFormat::Jpeg))
    }
}

/// Writes `0xTTRRGGBB` display pixels, where `TT` is `255 - alpha`. Without an alpha channel, they are composited over
/// black.
pub fn write_display(
    pixels: &[u32],
    size: [u32; 2],
    channels: Channels,
    format: DisplayFormat,
    out: &mut dyn Sink,
) -> io::Result<()> {
    let mut bytes = Vec::with_capacity(pixels.len() * if channels == Channels::Rgba { 4 } else { 3 });
    for pixel in pixels {
        let [transparency, color @ ..] = pixel.to_be_bytes();
        let alpha = 255 - transparency;
        match channels {
            Channels::Rgb => bytes.extend(color.map(|code| (u32::from(code) * u32::from(alpha) / 255) as u8)),
            Channels::Rgba => bytes.extend(color.into_iter().chain([alpha])),
        }
    }
    write_bytes(&bytes, size, channels, format, out)
}

/// Writes interleaved 8-bit channels.
pub fn write_bytes(
    bytes: &[u8],
    [width, height]: [u32; 2],
    channels: Channels,
    format: DisplayFormat,
    mut out: &mut dyn Sink,
) -> io::Result<()> {
    let color = match channels {
        Channels::Rgb => ColorType::Rgb8,
        Channels::Rgba => ColorType::Rgba8,
    };
    let written = match format {
        DisplayFormat::Png => image::write_buffer_with_format(&mut out, bytes, width, height, color, ImageFormat::Png),
        DisplayFormat::Tiff => return tiff::write_8_bit(bytes, [width, height], channels, out),
        DisplayFormat::Tga => image::write_buffer_with_format(&mut out, bytes, width, height, color, ImageFormat::Tga),
        DisplayFormat::Jpeg => {
            JpegEncoder::new_with_quality(out, JPEG_QUALITY).encode(bytes, width, height, color.into())
        }
    };
    written.map_err(|error| io::Error::other(error.to_string()))
}

/// Writes interleaved 16-bit channels, as a TIFF or else a PNG.
pub fn write_16_bit(
    codes: &[u16],
    [width, height]: [u32; 2],
    channels: Channels,
    format: DisplayFormat,
    mut out: &mut dyn Sink,
) -> io::Result<()> {
    if format == DisplayFormat::Tiff {
        return tiff::write_16_bit(codes, [width, height], channels, out);
    }
    let color = match channels {
        Channels::Rgb => ColorType::Rgb16,
        Channels::Rgba => ColorType::Rgba16,
    };
    image::write_buffer_with_format(&mut out, bytemuck::cast_slice(codes), width, height, color, ImageFormat::Png)
        .map_err(|error| io::Error::other(error.to_string()))
}

pub fn write_pfm(pixels: &[[f32; 3]], [width, height]: [u32; 2], out: &mut dyn Sink) -> io::Result<()> {
    // The negative scale means little-endian. Rows go from the bottom up.
    write!(out, "PF\n{width} {height}\n-1.0\n")?;
    for row in pixels.rchunks(width as usize) {
        out.write_all(&Vec::from_iter(row.as_flattened().iter().flat_map(|channel| channel.to_le_bytes())))?;
    }
    Ok(())
}

/// RGBE's channels share an exponent, and the encoder truncates them, which would darken the weak ones.
fn round_to_rgbe(pixel: [f32; 3]) -> [f32; 3] {
    let largest = pixel.into_iter().fold(0.0, f32::max);
    let step = (largest.log2().floor() - 7.0).exp2();
    if step.is_normal() { pixel.map(|channel| (channel / step).round() * step) } else { pixel }
}

pub fn write_radiance_hdr(pixels: &[[f32; 3]], [width, height]: [u32; 2], out: &mut dyn Sink) -> io::Result<()> {
    let pixels = Vec::from_iter(pixels.iter().map(|&pixel| image::Rgb(round_to_rgbe(pixel))));
    HdrEncoder::new(out).encode(&pixels, width as usize, height as usize).map_err(io::Error::other)
}

#[cfg(test)]
mod tests {
    use super::round_to_rgbe;

    #[test]
    fn rgbe_rounds_to_the_nearest_step() {
        assert_eq!(round_to_rgbe([200.2, 9.9, 0.6]), [200.0, 10.0, 1.0]);
        assert_eq!(round_to_rgbe([0.0; 3]), [0.0; 3]);
    }
}
