//! Trees that are built elsewhere: the best ones on another thread, while a first picture is drawn from quick ones; and
//! those of a world that a new one replaces.

use super::sky::SkyDistribution;
use crate::World;
use crate::mesh::Mesh;
use rayon::prelude::*;
use std::collections::HashMap;
use std::sync::Arc;
use tandem_tiles::TextureData;

/// Copies of the meshes that have only a quick tree.
pub struct BvhUpgrade(Vec<Mesh>);

/// What a world has worked out that would be slow to work out again.
#[derive(Default)]
pub struct BvhCache {
    meshes: Vec<Mesh>,
    sky: Option<(TextureData, SkyDistribution)>,
}

impl BvhUpgrade {
    pub fn build(mut self, for_gpu: bool) -> Self {
        self.0.par_iter_mut().for_each(|mesh| {
            mesh.update_bvh();
            if for_gpu {
                mesh.data().compressed_bvh();
            }
        });
        self
    }
}

impl World {
    /// Has the next commit give large meshes a quick tree; `None` if there are none.
    pub fn defer_sbvh_builds(&mut self) -> Option<BvhUpgrade> {
        let deferred: Vec<_> = self.meshes.values_mut().filter_map(Mesh::defer_sbvh_build).collect();
        (!deferred.is_empty()).then_some(BvhUpgrade(deferred))
    }

    /// Swaps in the trees of the meshes that have not changed since.
    pub fn apply_upgrade(&mut self, BvhUpgrade(built): BvhUpgrade) {
        let mut built: HashMap<_, _> = built.into_iter().map(|copy| (copy.revision, copy)).collect();
        for mesh in self.meshes.values_mut() {
            if let Some(copy) = built.remove(&mesh.revision) {
                mesh.adopt_bvh(copy);
                self.commit_state.invalidate();
            }
        }
    }

    pub fn bvh_cache(&self) -> BvhCache {
        let sky = self.commit_state.sky.0.and_then(|texture| self.textures.index_of(texture));
        BvhCache {
            meshes: self.meshes.values().filter(|mesh| !mesh.needs_bvh_update()).cloned().collect(),
            sky: sky.map(|texture| (self.textures[texture].clone(), self.commit_state.sky.1.clone())),
        }
    }

    /// Takes over whatever is of the very same vertices or texels, as it is if both worlds are from one store.
    pub fn reuse_bvhs(&mut self, BvhCache { meshes, sky }: BvhCache) {
        let key = |mesh: &Mesh| (mesh.data().vertices.as_ptr(), mesh.data().triangles.len());
        let mut old: HashMap<_, _> = meshes.into_iter().map(|mesh| (key(&mesh), mesh)).collect();
        for mesh in self.meshes.values_mut() {
            old.remove(&key(mesh)).into_iter().for_each(|old| mesh.adopt_bvh(old));
        }
        let sky_texture = self.textures.get(self.sky.texture);
        if let Some((_, distribution)) =
            sky.filter(|(old, _)| sky_texture.is_some_and(|sky_texture| Arc::ptr_eq(&sky_texture.words, &old.words)))
        {
            self.commit_state.sky = (self.textures.handle(self.sky.texture), distribution);
        }
    }
}
