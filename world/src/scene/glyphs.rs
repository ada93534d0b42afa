//! Renders large amounts of text by instancing its distinct glyphs. Whole meshes would take over a hundred times the
//! memory.

use super::World;
use super::edit::{EditError, EditResult};
use crate::Affine;
use crate::description::MaterialDesc;
use crate::geometry::Mesh;
use crate::geometry::text::Layout;
use crate::graph::Renderable;
use nalgebra::Vector3;
use std::collections::BTreeSet;
use std::collections::hash_map::Entry;

/// Below this many glyphs in a scene, each text is a single mesh.
pub const MIN_GLYPHS: usize = 1000;

/// Whether instanced glyphs would look the same as a single mesh. A texture would repeat on each glyph, and a material
/// that is not opaque would reveal where glyphs overlap.
pub fn suits_instancing(material: &MaterialDesc) -> bool {
    let is_textured = material.textures().next().is_some();
    let is_opaque = !material.has_medium() && !material.is_thin_glass() && !material.is_cutout() && !material.emits();
    is_opaque && !is_textured
}

/// What is needed to convert an instanced text into a single mesh later.
pub struct InstancedText {
    layout: Layout,
    material: u32,
}

impl World {
    /// The node must have no shape and no instances yet.
    pub fn set_instanced_text(&mut self, node: u32, layout: Layout, material: u32) -> Result<(), String> {
        let mut instances = Vec::new();
        for (key, glyph) in layout.glyphs() {
            let mesh = match self.glyph_meshes.entry(key) {
                Entry::Occupied(entry) => *entry.get(),
                Entry::Vacant(entry) => *entry.insert(self.meshes.insert(Mesh::new(layout.glyph_mesh(glyph)?)).index),
            };
            let renderable = Renderable::of_mesh(mesh, material);
            let translation =
                |[x, y]: [f32; 2]| Affine { position: Vector3::new(x, y, 0.0).cast(), ..Affine::IDENTITY };
            instances.extend(glyph.positions.iter().map(|&position| (translation(position), renderable)));
        }
        self.set_instances(node, instances);
        self.instanced_texts.insert(node, InstancedText { layout, material });
        Ok(())
    }

    /// If the node is an instanced text, converts it into a single mesh, which some edits need.
    pub(crate) fn merge_glyphs(&mut self, node: u32) -> EditResult {
        let Some(InstancedText { layout, material }) = self.instanced_texts.get(&node) else { return Ok(()) };
        self.memory_budget().reserve(layout.mesh_cost(), "this text as one mesh").map_err(EditError::Invalid)?;
        let geometry = layout.mesh().map_err(EditError::Invalid)?;
        let renderable = Renderable::of_mesh(self.meshes.insert(Mesh::new(geometry)).index, *material);
        self.instanced_texts.remove(&node);
        self.set_instances(node, []);
        self.graph.nodes[node].renderable = Some(renderable);
        Ok(())
    }

    /// Converts every instanced text into a single mesh. A bake needs each text to be one object.
    pub fn merge_all_glyphs(&mut self) -> EditResult {
        let nodes = BTreeSet::from_iter(self.instanced_texts.keys().copied());
        nodes.into_iter().try_for_each(|node| self.merge_glyphs(node))
    }
}
