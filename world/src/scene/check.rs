//! Checks a loaded world against the limits.

use super::World;
use crate::description::MaterialKind;
use crate::graph::Renderable;
use crate::limits;
use crate::memory::{Cost, MemoryBudget};
use std::collections::HashMap;
use tandem_kernels::instance::Shape;

impl World {
    /// Checks the limits that depend on the whole hierarchy: world scale, distance from the origin and the number of
    /// emissive triangles. Nodes from `scene_node_count` on belong to models. An error includes the offending node.
    pub fn check_limits(&self, scene_node_count: u32, memory: &MemoryBudget) -> Result<(), (u32, String)> {
        let mut total_lights = 0;
        let mut emitters = Vec::new();
        let mut light_costs = Vec::new();
        let mut emissive_counts = HashMap::new();
        for (node, _) in self.graph.nodes.iter() {
            let Some(renderable) = self.check_placement(node, scene_node_count).map_err(|why| (node, why))? else {
                continue;
            };
            if self.materials_of(&renderable).any(|material| material.emits() && material.kind != MaterialKind::Volume)
            {
                let lights = match renderable.shape {
                    Shape::Mesh(mesh) => *emissive_counts
                        .entry((mesh, renderable.material))
                        .or_insert_with(|| self.count_emissive_triangles(mesh, renderable.material)),
                    _ => 1,
                };
                total_lights += lights;
                if total_lights > limits::TRIANGLES {
                    return Err((
                        node,
                        format!("the scene is past the limit of {} emissive triangles", limits::TRIANGLES),
                    ));
                }
                emitters.push(node);
                light_costs.push(Cost::lights(lights));
            }
        }
        let reserved = memory.reserve_all(&light_costs, |_| "these emissive triangles");
        reserved.map_err(|(index, why)| (emitters[index], why))
    }

    /// Checks one node's world scale and distance from the origin. Returns what it draws, if anything.
    pub fn check_placement(&self, node: u32, scene_node_count: u32) -> Result<Option<Renderable>, String> {
        let Some((renderable, to_world)) = self.graph.nodes[node].placed_renderable() else { return Ok(None) };
        if to_world.inverse_linear().is_none() {
            // Models hide a node by scaling it to zero, which Maya writes as 1e-12.
            if to_world.linear.amax() <= *limits::SCALE.end() && node >= scene_node_count {
                return Ok(None);
            }
            let min = limits::SCALE.start();
            let max = limits::SCALE.end();
            return Err(format!("with its parents, this shape is scaled past the limits of {min:e} to {max:e}"));
        }
        if !to_world.is_within_magnitude(&self.loose_bounds(renderable.shape, &to_world)) {
            return Err(format!("this shape reaches past the limit of {:e} from the origin", limits::MAGNITUDE));
        }
        Ok(Some(renderable))
    }

    fn count_emissive_triangles(&self, mesh: u32, material: u32) -> usize {
        let triangles = &self.meshes[mesh].data().triangles;
        if material != crate::graph::OWN_MATERIALS {
            return triangles.len();
        }
        let runs = triangles.chunk_by(|a, b| a.material == b.material);
        runs.filter(|run| self.materials[run[0].material].emits()).map(<[_]>::len).sum()
    }
}
