//! A first picture from quick trees, while the best ones are built on another thread.

use crate::mesh::Mesh;
use crate::{Handle, World};
use rayon::prelude::*;

/// Copies of the meshes that have only a quick tree, with each one's handle and revision.
pub struct Upgrade(Vec<(Handle, u64, Mesh)>);

impl Upgrade {
    pub fn build(mut self, for_gpu: bool) -> Self {
        self.0.par_iter_mut().for_each(|(.., mesh)| {
            mesh.update_tree();
            if for_gpu {
                mesh.data().compressed_tree();
            }
        });
        self
    }
}

impl World {
    /// Has the next commit give large meshes a quick tree; `None` if there are none.
    pub fn defer_best_trees(&mut self) -> Option<Upgrade> {
        let mut deferred = Vec::new();
        for index in 0..self.meshes.span() {
            let Some(handle) = self.meshes.handle(index) else { continue };
            let mesh = &mut self.meshes[index];
            deferred.extend(mesh.defer_best_tree().map(|copy| (handle, mesh.revision, copy)));
        }
        (!deferred.is_empty()).then_some(Upgrade(deferred))
    }

    /// Swaps in the trees of the meshes that have not changed since.
    pub fn adopt(&mut self, Upgrade(built): Upgrade) {
        for (handle, revision, copy) in built {
            if let Some(index) = self.meshes.index_of(handle).filter(|&index| self.meshes[index].revision == revision) {
                self.meshes[index].adopt_tree(copy);
                self.changes.mark();
            }
        }
    }
}
