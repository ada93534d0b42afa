//! What must hold before anything is traced. A GPU checks no index, so each that a kernel can follow is checked here, and
//! each link must lead onwards. Numbers that reach a tree's builder must be finite; any other can only spoil the picture.

mod figures;
mod job;
mod lights;
mod surfaces;

pub use job::{frame, job};
pub use lights::{distributions, sampled_sky};

use std::collections::BTreeMap;
use tandem_bvh::Aabb;
use tandem_kernels::NONE;
use tandem_kernels::instance::{Instance, Shape};
use tandem_tiles::{MeshData, Snapshot};
use tonic::Status;

pub type Checked<T = ()> = Result<T, Status>;

/// Of a coordinate. It is well above what a scene may have, and its cube is still finite.
const MAGNITUDE: f32 = 4e12;
const MOST_TRIANGLES: usize = 100_000_000;

pub fn corrupt(why: &str) -> Status {
    Status::invalid_argument(format!("the scene is corrupt: {why}"))
}

pub fn ensure(holds: bool, why_not: &str) -> Checked {
    if holds { Ok(()) } else { Err(corrupt(why_not)) }
}

fn is_within<T>(index: u32, values: &[T]) -> bool {
    (index as usize) < values.len()
}

/// For each material of a mesh, the first and the last triangle that has it.
pub struct Uses(BTreeMap<u32, [u32; 2]>);

/// Also gives the bounds of its vertices.
pub fn mesh(MeshData { triangles, vertices, colors, second_uvs, .. }: &MeshData) -> Checked<(Uses, Aabb)> {
    ensure(triangles.len() <= MOST_TRIANGLES, "a mesh has too many triangles")?;
    ensure(colors.is_empty() || colors.len() == vertices.len(), "a mesh has the wrong number of colours")?;
    ensure(second_uvs.is_empty() || second_uvs.len() == vertices.len(), "a mesh has the wrong number of UVs")?;
    ensure(
        vertices.iter().flat_map(|vertex| &vertex.position).all(|it| it.abs() <= MAGNITUDE),
        "a vertex is too far out",
    )?;
    ensure(
        triangles.iter().flat_map(|it| it.vertices).all(|it| is_within(it, vertices)),
        "a triangle names a vertex that is not there",
    )?;
    let (mut uses, mut first) = (BTreeMap::new(), 0);
    for run in triangles.chunk_by(|a, b| a.material == b.material) {
        uses.entry(run[0].material).or_insert([first; 2])[1] = first + run.len() as u32 - 1;
        first += run.len() as u32;
    }
    Ok((Uses(uses), Aabb::around(vertices.iter().map(|vertex| vertex.position.into()))))
}

pub fn bounds(bounds: Aabb) -> Checked<Aabb> {
    let is_near = bounds.min.iter().chain(&bounds.max).all(|it| it.abs() <= MAGNITUDE);
    ensure(is_near || bounds == Aabb::EMPTY, "a shape is too far out").map(|()| bounds)
}

/// But for what `mesh`, `bounds` and `distributions` check. `uses` is of each mesh.
pub fn scene(snapshot: &Snapshot, uses: &[&Uses]) -> Checked {
    snapshot.textures.iter().try_for_each(surfaces::texture)?;
    snapshot.materials.iter().try_for_each(|material| surfaces::material(material, snapshot))?;
    snapshot.figures.iter().try_for_each(|figure| figures::figure(figure, snapshot))?;
    let glowing = Vec::from_iter(uses.iter().map(|uses| uses.glowing(snapshot)));
    snapshot.instances.iter().try_for_each(|it| instance(it, snapshot, &glowing))?;
    let is_plane = |&index: &u32| snapshot.instances.get(index as usize).is_some_and(|it| it.shape == Shape::Plane);
    ensure(snapshot.planes.iter().all(is_plane), "a plane is none")?;
    lights::lights(snapshot)
}

/// The first and the last triangle that glow, if any does.
type Glowing = Option<[u32; 2]>;

impl Uses {
    /// `None` if one of the materials is not there.
    fn glowing(&self, snapshot: &Snapshot) -> Option<Glowing> {
        self.0.iter().try_fold(None, |all: Glowing, (&material, &[first, last])| {
            let widened = all.map_or([first, last], |all| [all[0].min(first), all[1].max(last)]);
            Some(if snapshot.materials.get(material as usize)?.emits() { Some(widened) } else { all })
        })
    }
}

fn instance(
    &Instance { shape, material, first_light, .. }: &Instance,
    snapshot: &Snapshot,
    meshes: &[Option<Glowing>],
) -> Checked {
    let count = match shape {
        Shape::Mesh(mesh) => {
            snapshot.meshes.get(mesh as usize).ok_or_else(|| corrupt("a mesh is not there"))?.triangles.len()
        }
        Shape::Sphere | Shape::Solid(_) => 1,
        Shape::Figure(figure) if !is_within(figure, &snapshot.figures) => return Err(corrupt("a figure is not there")),
        // No light is looked up for them.
        Shape::Plane | Shape::Figure(_) => 0,
    };
    let glowing = match shape {
        Shape::Mesh(mesh) if material == NONE => meshes[mesh as usize],
        _ => {
            snapshot.materials.get(material as usize).map(|it| (it.emits() && count > 0).then(|| [0, count as u32 - 1]))
        }
    };
    let Some(ends) = glowing.ok_or_else(|| corrupt("a material is not there"))? else { return Ok(()) };
    let [first, last] = ends.map(|triangle| first_light.wrapping_add(triangle));
    ensure(first <= last && is_within(last, &snapshot.lights.places), "a shape that glows is not among the lights")
}
