//! Writes every EXR file: pictures, parts of distributed renders, and lightmaps. Also reads parts back.

use exr::block::lines::LineRefMut;
use exr::block::reader::ChunksReader;
use exr::block::writer::ChunksWriter;
use exr::block::{BlockIndex, UncompressedBlock};
use exr::meta::BlockDescription;
use exr::meta::header::Header;
use exr::prelude::{AttributeValue, ChannelDescription, Compression, IntegerBounds, LineOrder, SampleType, Text, Vec2};
use half::f16;
use rayon::prelude::*;
use std::fs::File;
use std::io::{self, BufReader, SeekFrom};
use tandem_output::Sink;

pub const RGB: [&str; 3] = ["R", "G", "B"];
/// How many blocks each thread compresses before they are written.
const BLOCKS_PER_THREAD: usize = 8;

/// One channel of a file.
pub struct Channel<'a> {
    name: String,
    values: Values<'a>,
    is_half: bool,
}

enum Values<'a> {
    /// Pixel `i` has `values[i * stride]`.
    Floats {
        values: &'a [f32],
        stride: usize,
    },
    Integers(&'a [u32]),
    /// A function of the pixel's index.
    Computed(Box<dyn Fn(usize) -> f32 + Sync + 'a>),
}

impl<'a> Channel<'a> {
    pub fn floats(name: &str, values: &'a [f32]) -> Self {
        Self { name: name.into(), values: Values::Floats { values, stride: 1 }, is_half: false }
    }

    pub fn integers(name: &str, values: &'a [u32]) -> Self {
        Self { name: name.into(), values: Values::Integers(values), is_half: false }
    }

    pub fn computed(name: &str, value_at: impl Fn(usize) -> f32 + Sync + 'a) -> Self {
        Self { name: name.into(), values: Values::Computed(Box::new(value_at)), is_half: false }
    }

    /// Stores a channel of floats as half floats. Values beyond their range become the largest that is finite.
    pub fn into_half(self) -> Self {
        Self { is_half: true, ..self }
    }

    /// Returns the three channels of a layer. The main layer's name is empty.
    pub fn vec3(layer: &str, names: [&str; 3], pixels: &'a [[f32; 3]]) -> [Self; 3] {
        let dot = if layer.is_empty() { "" } else { "." };
        [0, 1, 2].map(|component| Self {
            name: format!("{layer}{dot}{}", names[component]),
            values: Values::Floats { values: &pixels.as_flattened()[component..], stride: 3 },
            is_half: false,
        })
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    /// A pixel's value, before any rounding to a half float.
    pub fn value_at(&self, pixel: usize) -> f32 {
        match &self.values {
            Values::Floats { values, stride } => values[pixel * stride],
            Values::Integers(values) => values[pixel] as f32,
            Values::Computed(value_at) => value_at(pixel),
        }
    }

    fn description(&self) -> ChannelDescription {
        let sample_type = match self.values {
            Values::Floats { .. } if self.is_half => SampleType::F16,
            Values::Floats { .. } | Values::Computed(_) => SampleType::F32,
            Values::Integers(_) => SampleType::U32,
        };
        ChannelDescription::named(self.name.as_str(), sample_type)
    }
}

/// Marks a file as a rectangle of a larger image.
pub struct Crop<'a> {
    /// The rectangle's top left corner.
    pub position: [u32; 2],
    pub full_size: [u32; 2],
    /// A text attribute that describes the larger image.
    pub attribute_name: &'a str,
    pub attribute_text: &'a [u8],
}

/// A text attribute of a file's header.
pub struct Attribute {
    /// In ASCII.
    pub name: String,
    pub text: String,
}

fn to_finite_half(value: f32) -> f16 {
    f16::from_f32(value.clamp(f16::MIN.to_f32(), f16::MAX.to_f32()))
}

pub fn write(channels: Vec<Channel>, size: [u32; 2], crop: Option<Crop>, out: &mut dyn Sink) -> io::Result<()> {
    write_with_attributes(channels, size, crop, &[], out)
}

/// Writes scan lines instead of tiles, since every engine reads those. It takes a few blocks at a time, to avoid a second
/// copy of the image.
pub fn write_with_attributes(
    mut channels: Vec<Channel>,
    size: [u32; 2],
    crop: Option<Crop>,
    attributes: &[Attribute],
    out: &mut dyn Sink,
) -> io::Result<()> {
    let [width, height] = size.map(|side| side as usize);
    channels.sort_by(|a, b| a.name.cmp(&b.name));
    let mut header = Header::new("".into(), (width, height), channels.iter().map(Channel::description).collect());
    header.own_attributes.layer_name = None;
    for Attribute { name, text } in attributes {
        let text = AttributeValue::Text(Text::from_slice_unchecked(text.as_bytes()));
        header.own_attributes.other.insert(name.as_str().into(), text);
    }
    if let Some(crop) = crop {
        let [x, y] = crop.position;
        let [full_width, full_height] = crop.full_size.map(|side| side as usize);
        let text = AttributeValue::Text(Text::from_slice_unchecked(crop.attribute_text));
        header.own_attributes.layer_position = Vec2(x as i32, y as i32);
        header.shared_attributes.display_window = IntegerBounds::from_dimensions((full_width, full_height));
        header.own_attributes.other.insert(crop.attribute_name.into(), text);
    }
    let header = header.with_encoding(Compression::ZIP16, BlockDescription::ScanLines, LineOrder::Increasing);

    let fill_line = |line: LineRefMut| {
        let Vec2(x, y) = line.location.position;
        let offset = y * width + x;
        let channel = &channels[line.location.channel];
        let written = match &channel.values {
            Values::Floats { values, stride } if channel.is_half => {
                line.write_samples(|x| to_finite_half(values[(offset + x) * stride]))
            }
            Values::Floats { values, stride } => line.write_samples(|x| values[(offset + x) * stride]),
            Values::Integers(values) => line.write_samples(|x| values[offset + x]),
            Values::Computed(value_at) => line.write_samples(|x| value_at(offset + x)),
        };
        written.expect("a line has room for its own samples");
    };
    let written = exr::block::write(&mut *out, [header.clone()].into_iter().collect(), true, |meta, writer| {
        let header = &meta.headers[0];
        let compress = |&(index, block): &(usize, BlockIndex)| {
            let block = UncompressedBlock::from_lines(&header.channels, block, fill_line);
            block.compress_to_chunk(&meta.headers).map(|chunk| (index, chunk))
        };
        let blocks = Vec::from_iter(meta.enumerate_ordered_header_block_indices());
        for group in blocks.chunks(BLOCKS_PER_THREAD * rayon::current_num_threads()) {
            for compressed in Vec::from_par_iter(group.par_iter().map(compress)) {
                let (index, chunk) = compressed?;
                writer.write_chunk(index, chunk)?;
            }
        }
        Ok(())
    });
    written.and_then(|()| sort_custom_attributes(&header, out)).map_err(flatten_error)
}

/// The `exr` crate writes custom attributes in a hash map's order, which would give equal pictures different bytes. They
/// are the last in the header, so this writes them over themselves, by name.
fn sort_custom_attributes(header: &Header, out: &mut dyn Sink) -> exr::error::UnitResult {
    const MAGIC_AND_VERSION_BYTES: usize = 8;
    let mut attributes = Vec::from_iter(&header.own_attributes.other);
    if attributes.len() < 2 {
        return Ok(());
    }
    attributes.sort_by_key(|(name, _)| name.bytes());
    let mut sorted = Vec::new();
    for (name, value) in attributes {
        exr::meta::attribute::write(name.bytes(), value, &mut sorted)?;
    }
    let mut whole = Vec::new();
    header.write(&mut whole)?;
    // A null byte ends the header.
    let start = MAGIC_AND_VERSION_BYTES + whole.len() - 1 - sorted.len();
    out.seek(SeekFrom::Start(start as u64))?;
    Ok(out.write_all(&sorted)?)
}

/// Keeps only the message, since the error's chain would print the cause twice.
fn flatten_error(error: exr::error::Error) -> io::Error {
    io::Error::other(error.to_string())
}

/// An EXR file whose header has been read.
pub struct Reader(exr::block::reader::Reader<BufReader<File>>);

impl Reader {
    pub fn new(file: File) -> io::Result<Self> {
        let reader = exr::block::read(BufReader::new(file), false).map_err(flatten_error)?;
        if reader.headers().is_empty() {
            return Err(io::Error::other("it has no header"));
        }
        Ok(Self(reader))
    }

    fn header(&self) -> &Header {
        &self.0.headers()[0]
    }

    pub fn text_attribute(&self, name: &str) -> Option<&[u8]> {
        match self.header().own_attributes.other.get(&Text::from(name))? {
            AttributeValue::Text(text) => Some(text.bytes()),
            _ => None,
        }
    }

    /// The width and height, if the file is one flat image whose channels are all 32-bit floats.
    pub fn float_image_size(&self) -> Option<[usize; 2]> {
        let header = self.header();
        let is_flat = self.0.headers().len() == 1 && !header.deep;
        let is_float = header.channels.uniform_sample_type == Some(SampleType::F32);
        (is_flat && is_float).then(|| [header.layer_size.width(), header.layer_size.height()])
    }

    pub fn channel_names(&self) -> Vec<String> {
        self.header().channels.list.iter().map(|channel| channel.name.to_string()).collect()
    }

    /// Calls `on_row` with each run of values: its channel's index, its first pixel, and the values.
    pub fn read_rows(self, mut on_row: impl FnMut(usize, [u32; 2], &[f32])) -> io::Result<()> {
        let channels = self.header().channels.clone();
        let mut values = Vec::new();
        let chunks = self.0.all_chunks(true).map_err(flatten_error)?;
        let read = chunks.decompress_sequential(true, |_, block| {
            for line in block.lines(&channels) {
                let Vec2(x, y) = line.location.position;
                values.resize(line.location.sample_count, 0.0);
                line.read_samples_into_slice(&mut values)?;
                on_row(line.location.channel, [x as u32, y as u32], &values);
            }
            Ok(())
        });
        read.map_err(flatten_error)
    }
}
