//! Flat OpenEXR images: RGB, grey or luminance and chroma, in any layer and with any primaries.

use super::{CubeMap, Header, describe};
use exr::block::UncompressedBlock;
use exr::block::reader::ChunksReader;
use exr::meta::MetaData;
use exr::meta::attribute::{Chromaticities, EnvironmentMap, SampleType};
use exr::meta::header::Header as Part;
use exr::prelude::{Vec2, f16};
use image::{ColorType, DynamicImage, Rgba32FImage};
use nalgebra::{Matrix3, Vector3};
use std::io::{Cursor, Read};

/// Layers that renderers use for the finished picture. Any other is read only if the file has none of these.
const MAIN_LAYERS: [&str; 6] = ["", "combined", "beauty", "rgba", "rgb", "left"];

const REC_709: Chromaticities =
    Chromaticities { red: Vec2(0.64, 0.33), green: Vec2(0.3, 0.6), blue: Vec2(0.15, 0.06), white: Vec2(0.3127, 0.329) };

/// The channels that make the image, as indices into its part's list.
struct Layer {
    part: usize,
    name: String,
    color: Color,
    alpha: Option<usize>,
}

#[derive(Clone, Copy)]
enum Color {
    Rgb([usize; 3]),
    /// `RY`, `Y` and `BY`.
    LuminanceChroma([usize; 3]),
    Grey(usize),
}

impl Layer {
    /// Prefers colour to grey, and then a main layer. A file with neither gives its first channel, such as a depth.
    fn choose(parts: &[Part]) -> Result<Self, String> {
        let layers =
            parts.iter().enumerate().filter(|(_, part)| !part.deep).flat_map(|(index, part)| Self::all_of(index, part));
        let rank = |layer: &Self| {
            let last_word = layer.name.rsplit('.').next().unwrap_or_default().to_lowercase();
            let main_rank = MAIN_LAYERS.iter().position(|&name| name == last_word);
            (matches!(layer.color, Color::Grey(_)), main_rank.unwrap_or(MAIN_LAYERS.len()))
        };
        layers.min_by_key(rank).ok_or_else(|| "it has no flat image; deep ones are not read".into())
    }

    fn all_of(index: usize, part: &Part) -> Vec<Self> {
        let names = Vec::from_iter(part.channels.list.iter().map(|channel| channel.name.to_string()));
        let split = Vec::from_iter(names.iter().map(|name| name.rsplit_once('.').unwrap_or(("", name))));
        let mut layers = std::collections::BTreeMap::<_, Vec<_>>::new();
        for (channel, &(layer, name)) in split.iter().enumerate() {
            layers.entry(layer).or_default().push((channel, name));
        }
        let layer = |(name, channels): (&str, Vec<(usize, &str)>)| {
            let find =
                |wanted: &str| channels.iter().find(|(_, name)| name.eq_ignore_ascii_case(wanted)).map(|it| it.0);
            let triple = |[a, b, c]: [&str; 3]| Some([find(a)?, find(b)?, find(c)?]);
            let color = (triple(["R", "G", "B"]).or(triple(["red", "green", "blue"])).map(Color::Rgb))
                .or(triple(["RY", "Y", "BY"]).map(Color::LuminanceChroma))
                .or(triple(["X", "Y", "Z"]).map(Color::Rgb))
                .unwrap_or(Color::Grey(find("Y").or(find("R")).unwrap_or(channels[0].0)));
            Self { part: index, name: name.into(), color, alpha: find("A") }
        };
        layers.into_iter().map(layer).collect()
    }

    /// The channel for each of red, green, blue and alpha.
    fn sources(&self) -> [Option<usize>; 4] {
        let [red, green, blue] = match self.color {
            Color::Rgb(channels) | Color::LuminanceChroma(channels) => channels,
            Color::Grey(channel) => [channel; 3],
        };
        [Some(red), Some(green), Some(blue), self.alpha]
    }
}

fn read_parts(reader: impl Read) -> Result<(Vec<Part>, Layer), String> {
    let parts = MetaData::read_from_buffered(reader, false).map_err(describe)?.headers.into_vec();
    let layer = Layer::choose(&parts)?;
    Ok((parts, layer))
}

/// The image is the display window.
fn size_of(part: &Part) -> [u32; 2] {
    let Vec2(width, height) = part.shared_attributes.display_window.size;
    [width, height].map(|side| u32::try_from(side).unwrap_or(u32::MAX))
}

pub fn header(reader: impl Read) -> Result<Header, String> {
    let (parts, layer) = read_parts(reader)?;
    let part = &parts[layer.part];
    let size = size_of(part);
    let is_cube_map =
        part.own_attributes.environment_map == Some(EnvironmentMap::Cube) && size[0].checked_mul(6) == Some(size[1]);
    Ok(Header { size, color: ColorType::Rgba32F, cube_map: is_cube_map.then_some(CubeMap::OpenExr) })
}

pub fn decode(bytes: &[u8], max_bytes: u64) -> Result<DynamicImage, String> {
    let (parts, layer) = read_parts(bytes)?;
    let part = &parts[layer.part];
    let block_bytes = part.max_block_pixel_size().area().saturating_mul(part.channels.bytes_per_pixel);
    if block_bytes as u64 > max_bytes {
        return Err("one of its blocks is larger than the memory that is left".into());
    }
    let primaries = part.shared_attributes.chromaticities.filter(|_| !matches!(layer.color, Color::Grey(_)));
    let mut image = if part.channels.list.iter().any(|channel| channel.sampling != Vec2(1, 1)) {
        read_subsampled(bytes, part, &layer, max_bytes)?
    } else {
        read_channels(bytes, part, &layer).map_err(describe)?
    };
    if let Color::LuminanceChroma(_) = layer.color {
        convert_luminance_chroma(&mut image, &primaries.unwrap_or(REC_709));
    }
    if let Some(matrix) = primaries.filter(|&primaries| primaries != REC_709).as_ref().and_then(to_rec_709) {
        for pixel in image.pixels_mut() {
            let converted = matrix * Vector3::from_column_slice(&pixel.0[..3]);
            pixel.0[..3].copy_from_slice(converted.as_slice());
        }
    }
    let image = DynamicImage::from(image);
    Ok(if layer.alpha.is_some() { image } else { image.into_rgb32f().into() })
}

/// The pixel of the display window that is at these coordinates in the data window.
fn pixel_at<'a>(image: &'a mut Rgba32FImage, part: &Part, [x, y]: [usize; 2]) -> Option<&'a mut [f32; 4]> {
    let data = part.own_attributes.layer_position;
    let display = part.shared_attributes.display_window.position;
    let shift =
        |at: usize, data: i32, display: i32| u32::try_from(at as i64 + i64::from(data) - i64::from(display)).ok();
    Some(&mut image.get_pixel_mut_checked(shift(x, data.0, display.0)?, shift(y, data.1, display.1)?)?.0)
}

fn read_channels(bytes: &[u8], part: &Part, layer: &Layer) -> exr::error::Result<Rgba32FImage> {
    let reader = exr::block::read(Cursor::new(bytes), false)?;
    let blocks = reader.filter_chunks(false, |_, _, block| block.layer == layer.part && block.level == Vec2(0, 0))?;
    let [width, height] = size_of(part);
    let mut image = Rgba32FImage::new(width, height);
    let sources = layer.sources();
    let mut samples = Vec::new();
    blocks.decompress_sequential(false, |_, block: UncompressedBlock| {
        if block.index.layer != layer.part {
            return Err(exr::error::Error::Invalid("a block is in the wrong part".into()));
        }
        for line in block.lines(&part.channels).filter(|line| sources.contains(&Some(line.location.channel))) {
            samples.clear();
            match part.channels.list[line.location.channel].sample_type {
                SampleType::F16 => samples.extend(line.read_samples::<f16>().flatten().map(f32::from)),
                SampleType::F32 => samples.extend(line.read_samples::<f32>().flatten()),
                SampleType::U32 => samples.extend(line.read_samples::<u32>().flatten().map(|sample| sample as f32)),
            }
            let Vec2(left, y) = line.location.position;
            for component in (0..4).filter(|&component| sources[component] == Some(line.location.channel)) {
                for (x, &sample) in (left..).zip(&samples) {
                    if let Some(pixel) = pixel_at(&mut image, part, [x, y]) {
                        pixel[component] = sample;
                    }
                }
            }
        }
        Ok(())
    })?;
    Ok(image)
}

/// The `exr` crate cannot read chroma that has half the resolution. This one can.
fn read_subsampled(bytes: &[u8], part: &Part, layer: &Layer, max_bytes: u64) -> Result<Rgba32FImage, String> {
    let mut options = oxideav_openexr::DecodeOptions::new();
    options.part = layer.part as u32;
    options.layer.clone_from(&layer.name);
    options.max_bytes = Some(max_bytes / 4);
    let source = oxideav_openexr::decode_with(bytes, &options).map_err(describe)?;
    let [width, height] = size_of(part);
    let mut image = Rgba32FImage::new(width, height);
    let weights = Vector3::from(oxideav_openexr::luminance_weights_of(&source.attributes));
    let row_length = source.width() as usize;
    for (index, values) in source.pixels().chunks(source.components()).enumerate() {
        if let Some(pixel) = pixel_at(&mut image, part, [index % row_length, index / row_length]) {
            *pixel = std::array::from_fn(|component| values[component.min(values.len() - 1)]);
            if let Color::LuminanceChroma(_) = layer.color {
                // It has converted them to RGB, but with the wrong weights if the primaries are XYZ.
                let luminance = weights.dot(&Vector3::from_column_slice(&pixel[..3]));
                let chroma = |channel: f32| if luminance == 0.0 { 0.0 } else { channel / luminance - 1.0 };
                *pixel = [chroma(pixel[0]), luminance, chroma(pixel[2]), pixel[3]];
            }
        }
    }
    Ok(image)
}

/// Each pixel holds `(R - Y) / Y`, `Y` and `(B - Y) / Y`.
fn convert_luminance_chroma(image: &mut Rgba32FImage, primaries: &Chromaticities) {
    let Some(to_xyz) = to_xyz(primaries) else { return };
    let weights = to_xyz.row(1);
    for image::Rgba([red, green, blue, _]) in image.pixels_mut() {
        let luminance = *green;
        *red = (*red + 1.0) * luminance;
        *blue = (*blue + 1.0) * luminance;
        *green = (luminance - weights[0] * *red - weights[2] * *blue) / weights[1];
    }
}

fn xyz(Vec2(x, y): Vec2<f32>) -> Vector3<f32> {
    Vector3::new(x, y, 1.0 - x - y)
}

fn to_xyz(primaries: &Chromaticities) -> Option<Matrix3<f32>> {
    let columns = Matrix3::from_columns(&[primaries.red, primaries.green, primaries.blue].map(xyz));
    let scales = columns.try_inverse()? * xyz(primaries.white) / primaries.white.y();
    Some(columns * Matrix3::from_diagonal(&scales))
}

/// White stays white, by Bradford's chromatic adaptation. CIE XYZ has no white of its own, so it is not adapted.
fn to_rec_709(primaries: &Chromaticities) -> Option<Matrix3<f32>> {
    let to_cones = Matrix3::new(0.8951, 0.2664, -0.1614, -0.7502, 1.7135, 0.0367, 0.0389, -0.0685, 1.0296);
    let cones = |white: Vec2<f32>| to_cones * xyz(white) / white.y();
    let white = if primaries.red == Vec2(1.0, 0.0) { REC_709.white } else { primaries.white };
    let gains = cones(REC_709.white).component_div(&cones(white));
    let adaptation = to_cones.try_inverse()? * Matrix3::from_diagonal(&gains) * to_cones;
    let matrix = to_xyz(&REC_709)?.try_inverse()? * adaptation * to_xyz(primaries)?;
    matrix.iter().all(|entry| entry.is_finite()).then_some(matrix)
}
