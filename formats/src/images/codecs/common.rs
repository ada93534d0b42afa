//! The formats that the `image` crate reads.

use super::{Decoded, Header, describe};
use image::codecs::hdr::HdrDecoder;
use image::metadata::Orientation;
use image::{DynamicImage, ImageDecoder, ImageFormat, ImageReader, Limits};
use std::io::{BufRead, Cursor, Seek};

fn decoder<'a>(format: ImageFormat, reader: impl BufRead + Seek + 'a) -> Result<Box<dyn ImageDecoder + 'a>, String> {
    if format == ImageFormat::Hdr {
        // The strict decoder accepts only one of the format's two signatures.
        return Ok(Box::new(HdrDecoder::new_nonstrict(reader).map_err(describe)?));
    }
    let mut reader = ImageReader::with_format(reader, format);
    reader.no_limits();
    Ok(Box::new(reader.into_decoder().map_err(describe)?))
}

pub fn header(format: ImageFormat, reader: impl BufRead + Seek) -> Result<Header, String> {
    let decoder = decoder(format, reader)?;
    Ok(Header { size: decoder.dimensions().into(), color: decoder.color_type(), cube_map: None })
}

pub fn decode(format: ImageFormat, bytes: &[u8], max_bytes: u64) -> Result<Decoded, String> {
    let mut decoder = decoder(format, Cursor::new(bytes))?;
    let mut limits = Limits::no_limits();
    limits.max_alloc = Some(max_bytes);
    decoder.set_limits(limits).map_err(describe)?;
    let orientation = decoder.orientation().unwrap_or(Orientation::NoTransforms);
    let image = DynamicImage::from_decoder(decoder).map_err(describe)?;
    // Many TGA writers fill an unused alpha channel with zeros.
    let unused_alpha =
        format == ImageFormat::Tga && image.as_rgba8().is_some_and(|rgba| rgba.pixels().all(|pixel| pixel[3] == 0));
    Ok(Decoded { image: if unused_alpha { image.into_rgb8().into() } else { image }, orientation })
}
