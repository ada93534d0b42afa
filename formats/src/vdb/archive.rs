//! An OpenVDB file's list of grids, and each grid's metadata and transform.

use super::stream::{Stream, TRUNCATED};
use crate::diagnostic::quoted;
use nalgebra::{Matrix3, Matrix4, Vector3};
use std::collections::HashMap;
use tandem_world::Affine;

const MAGIC: u64 = 0x5644_4220;
/// The oldest file format that is read. It dates from 2013.
const MIN_VERSION: u32 = 222;
const UUID_BYTES: u64 = 36;
/// It sets a suffix apart from the name of a grid that is not the first of that name.
const NAME_SEPARATOR: char = '\x1e';

pub struct GridEntry {
    pub name: String,
    /// The size of a value, if it is a grid of floating-point scalars.
    pub value_bytes: Option<usize>,
    is_saved_as_half: bool,
    shares_tree: bool,
    start: u64,
}

/// What precedes a grid's tree.
pub struct GridMetadata {
    pub compression: u32,
    /// The size of a value on its own, and in the arrays of the tree's nodes.
    pub value_bytes: usize,
    pub array_value_bytes: usize,
    pub is_level_set: bool,
    /// The first and the last active voxel, unless there is none.
    pub bounds: Option<[[i32; 3]; 2]>,
    pub transform: Affine,
    /// Whether it has no tree of its own, but that of another grid.
    pub shares_tree: bool,
}

fn read_metadata(stream: &mut Stream) -> Result<HashMap<String, Vec<u8>>, String> {
    let mut metadata = HashMap::new();
    for _ in 0..stream.u32()? {
        let name = stream.string()?;
        let _type_name = stream.string()?;
        metadata.insert(name, stream.counted_bytes()?);
    }
    Ok(metadata)
}

pub fn read_entries(stream: &mut Stream) -> Result<Vec<GridEntry>, String> {
    if stream.u64() != Ok(MAGIC) {
        return Err("not an OpenVDB file".into());
    }
    let version = stream.u32()?;
    if version < MIN_VERSION {
        return Err(format!("its format {version} is older than {MIN_VERSION}; save it with a newer program"));
    }
    let _library_version = stream.u64()?;
    if stream.u8()? == 0 {
        return Err("it was written as a stream, with no table of its grids; save it as a file".into());
    }
    stream.bytes(UUID_BYTES)?;
    read_metadata(stream)?;

    let mut entries = Vec::new();
    let mut previous_end = 0;
    for _ in 0..stream.u32()? {
        let name = stream.string()?.split(NAME_SEPARATOR).next().unwrap_or_default().into();
        let type_name = stream.string()?;
        let tree_type = type_name.trim_end_matches("_HalfFloat");
        let value_bytes = match tree_type {
            "Tree_half_5_4_3" => Some(2),
            "Tree_float_5_4_3" => Some(4),
            "Tree_double_5_4_3" => Some(8),
            _ => None,
        };
        let shares_tree = !stream.string()?.is_empty();
        let [start, _first_block, end] = [stream.u64()?, stream.u64()?, stream.u64()?];
        if end > stream.length {
            return Err(TRUNCATED.into());
        } else if end <= std::mem::replace(&mut previous_end, end) {
            return Err("its table of grids is broken".into());
        }
        stream.seek(end)?;
        entries.push(GridEntry { name, value_bytes, is_saved_as_half: tree_type != type_name, shares_tree, start });
    }
    Ok(entries)
}

fn read_transform(stream: &mut Stream) -> Result<Affine, String> {
    // A scale is followed by four vectors that are derived from it.
    let read_scale = |stream: &mut Stream| {
        let [x, y, z, ..] = stream.doubles::<15>()?;
        Ok::<_, String>(Matrix3::from_diagonal(&Vector3::new(x, y, z)))
    };
    let transform = match stream.string()?.as_str() {
        "ScaleMap" | "UniformScaleMap" => Affine { linear: read_scale(stream)?, position: Vector3::zeros() },
        "ScaleTranslateMap" | "UniformScaleTranslateMap" => {
            Affine { position: stream.doubles::<3>()?.into(), linear: read_scale(stream)? }
        }
        "TranslationMap" => Affine { position: stream.doubles::<3>()?.into(), ..Affine::IDENTITY },
        "AffineMap" | "UnitaryMap" => {
            let matrix = Matrix4::from_column_slice(&stream.doubles::<16>()?);
            Affine { linear: matrix.fixed_view::<3, 3>(0, 0).into(), position: matrix.column(3).xyz() }
        }
        other => return Err(format!("its transform is a {}, and not affine; resample it", quoted(other))),
    };
    let is_valid = transform.try_inverse().is_some() && transform.position.iter().all(|number| number.is_finite());
    if is_valid { Ok(transform) } else { Err("its transform cannot be inverted".into()) }
}

impl GridEntry {
    /// Leaves the stream at the grid's tree.
    pub fn read_header(&self, stream: &mut Stream) -> Result<GridMetadata, String> {
        let value_bytes = self.value_bytes.ok_or("its voxels are not floating-point scalars")?;
        stream.seek(self.start)?;
        let compression = stream.u32()?;
        let metadata = read_metadata(stream)?;
        let corner = |name: &str| bytemuck::try_pod_read_unaligned::<[i32; 3]>(metadata.get(name)?).ok();
        let bounds = corner("file_bbox_min").zip(corner("file_bbox_max")).filter(|(low, high)| low[0] <= high[0]);
        Ok(GridMetadata {
            compression,
            value_bytes,
            array_value_bytes: if self.is_saved_as_half { 2 } else { value_bytes },
            is_level_set: metadata.get("class").is_some_and(|class| class == b"level set"),
            bounds: bounds.map(Into::into),
            transform: read_transform(stream)?,
            shares_tree: self.shares_tree,
        })
    }
}
