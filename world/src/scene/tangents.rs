//! Gives tangents to the meshes whose materials need them.

use super::World;
use crate::description::{Input, MaterialDesc};
use crate::geometry::{Triangle, tangents};
use crate::graph::OWN_MATERIALS;
use rayon::prelude::*;
use std::collections::BTreeMap;

impl MaterialDesc {
    /// The UV set whose tangents it needs, if any. Bump maps on the first set do without.
    pub fn tangent_uv_set(&self) -> Option<u32> {
        let set_of = |input| self.texture(input).filter(|binding| !binding.is_triplanar).map(|binding| binding.uv_set);
        let is_anisotropic = self.scalar(Input::Anisotropy) > 0.0;
        set_of(Input::Normal)
            .or(set_of(Input::CoatNormal))
            .or(set_of(Input::Bump).filter(|&set| set > 0))
            .or(is_anisotropic.then(|| set_of(Input::AnisotropyDirection).unwrap_or(0)))
    }
}

impl World {
    /// Generates the tangents that files have left out. Meshes must be in their rest pose.
    pub fn generate_tangents(&mut self) {
        let sets = Vec::from_iter(self.materials.slots().map(|material| material?.tangent_uv_set()));
        if sets.iter().all(Option::is_none) {
            return;
        }
        // For each mesh, the set that a node's own material needs, and whether any node shows the mesh's materials.
        let mut uses = BTreeMap::<u32, (Option<u32>, bool)>::new();
        for renderable in self.renderables() {
            let Some(mesh) = renderable.mesh() else { continue };
            let (node_set, shows_own) = uses.entry(mesh).or_default();
            match renderable.material {
                OWN_MATERIALS => *shows_own = true,
                material => *node_set = node_set.or(sets[material as usize]),
            }
        }
        let generate = |(index, (node_set, shows_own)): (u32, (Option<u32>, bool))| {
            let mesh = &self.meshes[index];
            let set_of = |triangle: &Triangle| {
                let set = if shows_own { sets[triangle.material as usize].or(node_set) } else { node_set };
                // Shading finds the tangents of flat faces from their first UVs.
                set.filter(|&set| mesh.is_smooth || set > 0)
            };
            Some((index, tangents::generate(&mesh.geometry(), set_of)?))
        };
        let generated: Vec<_> = uses.into_par_iter().filter_map(generate).collect();
        for (mesh, tangents) in generated {
            self.meshes[mesh].set_tangents(tangents.into());
        }
        self.commit_state.invalidate();
    }
}
