//! Writes TIFF files of 8 or 16 bits, with Deflate compression.

use super::Channels;
use std::io;
use tandem_output::Sink;
use tiff::TiffResult;
use tiff::encoder::colortype::{ColorType, RGB8, RGB16, RGBA8, RGBA16};
use tiff::encoder::{Compression, DeflateLevel, Predictor, TiffEncoder, TiffValue};
use tiff::tags::{ExtraSamples, Tag};

pub fn write_8_bit(codes: &[u8], size: [u32; 2], channels: Channels, out: &mut dyn Sink) -> io::Result<()> {
    let written = match channels {
        Channels::Rgb => write::<RGB8>(codes, size, channels, out),
        Channels::Rgba => write::<RGBA8>(codes, size, channels, out),
    };
    written.map_err(|error| io::Error::other(error.to_string()))
}

pub fn write_16_bit(codes: &[u16], size: [u32; 2], channels: Channels, out: &mut dyn Sink) -> io::Result<()> {
    let written = match channels {
        Channels::Rgb => write::<RGB16>(codes, size, channels, out),
        Channels::Rgba => write::<RGBA16>(codes, size, channels, out),
    };
    written.map_err(|error| io::Error::other(error.to_string()))
}

/// The largest picture has 2 GiB of codes, so no file needs BigTIFF.
fn write<C: ColorType>(
    codes: &[C::Inner],
    [width, height]: [u32; 2],
    channels: Channels,
    out: &mut dyn Sink,
) -> TiffResult<()>
where
    [C::Inner]: TiffValue,
{
    let compression = Compression::Deflate(DeflateLevel::Fast);
    let mut encoder = TiffEncoder::new(out)?.with_compression(compression).with_predictor(Predictor::Horizontal);
    let mut image = encoder.new_image::<C>(width, height)?;
    if channels == Channels::Rgba {
        // Without this tag, a reader has to guess what the fourth channel is, and whether it is premultiplied.
        image.encoder().write_tag(Tag::ExtraSamples, ExtraSamples::UnassociatedAlpha.to_u16())?;
    }
    image.write_data(codes)
}
