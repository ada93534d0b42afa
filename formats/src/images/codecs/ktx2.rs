//! KTX2 textures with Basis Universal compression, as glTF uses them. Only the largest mip level is read.

use super::{Header, describe};
use basisu::{DecodeFlags, TargetFormat, Transcoder};
use image::{ColorType, DynamicImage, RgbaImage};
use std::io::Read;

pub const SIGNATURE: &[u8] = b"\xabKTX 20\xbb";

// Byte offsets of fields in the header, and in the entry for the largest level that follows it.
const WIDTH: usize = 20;
const HEIGHT: usize = 24;
const UNCOMPRESSED_LENGTH: usize = 96;
const HEADER_BYTES: usize = 104;

/// The transcoder needs the whole file, and trusts the length that a level claims to have once it is decompressed.
pub fn header(mut reader: impl Read) -> Result<Header, String> {
    let mut bytes = [0; HEADER_BYTES];
    reader.read_exact(&mut bytes).map_err(describe)?;
    let word = |offset: usize| u32::from_le_bytes(bytes.as_chunks().0[offset / 4]);
    let size = [word(WIDTH), word(HEIGHT)];
    let blocks = u64::from(size[0].div_ceil(4)) * u64::from(size[1].div_ceil(4));
    let length = u64::from(word(UNCOMPRESSED_LENGTH)) | u64::from(word(UNCOMPRESSED_LENGTH + 4)) << 32;
    if length / 16 > blocks {
        return Err("it is not one image with Basis Universal compression".into());
    }
    Ok(Header { size, color: ColorType::Rgba8, cube_map: None })
}

pub fn decode(bytes: &[u8]) -> Result<DynamicImage, String> {
    let failed = |error: basisu::Error| format!("it is damaged, or lacks Basis Universal compression ({error:?})");
    let transcoder = Transcoder::new(bytes).map_err(failed)?;
    let (width, height) = transcoder.base_dimensions();
    let pixels = transcoder.transcode(0, TargetFormat::Rgba32, DecodeFlags::NONE).map_err(failed)?;
    let image = DynamicImage::from(RgbaImage::from_raw(width, height, pixels).ok_or("it has too few pixels")?);
    Ok(if transcoder.has_alpha() { image } else { image.into_rgb8().into() })
}
