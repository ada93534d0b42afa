//! Validates meshes and instances.

use super::{Checked, Invalid, ensure, is_valid_index};
use crate::{MeshData, Snapshot};
use std::collections::BTreeMap;
use tandem_kernels::NONE;
use tandem_kernels::instance::{Instance, Shape};

const MAX_TRIANGLES: usize = 100_000_000;
const MISSING_MATERIAL: Invalid = Invalid("a material index is out of range");

impl MeshData {
    /// Well above what a scene may contain, and small enough that its cube is finite.
    pub const MAX_COORDINATE: f32 = 4e12;

    /// Checks all that does not depend on the rest of a snapshot, which is enough to build a BVH.
    pub fn validate(&self) -> Result<(), Invalid> {
        let Self { triangles, vertices, colors, alphas, extra_uvs, tangents, .. } = self;
        ensure(triangles.len() <= MAX_TRIANGLES, "a mesh has too many triangles")?;
        ensure(colors.is_empty() || colors.len() == vertices.len(), "a mesh has the wrong number of colours")?;
        ensure(alphas.is_empty() || alphas.len() == vertices.len(), "a mesh has the wrong number of alphas")?;
        ensure(extra_uvs.len().is_multiple_of(vertices.len()), "a mesh has the wrong number of UVs")?;
        ensure(tangents.is_empty() || tangents.len() == triangles.len(), "a mesh has the wrong number of tangents")?;
        for vertex in &**vertices {
            let position: [f32; 3] = vertex.position.into();
            ensure(position.iter().all(|x| x.abs() <= Self::MAX_COORDINATE), "a vertex is too far out")?;
        }
        for triangle in &**triangles {
            let is_valid = triangle.vertices.iter().all(|&index| is_valid_index(index, vertices));
            ensure(is_valid, "a vertex index is out of range")?;
        }
        Ok(())
    }
}

/// An inclusive range of triangle indices.
#[derive(Clone, Copy)]
struct TriangleRange {
    first: u32,
    last: u32,
}

impl TriangleRange {
    fn union(self, other: Self) -> Self {
        Self { first: self.first.min(other.first), last: self.last.max(other.last) }
    }
}

/// For each material of a mesh, the range that covers the triangles that use it.
pub struct MaterialRanges(BTreeMap<u32, TriangleRange>);

impl MaterialRanges {
    pub fn of(mesh: &MeshData) -> Self {
        let mut ranges = BTreeMap::new();
        let mut first = 0;
        for run in mesh.triangles.chunk_by(|a, b| a.material == b.material) {
            let last = first + run.len() as u32 - 1;
            ranges.entry(run[0].material).or_insert(TriangleRange { first, last }).last = last;
            first = last + 1;
        }
        Self(ranges)
    }

    /// The range that covers the emissive triangles, if there are any.
    fn emissive(&self, snapshot: &Snapshot) -> Checked<Option<TriangleRange>> {
        let mut emissive: Option<TriangleRange> = None;
        for (&material, &range) in &self.0 {
            if snapshot.materials.get(material as usize).ok_or(MISSING_MATERIAL)?.emits() {
                emissive = Some(emissive.unwrap_or(range).union(range));
            }
        }
        Ok(emissive)
    }
}

/// `meshes` has an entry for each of the snapshot's.
pub fn instances<'a>(snapshot: &Snapshot, meshes: impl Iterator<Item = &'a MaterialRanges>) -> Checked {
    // A mesh's own materials matter only if an instance does not override them, so errors wait until then.
    let emissive_by_mesh = Vec::from_iter(meshes.map(|ranges| ranges.emissive(snapshot)));
    for &Instance { shape, material, first_light, .. } in &*snapshot.instances {
        let light_count = light_count(shape, snapshot)?;
        let emissive = match shape {
            Shape::Mesh(mesh) if material == NONE => emissive_by_mesh[mesh as usize]?,
            _ => {
                let emits = snapshot.materials.get(material as usize).ok_or(MISSING_MATERIAL)?.emits();
                (emits && light_count > 0).then(|| TriangleRange { first: 0, last: light_count - 1 })
            }
        };
        if let Some(range) = emissive {
            let first = first_light.wrapping_add(range.first);
            let last = first_light.wrapping_add(range.last);
            let has_slots = first <= last && is_valid_index(last, &snapshot.lights.tree_slots);
            ensure(has_slots, "an emissive shape is not among the lights")?;
        }
    }
    for &plane in &*snapshot.planes {
        let is_plane = snapshot.instances.get(plane as usize).is_some_and(|instance| instance.shape == Shape::Plane);
        ensure(is_plane, "the list of planes has another shape")?;
    }
    Ok(())
}

/// The number of light tree slots that a shape needs if all of it is emissive.
fn light_count(shape: Shape, snapshot: &Snapshot) -> Checked<u32> {
    match shape {
        Shape::Mesh(mesh) => {
            let mesh = snapshot.meshes.get(mesh as usize).ok_or(Invalid("a mesh index is out of range"))?;
            Ok(mesh.triangles.len() as u32)
        }
        Shape::Sphere | Shape::Solid(_) => Ok(1),
        Shape::Procedural(index) if !is_valid_index(index, &snapshot.procedurals) => {
            Err(Invalid("a procedural shape's index is out of range"))
        }
        // Hits on these never look up a light.
        Shape::Plane | Shape::Procedural(_) => Ok(0),
    }
}
