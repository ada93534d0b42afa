//! Finds the instances that are [panes](Instance::PANES): thin, flat slabs of solid glass.

use crate::scene::World;
use nalgebra::{Matrix3, Vector3};
use std::collections::HashMap;
use tandem_kernels::NONE;
use tandem_kernels::instance::{Instance, Shape};
use tandem_kernels::procedural::SolidKind;
use tandem_kernels::scene::{Triangle, Vertex};
use tandem_tiles::MeshData;

/// The most of a pane's surface that may be its rim. A square pane reaches it at a thickness of 1/16 of its side.
const MAX_RIM_FRACTION: f64 = 1.0 / 9.0;
/// Normals with a higher cosine than this are parallel.
const PARALLEL_COS: f64 = 0.9999;
/// A mesh with more triangles of one glass than this is not searched.
const MAX_TRIANGLES: usize = 50_000;

/// A mesh's revision, the material that overrides its own, the material in question, and the shape of its transform.
type Key = (u64, u32, u32, [i32; 9]);

/// Remembers, from one commit to the next, which meshes are panes.
#[derive(Default)]
pub struct PaneFinder(HashMap<Key, bool>);

impl PaneFinder {
    /// Sets the flag and the material of every instance that is a pane.
    pub fn mark(&mut self, world: &World, instances: &mut [Instance]) {
        let known = std::mem::take(&mut self.0);
        let suits = Vec::from_iter(world.commit_state.materials.iter().map(|material| material.suits_panes()));
        if !suits.contains(&true) {
            return;
        }
        for instance in
            instances.iter_mut().filter(|instance| instance.material == NONE || suits[instance.material as usize])
        {
            let linear = Matrix3::from_rows(&instance.transform.to_world.0.map(|row| row.cast::<f64>().transpose()));
            let pane_material = match instance.shape {
                Shape::Solid(solid) => is_thin_solid(solid.kind(), &linear).then_some(instance.material),
                Shape::Mesh(mesh) => {
                    let mesh = &world.meshes[mesh];
                    let overriding = [instance.material];
                    let materials = if instance.material == NONE { &mesh.materials[..] } else { &overriding };
                    materials.iter().copied().filter(|&material| suits[material as usize]).find(|&material| {
                        let key = (mesh.revision, instance.material, material, shape_of(&linear));
                        let search = || are_panes(mesh.data(), instance, material, &linear);
                        *self.0.entry(key).or_insert_with(|| known.get(&key).copied().unwrap_or_else(search))
                    })
                }
                Shape::Sphere | Shape::Plane | Shape::Procedural(_) => None,
            };
            if let Some(material) = pane_material {
                instance.flags |= Instance::PANES;
                instance.pane_material = material;
            }
        }
    }
}

/// What a transform does apart from rotating and scaling evenly, rounded.
fn shape_of(linear: &Matrix3<f64>) -> [i32; 9] {
    let metric = linear.transpose() * linear;
    std::array::from_fn(|index| (1e4 * metric[index] / metric.trace()).round() as i32)
}

fn is_thin_solid(kind: SolidKind, linear: &Matrix3<f64>) -> bool {
    let [x, y, z] = [0, 1, 2].map(|axis| linear.column(axis).norm());
    let is_thin = |thickness: f64, width: f64, length: f64| {
        let rim = thickness * (width + length);
        rim <= MAX_RIM_FRACTION * (rim + width * length)
    };
    match kind {
        SolidKind::Box => is_thin(x, y, z) || is_thin(y, x, z) || is_thin(z, x, y),
        SolidKind::Cylinder | SolidKind::Prism(_) => is_thin(y, x, z),
        _ => false,
    }
}

/// Whether every connected part of the instance that has this material is a pane.
fn are_panes(mesh: &MeshData, instance: &Instance, material: u32, linear: &Matrix3<f64>) -> bool {
    let has_material = |triangle: &&Triangle| instance.material_or(triangle.material) == material;
    let corners = |triangle: &Triangle| triangle.vertices.map(|vertex| mesh.vertices[vertex as usize]);
    let triangles = Vec::from_iter(mesh.triangles.iter().filter(has_material).take(MAX_TRIANGLES + 1).map(corners));
    if triangles.len() > MAX_TRIANGLES {
        return false;
    }
    let faces = Vec::from_iter(triangles.iter().map(|corners| Face::new(corners, linear)));
    // This rules out most curved glass, before the slower search for parts.
    let total_area: f64 = faces.iter().map(|face| face.area).sum();
    let flat_area: f64 = faces.iter().filter(|face| face.is_flat).map(|face| face.area).sum();
    if flat_area <= (1.0 - MAX_RIM_FRACTION) * total_area {
        return false;
    }
    let mut parts = HashMap::<usize, Vec<&Face>>::new();
    for (face, part) in faces.iter().zip(connected_parts(&triangles)) {
        parts.entry(part).or_default().push(face);
    }
    parts.values().all(|part| is_pane(part))
}

/// A triangle in world space.
struct Face {
    normal: Vector3<f64>,
    area: f64,
    /// Whether its shading normals are the geometric one.
    is_flat: bool,
}

impl Face {
    fn new([a, b, c]: &[Vertex; 3], linear: &Matrix3<f64>) -> Self {
        let edges = [b, c].map(|corner| (corner.position - a.position).cast::<f64>());
        let local_normal = edges[0].cross(&edges[1]).normalize();
        let is_parallel = |vertex: &&Vertex| {
            let normal = vertex.normal.cast::<f64>();
            normal.dot(&local_normal).abs() >= PARALLEL_COS * normal.norm()
        };
        let area_vector = (linear * edges[0]).cross(&(linear * edges[1]));
        Self {
            normal: area_vector.normalize(),
            area: 0.5 * area_vector.norm(),
            is_flat: [a, b, c].iter().all(is_parallel),
        }
    }
}

/// Whether nearly all of a surface lies in two flat sides that face opposite ways.
fn is_pane(faces: &[&Face]) -> bool {
    let total: f64 = faces.iter().map(|face| face.area).sum();
    // The sides have most of the area, so the normals' second moment points along theirs.
    let moment: Matrix3<f64> =
        faces.iter().filter(|face| face.area > 0.0).map(|face| face.area * face.normal * face.normal.transpose()).sum();
    let axis = moment.column(moment.diagonal().imax()).normalize();
    let Some(side) =
        faces.iter().filter(|face| face.normal.dot(&axis).abs() > 0.9).max_by(|a, b| a.area.total_cmp(&b.area))
    else {
        return false;
    };
    let area_facing = |sign: f64| -> f64 {
        let is_facing = |face: &&&Face| face.is_flat && sign * face.normal.dot(&side.normal) > PARALLEL_COS;
        faces.iter().filter(is_facing).map(|face| face.area).sum()
    };
    2.0 * area_facing(1.0).min(area_facing(-1.0)) >= (1.0 - MAX_RIM_FRACTION) * total
}

/// For each triangle, a number that it shares with all those that it is joined to by a corner's position.
fn connected_parts(triangles: &[[Vertex; 3]]) -> Vec<usize> {
    fn root(parents: &mut [usize], mut index: usize) -> usize {
        while parents[index] != index {
            parents[index] = parents[parents[index]];
            index = parents[index];
        }
        index
    }
    let mut parents = Vec::from_iter(0..triangles.len());
    let mut first_users = HashMap::new();
    for (index, corners) in triangles.iter().enumerate() {
        for corner in corners {
            // Adding 0 turns -0 into 0.
            let key = <[f32; 3]>::from(corner.position).map(|coordinate| (coordinate + 0.0).to_bits());
            let other = root(&mut parents, *first_users.entry(key).or_insert(index));
            let own = root(&mut parents, index);
            parents[own] = other;
        }
    }
    (0..triangles.len()).map(|index| root(&mut parents, index)).collect()
}
