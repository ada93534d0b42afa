//! A long text, as instances of its distinct glyphs. As one mesh it would take over a hundred times the memory.

use crate::edit::{Edit, EditError};
use crate::graph::Body;
use crate::lettering::Layout;
use crate::mesh::Mesh;
use crate::{Placement, World};
use nalgebra::Vector3;
use tandem_kernels::instance::Shape;
use tandem_kernels::material::Material;

/// A shorter text is one mesh.
const MIN_GLYPHS: usize = 1000;

/// Instances would repeat a texture on each glyph, and would show where glyphs overlap if they were not opaque.
pub fn suits_instancing(layout: &Layout, material: &Material) -> bool {
    let is_textured = material.maps.iter().any(|map| map.is_some());
    let is_opaque = !material.has_inside() && !material.is_cutout() && !material.emits();
    layout.glyph_count() >= MIN_GLYPHS && is_opaque && !is_textured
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
        for (surfaces, positions) in layout.glyph_meshes()? {
            let body = Body::of_mesh(self.meshes.insert(Mesh::new(surfaces)).index, material);
            let place =
                |[x, y]: [f32; 2]| Placement { position: Vector3::new(x, y, 0.0).cast(), ..Placement::IDENTITY };
            instances.extend(positions.into_iter().map(|position| (place(position), body)));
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
        self.remove_glyphs(node);
        self.graph.nodes[node].body = Some(body);
        Ok(())
    }

    /// With their meshes, if the node is an instanced text.
    pub(crate) fn remove_glyphs(&mut self, node: u32) {
        if self.instanced_texts.remove(&node).is_none() {
            return;
        }
        for &child in &self.graph.nodes[node].children {
            let child = &self.graph.nodes[child];
            if let (Some(_), Some(Body { shape: Shape::Mesh(mesh), .. })) = (child.speck, child.body)
                && self.meshes.get(mesh).is_some()
            {
                self.meshes.remove(mesh);
            }
        }
        self.set_specks(node, []);
    }
}
