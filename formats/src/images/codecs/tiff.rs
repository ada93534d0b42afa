//! TIFF. The `image` crate reads most kinds, but not grey with alpha, or grey floats such as height maps have.

use super::{Decoded, Header, common, describe};
use image::{ColorType, DynamicImage, GrayAlphaImage, ImageBuffer, ImageFormat, LumaA, Rgb32FImage};
use std::io::{BufRead, Cursor, Seek};
use tiff::ColorType::{Gray, Multiband};
use tiff::decoder::{Decoder, DecodingResult, Limits};

/// The header, if it is one of those two kinds.
fn grey_header(reader: impl BufRead + Seek) -> Option<Header> {
    let mut decoder = Decoder::new(reader).ok()?;
    let color = match decoder.colortype().ok()? {
        Gray(32) => ColorType::Rgb32F,
        Multiband { bit_depth: 8, num_samples: 2 } => ColorType::La8,
        Multiband { bit_depth: 16, num_samples: 2 } => ColorType::La16,
        _ => return None,
    };
    Some(Header { size: decoder.dimensions().ok()?.into(), color, cube_map: None })
}

pub fn header(mut reader: impl BufRead + Seek) -> Result<Header, String> {
    if let Some(header) = grey_header(&mut reader) {
        return Ok(header);
    }
    reader.rewind().map_err(describe)?;
    common::header(ImageFormat::Tiff, reader)
}

pub fn decode(bytes: &[u8], max_bytes: u64) -> Result<Decoded, String> {
    let Some(Header { size: [width, height], .. }) = grey_header(Cursor::new(bytes)) else {
        return common::decode(ImageFormat::Tiff, bytes, max_bytes);
    };
    let mut limits = Limits::default();
    limits.decoding_buffer_size = max_bytes as usize;
    limits.intermediate_buffer_size = max_bytes as usize;
    let mut decoder = Decoder::new(Cursor::new(bytes)).map_err(describe)?.with_limits(limits);
    let image: Option<DynamicImage> = match decoder.read_image().map_err(describe)? {
        DecodingResult::U8(samples) => GrayAlphaImage::from_raw(width, height, samples).map(Into::into),
        DecodingResult::U16(samples) => ImageBuffer::<LumaA<u16>, _>::from_raw(width, height, samples).map(Into::into),
        DecodingResult::F32(levels) => {
            Rgb32FImage::from_raw(width, height, levels.iter().flat_map(|&level| [level; 3]).collect()).map(Into::into)
        }
        _ => None,
    };
    image.map(Decoded::from).ok_or_else(|| "its kind of samples is not supported".into())
}
