//! Estimates the memory that a world holds.

use super::World;
use crate::animation::NodeAnimation;
use crate::memory::{Cost, MemoryBudget};
use std::sync::Arc;

impl World {
    /// A budget that accounts for everything the world holds now. Takes time linear in the number of meshes and
    /// textures.
    pub fn memory_budget(&self) -> MemoryBudget {
        let budget = MemoryBudget::default();
        budget.reset(self.memory_limit, 0);
        budget.record(NodeAnimation::cost(self.animations.len()) + Cost::lights(self.commit_state.light_count()));
        budget.record(Cost::nodes(self.graph.nodes.len()) + Cost::materials(self.materials.len()));
        for mesh in self.meshes.values() {
            budget.record(Cost::mesh(mesh.data().triangles.len(), mesh.data().vertices.len()));
        }
        for texture in self.textures.values() {
            budget.record(Cost::array(&texture.words));
        }
        for procedural in self.procedurals.values() {
            budget.record(Cost::array(&procedural.data.heights));
        }
        budget
    }

    /// The bytes that this world would not share with a reload of its scene through the same asset cache.
    pub fn unshared_memory(&self) -> u64 {
        let textures = self.textures.values().map(|texture| Cost::array(&texture.words));
        let heights = self.procedurals.values().map(|procedural| Cost::array(&procedural.data.heights));
        // The cache holds a reference to the vertices of each mesh that it loaded from a file.
        let cached = self.meshes.values().map(|mesh| mesh.data()).filter(|mesh| Arc::strong_count(&mesh.vertices) > 1);
        let meshes = cached.map(|mesh| Cost::mesh(mesh.triangles.len(), mesh.vertices.len()));
        let shared: u64 = textures.chain(heights).chain(meshes).map(|cost| cost.resident).sum();
        self.memory_budget().used() - shared
    }

    /// Checks that there is room for the host's copy of the BVHs in the GPU's layout.
    pub fn check_memory_for_gpu(&self) -> Result<(), String> {
        let triangles = self.meshes.values().map(|mesh| mesh.data().triangles.len()).sum();
        self.memory_budget().reserve(Cost::gpu_bvh(triangles), "its BVHs for a GPU")
    }
}
