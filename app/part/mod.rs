//! One part of a distributed render: an EXR file of some pixels and samples, with metadata that identifies its image.
//! `docs/farm.md` describes the format, which must stay readable.

mod extent;
mod film;

pub use extent::Extent;
pub use film::FilmSettings;

use crate::encode::{self, Channel, RGB};
use anyhow::{Context, Result, anyhow, ensure};
use exr::block::reader::{ChunksReader, Reader};
use exr::meta::header::Header;
use exr::prelude::{AttributeValue, IntegerBounds, SampleType, Text, Vec2};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use std::fs::File;
use std::io::BufReader;
use std::path::Path;
use tandem_output::Output;
use tandem_renderer::{AovPlane, OfflineRender};
use tandem_world::limits;

const ATTRIBUTE: &str = "tandemPart";
const VERSION: u64 = 1;
const DAMAGED: &str = "it is damaged";

/// Stored as JSON in the EXR attribute `tandemPart`.
#[derive(Serialize, Deserialize)]
pub struct PartMetadata {
    version: u64,
    /// The fingerprint of the render.
    pub subject: Value,
    pub extent: Extent,
    /// The samples per pixel of the whole image. Version 1 allows `None`, in which case the last part ends the image.
    pub spp: Option<u32>,
    pub film: FilmSettings,
    #[serde(default)]
    pub inputs: Vec<InputFile>,
}

/// One of the scene's input files. The merge must not overwrite it, even if it has since been edited or moved.
#[derive(Clone, Serialize, Deserialize)]
pub struct InputFile {
    pub path: String,
    pub fingerprint: String,
}

impl InputFile {
    pub fn new(path: &Path) -> Option<Self> {
        Some(Self { path: path.to_string_lossy().into(), fingerprint: crate::fingerprint::hash_file(path)? })
    }
}

pub struct Part {
    pub metadata: PartMetadata,
    pub aov_planes: Vec<AovPlane>,
}

impl Part {
    pub fn save(&self, output: &Output) -> Result<()> {
        let Extent([columns, rows, _]) = &self.metadata.extent;
        let [width, height] = self.metadata.film.size;
        let metadata = AttributeValue::Text(Text::from_slice_unchecked(&serde_json::to_vec(&self.metadata)?));
        let edit_header = |header: &mut Header| {
            header.own_attributes.layer_position = Vec2(columns.start as i32, rows.start as i32);
            header.shared_attributes.display_window = IntegerBounds::from_dimensions((width as usize, height as usize));
            header.own_attributes.other.insert(ATTRIBUTE.into(), metadata);
        };
        let channels = self.aov_planes.iter().flat_map(|(name, pixels)| Channel::vec3(name, RGB, pixels)).collect();
        Ok(output.write_with(|out| {
            encode::write_exr(channels, [columns.len() as u32, rows.len() as u32], edit_header, out)
        })?)
    }
}

impl PartMetadata {
    pub fn new(fingerprint: Value, extent: Extent, spp: u32, film: FilmSettings, inputs: Vec<InputFile>) -> Self {
        Self { version: VERSION, subject: fingerprint, extent, spp: Some(spp), film, inputs }
    }

    pub fn read(path: &Path) -> Result<Self> {
        open(path).map(|(metadata, _)| metadata).with_context(|| path.display().to_string())
    }
}

/// Opens a part, and validates its header.
fn open(path: &Path) -> Result<(PartMetadata, Reader<BufReader<File>>)> {
    ensure!(path.is_file(), if path.exists() { "is not a regular file" } else { "no such file" });
    let reader = exr::block::read(BufReader::new(File::open(path)?), false)
        .map_err(|error| anyhow!("is not an EXR file: {error}"))?;
    let header = reader.headers().first().context(DAMAGED)?;
    let Some(AttributeValue::Text(text)) = header.own_attributes.other.get(&Text::from(ATTRIBUTE)) else {
        anyhow::bail!("is not a part; those are written with --samples or --region");
    };
    let version = serde_json::from_slice::<Value>(text.bytes())
        .ok()
        .and_then(|metadata| metadata["version"].as_u64())
        .context(DAMAGED)?;
    ensure!(version == VERSION, "it is of version {version}, and this tandem reads only version {VERSION}");
    let metadata: PartMetadata = serde_json::from_slice(text.bytes()).ok().context(DAMAGED)?;
    let Extent(ranges @ [columns, rows, _]) = &metadata.extent;
    let size @ [width, height] = metadata.film.size;
    let is_in_bounds = ranges
        .iter()
        .zip([width, height, metadata.spp.unwrap_or(limits::SPP)])
        .all(|(range, end)| !range.is_empty() && range.end <= end);
    let is_flat_f32 =
        reader.headers().len() == 1 && !header.deep && header.channels.uniform_sample_type == Some(SampleType::F32);
    ensure!(
        is_in_bounds
            && is_flat_f32
            && limits::check_image_size(size).is_ok()
            && header.layer_size == Vec2(columns.len(), rows.len()),
        DAMAGED
    );
    Ok((metadata, reader))
}

/// Adds a part's samples to `render`. Fails if the file no longer matches `expected`.
pub fn accumulate(render: &mut OfflineRender, path: &Path, expected: &PartMetadata) -> Result<()> {
    let mut add = || {
        let (PartMetadata { extent, subject: fingerprint, .. }, reader) = open(path)?;
        ensure!((&extent, &fingerprint) == (&expected.extent, &expected.subject), "it has just changed");
        let Extent([columns, rows, samples]) = extent;
        let channels = reader.headers()[0].channels.clone();
        let parse_channel = |name: String| {
            let (aov, channel) = name.rsplit_once('.').unwrap_or(("", &name));
            Some((aov.to_string(), RGB.iter().position(|&known| known == channel)?))
        };
        let targets: Vec<_> = channels
            .list
            .iter()
            .map(|channel| parse_channel(channel.name.to_string()))
            .collect::<Option<_>>()
            .context(DAMAGED)?;
        let has_all_channels = |name: &&str| (0..3).all(|channel| targets.contains(&(name.to_string(), channel)));
        ensure!(render.plane_names().iter().all(has_all_channels), DAMAGED);
        let mut means = Vec::new();
        let mut count = 0;
        let chunks = reader.all_chunks(true).map_err(|error| anyhow!("{DAMAGED}: {error}"))?;
        let read = chunks.decompress_sequential(true, |_, block| {
            for line in block.lines(&channels) {
                let Vec2(x, y) = line.location.position;
                let (aov, channel) = &targets[line.location.channel];
                means.resize(line.location.sample_count, 0.0);
                line.read_samples_into_slice(&mut means)?;
                render.add_means(aov, *channel, [columns.start + x as u32, rows.start + y as u32], &means, &samples);
                count += means.len();
            }
            Ok(())
        });
        read.map_err(|error| anyhow!("{DAMAGED}: {error}"))?;
        ensure!(count == targets.len() * columns.len() * rows.len(), DAMAGED);
        Ok(())
    };
    add().with_context(|| path.display().to_string())
}
