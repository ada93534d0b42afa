//! Checks a loaded world against the limits.

use super::World;
use crate::description::MaterialDesc;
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
        for (node, (renderable, to_world)) in
            self.graph.nodes.iter().filter_map(|(index, node)| Some((index, node.placed_renderable()?)))
        {
            let min = *limits::SCALE.start();
            let max = *limits::SCALE.end();
            if to_world.inverse_linear().is_none() {
                // Models hide a node by scaling it to zero.
                if self.graph.nodes[node].to_world.linear.determinant() == 0.0 && node >= scene_node_count {
                    continue;
                }
                return Err((
                    node,
                    format!("with its parents, this shape is scaled past the limits of {min:e} to {max:e}"),
                ));
            }
            if !to_world.is_within_magnitude(&self.loose_bounds(renderable.shape, &to_world)) {
                return Err((
                    node,
                    format!("this shape reaches past the limit of {:e} from the origin", limits::MAGNITUDE),
                ));
            }
            if self.materials_of(&renderable).any(MaterialDesc::emits) {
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
                        format!("the scene is past the limit of {} glowing triangles", limits::TRIANGLES),
                    ));
                }
                emitters.push(node);
                light_costs.push(Cost::lights(lights));
            }
        }
        let reserved = memory.reserve_all(&light_costs, |_| "these glowing triangles");
        reserved.map_err(|(index, why)| (emitters[index], why))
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
