//! Queries for the editor, and the outline that maps each node, light and material back to the scene file's text.

use crate::assemble::adjust::as_principled;
use crate::document::DocPath;
use crate::{Affine, World};
use std::collections::BTreeMap;
use tandem_bvh::Aabb;
use tandem_kernels::instance::Shape;
use tandem_kernels::light::LightKind;
use tandem_kernels::material::Material;

#[derive(Default)]
pub struct Outline {
    /// All three are indexed like the world's own arenas. Unnamed materials are left out.
    pub nodes: Vec<NodeItem>,
    pub lights: Vec<LightItem>,
    pub materials: BTreeMap<u32, String>,
    /// For each instancer node, the scene file's materials that its scattered copies or tiles use.
    pub(crate) instancer_materials: BTreeMap<u32, Vec<u32>>,
}

pub struct NodeItem {
    pub name: String,
    /// Position among its siblings in the text. Unused if it has an `owner`.
    pub(crate) index: usize,
    /// For a node of an imported model, the scene file's node that references the model.
    pub(crate) owner: Option<u32>,
}

#[derive(Clone, Copy)]
pub struct LightItem {
    pub node: Option<u32>,
    /// Position in its `lights` list. `None` for a light of an imported model.
    pub(crate) index: Option<usize>,
}

impl LightItem {
    pub fn is_from_model(&self) -> bool {
        self.index.is_none()
    }
}

impl World {
    pub fn parent_of(&self, node: u32) -> Option<u32> {
        self.graph.nodes[node].parent
    }

    /// The node's children, without an instancer's generated ones, which loading adds last.
    pub fn children_of(&self, node: u32) -> &[u32] {
        let children = &self.graph.nodes[node].children;
        &children[..children.partition_point(|&child| self.graph.nodes[child].instancer_index.is_none())]
    }

    pub fn is_node_visible(&self, node: u32) -> bool {
        self.graph.nodes[node].is_visible
    }

    /// The node's world transform, or the identity for `None` (the root).
    pub fn to_world(&self, node: Option<u32>) -> Affine {
        node.map_or(Affine::IDENTITY, |node| self.graph.nodes[node].to_world)
    }

    /// The path of the value that holds the node's `position`, `rotation`, `scale`, `visible` and `material`.
    pub fn doc_path_of_node(&self, node: u32) -> DocPath {
        let item = &self.outline.nodes[node as usize];
        match (item.owner, self.parent_of(node)) {
            (Some(owner), _) => self.doc_path_of_node(owner).field("shape").field("parts").key(&item.name),
            (None, Some(parent)) => self.doc_path_of_node(parent).field("children").item(item.index),
            (None, None) => DocPath::of("nodes").item(item.index),
        }
    }

    /// A model's light has no entry in the text, so this gives the path of the part that it is attached to.
    pub fn doc_path_of_light(&self, light: u32) -> DocPath {
        let LightItem { node, index } = self.outline.lights[light as usize];
        let container = node.map_or(DocPath::default(), |node| self.doc_path_of_node(node));
        index.map_or(container.clone(), |index| container.field("lights").item(index))
    }

    /// The light's first source as written, and in world space if it is shown.
    pub fn light_source(&self, light: u32) -> Option<(LightKind, Option<LightKind>)> {
        let punctual = self.punctual_lights.get(light)?;
        Some((*punctual.sources.first()?, punctual.in_world(&self.graph).next()))
    }

    /// Indices of the materials that the node's shape uses.
    pub fn materials_of_node(&self, node: u32) -> Vec<u32> {
        self.graph.nodes[node].renderable.iter().flat_map(|renderable| self.material_indices(renderable)).collect()
    }

    /// Indices of the materials that the node's scattered copies or tiles use.
    pub fn materials_of_instances(&self, node: u32) -> &[u32] {
        self.outline.instancer_materials.get(&node).map_or(&[], Vec::as_slice)
    }

    pub fn has_mesh(&self, node: u32) -> bool {
        self.graph.nodes[node].renderable.is_some_and(|renderable| matches!(renderable.shape, Shape::Mesh(_)))
    }

    /// A material's current value for a field of `Adjusted`: the value at which the adjustment changes nothing.
    pub fn material_value(&self, material: u32, field: &str) -> Option<Vec<f64>> {
        let material: &Material = self.materials.get(material)?;
        let (surface, transmission) = as_principled(material);
        let values = match field {
            "color" => surface.color.as_slice().into(),
            "emission" | "radiance" => material.emission.as_slice().into(),
            "absorption" => material.medium.absorption.as_slice().into(),
            "metallic" => vec![surface.metallic],
            "roughness" => vec![surface.ggx.alpha().sqrt()],
            "ior" => vec![if material.medium.ior == 1.0 { 1.5 } else { material.medium.ior }],
            "transmission" => vec![transmission],
            "opacity" => vec![if material.has_flag(Material::THIN_GLASS) { 1.0 } else { material.opacity }],
            _ => return None,
        };
        Some(values.into_iter().map(f64::from).collect())
    }

    /// World-space bounds of a node's subtree, or of the whole scene for `None`. Empty for an infinite plane.
    pub fn bounds_of(&self, node: Option<u32>) -> Aabb {
        let Some(node) = node else { return self.framing_bounds() };
        let renderables = self
            .graph
            .subtree(node)
            .into_iter()
            .filter_map(|descendant| self.graph.nodes[descendant].placed_renderable());
        renderables
            .map(|(renderable, to_world)| self.loose_bounds(renderable.shape, &to_world))
            .fold(Aabb::EMPTY, Aabb::union)
    }
}
