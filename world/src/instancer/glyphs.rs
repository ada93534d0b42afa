//! Much text, as instances of its distinct glyphs. As whole meshes it would take over a hundred times the memory.

use crate::edit::{EditError, EditResult};
use crate::graph::Renderable;
use crate::mesh::Mesh;
use crate::text::Layout;
use crate::{Affine, World};
use nalgebra::Vector3;
use std::collections::BTreeSet;
use std::collections::hash_map::Entry;
use tandem_kernels::material::Material;

/// Until a scene has this many glyphs, each text is one mesh.
pub const MIN_GLYPHS: usize = 1000;

/// Instances would repeat a texture on each glyph, and would show where glyphs overlap if they were not opaque.
pub fn suits_instancing(material: &Material) -> bool {
    let is_textured = material.maps.iter().any(|map| map.is_some());
    let is_opaque = !material.has_medium() && !material.is_cutout() && !material.emits();
    is_opaque && !is_textured
}

/// What a node needs to become one mesh after all.
pub struct InstancedText {
    layout: Layout,
    material: u32,
}

impl World {
    /// The node must have no shape and no specks.
    pub(crate) fn set_instanced_text(&mut self, node: u32, layout: Layout, material: u32) -> Result<(), String> {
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

    /// If the node is an instanced text, gives it a mesh of its own, which some edits need.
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

    /// For a bake, in which each text is one object.
    pub fn merge_all_glyphs(&mut self) -> EditResult {
        let nodes = BTreeSet::from_iter(self.instanced_texts.keys().copied());
        nodes.into_iter().try_for_each(|node| self.merge_glyphs(node))
    }
}
