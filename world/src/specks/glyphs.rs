//! Much text, as instances of its distinct glyphs. As whole meshes it would take over a hundred times the memory.

use crate::edit::{Edit, EditError};
use crate::graph::Body;
use crate::lettering::Layout;
use crate::mesh::Mesh;
use crate::{Placement, World};
use nalgebra::Vector3;
use std::collections::BTreeSet;
use std::collections::hash_map::Entry;
use tandem_kernels::material::Material;

/// Until a scene has this many glyphs, each text is one mesh.
pub const MIN_GLYPHS: usize = 1000;

/// Instances would repeat a texture on each glyph, and would show where glyphs overlap if they were not opaque.
pub fn suits_instancing(material: &Material) -> bool {
    let is_textured = material.maps.iter().any(|map| map.is_some());
    let is_opaque = !material.has_inside() && !material.is_cutout() && !material.emits();
    is_opaque && !is_textured
}

/// What a node needs to become one mesh after all.
pub struct InstancedText {
    layout: Layout,
    material: u32,
}

impl World {
    /// The node must have no shape and no specks.
    pub(crate) fn set_glyphs(&mut self, node: u32, layout: Layout, material: u32) -> Result<(), String> {
        let mut instances = Vec::new();
        for (key, glyph) in layout.glyphs() {
            let mesh = match self.glyph_meshes.entry(key) {
                Entry::Occupied(known) => *known.get(),
                Entry::Vacant(new) => *new.insert(self.meshes.insert(Mesh::new(layout.glyph_mesh(glyph)?)).index),
            };
            let body = Body::of_mesh(mesh, material);
            let place =
                |[x, y]: [f32; 2]| Placement { position: Vector3::new(x, y, 0.0).cast(), ..Placement::IDENTITY };
            instances.extend(glyph.positions.iter().map(|&position| (place(position), body)));
        }
        self.set_specks(node, instances);
        self.instanced_texts.insert(node, InstancedText { layout, material });
        Ok(())
    }

    /// If the node is an instanced text, gives it a mesh of its own, which some edits need.
    pub(crate) fn join_glyphs(&mut self, node: u32) -> Edit {
        let Some(InstancedText { layout, material }) = self.instanced_texts.get(&node) else { return Ok(()) };
        self.memory_budget().reserve(layout.mesh_cost(), "this text as one mesh").map_err(EditError::Invalid)?;
        let surfaces = layout.mesh().map_err(EditError::Invalid)?;
        let body = Body::of_mesh(self.meshes.insert(Mesh::new(surfaces)).index, *material);
        self.instanced_texts.remove(&node);
        self.set_specks(node, []);
        self.graph.nodes[node].body = Some(body);
        Ok(())
    }

    /// For a bake, in which each text is one object.
    pub fn join_all_glyphs(&mut self) -> Edit {
        let nodes = BTreeSet::from_iter(self.instanced_texts.keys().copied());
        nodes.into_iter().try_for_each(|node| self.join_glyphs(node))
    }
}
