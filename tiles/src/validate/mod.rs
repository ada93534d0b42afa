//! Validates snapshots and jobs. A render server checks all that it receives, and a debug build checks every commit.
//!
//! GPU kernels do no bounds checks, so every index that they can follow is checked here, and tree links must point
//! forwards so that traversal terminates. Values that reach a BVH builder must be finite. Any other value can only
//! spoil the image. The BVHs are not checked: they are always built on the machine that traces them.

mod geometry;
mod job;
mod lights;
mod materials;
mod procedural;
mod shader_graphs;
mod volumes;

use crate::{MeshData, Snapshot};
use geometry::MaterialRanges;
use std::collections::hash_map::{Entry, HashMap};
use std::sync::{Arc, Weak};
use tandem_kernels::threaded_bvh::ThreadedNode;

/// Why a snapshot or a job cannot be traced.
#[derive(Clone, Copy, Debug, PartialEq, thiserror::Error)]
#[error("{0}")]
pub struct Invalid(pub &'static str);

type Checked<T = ()> = Result<T, Invalid>;

fn ensure(condition: bool, reason: &'static str) -> Checked {
    if condition { Ok(()) } else { Err(Invalid(reason)) }
}

fn is_valid_index<T>(index: u32, values: &[T]) -> bool {
    (index as usize) < values.len()
}

/// Every skip must lead forwards, without overflow, and every leaf to items that exist.
fn is_valid_threaded_bvh(nodes: &[ThreadedNode], item_count: usize) -> bool {
    nodes.iter().all(|node| {
        (1..=nodes.len()).contains(&(node.subtree_size() as usize))
            && (!node.is_leaf() || node.items().end as usize <= item_count)
    })
}

/// The large parts of the last snapshot that passed, which need no second check in the next one.
///
/// They are recognised by address. A `Weak` keeps the address from being reused, and makes `Arc::make_mut` move a value
/// before it changes.
#[derive(Default)]
pub struct ValidationCache {
    meshes: HashMap<usize, ValidMesh>,
    sky: Option<ValidSky>,
}

struct ValidMesh {
    _mesh: Weak<MeshData>,
    material_ranges: MaterialRanges,
}

struct ValidSky {
    cdf: Weak<[u32]>,
    size: Option<[usize; 2]>,
}

fn address(mesh: &Arc<MeshData>) -> usize {
    Arc::as_ptr(mesh).addr()
}

impl ValidationCache {
    fn validate_meshes(&mut self, snapshot: &Snapshot) -> Checked {
        let mut known = std::mem::take(&mut self.meshes);
        for mesh in &snapshot.meshes {
            // The placeholders of removed meshes are all one mesh.
            let Entry::Vacant(entry) = self.meshes.entry(address(mesh)) else { continue };
            if let Some(valid) = known.remove(&address(mesh)) {
                entry.insert(valid);
            } else {
                mesh.validate()?;
                entry.insert(ValidMesh { _mesh: Arc::downgrade(mesh), material_ranges: MaterialRanges::of(mesh) });
            }
        }
        Ok(())
    }

    fn validate_sky_cdf(&mut self, snapshot: &Snapshot) -> Checked {
        let sky = ValidSky { cdf: Arc::downgrade(&snapshot.sky_cdf), size: lights::sampled_sky_size(snapshot) };
        if !self.sky.as_ref().is_some_and(|known| known.cdf.ptr_eq(&sky.cdf) && known.size == sky.size) {
            lights::sky_cdf(snapshot)?;
        }
        self.sky = Some(sky);
        Ok(())
    }
}

impl Snapshot {
    /// Checks that the kernels can trace this snapshot. With the `cache` of an earlier call, the meshes and the sky that
    /// it shares with that snapshot cost nothing.
    pub fn validate(&self, cache: &mut ValidationCache) -> Result<(), Invalid> {
        cache.validate_meshes(self)?;
        cache.validate_sky_cdf(self)?;
        for texture in &self.textures {
            materials::texture(texture, self)?;
        }
        for material in &*self.materials {
            materials::material(material, self)?;
        }
        for shape in &self.procedurals {
            procedural::procedural(shape, self)?;
        }
        geometry::instances(self, self.meshes.iter().map(|mesh| &cache.meshes[&address(mesh)].material_ranges))?;
        volumes::volumes(self)?;
        lights::lights(self)
    }
}
