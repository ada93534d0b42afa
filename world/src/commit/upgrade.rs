//! Trees that are built elsewhere: the best ones on another thread, while a first picture is drawn from quick ones; and
//! those of a world that a new one replaces.

use super::sky::Importance;
use crate::World;
use crate::mesh::Mesh;
use rayon::prelude::*;
use std::collections::HashMap;
use std::sync::Arc;
use tandem_tiles::TextureData;

/// Copies of the meshes that have only a quick tree.
pub struct Upgrade(Vec<Mesh>);

/// What a world has worked out that would be slow to work out again.
#[derive(Default)]
pub struct Heirlooms {
    meshes: Vec<Mesh>,
    sky: Option<(TextureData, Importance)>,
}

impl Upgrade {
    pub fn build(mut self, for_gpu: bool) -> Self {
        self.0.par_iter_mut().for_each(|mesh| {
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
        let deferred: Vec<_> = self.meshes.values_mut().filter_map(Mesh::defer_best_tree).collect();
        (!deferred.is_empty()).then_some(Upgrade(deferred))
    }

    /// Swaps in the trees of the meshes that have not changed since.
    pub fn adopt(&mut self, Upgrade(built): Upgrade) {
        let mut built: HashMap<_, _> = built.into_iter().map(|copy| (copy.revision, copy)).collect();
        for mesh in self.meshes.values_mut() {
            if let Some(copy) = built.remove(&mesh.revision) {
                mesh.adopt_tree(copy);
                self.changes.mark();
            }
        }
    }

    pub fn heirlooms(&self) -> Heirlooms {
        let sky = self.changes.sky.0.and_then(|texture| self.textures.index_of(texture));
        Heirlooms {
            meshes: self.meshes.values().filter(|mesh| !mesh.has_work_due()).cloned().collect(),
            sky: sky.map(|texture| (self.textures[texture].clone(), self.changes.sky.1.clone())),
        }
    }

    /// Takes over whatever is of the very same vertices or texels, as it is if both worlds are from one store.
    pub fn inherit(&mut self, Heirlooms { meshes, sky }: Heirlooms) {
        let key = |mesh: &Mesh| (mesh.data().vertices.as_ptr(), mesh.data().triangles.len());
        let mut old: HashMap<_, _> = meshes.into_iter().map(|mesh| (key(&mesh), mesh)).collect();
        for mesh in self.meshes.values_mut() {
            old.remove(&key(mesh)).into_iter().for_each(|old| mesh.adopt_tree(old));
        }
        let own = self.textures.get(self.sky.texture);
        if let Some((_, importance)) = sky.filter(|(old, _)| own.is_some_and(|own| Arc::ptr_eq(&own.words, &old.words)))
        {
            self.changes.sky = (self.textures.handle(self.sky.texture), importance);
        }
    }
}
