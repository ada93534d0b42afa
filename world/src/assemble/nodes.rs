//! Builds a scene file's node hierarchy.

use super::WorldBuilder;
use super::shapes::Owner;
use crate::diagnostic::quoted;
use crate::memory::{Cost, MemoryBudget};
use crate::outline::NodeItem;
use crate::scene_file::{self as file, Source, too_deep, vector};
use crate::{Affine, Diagnostic, World, limits};
use nalgebra::Vector3;
use std::collections::HashMap;
use tandem_kernels::instance::Shape;
use tandem_kernels::material::Material;
use tandem_kernels::procedural::ProceduralKind;

impl WorldBuilder<'_> {
    /// Adds the nodes depth first, and returns their descriptions in order of node index.
    pub(super) fn add_nodes<'n, 's>(
        &mut self,
        source: Source<'s>,
        roots: &'n [file::Node<'s>],
    ) -> Result<Vec<&'n file::Node<'s>>, Diagnostic> {
        let mut file_nodes = Vec::new();
        let mut pending: Vec<_> = roots.iter().enumerate().rev().map(|node| (node, None, 1)).collect();
        while let Some(((sibling_index, node), parent, depth)) = pending.pop() {
            let material = node
                .material
                .as_ref()
                .map(|name| self.material_named(&source.parse(name)?).map_err(|why| source.problem(name, why)))
                .transpose()?;
            let mut body = None;
            if let Some(shape) = &node.shape {
                if depth > limits::NESTING {
                    return Err(source.problem(shape, too_deep()));
                }
                let needs_mesh = !node.deform.is_empty() || node.burst.is_some() || !node.scatter.is_empty();
                body = self.body(source, shape, material, Some(Owner { node: file_nodes.len() as u32, needs_mesh }))?;
                source.reserve(shape, Cost::nodes(1), "this node")?;
            } else if let Some(name) = &node.material {
                self.warnings
                    .push(source.problem(name, "this node has no shape, and children do not inherit its material"));
            }
            let [position, rotation, scale] = trs(node);
            let local = Affine::from_parts(position, rotation, scale);
            let handle = self.world.graph.add(parent, local, node.visible.unwrap_or(true), body);
            self.add_scatters(source, handle.index, &node.scatter)?;
            if let Some(Shape::Procedural(figure)) = body.map(|body| body.shape)
                && let ProceduralKind::Terrain(_) = self.world.procedurals[figure as usize].data.kind
            {
                self.world.terrains.push(handle);
            }
            if let Some(name) = &node.name {
                self.world.named_nodes.entry(name.clone()).or_insert(handle);
            }
            if self.cache.is_retaining() {
                self.world.outline.nodes.push(NodeItem {
                    name: label(source, node),
                    index: sibling_index,
                    owner: None,
                });
            }
            self.add_lights(source, Some(handle.index), &node.lights)?;
            file_nodes.push(node);
            pending.extend(node.children.iter().enumerate().rev().map(|child| (child, Some(handle.index), depth + 1)));
        }
        Ok(file_nodes)
    }

    pub(super) fn material_named(&self, name: &String) -> Result<u32, String> {
        self.world.named_materials.get(name).map(|named| named.index).ok_or_else(|| {
            let distance = |known: &str| strsim::osa_distance(&known.to_lowercase(), &name.to_lowercase());
            let nearest = self
                .world
                .named_materials
                .keys()
                .map(|known| (distance(known), known))
                .min()
                .filter(|near| near.0 <= 2);
            let hint = nearest.map_or(String::new(), |(_, known)| format!("; did you mean {}?", quoted(known)));
            format!("unknown material {}{hint}", quoted(name))
        })
    }
}

/// The name shown in the editor's outline.
fn label<'s>(source: Source<'s>, node: &file::Node<'s>) -> String {
    let of_shape = |shape: &file::Located<'s, file::Shape<'s>>| match source.parse(shape) {
        Ok(file::Shape::Mesh { file, .. } | file::Shape::Model { file, .. }) => {
            file.rsplit(['/', '\\']).next().unwrap_or_default().into()
        }
        Ok(file::Shape::Rule { name, .. }) => name,
        _ => crate::document::variant(shape.text()).to_lowercase(),
    };
    node.name.clone().or_else(|| node.shape.as_ref().map(of_shape)).unwrap_or("group".into())
}

/// The node's position, rotation and scale.
pub fn trs(node: &file::Node) -> [Vector3<f64>; 3] {
    [
        vector(node.position),
        vector(node.rotation),
        node.scale.map_or([1.0; 3], |scale| scale.map(|factor| factor.0)).into(),
    ]
}

/// Checks the limits that depend on the whole hierarchy: world scale, distance from the origin and the number of
/// emissive triangles. Nodes from `scene_node_count` on belong to models. An error includes the offending node.
pub fn check_limits(world: &World, scene_node_count: u32, memory: &MemoryBudget) -> Result<(), (u32, String)> {
    let mut total_lights = 0;
    let mut emitters = Vec::new();
    let mut light_costs = Vec::new();
    let mut emissive_counts = HashMap::new();
    for (node, (body, to_world)) in
        world.graph.nodes.iter().filter_map(|(index, node)| Some((index, node.placed_renderable()?)))
    {
        let min = *limits::SCALE.start();
        let max = *limits::SCALE.end();
        if to_world.inverse_linear().is_none() {
            // Models hide a node by scaling it to zero.
            if world.graph.nodes[node].to_world.linear.determinant() == 0.0 && node >= scene_node_count {
                continue;
            }
            return Err((
                node,
                format!("with its parents, this shape is scaled past the limits of {min:e} to {max:e}"),
            ));
        }
        if !limits::is_within_magnitude(&to_world, &world.loose_bounds(body.shape, &to_world)) {
            return Err((
                node,
                format!("this shape reaches past the limit of {:e} from the origin", limits::MAGNITUDE),
            ));
        }
        if world.materials_of(&body).any(Material::emits) {
            let lights = match body.shape {
                Shape::Mesh(mesh) => *emissive_counts
                    .entry((mesh, body.material))
                    .or_insert_with(|| world.emissive_triangles(mesh, body.material).count()),
                _ => 1,
            };
            total_lights += lights;
            if total_lights > limits::TRIANGLES {
                return Err((node, format!("the scene is past the limit of {} glowing triangles", limits::TRIANGLES)));
            }
            emitters.push(node);
            light_costs.push(Cost::lights(lights));
        }
    }
    let reserved = memory.reserve_all(&light_costs, |_| "these glowing triangles");
    reserved.map_err(|(index, why)| (emitters[index], why))
}
