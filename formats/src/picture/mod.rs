//! Writes pictures: tone-mapped ones as PNG, JPEG or TGA, and linear ones as EXR, PFM or Radiance HDR.
//!
//! All pixels are row-major from the top left.

pub mod exr;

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

/// A format for 8-bit sRGB.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum DisplayFormat {
    Png,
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
            Some("jpg" | "jpeg") => Ok(Self::Display(DisplayFormat::Jpeg)),
            Some("tga") => Ok(Self::Display(DisplayFormat::Tga)),
            Some("exr") => Ok(Self::Exr),
            Some("pfm") => Ok(Self::Pfm),
            _ => Err("expected a name that ends in .png, .jpg, .tga, .exr or .pfm"),
        }
    }

    pub fn is_linear(self) -> bool {
        !matches!(self, Self::Display(_))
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
        DisplayFormat::Tga => image::write_buffer_with_format(&mut out, bytes, width, height, color, ImageFormat::Tga),
        DisplayFormat::Jpeg => {
            JpegEncoder::new_with_quality(out, JPEG_QUALITY).encode(bytes, width, height, color.into())
        }
    };
    written.map_err(|error| io::Error::other(error.to_string()))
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
