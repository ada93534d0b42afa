//! Queries for the editor, and the outline that maps each node, light and material back to the scene file's text.

use super::World;
use crate::Affine;
use crate::description::material::Adjustment;
use crate::description::{Input, LightDesc, LightKind, MaterialDesc, light};
use nalgebra::Vector3;
use std::collections::{BTreeMap, BTreeSet};
use tandem_bvh::Aabb;
use tandem_kernels::instance::Shape;

#[derive(Default)]
pub struct Outline {
    /// All three are indexed like the world's own arenas. Unnamed materials are left out.
    pub nodes: Vec<NodeItem>,
    pub lights: Vec<LightItem>,
    pub materials: BTreeMap<u32, String>,
    /// For each instancer node, the scene file's materials that its scattered copies or tiles use.
    pub instancer_materials: BTreeMap<u32, Vec<u32>>,
    /// The nodes of the scene file's `nodes` list, in order.
    pub roots: Vec<u32>,
    /// The scene file's own nodes come first, then those of its models, and then generated ones.
    pub file_node_count: u32,
    /// Keyed by node index.
    pub parts: BTreeMap<u32, PartSource>,
    /// For each of the scene file's nodes whose model has variants of its materials, their names.
    pub variants: BTreeMap<u32, Vec<String>>,
    /// The names in all the models, by which a scene can refer to their materials, nodes, clips and variants.
    pub material_names: BTreeSet<String>,
    pub part_names: BTreeSet<String>,
    pub clip_names: BTreeSet<String>,
    pub variant_names: BTreeSet<String>,
    /// The length of the longest clip that a model plays, in seconds.
    pub clip_duration: f64,
    /// Keyed by material index.
    pub material_sources: BTreeMap<u32, MaterialSource>,
    pub material_uses: MaterialUses,
    /// The images that the scene file's sky names. `None` if the file has no sky.
    pub sky_files: Option<Vec<String>>,
}

/// A model's node as the model has it, without the scene file's overrides.
#[derive(Clone)]
pub struct PartSource {
    pub local: Affine,
    pub is_visible: bool,
    /// The index and the description of its light.
    pub light: Option<(u32, LightDesc)>,
}

/// What is needed to build a material again without reading its textures.
pub struct MaterialSource {
    /// The material as it was loaded, before any adjustment and before the `fixups`.
    pub base: MaterialDesc,
    /// The textures that a scene file's material names.
    pub texture_names: Vec<(Input, String)>,
    /// The adjustment that it was loaded with, whose textures those then are.
    pub adjustment: Option<Adjustment>,
    /// The name of the material that `base` is a copy of.
    pub base_name: Option<String>,
    pub fixups: Vec<TextureFixup>,
}

/// A correction to a material that is known only once its textures have been read.
#[derive(Clone, Copy)]
pub enum TextureFixup {
    /// MTL files call both height maps and normal maps "bump".
    BumpIsNormalMap {
        strength: f32,
    },
    Missing(Input),
}

impl TextureFixup {
    pub fn apply(self, material: &mut MaterialDesc) {
        match self {
            Self::BumpIsNormalMap { strength } => {
                material.set_texture(Input::Normal, material.texture(Input::Bump).copied());
                material.set_texture(Input::Bump, None);
                material.set(Input::Normal, strength);
            }
            Self::Missing(input) => material.drop_missing_texture(input),
        }
    }
}

/// The materials whose values have affected what was loaded.
#[derive(Default)]
pub struct MaterialUses {
    /// Each tile of a mosaic has a recoloured copy of its material.
    pub mosaics: BTreeSet<u32>,
    /// A long text is instanced only if its material allows it.
    pub long_texts: BTreeSet<u32>,

    /// These shapes reject some kinds of glass.
    pub has_rules_or_landscapes: bool,
}

pub struct NodeItem {
    pub name: String,
    /// Position among its siblings in the text. Unused if it has an `owner`.
    pub index: usize,
    /// For a node of an imported model, the scene file's node that references the model.
    pub owner: Option<u32>,
}

pub struct LightItem {
    pub node: Option<u32>,
    /// Position in its `lights` list. `None` for a light of an imported model.
    pub index: Option<usize>,
    pub name: Option<String>,
    pub is_visible: bool,
}

impl LightItem {
    pub fn is_from_model(&self) -> bool {
        self.index.is_none()
    }
}

impl World {
    /// Makes the default camera and the default occlusion distance be measured again, as they would be after a load.
    pub fn forget_measurements(&mut self) {
        self.auto_framing.take();
        self.initial_radius.take();
    }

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

    /// Where a light is in the world. `None` for a sun, and for a light that is hidden.
    pub fn light_position(&self, light: u32) -> Option<Vector3<f64>> {
        let light = self.scene_lights.get(light)?;
        if light.desc.kind == LightKind::Sun || light.node.is_some_and(|node| !self.graph.nodes[node].is_shown) {
            return None;
        }
        Some(self.to_world(light.node).transform_point(light.desc.params.vector(&light::POSITION)))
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

    /// World-space points whose convex hull holds a node's subtree, or the whole scene for `None`: the vertices of its
    /// meshes, and the corners of the bounds of its other shapes and of scattered copies.
    pub fn hull_points(&self, node: Option<u32>) -> impl Iterator<Item = Vector3<f64>> {
        let all = || self.graph.nodes.iter().map(|(index, _)| index).collect();
        let nodes = node.map_or_else(all, |node| self.graph.subtree(node)).into_iter();
        let shown = nodes.map(|node| &self.graph.nodes[node]).filter(|node| node.is_shown);
        let placed = shown.filter_map(|node| Some((node.placed_renderable()?, node.instancer_index.is_some())));
        placed.flat_map(|((renderable, to_world), is_copy)| {
            let mesh = renderable.mesh().filter(|_| !is_copy);
            let vertices = mesh.into_iter().flat_map(|mesh| self.meshes[mesh].data().vertices.iter());
            let bounds = self.loose_bounds(renderable.shape, &to_world);
            let corners = bounds.corners().into_iter().filter(move |_| mesh.is_none() && !bounds.is_empty());
            let vertices = vertices.map(move |vertex| to_world.transform_point(vertex.position.cast()));
            vertices.chain(corners.map(|corner| Vector3::from(corner).cast()))
        })
    }

    /// The position, rotation and scale that a scene file's node has now, if it is animated.
    pub fn keyed_trs(&self, node: u32) -> Option<[Vector3<f64>; 3]> {
        let animation = self.animations.get(&node)?;
        Some(animation.keyed_transform.as_ref()?.trs_at(animation.local_time(self.time)))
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
