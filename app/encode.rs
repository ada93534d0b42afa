//! Pictures as the bytes of a file.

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

#[derive(Clone, Copy, PartialEq, ValueEnum, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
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

    pub fn is_exr(&self) -> bool {
        self.format == Format::Exr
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

    /// In its format, but to the `output`, which may be one frame of a sequence.
    pub fn save(
        &self,
        output: &Output,
        picture: &Developed,
        size @ [width, height]: [u32; 2],
        extra: &[ExtraLayer],
    ) -> Result<()> {
        Ok(output.write_with(|out| match self.format {
            Format::ToneMapped(format) => {
                tone_mapped(&picture.display, size, !picture.alpha.is_empty() && self.has_alpha(), format, out)
            }
            Format::Exr => exr(channels_of(picture, extra), size, |_| {}, out),
            Format::Pfm => {
                // The negative scale means little-endian. Rows go from the bottom up.
                write!(out, "PF\n{width} {height}\n-1.0\n")?;
                let bytes = |row: &[[f32; 3]]| {
                    Vec::from_iter(row.as_flattened().iter().flat_map(|channel| channel.to_le_bytes()))
                };
                Ok(picture.radiance.rchunks(width as usize).try_for_each(|row| out.write_all(&bytes(row)))?)
            }
        })?)
    }
}

/// A screen's picture at this size, as a PNG.
pub fn shown(picture: &Picture, size: [u32; 2]) -> Result<Vec<u8>> {
    let mut pixels = vec![0; size[0] as usize * size[1] as usize];
    stretch(&picture.display, picture.shown_size, &mut pixels, size, |pixel| pixel);
    let mut bytes = Cursor::new(Vec::new());
    tone_mapped(&pixels, size, pixels.iter().any(|pixel| pixel >> 24 != 0), ImageFormat::Png, &mut bytes)?;
    Ok(bytes.into_inner())
}

/// From a display's pixels. Without alpha they are put on black.
fn tone_mapped(
    pixels: &[u32],
    [width, height]: [u32; 2],
    has_alpha: bool,
    format: ImageFormat,
    mut out: &mut dyn Sink,
) -> Result<()> {
    let (color, channels) = if has_alpha { (ColorType::Rgba8, 4) } else { (ColorType::Rgb8, 3) };
    let mut bytes = Vec::with_capacity(channels * pixels.len());
    for &pixel in pixels {
        let [clear, red, green, blue] = if has_alpha { pixel } else { on_black(pixel) }.to_be_bytes();
        bytes.extend_from_slice(&[red, green, blue, 255 - clear][..channels]);
    }
    Ok(match format {
        ImageFormat::Jpeg => {
            JpegEncoder::new_with_quality(out, JPEG_QUALITY).encode(&bytes, width, height, color.into())
        }
        _ => image::write_buffer_with_format(&mut out, &bytes, width, height, color, format),
    }?)
}

fn on_black(pixel: u32) -> u32 {
    let [clear, channels @ ..] = pixel.to_be_bytes().map(u32::from);
    channels.into_iter().fold(0, |packed, channel| (packed << 8) | (channel * (255 - clear) / 255))
}

/// Its name, and its numbers from the first pixel on, which are so far apart.
pub enum Channel<'a> {
    Floats(String, &'a [f32], usize),
    Ids(&'a [u32]),
}

impl Channel<'_> {
    /// The three of a layer, which may have no name.
    pub fn triple<'a>(layer: &str, names: [&str; 3], pixels: &'a [[f32; 3]]) -> [Channel<'a>; 3] {
        let dot = if layer.is_empty() { "" } else { "." };
        [0, 1, 2].map(|at| Channel::Floats(format!("{layer}{dot}{}", names[at]), &pixels.as_flattened()[at..], 3))
    }

    fn description(&self) -> ChannelDescription {
        match self {
            Self::Floats(name, ..) => ChannelDescription::named(name.as_str(), SampleType::F32),
            Self::Ids(_) => ChannelDescription::named("id", SampleType::U32),
        }
    }
}

pub const RGB: [&str; 3] = ["R", "G", "B"];

fn channels_of<'a>(picture: &'a Developed, extra: &[ExtraLayer]) -> Vec<Channel<'a>> {
    let mut channels = Vec::from(Channel::triple("", RGB, &picture.radiance));
    channels.extend((!picture.alpha.is_empty()).then(|| Channel::Floats("A".into(), &picture.alpha, 1)));
    for layer in ExtraLayer::value_variants().iter().filter(|layer| extra.contains(layer)) {
        match layer {
            ExtraLayer::Albedo => channels.extend(Channel::triple("albedo", RGB, &picture.albedo)),
            ExtraLayer::Normal => channels.extend(Channel::triple("normal", ["X", "Y", "Z"], &picture.normal)),
            ExtraLayer::Depth => channels.push(Channel::Floats("Z".into(), &picture.depth, 1)),
            ExtraLayer::Id => channels.push(Channel::Ids(&picture.ids)),
        }
    }
    channels
}

/// Block by block, so that there is no second copy of the picture. `amend` may add to the header.
pub fn exr(
    mut channels: Vec<Channel>,
    [width, height]: [u32; 2],
    amend: impl FnOnce(&mut Header),
    out: &mut dyn Sink,
) -> Result<()> {
    channels.sort_by_cached_key(|channel| channel.description().name);
    let mut header =
        Header::new("".into(), (width as usize, height as usize), channels.iter().map(Channel::description).collect());
    header.own_attributes.layer_name = None;
    amend(&mut header);
    let header = header.with_encoding(Compression::ZIP16, BlockDescription::ScanLines, LineOrder::Increasing);
    let fill = |line: LineRefMut| {
        let Vec2(x, y) = line.location.position;
        let first = y * width as usize + x;
        let written = match channels[line.location.channel] {
            Channel::Ids(ids) => line.write_samples(|at| ids[first + at]),
            Channel::Floats(_, numbers, step) => line.write_samples(|at| numbers[(first + at) * step]),
        };
        written.expect("a line has room for its own samples");
    };
    let written = exr::block::write(out, [header].into_iter().collect(), true, |meta, writer| {
        let mut blocks =
            meta.collect_ordered_blocks(|block| UncompressedBlock::from_lines(&meta.headers[0].channels, block, fill));
        let mut compressor = writer.sequential_blocks_compressor(&meta);
        blocks.try_for_each(|(number, block)| compressor.compress_block(number, block))
    });
    // Its own error would say the cause twice.
    written.map_err(|error| anyhow!("{error}"))
}
