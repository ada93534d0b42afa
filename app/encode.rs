//! Pictures as the bytes of a file.

use crate::output;
use anyhow::{Context, Result, ensure};
use clap::ValueEnum;
use exr::prelude::{AnyChannel, AnyChannels, Encoding, FlatSamples, Image, Layer, LayerAttributes, WritableImage};
use image::codecs::jpeg::JpegEncoder;
use image::{DynamicImage, ImageFormat, RgbaImage};
use std::io::Cursor;
use std::path::{Path, PathBuf};
use tandem_renderer::{Developed, Layers, Picture, stretch};

const JPEG_QUALITY: u8 = 95;

/// A path whose extension names a format that can be written.
#[derive(Clone)]
pub struct PictureFile {
    path: PathBuf,
    format: Format,
}

#[derive(Clone, Copy, PartialEq)]
enum Format {
    ToneMapped(ImageFormat),
    Exr,
    Pfm,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum ExtraLayer {
    Albedo,
    Normal,
    Depth,
    Id,
}

impl PictureFile {
    pub fn new(path: PathBuf) -> Result<Self, &'static str> {
        let format = match path.extension().unwrap_or_default().to_ascii_lowercase().to_str() {
            Some("png") => Format::ToneMapped(ImageFormat::Png),
            Some("jpg" | "jpeg") => Format::ToneMapped(ImageFormat::Jpeg),
            Some("tga") => Format::ToneMapped(ImageFormat::Tga),
            Some("exr") => Format::Exr,
            Some("pfm") => Format::Pfm,
            _ => return Err("expected a name that ends in .png, .jpg, .tga, .exr or .pfm"),
        };
        Ok(Self { path, format })
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// In the same format.
    pub fn at(&self, path: PathBuf) -> Self {
        Self { path, ..*self }
    }

    pub fn has_alpha(&self) -> bool {
        !matches!(self.format, Format::Pfm | Format::ToneMapped(ImageFormat::Jpeg))
    }

    /// That have to be developed for it.
    pub fn layers(&self, extra: &[ExtraLayer]) -> Result<Layers> {
        ensure!(
            extra.is_empty() || self.format == Format::Exr,
            "{}: only an .exr file can hold --layers",
            self.path.display()
        );
        Ok(Layers {
            radiance: !matches!(self.format, Format::ToneMapped(_)),
            depth: extra.contains(&ExtraLayer::Depth) || extra.contains(&ExtraLayer::Id),
            surfaces: extra.contains(&ExtraLayer::Albedo) || extra.contains(&ExtraLayer::Normal),
        })
    }

    pub fn save(&self, picture: Developed, size @ [width, height]: [u32; 2], extra: &[ExtraLayer]) -> Result<()> {
        let bytes = match self.format {
            Format::ToneMapped(format) => {
                tone_mapped(&picture.display, size, !picture.alpha.is_empty() && self.has_alpha(), format)?
            }
            Format::Exr => exr(picture, size, extra)?,
            Format::Pfm => {
                // The negative scale means little-endian. Rows go from the bottom up.
                let mut bytes = format!("PF\n{width} {height}\n-1.0\n").into_bytes();
                for row in picture.radiance.rchunks(width as usize) {
                    bytes.extend(row.as_flattened().iter().flat_map(|channel| channel.to_le_bytes()));
                }
                bytes
            }
        };
        output::write_whole(&self.path, &bytes)
    }
}

/// A screen's picture at this size, as a PNG.
pub fn shown(picture: &Picture, size: [u32; 2]) -> Result<Vec<u8>> {
    let mut pixels = vec![0; size[0] as usize * size[1] as usize];
    stretch(&picture.display, picture.shown_size, &mut pixels, size, |pixel| pixel);
    tone_mapped(&pixels, size, pixels.iter().any(|pixel| pixel >> 24 != 0), ImageFormat::Png)
}

/// From a display's pixels. Without alpha they are put on black.
fn tone_mapped(pixels: &[u32], [width, height]: [u32; 2], has_alpha: bool, format: ImageFormat) -> Result<Vec<u8>> {
    let unpack = |&pixel: &u32| {
        let [clear, red, green, blue] = if has_alpha { pixel } else { on_black(pixel) }.to_be_bytes();
        [red, green, blue, 255 - clear]
    };
    let image = RgbaImage::from_raw(width, height, pixels.iter().flat_map(unpack).collect())
        .context("the film has another size")?;
    let (image, mut bytes) = (DynamicImage::from(image), Cursor::new(Vec::new()));
    let image = if has_alpha { image } else { image.into_rgb8().into() };
    match format {
        ImageFormat::Jpeg => image.write_with_encoder(JpegEncoder::new_with_quality(&mut bytes, JPEG_QUALITY))?,
        _ => image.write_to(&mut bytes, format)?,
    }
    Ok(bytes.into_inner())
}

fn on_black(pixel: u32) -> u32 {
    let [clear, channels @ ..] = pixel.to_be_bytes().map(u32::from);
    channels.into_iter().fold(0, |packed, channel| (packed << 8) | (channel * (255 - clear) / 255))
}

fn exr(picture: Developed, [width, height]: [u32; 2], extra: &[ExtraLayer]) -> Result<Vec<u8>> {
    let mut channels = Vec::new();
    let mut add_triples = |names: [&str; 3], pixels: Vec<[f32; 3]>| {
        let channel = |at: usize| FlatSamples::F32(pixels.iter().map(|pixel| pixel[at]).collect());
        channels.extend((0..3).map(|at| AnyChannel::new(names[at], channel(at))));
    };
    add_triples(["R", "G", "B"], picture.radiance);
    if extra.contains(&ExtraLayer::Albedo) {
        add_triples(["albedo.R", "albedo.G", "albedo.B"], picture.albedo);
    }
    if extra.contains(&ExtraLayer::Normal) {
        add_triples(["normal.X", "normal.Y", "normal.Z"], picture.normal);
    }
    let singles = [
        (!picture.alpha.is_empty(), "A", FlatSamples::F32(picture.alpha)),
        (extra.contains(&ExtraLayer::Depth), "Z", FlatSamples::F32(picture.depth)),
        (extra.contains(&ExtraLayer::Id), "id", FlatSamples::U32(picture.ids)),
    ];
    channels
        .extend(singles.into_iter().filter(|single| single.0).map(|(_, name, samples)| AnyChannel::new(name, samples)));
    let (size, channels) = ((width as usize, height as usize), AnyChannels::sort(channels.into()));
    let mut bytes = Cursor::new(Vec::new());
    Image::from_layer(Layer::new(size, LayerAttributes::default(), Encoding::SMALL_LOSSLESS, channels))
        .write()
        .to_buffered(&mut bytes)?;
    Ok(bytes.into_inner())
}
