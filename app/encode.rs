//! Encodes images as PNG, JPEG, TGA, EXR or PFM.

use anyhow::{Result, anyhow, ensure};
use clap::ValueEnum;
use exr::block::UncompressedBlock;
use exr::block::lines::LineRefMut;
use exr::block::writer::ChunksWriter;
use exr::meta::BlockDescription;
use exr::meta::header::Header;
use exr::prelude::{ChannelDescription, Compression, LineOrder, SampleType, Vec2};
use image::codecs::jpeg::JpegEncoder;
use image::{ColorType, ImageFormat};
use serde::{Deserialize, Serialize};
use std::io::Cursor;
use std::path::{Path, PathBuf};
use tandem_output::{Output, Sink};
use tandem_renderer::{AovSet, DisplayImage, RenderOutput, resize_nearest};

const JPEG_QUALITY: u8 = 95;

/// An output path whose extension names a supported image format.
#[derive(Clone)]
pub struct ImageFile {
    path: PathBuf,
    format: Format,
}

#[derive(Clone, Copy, PartialEq)]
enum Format {
    ToneMapped(ImageFormat),
    Exr,
    Pfm,
}

// An AOV that `--layers` adds to an EXR file.
#[derive(Clone, Copy, PartialEq, ValueEnum, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum ExtraLayer {
    Albedo,
    Normal,
    Depth,
    Id,
}

impl ImageFile {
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

    pub fn is_exr(&self) -> bool {
        self.format == Format::Exr
    }

    pub fn has_alpha(&self) -> bool {
        !matches!(self.format, Format::Pfm | Format::ToneMapped(ImageFormat::Jpeg))
    }

    /// Returns the AOVs that must be rendered for this file.
    pub fn required_aovs(&self, extra_layers: &[ExtraLayer]) -> Result<AovSet> {
        ensure!(
            extra_layers.is_empty() || self.format == Format::Exr,
            "{}: only an .exr file can hold --layers",
            self.path.display()
        );
        Ok(AovSet {
            radiance: !matches!(self.format, Format::ToneMapped(_)),
            depth: extra_layers.contains(&ExtraLayer::Depth) || extra_layers.contains(&ExtraLayer::Id),
            gbuffer: extra_layers.contains(&ExtraLayer::Albedo) || extra_layers.contains(&ExtraLayer::Normal),
        })
    }

    /// Writes the image in this file's format to `output`, which may be one numbered frame of a sequence.
    pub fn save(
        &self,
        output: &Output,
        image: &RenderOutput,
        size @ [width, height]: [u32; 2],
        extra_layers: &[ExtraLayer],
    ) -> Result<()> {
        Ok(output.write_with(|out| match self.format {
            Format::ToneMapped(format) => {
                write_tone_mapped(&image.display, size, !image.alpha.is_empty() && self.has_alpha(), format, out)
            }
            Format::Exr => write_exr(exr_channels(image, extra_layers), size, |_| {}, out),
            Format::Pfm => {
                // The negative scale means little-endian. Rows go from the bottom up.
                write!(out, "PF\n{width} {height}\n-1.0\n")?;
                let row_bytes = |row: &[[f32; 3]]| {
                    Vec::from_iter(row.as_flattened().iter().flat_map(|channel| channel.to_le_bytes()))
                };
                for row in image.radiance.rchunks(width as usize) {
                    out.write_all(&row_bytes(row))?;
                }
                Ok(())
            }
        })?)
    }
}

/// Encodes an interactive frame as a PNG, stretched to `size`.
pub fn display_to_png(image: &DisplayImage, size: [u32; 2]) -> Result<Vec<u8>> {
    let mut pixels = vec![0; size[0] as usize * size[1] as usize];
    resize_nearest(&image.display, image.display_size, &mut pixels, size, |pixel| pixel);
    let mut bytes = Cursor::new(Vec::new());
    write_tone_mapped(&pixels, size, pixels.iter().any(|pixel| pixel >> 24 != 0), ImageFormat::Png, &mut bytes)?;
    Ok(bytes.into_inner())
}

/// Encodes `0xTTRRGGBB` display pixels, where `TT` is `255 - alpha`. Without `has_alpha`, they are composited over
/// black.
fn write_tone_mapped(
    pixels: &[u32],
    [width, height]: [u32; 2],
    has_alpha: bool,
    format: ImageFormat,
    mut out: &mut dyn Sink,
) -> Result<()> {
    let (color, channels) = if has_alpha { (ColorType::Rgba8, 4) } else { (ColorType::Rgb8, 3) };
    let mut bytes = Vec::with_capacity(channels * pixels.len());
    for &pixel in pixels {
        let [transparency, red, green, blue] =
            if has_alpha { pixel } else { composite_over_black(pixel) }.to_be_bytes();
        bytes.extend_from_slice(&[red, green, blue, 255 - transparency][..channels]);
    }
    Ok(match format {
        ImageFormat::Jpeg => {
            JpegEncoder::new_with_quality(out, JPEG_QUALITY).encode(&bytes, width, height, color.into())
        }
        _ => image::write_buffer_with_format(&mut out, &bytes, width, height, color, format),
    }?)
}

fn composite_over_black(pixel: u32) -> u32 {
    let [transparency, channels @ ..] = pixel.to_be_bytes().map(u32::from);
    channels.into_iter().fold(0, |packed, channel| (packed << 8) | (channel * (255 - transparency) / 255))
}

/// One channel of an EXR file.
pub enum Channel<'a> {
    /// The name, the values starting at the first pixel's, and the stride between pixels.
    Floats(String, &'a [f32], usize),
    Ids(&'a [u32]),
}

impl Channel<'_> {
    /// Returns the three channels of a layer. The main layer's name is empty.
    pub fn vec3<'a>(layer: &str, names: [&str; 3], pixels: &'a [[f32; 3]]) -> [Channel<'a>; 3] {
        let dot = if layer.is_empty() { "" } else { "." };
        [0, 1, 2].map(|component| {
            Channel::Floats(format!("{layer}{dot}{}", names[component]), &pixels.as_flattened()[component..], 3)
        })
    }

    fn description(&self) -> ChannelDescription {
        match self {
            Self::Floats(name, ..) => ChannelDescription::named(name.as_str(), SampleType::F32),
            Self::Ids(_) => ChannelDescription::named("id", SampleType::U32),
        }
    }
}

pub const RGB: [&str; 3] = ["R", "G", "B"];

fn exr_channels<'a>(image: &'a RenderOutput, extra_layers: &[ExtraLayer]) -> Vec<Channel<'a>> {
    let mut channels = Vec::from(Channel::vec3("", RGB, &image.radiance));
    if !image.alpha.is_empty() {
        channels.push(Channel::Floats("A".into(), &image.alpha, 1));
    }
    for layer in ExtraLayer::value_variants().iter().filter(|layer| extra_layers.contains(layer)) {
        match layer {
            ExtraLayer::Albedo => channels.extend(Channel::vec3("albedo", RGB, &image.albedo)),
            ExtraLayer::Normal => channels.extend(Channel::vec3("normal", ["X", "Y", "Z"], &image.normal)),
            ExtraLayer::Depth => channels.push(Channel::Floats("Z".into(), &image.depth, 1)),
            ExtraLayer::Id => channels.push(Channel::Ids(&image.ids)),
        }
    }
    channels
}

/// Writes an EXR file block by block, to avoid a second copy of the image. `edit_header` may add attributes.
pub fn write_exr(
    mut channels: Vec<Channel>,
    [width, height]: [u32; 2],
    edit_header: impl FnOnce(&mut Header),
    out: &mut dyn Sink,
) -> Result<()> {
    channels.sort_by_cached_key(|channel| channel.description().name);
    let mut header =
        Header::new("".into(), (width as usize, height as usize), channels.iter().map(Channel::description).collect());
    header.own_attributes.layer_name = None;
    edit_header(&mut header);
    let header = header.with_encoding(Compression::ZIP16, BlockDescription::ScanLines, LineOrder::Increasing);
    let fill_line = |line: LineRefMut| {
        let Vec2(x, y) = line.location.position;
        let offset = y * width as usize + x;
        let written = match channels[line.location.channel] {
            Channel::Ids(ids) => line.write_samples(|x| ids[offset + x]),
            Channel::Floats(_, values, stride) => line.write_samples(|x| values[(offset + x) * stride]),
        };
        written.expect("a line has room for its own samples");
    };
    let written = exr::block::write(out, [header].into_iter().collect(), true, |meta, writer| {
        let mut blocks = meta
            .collect_ordered_blocks(|block| UncompressedBlock::from_lines(&meta.headers[0].channels, block, fill_line));
        let mut compressor = writer.sequential_blocks_compressor(&meta);
        blocks.try_for_each(|(index, block)| compressor.compress_block(index, block))
    });
    // Flatten the error, whose chain would print the cause twice.
    written.map_err(|error| anyhow!("{error}"))
}
