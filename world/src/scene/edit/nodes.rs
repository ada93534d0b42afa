//! Editing nodes.

use super::{EditError, EditResult, NodeShape, Playback, find};
use crate::animation::{Trigger, fracture};
use crate::description::{ShapeDesc, ShapeKind};
use crate::geometry::DEFAULT_MATERIAL;
use crate::graph::{OWN_MATERIALS, RayVisibility, Renderable};
use crate::procedural::Analytic;
use crate::scene::World;
use crate::{Affine, FractureParams, Handle, limits};
use std::mem::replace;
use tandem_kernels::instance::Shape;

impl World {
    pub(crate) fn node_index(&self, node: Handle) -> EditResult<u32> {
        find(&self.graph.nodes, node, "node")
    }

    pub fn node_named(&self, name: &str) -> Option<Handle> {
        self.named_nodes.get(name).copied().filter(|&node| self.node_index(node).is_ok())
    }

    pub fn set_node_name(&mut self, node: Handle, name: &str) -> EditResult {
        if let Some(old) = self.node_names.insert(self.node_index(node)?, name.into())
            && self.named_nodes.get(&old) == Some(&node)
        {
            self.named_nodes.remove(&old);
        }
        if self.node_named(name).is_none() {
            self.named_nodes.insert(name.into(), node);
        }
        Ok(())
    }

    pub fn add_node(
        &mut self,
        parent: Option<Handle>,
        local: Affine,
        shape: Option<NodeShape>,
        material: Option<Handle>,
    ) -> EditResult<Handle> {
        let parent = parent.map(|parent| self.node_index(parent)).transpose()?;
        let material = material.map(|material| self.material_index(material)).transpose()?;
        let material_or_default = material.unwrap_or(DEFAULT_MATERIAL);
        let renderable = match shape {
            None if material.is_some() => return Err(no_shape_error()),
            None => None,
            Some(NodeShape::Mesh(mesh)) => {
                Some(Renderable::of_mesh(self.mesh_index(mesh)?, material.unwrap_or(OWN_MATERIALS)))
            }
            Some(NodeShape::Simple(desc)) => {
                Some(self.simple_shape(&desc, material_or_default).map_err(EditError::Invalid)?)
            }
            Some(NodeShape::Procedural(desc, built)) => {
                Some(self.add_procedural(&desc, built, material_or_default).map_err(EditError::Invalid)?)
            }
        };
        Ok(self.insert_node(parent, local, renderable))
    }

    /// Checks and builds a quad, a plane or an analytic shape.
    pub fn simple_shape(&mut self, desc: &ShapeDesc, material: u32) -> Result<Renderable, String> {
        desc.check()?;
        let renderable = match desc.kind {
            ShapeKind::Plane => Renderable::plane(material),
            ShapeKind::Quad => Renderable::quad(self.quad_mesh(desc.quad_cells()), desc, material),
            _ => Renderable::analytic(Analytic::of(desc)?.ok_or("this shape needs more than numbers")?, material),
        };
        let [min, max] = [limits::SCALE.start(), limits::SCALE.end()].map(|&limit| limit as f32);
        if renderable.size.iter().any(|&size| !(min..=max).contains(&(size as f32))) {
            return Err(format!("a shape's radius, or half its size, must be from {min:e} to {max:e}"));
        }
        Ok(renderable)
    }

    /// Removes a node, its descendants, and the lights attached to them.
    pub fn remove_node(&mut self, node: Handle) -> EditResult {
        let node = self.node_index(node)?;
        // An instancer's copies share their shape, so a procedural shape may come up more than once.
        for descendant in self.graph.subtree(node) {
            if let Some(Renderable { shape: Shape::Procedural(index), .. }) = self.graph.nodes[descendant].renderable
                && self.procedurals.get(index).is_some()
            {
                self.procedurals.remove(index);
            }
        }
        for descendant in self.graph.remove(node) {
            self.instanced_texts.remove(&descendant);
            self.node_names.remove(&descendant);
            if let Some(animation) = self.animations.remove(&descendant) {
                for mesh in animation.meshes() {
                    self.meshes.remove(mesh);
                }
            }
        }
        self.scene_lights.retain(|light| light.node.is_none_or(|node| self.graph.nodes.get(node).is_some()));
        self.terrains.retain(|&terrain| self.graph.nodes.index_of(terrain).is_some());
        self.commit_state.invalidate_lights();
        self.commit_state.invalidate_instances();
        Ok(())
    }

    /// The node's `[local, world]` transforms.
    pub fn transforms(&self, node: Handle) -> EditResult<[Affine; 2]> {
        let node = &self.graph.nodes[self.node_index(node)?];
        Ok([node.local, node.to_world])
    }

    /// Sets the local transform, which overrides the node's keyframes and spin.
    pub fn set_transform(&mut self, node: Handle, local: Affine) -> EditResult {
        let node = self.node_index(node)?;
        if let Some(animation) = self.animations.get_mut(&node) {
            animation.overrides_transform = true;
        }
        if self.graph.set_local(node, local) {
            self.commit_state.invalidate_instances();
        }
        Ok(())
    }

    /// Sets the visibility, which overrides the node's visibility keyframes.
    pub fn set_visible(&mut self, node: Handle, is_visible: bool) -> EditResult {
        let node = self.node_index(node)?;
        if let Some(animation) = self.animations.get_mut(&node) {
            animation.overrides_visibility = true;
        }
        if self.graph.set_visible(node, is_visible) {
            self.commit_state.invalidate_instances();
            self.pose(&self.graph.subtree(node));
        }
        Ok(())
    }

    pub fn set_ray_visibility(&mut self, node: Handle, visibility: RayVisibility) -> EditResult {
        if self.graph.set_ray_visibility(self.node_index(node)?, visibility) {
            self.commit_state.invalidate_instances();
        }
        Ok(())
    }

    /// Only a bake reads it, so nothing needs committing.
    pub fn set_lightmap_scale(&mut self, node: Handle, scale: f32) -> EditResult {
        let node = self.node_index(node)?;
        self.graph.nodes[node].lightmap_scale = scale;
        Ok(())
    }

    pub fn is_visible(&self, node: Handle) -> EditResult<bool> {
        Ok(self.graph.nodes[self.node_index(node)?].is_visible)
    }

    pub fn parent(&self, node: Handle) -> EditResult<Option<Handle>> {
        Ok(self.graph.nodes[self.node_index(node)?].parent.and_then(|parent| self.graph.nodes.handle(parent)))
    }

    pub fn children(&self, node: Handle) -> EditResult<Vec<Handle>> {
        let children = &self.graph.nodes[self.node_index(node)?].children;
        Ok(children
            .iter()
            .filter(|&&child| self.graph.nodes[child].instancer_index.is_none())
            .filter_map(|&child| self.graph.nodes.handle(child))
            .collect())
    }

    pub fn set_parent(&mut self, node: Handle, parent: Option<Handle>) -> EditResult {
        let node = self.node_index(node)?;
        let parent = parent.map(|parent| self.node_index(parent)).transpose()?;
        let subtree = self.graph.subtree(node);
        if parent.is_some_and(|parent| subtree.contains(&parent)) {
            return Err(EditError::Invalid("a node cannot be put below itself".into()));
        }
        if self.graph.set_parent(node, parent) {
            self.commit_state.invalidate_instances();
            self.pose(&subtree);
        }
        Ok(())
    }

    pub fn set_node_material(&mut self, node: Handle, material: Option<Handle>) -> EditResult {
        let node = self.node_index(node)?;
        let material = material.map(|it| self.material_index(it)).transpose()?;
        self.merge_glyphs(node)?;
        let renderable = self.graph.nodes[node].renderable.as_mut().ok_or_else(no_shape_error)?;
        let material = material.unwrap_or(if matches!(renderable.shape, Shape::Mesh(_)) {
            OWN_MATERIALS
        } else {
            DEFAULT_MATERIAL
        });
        if replace(&mut renderable.material, material) != material {
            self.commit_state.invalidate_instances();
        }
        Ok(())
    }

    /// The node's mesh, if it may be edited: `None` for a quad's shared mesh, and for one that a deformer writes.
    pub fn mesh_of(&self, node: Handle) -> EditResult<Option<Handle>> {
        let node = self.node_index(node)?;
        let Some(Renderable { shape: Shape::Mesh(mesh), .. }) = self.graph.nodes[node].renderable else {
            return Ok(None);
        };
        let is_animated = self.animations.get(&node).is_some_and(|animation| animation.deformer.is_some());
        let is_quad = self.quad_meshes.values().any(|&quad| quad == mesh);
        Ok(if is_animated || is_quad { None } else { self.meshes.handle(mesh) })
    }

    /// Pauses, resumes or restarts the animation of a node and its descendants.
    pub fn control_animation(&mut self, node: Handle, playback: Playback) -> EditResult {
        let subtree = self.graph.subtree(self.node_index(node)?);
        for descendant in &subtree {
            let Some(animation) = self.animations.get_mut(descendant) else { continue };
            match (playback, animation.paused_at) {
                (Playback::Pause, _) => animation.paused_at = Some(animation.local_time(self.time)),
                (Playback::Resume, None) => {}
                (Playback::Resume, Some(local_time)) => {
                    animation.start = self.time - local_time;
                    animation.paused_at = None;
                }
                (Playback::Restart, _) => {
                    animation.start = self.time;
                    animation.paused_at = None;
                    animation.overrides_transform = false;
                    animation.overrides_visibility = false;
                }
            }
        }
        self.pose(&subtree);
        Ok(())
    }

    /// Fractures the node at the current time, or restores it for `None`.
    pub fn set_fracture(&mut self, node: Handle, params: Option<FractureParams>) -> EditResult {
        let node = self.node_index(node)?;
        match params {
            Some(params) => {
                self.merge_glyphs(node)?;
                let cost = fracture::cost(self.tessellated_size(node)[0], params.pieces);
                self.memory_budget().reserve(cost, "this burst").map_err(EditError::Invalid)?;
                self.add_fracture(node, Trigger::Scene(self.time), params)
                    .map_err(|message| EditError::Invalid(format!("cannot burst it: {message}")))?;
            }
            None => self.remove_fracture(node),
        }
        self.pose(&[node]);
        Ok(())
    }
}

fn no_shape_error() -> EditError {
    EditError::Invalid("a node with no shape has no material, and children do not inherit one".into())
}
