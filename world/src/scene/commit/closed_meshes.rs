//! Keeps a [repaired](Repair) copy of each volume's mesh that is not closed. Otherwise the inside would depend on the ray.

use crate::geometry::repair::Repair;
use crate::geometry::{Mesh, Triangle};
use crate::graph::OWN_MATERIALS;
use std::collections::HashMap;
use std::sync::Arc;
use tandem_tiles::MeshData;

/// A mesh's index, and the material of the faces that bound the volume. [`OWN_MATERIALS`] stands for all of them.
type Key = (u32, u32);

struct Entry {
    /// The triangles that `repair` is for.
    triangles: Arc<[Triangle]>,
    repair: Option<Repair>,
    /// The revision of the mesh, and its repaired copy.
    closed: Option<(u64, Arc<MeshData>)>,
}

#[derive(Default)]
pub struct ClosedMeshes {
    /// The entries of the commit before, which are dropped unless this one uses them.
    earlier: HashMap<Key, Entry>,
    /// The entries that this commit has used, each with its index in `meshes` if it needs repair.
    current: HashMap<Key, (Entry, Option<u32>)>,
    meshes: Vec<Arc<MeshData>>,
}

impl ClosedMeshes {
    /// The index that the mesh's repaired copy will have in the result of [`Self::finish`], or `None` if it is closed.
    pub fn index_of(&mut self, key @ (_, material): Key, mesh: &Mesh) -> Option<u32> {
        if let Some((_, index)) = self.current.get(&key) {
            return *index;
        }
        let MeshData { triangles, vertices, .. } = &**mesh.data();
        let faces = triangles.iter().filter(|triangle| material == OWN_MATERIALS || triangle.material == material);
        let earlier = self.earlier.remove(&key).filter(|entry| Arc::ptr_eq(&entry.triangles, triangles));
        let mut entry = earlier.unwrap_or_else(|| Entry {
            triangles: triangles.clone(),
            repair: Repair::find(vertices, faces.copied().collect()),
            closed: None,
        });
        let mut index = None;
        if let Some(repair) = &entry.repair {
            entry.closed.take_if(|(revision, _)| *revision != mesh.revision);
            let (_, closed) = entry.closed.get_or_insert_with(|| {
                let mut closed = Mesh::short_lived(repair.apply(vertices));
                closed.update_bvh();
                (mesh.revision, closed.data().clone())
            });
            index = Some(self.meshes.len() as u32);
            self.meshes.push(closed.clone());
        }
        self.current.insert(key, (entry, index));
        index
    }

    /// Ends a commit, and returns the copies that it needs.
    pub fn finish(&mut self) -> Vec<Arc<MeshData>> {
        self.earlier = self.current.drain().map(|(key, (entry, _))| (key, entry)).collect();
        std::mem::take(&mut self.meshes)
    }
}
