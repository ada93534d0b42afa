//! BVHs that come from outside a commit: SBVHs built in the background while the first frames use Morton BVHs, and BVHs
//! reused from the previous world on a reload.

use super::sky::SkyDistribution;
use crate::geometry::Mesh;
use crate::scene::World;
use rayon::prelude::*;
use std::collections::HashMap;
use std::sync::Arc;
use tandem_tiles::TextureData;

/// Copies of the meshes whose SBVH build was deferred.
pub struct BvhUpgrade(Vec<Mesh>);

/// A world's mesh BVHs and sky distribution, kept for reuse because they are slow to rebuild.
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
    /// Makes the next commit build fast Morton BVHs for large meshes, and returns the deferred work. `None` if there is
    /// none.
    pub fn defer_sbvh_builds(&mut self) -> Option<BvhUpgrade> {
        let deferred: Vec<_> = self.meshes.values_mut().filter_map(Mesh::defer_sbvh_build).collect();
        (!deferred.is_empty()).then_some(BvhUpgrade(deferred))
    }

    /// Swaps in the finished SBVHs, except for meshes that have changed in the meantime.
    pub fn apply_upgrade(&mut self, BvhUpgrade(built): BvhUpgrade) {
        let mut built: HashMap<_, _> = built.into_iter().map(|copy| (copy.revision, copy)).collect();
        for mesh in self.meshes.values_mut() {
            if let Some(copy) = built.remove(&mesh.revision) {
                mesh.adopt_bvh(copy);
                self.commit_state.invalidate();
            }
        }
    }

    /// The number of meshes whose BVH the next commit builds or refits.
    pub fn pending_bvh_count(&self) -> usize {
        self.meshes.values().filter(|mesh| mesh.needs_bvh_update()).count()
    }

    pub fn bvh_cache(&self) -> BvhCache {
        let sky = self.commit_state.sampled_sky.and_then(|texture| self.textures.index_of(texture));
        BvhCache {
            meshes: self.meshes.values().filter(|mesh| !mesh.needs_bvh_update()).cloned().collect(),
            sky: sky.map(|texture| (self.textures[texture].clone(), self.commit_state.sky.clone())),
        }
    }

    /// Reuses the cached BVHs and sky distribution wherever the vertices or texels are the same allocation, as they are
    /// when both worlds were loaded through one asset cache.
    pub fn reuse_bvhs(&mut self, BvhCache { meshes, sky }: BvhCache) {
        let key = |mesh: &Mesh| (mesh.data().vertices.as_ptr(), mesh.data().triangles.len());
        let mut old: HashMap<_, _> = meshes.into_iter().map(|mesh| (key(&mesh), mesh)).collect();
        for mesh in self.meshes.values_mut() {
            if let Some(old) = old.remove(&key(mesh)) {
                mesh.adopt_bvh(old);
            }
        }
        let sky_texture = self.sky_texture.map(|texture| &self.textures[texture]);
        if let Some((_, distribution)) =
            sky.filter(|(old, _)| sky_texture.is_some_and(|sky_texture| Arc::ptr_eq(&sky_texture.words, &old.words)))
        {
            self.commit_state.sampled_sky = self.sky_texture.and_then(|texture| self.textures.handle(texture));
            self.commit_state.sky = distribution;
        }
    }
}
