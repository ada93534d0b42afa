//! Reads `.tmesh` files, which hold a mesh as the raw arrays that Blender has. `docs/models.md` has the layout.

use super::{Asset, AssetMaterial};
use crate::{Diagnostic, files};
use serde::Deserialize;
use std::path::Path;
use tandem_world::description::MaterialDesc;
use tandem_world::geometry::{MeshBuilder, Vertex};
use tandem_world::limits;

const MAGIC: &[u8] = b"tandem mesh\n";
const VERSION: u32 = 1;
const NO_VERTEX: u32 = u32::MAX;
/// A corner is compared with at most this many of its position's vertices, so that the tip of a cone takes linear time.
const MAX_CANDIDATES: usize = 16;

#[derive(Deserialize)]
struct Header {
    version: u32,
    positions: u32,
    corners: u32,
    triangles: u32,
    has_normals: bool,
    uv_sets: u32,
    materials: Vec<String>,
}

/// `N` little-endian words. The file does not align them.
type Words<const N: usize> = [[u8; 4]; N];

fn floats<const N: usize>(words: Words<N>) -> [f32; N] {
    words.map(f32::from_le_bytes)
}

struct Arrays<'a> {
    materials: Vec<String>,
    positions: &'a [Words<3>],
    corner_positions: &'a [Words<1>],
    triangle_corners: &'a [Words<3>],
    triangle_materials: &'a [Words<1>],
    /// These are for each corner. The normals may be empty.
    normals: &'a [Words<3>],
    uv_sets: Vec<&'a [Words<2>]>,
}

fn take<'a, const N: usize>(bytes: &mut &'a [u8], count: u32) -> Result<&'a [Words<N>], String> {
    let taken = bytes.split_off(..4 * N * count as usize).ok_or("the file is shorter than its header says")?;
    Ok(taken.as_chunks().0.as_chunks().0)
}

impl<'a> Arrays<'a> {
    fn parse(bytes: &'a [u8]) -> Result<Self, String> {
        let rest = bytes.strip_prefix(MAGIC).ok_or("not a tandem mesh")?;
        let line_end = rest.iter().position(|&byte| byte == b'\n').ok_or("the file ends within its header")?;
        let header: Header =
            serde_json::from_slice(&rest[..line_end]).map_err(|error| format!("its header is malformed: {error}"))?;
        if header.version != VERSION {
            return Err(format!(
                "the mesh is of version {}, and this tandem reads only version {VERSION}",
                header.version
            ));
        }
        if header.uv_sets as usize > limits::UV_SETS {
            return Err(format!("{} UV sets are past the limit of {}", header.uv_sets, limits::UV_SETS));
        }
        let rest = &mut &rest[line_end + 1..];
        let arrays = Self {
            materials: header.materials,
            positions: take(rest, header.positions)?,
            corner_positions: take(rest, header.corners)?,
            triangle_corners: take(rest, header.triangles)?,
            triangle_materials: take(rest, header.triangles)?,
            normals: take(rest, if header.has_normals { header.corners } else { 0 })?,
            uv_sets: (0..header.uv_sets).map(|_| take(rest, header.corners)).collect::<Result<_, _>>()?,
        };
        if rest.is_empty() { Ok(arrays) } else { Err("the file is longer than its header says".into()) }
    }

    fn position_of(&self, corner: usize) -> Result<usize, String> {
        let [position] =
            self.corner_positions.get(corner).ok_or_else(|| format_missing("a triangle", "corner", corner))?;
        let position = u32::from_le_bytes(*position) as usize;
        if position < self.positions.len() {
            Ok(position)
        } else {
            Err(format_missing("a corner", "position", position))
        }
    }

    fn add_vertex(&self, mesh: &mut MeshBuilder, corner: usize) -> Result<(), String> {
        let normal = self.normals.get(corner).copied().map_or([0.0; 3], floats);
        let uv = self.uv_sets.first().map_or([0.0; 2], |uvs| floats(uvs[corner]));
        mesh.add_vertex(floats(self.positions[self.position_of(corner)?]), normal, uv)
    }

    fn have_same_attributes(&self, corner: usize, other: usize) -> bool {
        self.normals.get(corner) == self.normals.get(other) && self.uv_sets.iter().all(|uvs| uvs[corner] == uvs[other])
    }

    /// Makes one vertex of the corners that share a position and all attributes. Also returns a corner of each vertex.
    fn weld(&self) -> Result<(MeshBuilder, Vec<usize>), String> {
        let mut mesh = MeshBuilder::default();
        let mut source_corners = Vec::new();
        // A linked list of each position's vertices.
        let mut latest = vec![NO_VERTEX; self.positions.len()];
        let mut earlier = Vec::new();
        for (corners, &[material]) in self.triangle_corners.iter().zip(self.triangle_materials) {
            let mut vertices = [0; 3];
            for (vertex, corner) in vertices.iter_mut().zip(corners.map(|word| u32::from_le_bytes(word) as usize)) {
                let position = self.position_of(corner)?;
                let link = |vertex: u32| (vertex != NO_VERTEX).then_some(vertex);
                let candidates =
                    std::iter::successors(link(latest[position]), |&vertex| link(earlier[vertex as usize]));
                let is_same = |&vertex: &u32| self.have_same_attributes(corner, source_corners[vertex as usize]);
                let known = candidates.take(MAX_CANDIDATES).find(is_same);
                *vertex = known.unwrap_or(source_corners.len() as u32);
                if known.is_none() {
                    self.add_vertex(&mut mesh, corner)?;
                    source_corners.push(corner);
                    earlier.push(std::mem::replace(&mut latest[position], *vertex));
                }
            }
            let material = u32::from_le_bytes(material);
            if material as usize >= self.materials.len() {
                return Err(format_missing("a triangle", "material", material as usize));
            }
            mesh.add_face(&vertices, material)?;
        }
        Ok((mesh, source_corners))
    }

    fn asset(&self) -> Result<Asset, String> {
        if self.triangle_corners.is_empty() {
            return Err("the mesh has no triangles".into());
        }
        let (mut mesh, source_corners) = self.weld()?;
        for (set, uvs) in self.uv_sets.iter().enumerate().skip(1) {
            mesh.set_uvs(set, 0, source_corners.iter().map(|&corner| floats(uvs[corner])));
        }
        let materials = self.materials.iter().map(|name| AssetMaterial::new(name, MaterialDesc::grey())).collect();
        Ok(Asset { meshes: vec![mesh.finish()], materials, ..Asset::default() })
    }
}

fn format_missing(owner: &str, kind: &str, index: usize) -> String {
    format!("{owner} names {kind} {index}, which the file does not have")
}

pub fn read(path: &Path) -> Result<Asset, Diagnostic> {
    Arrays::parse(&files::read(path)?).and_then(|arrays| arrays.asset()).map_err(|why| Diagnostic::in_file(path, why))
}

/// Reads morph targets for one mesh.
pub(crate) struct PoseReader {
    corner_count: usize,
    /// A corner of each of the mesh's vertices.
    source_corners: Vec<usize>,
}

impl PoseReader {
    pub fn new(mesh: &Path) -> Result<Self, Diagnostic> {
        let new =
            |arrays: Arrays| Ok(Self { corner_count: arrays.corner_positions.len(), source_corners: arrays.weld()?.1 });
        Arrays::parse(&files::read(mesh)?).and_then(new).map_err(|why| Diagnostic::in_file(mesh, why))
    }

    /// The mesh's vertices, with the positions and the normals of a file that has the same corners.
    pub fn read(&self, pose: &Path) -> Result<Vec<Vertex>, Diagnostic> {
        let posed = |arrays: Arrays| {
            let count = arrays.corner_positions.len();
            if count != self.corner_count {
                return Err(format!("it has {count} corners, and the mesh that it is a pose of {}", self.corner_count));
            }
            let mut mesh = MeshBuilder::default();
            self.source_corners.iter().try_for_each(|&corner| arrays.add_vertex(&mut mesh, corner))?;
            Ok(mesh.vertices)
        };
        Arrays::parse(&files::read(pose)?).and_then(posed).map_err(|why| Diagnostic::in_file(pose, why))
    }
}
