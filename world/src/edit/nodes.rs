//! Nodes.

use super::{Control, Edit, EditError, Form, find};
use crate::animation::{Cue, shatter};
use crate::graph::Body;
use crate::{Burst, Handle, PLAIN, Placement, World};
use std::mem::replace;
use tandem_kernels::NONE;
use tandem_kernels::instance::Shape;

impl World {
    pub(crate) fn node_index(&self, node: Handle) -> Edit<u32> {
        find(&self.graph.nodes, node, "node")
    }

    pub fn node_named(&self, name: &str) -> Option<Handle> {
        self.named_nodes.get(name).copied().filter(|&node| self.node_index(node).is_ok())
    }

    pub fn add_node(
        &mut self,
        parent: Option<Handle>,
        local: Placement,
        form: Option<Form>,
        material: Option<Handle>,
    ) -> Edit<Handle> {
        let parent = parent.map(|parent| self.node_index(parent)).transpose()?;
        let material = material.map(|material| self.material_index(material)).transpose()?;
        let plain = material.unwrap_or(PLAIN);
        let body = match form {
            None if material.is_some() => return Err(no_shape()),
            None => None,
            Some(Form::Mesh(mesh)) => Some(Body::of_mesh(self.mesh_index(mesh)?, material.unwrap_or(NONE))),
            Some(Form::Sphere { radius }) => Some(Body::sphere(radius, plain)),
            Some(Form::Solid { form, size }) => Some(Body::solid(form, size.into(), plain)),
            Some(Form::Plane) => Some(Body::plane(plain)),
            Some(Form::Quad { size }) => Some(Body::quad(self.quad_mesh([1, 1]), size, plain)),
        };
        self.changes.mark_nodes();
        Ok(self.graph.add(parent, local, true, body))
    }

    /// With all below it, and their lights.
    pub fn remove_node(&mut self, node: Handle) -> Edit {
        for member in self.graph.remove(self.node_index(node)?) {
            self.instanced_texts.remove(&member);
            self.motions
                .remove(&member)
                .iter()
                .flat_map(|motion| motion.meshes())
                .for_each(|mesh| _ = self.meshes.remove(mesh));
        }
        self.lamps.retain(|lamp| lamp.node.is_none_or(|node| self.graph.nodes.get(node).is_some()));
        self.changes.mark_nodes();
        Ok(())
    }

    /// Relative to its parent, and in the world.
    pub fn placements(&self, node: Handle) -> Edit<[Placement; 2]> {
        let node = &self.graph.nodes[self.node_index(node)?];
        Ok([node.local, node.to_world])
    }

    /// Its keys and spin no longer move it.
    pub fn set_placement(&mut self, node: Handle, local: Placement) -> Edit {
        let node = self.node_index(node)?;
        if let Some(motion) = self.motions.get_mut(&node) {
            motion.is_placed = true;
        }
        if self.graph.set_local(node, local) {
            self.changes.mark_nodes();
        }
        Ok(())
    }

    /// Its keys no longer hide or show it.
    pub fn set_visible(&mut self, node: Handle, is_visible: bool) -> Edit {
        let node = self.node_index(node)?;
        if let Some(motion) = self.motions.get_mut(&node) {
            motion.is_switched = true;
        }
        if self.graph.set_visible(node, is_visible) {
            self.changes.mark_nodes();
            self.pose(&self.graph.family(node));
        }
        Ok(())
    }

    pub fn is_visible(&self, node: Handle) -> Edit<bool> {
        Ok(self.graph.nodes[self.node_index(node)?].is_visible)
    }

    pub fn parent(&self, node: Handle) -> Edit<Option<Handle>> {
        Ok(self.graph.nodes[self.node_index(node)?].parent.and_then(|parent| self.graph.nodes.handle(parent)))
    }

    pub fn children(&self, node: Handle) -> Edit<Vec<Handle>> {
        let children = &self.graph.nodes[self.node_index(node)?].children;
        Ok(children
            .iter()
            .filter(|&&child| self.graph.nodes[child].speck.is_none())
            .filter_map(|&child| self.graph.nodes.handle(child))
            .collect())
    }

    pub fn set_parent(&mut self, node: Handle, parent: Option<Handle>) -> Edit {
        let (node, parent) = (self.node_index(node)?, parent.map(|parent| self.node_index(parent)).transpose()?);
        let family = self.graph.family(node);
        if parent.is_some_and(|parent| family.contains(&parent)) {
            return Err(EditError::Invalid("a node cannot be put below itself".into()));
        }
        if self.graph.set_parent(node, parent) {
            self.changes.mark_nodes();
            self.pose(&family);
        }
        Ok(())
    }

    pub fn set_node_material(&mut self, node: Handle, material: Option<Handle>) -> Edit {
        let (node, material) = (self.node_index(node)?, material.map(|it| self.material_index(it)).transpose()?);
        self.join_glyphs(node)?;
        let body = self.graph.nodes[node].body.as_mut().ok_or_else(no_shape)?;
        let material = material.unwrap_or(if matches!(body.shape, Shape::Mesh(_)) { NONE } else { PLAIN });
        if replace(&mut body.material, material) != material {
            self.changes.mark_nodes();
        }
        Ok(())
    }

    /// `None` unless it shows a mesh that is free to be edited: not a quad's, nor one that its animation writes.
    pub fn mesh_of(&self, node: Handle) -> Edit<Option<Handle>> {
        let node = self.node_index(node)?;
        let Some(Body { shape: Shape::Mesh(mesh), .. }) = self.graph.nodes[node].body else { return Ok(None) };
        let is_animated = self.motions.get(&node).is_some_and(|motion| motion.deformer.is_some());
        Ok(self.meshes.handle(mesh).filter(|_| !is_animated && !self.quads.values().any(|&quad| quad == mesh)))
    }

    /// Of a node and all below it.
    pub fn control_animation(&mut self, node: Handle, control: Control) -> Edit {
        let family = self.graph.family(self.node_index(node)?);
        for member in &family {
            let Some(motion) = self.motions.get_mut(member) else { continue };
            match (control, motion.paused_at) {
                (Control::Pause, _) => motion.paused_at = Some(motion.own_time(self.time)),
                (Control::Resume, None) => {}
                (Control::Resume, Some(own_time)) => (motion.start, motion.paused_at) = (self.time - own_time, None),
                (Control::Restart, _) => {
                    (motion.start, motion.paused_at, motion.is_placed, motion.is_switched) =
                        (self.time, None, false, false);
                }
            }
        }
        self.pose(&family);
        Ok(())
    }

    /// Bursts it at the present time, or makes it whole.
    pub fn set_burst(&mut self, node: Handle, burst: Option<Burst>) -> Edit {
        let node = self.node_index(node)?;
        match burst {
            Some(burst) => {
                self.join_glyphs(node)?;
                let cost = shatter::cost(self.size_as_mesh(node)[0], burst.pieces);
                self.memory_budget().reserve(cost, "this burst").map_err(EditError::Invalid)?;
                self.add_breakage(node, Cue::Scene(self.time), burst)
                    .map_err(|why| EditError::Invalid(format!("cannot burst it: {why}")))?;
            }
            None => self.mend(node),
        }
        self.pose(&[node]);
        Ok(())
    }
}

fn no_shape() -> EditError {
    EditError::Invalid("a node with no shape has no material, and children do not inherit one".into())
}
