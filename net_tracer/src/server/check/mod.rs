//! Validates everything that a client sends before it is traced.
//!
//! GPU kernels do no bounds checks, so every index that they can follow is checked here, and tree links must point
//! forwards so that traversal terminates. Values that reach a BVH builder must be finite. Any other value can only
//! spoil the image.

mod job;
mod lights;
mod materials;
mod procedural;

pub use job::{frame, job};
pub use lights::{distributions, sampled_sky_size};

use std::collections::BTreeMap;
use tandem_bvh::Aabb;
use tandem_kernels::NONE;
use tandem_kernels::instance::{Instance, Shape};
use tandem_tiles::{MeshData, Snapshot};
use tonic::Status;

pub type Checked<T = ()> = Result<T, Status>;

/// Well above what a scene may contain, and small enough that its cube is finite.
const MAX_COORDINATE: f32 = 4e12;
const MAX_TRIANGLES: usize = 100_000_000;

pub fn corrupt(reason: &str) -> Status {
    Status::invalid_argument(format!("the scene is corrupt: {reason}"))
}

pub fn ensure(condition: bool, reason: &str) -> Checked {
    if condition { Ok(()) } else { Err(corrupt(reason)) }
}

fn is_valid_index<T>(index: u32, values: &[T]) -> bool {
    (index as usize) < values.len()
}

/// For each material of a mesh, the first and the last triangle that uses it.
pub struct MaterialRanges(BTreeMap<u32, [u32; 2]>);

/// Validates a mesh. Returns its material ranges and the bounds of its vertices.
pub fn mesh(MeshData { triangles, vertices, colors, second_uvs, .. }: &MeshData) -> Checked<(MaterialRanges, Aabb)> {
    ensure(triangles.len() <= MAX_TRIANGLES, "a mesh has too many triangles")?;
    ensure(colors.is_empty() || colors.len() == vertices.len(), "a mesh has the wrong number of colours")?;
    ensure(second_uvs.is_empty() || second_uvs.len() == vertices.len(), "a mesh has the wrong number of UVs")?;
    ensure(
        vertices.iter().flat_map(|vertex| &vertex.position).all(|coordinate| coordinate.abs() <= MAX_COORDINATE),
        "a vertex is too far out",
    )?;
    ensure(
        triangles.iter().flat_map(|element| element.vertices).all(|element| is_valid_index(element, vertices)),
        "a triangle names a vertex that is not there",
    )?;
    let mut ranges = BTreeMap::new();
    let mut first = 0;
    for run in triangles.chunk_by(|a, b| a.material == b.material) {
        ranges.entry(run[0].material).or_insert([first; 2])[1] = first + run.len() as u32 - 1;
        first += run.len() as u32;
    }
    Ok((MaterialRanges(ranges), Aabb::from_points(vertices.iter().map(|vertex| vertex.position.into()))))
}

pub fn bounds(bounds: Aabb) -> Checked<Aabb> {
    let is_in_range = bounds.min.iter().chain(&bounds.max).all(|coordinate| coordinate.abs() <= MAX_COORDINATE);
    ensure(is_in_range || bounds == Aabb::EMPTY, "a shape is too far out").map(|()| bounds)
}

/// Validates all that `mesh`, `bounds` and `distributions` do not. `ranges` has one entry per mesh.
pub fn scene(snapshot: &Snapshot, ranges: &[&MaterialRanges]) -> Checked {
    snapshot.textures.iter().try_for_each(materials::texture)?;
    snapshot.materials.iter().try_for_each(|material| materials::material(material, snapshot))?;
    snapshot.procedurals.iter().try_for_each(|procedural_shape| procedural::procedural(procedural_shape, snapshot))?;
    let emissive = Vec::from_iter(ranges.iter().map(|ranges| ranges.emissive_range(snapshot)));
    snapshot.instances.iter().try_for_each(|entry| instance(entry, snapshot, &emissive))?;
    let is_plane =
        |&index: &u32| snapshot.instances.get(index as usize).is_some_and(|entry| entry.shape == Shape::Plane);
    ensure(snapshot.planes.iter().all(is_plane), "a plane is none")?;
    lights::lights(snapshot)
}

/// The first and the last emissive triangle, if there are any.
type EmissiveRange = Option<[u32; 2]>;

impl MaterialRanges {
    /// `None` if a material index is out of range.
    fn emissive_range(&self, snapshot: &Snapshot) -> Option<EmissiveRange> {
        self.0.iter().try_fold(None, |range: EmissiveRange, (&material, &[first, last])| {
            let widened = range.map_or([first, last], |range| [range[0].min(first), range[1].max(last)]);
            Some(if snapshot.materials.get(material as usize)?.emits() { Some(widened) } else { range })
        })
    }
}

fn instance(
    &Instance { shape, material, first_light, .. }: &Instance,
    snapshot: &Snapshot,
    meshes: &[Option<EmissiveRange>],
) -> Checked {
    let count = match shape {
        Shape::Mesh(mesh) => {
            snapshot.meshes.get(mesh as usize).ok_or_else(|| corrupt("a mesh is not there"))?.triangles.len()
        }
        Shape::Sphere | Shape::Solid(_) => 1,
        Shape::Procedural(index) if !is_valid_index(index, &snapshot.procedurals) => {
            return Err(corrupt("a figure is not there"));
        }
        // Hits on these never look up a light.
        Shape::Plane | Shape::Procedural(_) => 0,
    };
    let emissive = match shape {
        Shape::Mesh(mesh) if material == NONE => meshes[mesh as usize],
        _ => snapshot
            .materials
            .get(material as usize)
            .map(|record| (record.emits() && count > 0).then(|| [0, count as u32 - 1])),
    };
    let Some(ends) = emissive.ok_or_else(|| corrupt("a material is not there"))? else { return Ok(()) };
    let [first, last] = ends.map(|triangle| first_light.wrapping_add(triangle));
    ensure(
        first <= last && is_valid_index(last, &snapshot.lights.tree_slots),
        "a shape that glows is not among the lights",
    )
}
