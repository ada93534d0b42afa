//! The image formats. Each can give an image's size without decoding it, so that a vast one is refused first.

mod common;
mod dds;
mod exr;
mod ktx2;
mod tiff;

use image::metadata::Orientation;
use image::{ColorType, DynamicImage, ImageFormat};
use std::io::{BufRead, Seek};

pub const NAMES: &str = "PNG, JPEG, WebP, TIFF, TGA, BMP, GIF, DDS, KTX2, HDR or EXR";

#[derive(Clone, Copy)]
pub enum Codec {
    /// One that the `image` crate reads.
    Common(ImageFormat),
    Dds,
    Exr,
    Ktx2,
    Tiff,
}

/// What an image will be once it is decoded.
#[derive(Clone, Copy)]
pub struct Header {
    pub size: [u32; 2],
    pub color: ColorType,
    pub cube_map: Option<CubeMap>,
}

/// The image is six faces from top to bottom: +X, −X, +Y, −Y, +Z, −Z.
#[derive(Clone, Copy, PartialEq)]
pub enum CubeMap {
    Direct3d,
    OpenExr,
}

pub struct Decoded {
    pub image: DynamicImage,
    pub orientation: Orientation,
}

impl From<DynamicImage> for Decoded {
    fn from(image: DynamicImage) -> Self {
        Self { image, orientation: Orientation::NoTransforms }
    }
}

impl Codec {
    /// Files often have the wrong extension, so this goes by their first bytes. Only TGA has no signature.
    pub fn detect(start: &[u8], may_be_tga: bool) -> Option<Self> {
        match image::guess_format(start) {
            Ok(ImageFormat::Dds) => Some(Self::Dds),
            Ok(ImageFormat::OpenExr) => Some(Self::Exr),
            Ok(ImageFormat::Tiff) => Some(Self::Tiff),
            Ok(format) if format.reading_enabled() => Some(Self::Common(format)),
            _ if start.starts_with(b"#?RGBE") => Some(Self::Common(ImageFormat::Hdr)),
            _ if start.starts_with(ktx2::SIGNATURE) => Some(Self::Ktx2),
            _ => may_be_tga.then_some(Self::Common(ImageFormat::Tga)),
        }
    }

    pub fn header(self, reader: impl BufRead + Seek) -> Result<Header, String> {
        match self {
            Self::Common(format) => common::header(format, reader),
            Self::Dds => dds::header(reader),
            Self::Exr => exr::header(reader),
            Self::Ktx2 => ktx2::header(reader),
            Self::Tiff => tiff::header(reader),
        }
    }

    /// The header must have been checked against the limits. `max_bytes` bounds what else a file can make it allocate.
    pub fn decode(self, bytes: &[u8], max_bytes: u64) -> Result<Decoded, String> {
        match self {
            Self::Common(format) => common::decode(format, bytes, max_bytes),
            Self::Dds => dds::decode(bytes).map(Decoded::from),
            Self::Exr => exr::decode(bytes, max_bytes).map(Decoded::from),
            Self::Ktx2 => ktx2::decode(bytes).map(Decoded::from),
            Self::Tiff => tiff::decode(bytes, max_bytes),
        }
    }
}

fn describe(error: impl std::fmt::Display) -> String {
    error.to_string()
}
