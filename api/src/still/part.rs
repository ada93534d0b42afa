//! One part of a distributed render: an EXR file of some pixels and samples, with metadata that identifies its image.
//! `docs/farm.md` describes the format, which must stay readable.

use super::Layer;
use super::part_film::PartFilm;
use super::passes::PassNames;
use crate::error::{Error, Result};
use crate::fingerprint;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use std::fs::File;
use std::ops::Range;
use std::path::Path;
use std::sync::Arc;
use tandem_formats::picture::exr::{self, Channel, Crop, RGB};
use tandem_output::Output;
use tandem_renderer::{AovPlane, Extent, OfflineRender, OfflineSession, PartResult, Shot};
use tandem_world::limits;

const ATTRIBUTE: &str = "tandemPart";
const VERSION: u64 = 1;
pub const DAMAGED: &str = "it is damaged";

/// Stored as JSON in the EXR attribute `tandemPart`.
#[derive(Serialize, Deserialize)]
pub struct PartMetadata {
    version: u64,
    #[serde(rename = "subject")]
    pub fingerprint: Value,
    /// The columns, the rows and the samples.
    extent: [Range<u32>; 3],
    /// The samples per pixel of the whole image. Version 1 allows `None`, in which case the last part ends the image.
    pub spp: Option<u32>,
    pub film: PartFilm,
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
        Some(Self { path: path.to_string_lossy().into(), fingerprint: fingerprint::hash_file(path)? })
    }
}

/// What the parts of all frames in a sequence have in common.
pub struct PartSpec {
    pub extent: Extent,
    pub fingerprint: Value,
    pub inputs: Vec<InputFile>,
    pub layers: Vec<Layer>,
    pub names: Arc<PassNames>,
    pub bits: Option<u32>,
    pub may_use_oidn: bool,
}

impl PartSpec {
    pub fn metadata(&self, session: &OfflineSession, shot: Shot, result: &PartResult) -> PartMetadata {
        let mut fingerprint = self.fingerprint.clone();
        fingerprint["frame"] = shot.number.into();
        fingerprint["time"] = shot.time.to_string().into();
        PartMetadata {
            version: VERSION,
            fingerprint,
            extent: self.extent.axes(),
            spp: Some(session.spp()),
            film: PartFilm::new(&session.options().settings, self, result),
            inputs: self.inputs.clone(),
        }
    }
}

pub struct Part {
    pub metadata: PartMetadata,
    pub planes: Vec<AovPlane>,
}

impl Part {
    pub fn write(&self, output: &Output) -> Result<()> {
        let Extent { columns, rows, .. } = self.metadata.extent();
        let text = serde_json::to_vec(&self.metadata).map_err(|error| Error::in_file(output.path(), error))?;
        let crop = Crop {
            position: [columns.start, rows.start],
            full_size: self.metadata.film.size,
            attribute_name: ATTRIBUTE,
            attribute_text: &text,
        };
        let size = [columns.len() as u32, rows.len() as u32];
        let channels = self.planes.iter().flat_map(|(name, pixels)| Channel::vec3(name, RGB, pixels)).collect();
        output.write_with(|out| exr::write(channels, size, Some(crop), out)).map_err(Error::file)
    }
}

impl PartMetadata {
    pub fn read(path: &Path) -> Result<Self> {
        open(path).map(|(metadata, _)| metadata).map_err(|reason| Error::in_file(path, reason))
    }

    pub fn extent(&self) -> Extent {
        self.extent.clone().into()
    }

    fn is_in_bounds(&self) -> bool {
        let whole = Extent::whole(self.film.size, self.spp.unwrap_or(limits::SPP));
        let is_inside = |(range, limit): (&Range<u32>, Range<u32>)| !range.is_empty() && range.end <= limit.end;
        limits::check_image_size(self.film.size).is_ok() && self.extent.iter().zip(whole.axes()).all(is_inside)
    }
}

pub fn is_part(path: &Path) -> bool {
    open(path).is_ok()
}

/// Opens a part, and validates its header.
fn open(path: &Path) -> Result<(PartMetadata, exr::Reader), String> {
    if !path.is_file() {
        return Err(if path.exists() { "is not a regular file" } else { "no such file" }.into());
    }
    let file = File::open(path).map_err(|error| error.to_string())?;
    let reader = exr::Reader::new(file).map_err(|error| format!("is not an EXR file: {error}"))?;
    let text = reader.text_attribute(ATTRIBUTE).ok_or("is not a part, but a finished picture")?;
    let version = serde_json::from_slice::<Value>(text).ok().and_then(|metadata| metadata["version"].as_u64());
    let version = version.ok_or(DAMAGED)?;
    if version != VERSION {
        return Err(format!("it is of version {version}, and this tandem reads only version {VERSION}"));
    }
    let metadata: PartMetadata = serde_json::from_slice(text).map_err(|_| DAMAGED)?;
    let Extent { columns, rows, .. } = metadata.extent();
    if !metadata.is_in_bounds() || reader.float_image_size() != Some([columns.len(), rows.len()]) {
        return Err(DAMAGED.into());
    }
    Ok((metadata, reader))
}

/// Splits a channel's name into its plane's name and its index in that plane.
fn parse_channel(name: &str) -> Option<(&str, usize)> {
    let (plane, component) = name.rsplit_once('.').unwrap_or(("", name));
    Some((plane, RGB.iter().position(|&known| known == component)?))
}

/// Adds a part's samples to `render`. Fails if the file no longer matches `expected`.
pub fn accumulate(render: &mut OfflineRender, path: &Path, expected: &PartMetadata) -> Result<(), String> {
    let (metadata, reader) = open(path)?;
    if metadata.extent != expected.extent || metadata.fingerprint != expected.fingerprint {
        return Err("it has just changed".into());
    }
    let names = reader.channel_names();
    let channels: Vec<_> = names.iter().map(|name| parse_channel(name)).collect::<Option<_>>().ok_or(DAMAGED)?;
    let has_plane = |plane: &str| (0..RGB.len()).all(|component| channels.contains(&(plane, component)));
    if !render.plane_names().iter().all(|name| has_plane(name)) {
        return Err(DAMAGED.into());
    }

    let Extent { columns, rows, samples } = metadata.extent();
    let mut count = 0;
    let read = reader.read_rows(|channel, [x, y], means| {
        let (plane, component) = channels[channel];
        render.add_means(plane, component, [columns.start + x, rows.start + y], means, &samples);
        count += means.len();
    });
    read.map_err(|error| format!("{DAMAGED}: {error}"))?;
    render.finish_part(&metadata.extent());
    if count == channels.len() * columns.len() * rows.len() { Ok(()) } else { Err(DAMAGED.into()) }
}
