//! Builds a scene file's node hierarchy.

use super::WorldBuilder;
use super::shapes::Owner;
use crate::Diagnostic;
use crate::diagnostic::{quoted, suggestion, too_deep};
use crate::scene_file::{self as file, Source, vector};
use nalgebra::Vector3;
use tandem_world::description::{Kind, ShapeKind};
use tandem_world::memory::Cost;
use tandem_world::outline::NodeItem;
use tandem_world::{Affine, limits};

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
                .map(|name| self.material_named(&source.parse(name)?).map_err(|why| source.error(name, why)))
                .transpose()?;
            let mut renderable = None;
            if let Some(shape) = &node.shape {
                if depth > limits::NESTING {
                    return Err(source.error(shape, too_deep()));
                }
                let needs_mesh = !node.deform.is_empty() || node.burst.is_some() || !node.scatter.is_empty();
                renderable = self.renderable(
                    source,
                    shape,
                    material,
                    Some(Owner { node: file_nodes.len() as u32, needs_mesh }),
                )?;
                source.reserve(shape, Cost::nodes(1), "this node")?;
            } else if let Some(name) = &node.material {
                self.warnings
                    .push(source.error(name, "this node has no shape, and children do not inherit its material"));
            }
            let handle = self.world.insert_node(parent, local_transform(node), renderable);
            self.world.graph.set_visible(handle.index, is_visible(node));
            self.world.graph.set_ray_visibility(handle.index, node.ray_visibility());
            self.world.graph.nodes[handle.index].lightmap_scale = node.lightmap_scale();
            self.world.graph.nodes[handle.index].attributes = node.attributes.map(|value| value.0 as f32);
            self.add_scatters(source, handle.index, &node.scatter)?;

            if let Some(name) = &node.name {
                self.world.named_nodes.entry(name.clone()).or_insert(handle);
                self.world.node_names.insert(handle.index, name.clone());
            }
            if self.cache.is_retaining() {
                self.world.outline.nodes.push(NodeItem {
                    name: label(source, node),
                    index: sibling_index,
                    owner: None,
                });
                if parent.is_none() {
                    self.world.outline.roots.push(handle.index);
                }
            }
            self.add_lights(source, Some(handle.index), &node.lights)?;
            file_nodes.push(node);
            pending.extend(node.children.iter().enumerate().rev().map(|child| (child, Some(handle.index), depth + 1)));
        }
        Ok(file_nodes)
    }

    pub(super) fn material_named(&self, name: &String) -> Result<u32, String> {
        let known = &self.world.named_materials;
        self.unused_materials.borrow_mut().remove(name);
        let index = known.get(name).map(|named| named.index);
        index.ok_or_else(|| format!("unknown material {}{}", quoted(name), suggestion(name, known.keys())))
    }
}

/// The name shown in the editor's outline.
fn label<'s>(source: Source<'s>, node: &file::Node<'s>) -> String {
    if let Some(name) = &node.name {
        return name.clone();
    }
    let Some(Ok(shape)) = node.shape.as_ref().map(|shape| source.parse(shape)) else { return "group".into() };
    match shape.desc.kind {
        ShapeKind::Mesh | ShapeKind::Model => shape.file_name().rsplit(['/', '\\']).next().unwrap_or_default().into(),
        ShapeKind::Rule => shape.rule,
        kind => kind.name().to_lowercase(),
    }
}

pub fn local_transform(node: &file::Node) -> Affine {
    let [position, rotation, scale] = trs(node);
    Affine::from_parts(position, rotation, scale)
}

pub fn is_visible(node: &file::Node) -> bool {
    node.visible.unwrap_or(true)
}

/// The node's position, rotation and scale.
pub fn trs(node: &file::Node) -> [Vector3<f64>; 3] {
    [
        vector(node.position),
        vector(node.rotation),
        node.scale.map_or([1.0; 3], |scale| scale.map(|factor| factor.0)).into(),
    ]
}
