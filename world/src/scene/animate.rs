//! Poses a world at a time, and gives its nodes deformers and fractures.

use super::World;
use crate::Affine;
use crate::animation::debris::{DebrisMotion, FractureParams};
use crate::animation::deform::{Deform, Deformer};
use crate::animation::fracture::fracture;
use crate::animation::{Fracture, NodeAnimation, Trigger};
use crate::geometry::{DEFAULT_MATERIAL, Mesh, MeshGeometry, Vertex, tessellate};
use crate::graph::Renderable;
use crate::memory::Cost;
use nalgebra::Vector3;
use tandem_kernels::instance::Shape;

impl World {
    pub fn time(&self) -> f64 {
        self.time
    }

    /// The time after which nothing changes; infinite if some animation never ends.
    pub fn duration(&self) -> f64 {
        let camera = self.camera_path.as_ref().map(|path| path.position.timing.end());
        self.animations.values().map(NodeAnimation::end).chain(camera).fold(self.grid_sequences.end(), f64::max)
    }

    /// The time by which every animation has played once, even if it repeats.
    pub fn animation_length(&self) -> f64 {
        let camera = self.camera_path.as_ref().map(|path| path.position.timing.first_cycle_end());
        let ends = self.animations.values().map(NodeAnimation::first_cycle_end).chain(camera);
        ends.fold(self.grid_sequences.end().max(self.outline.clip_duration), f64::max)
    }

    /// Evaluates all animation at `time`, which must be within the limits.
    pub fn set_time(&mut self, time: f64) {
        self.time = time;
        self.load_grid_frames(time);
        self.pose(&Vec::from_iter(self.animations.keys().copied()));
    }

    /// Evaluates the animation of `nodes` at the current time. Nodes without any are skipped.
    pub(crate) fn pose(&mut self, nodes: &[u32]) {
        for (&node, animation) in nodes.iter().filter_map(|node| self.animations.get_key_value(node)) {
            let shown = match &animation.visibility {
                Some(track) if !animation.overrides_visibility => track.at(animation.local_time(self.time)),
                _ => None,
            };
            let moved = animation.transform_at(self.time).is_some_and(|local| self.graph.set_local(node, local));
            if shown.is_some_and(|shown| self.graph.set_visible(node, shown.x > 0.5)) || moved {
                self.commit_state.invalidate_instances();
            }
        }
        // Deform in a second pass, once visibility is known, so that hidden meshes can be skipped.
        for &node in nodes {
            let Some(time) = self.animations.get(&node).map(|animation| animation.local_time(self.time)) else {
                continue;
            };
            if !self.pose_debris(node, time) && self.graph.nodes[node].is_shown {
                self.pose_deformer(node, time);
            }
        }
    }

    fn pose_deformer(&mut self, node: u32, time: f64) {
        let Some(deformer) = self.animations.get_mut(&node).and_then(|animation| animation.deformer.as_mut()) else {
            return;
        };
        let time = time.min(deformer.end());
        if deformer.posed_at.replace(time) != Some(time) {
            self.commit_state.invalidate_instances();
            for step in &mut deformer.steps {
                if let Deform::Skin(skin) = step {
                    skin.update(&self.graph, node, time);
                }
            }
            self.meshes[deformer.mesh].deform(|_, vertices| deformer.pose(time, vertices));
        }
    }

    /// Poses the node's shards at its local `time`. Returns whether it has fractured by then.
    fn pose_debris(&mut self, node: u32, time: f64) -> bool {
        let animation = &self.animations[&node];
        let Some(fracture) = &animation.fracture else { return false };
        let elapsed = match fracture.trigger {
            Trigger::Local(start) => time - start,
            Trigger::Scene(start) => self.time - start,
        };
        let was_intact = self.graph.nodes[node].debris.is_none();
        let launch_transform = (was_intact && elapsed >= 0.0)
            .then(|| self.world_transform_at(node, animation.scene_time_of(fracture.trigger)));
        let Some(fracture) = self.animations.get_mut(&node).and_then(|animation| animation.fracture.as_mut()) else {
            return false;
        };
        if let Some(launch_transform) =
            launch_transform.filter(|launch_transform| *launch_transform != fracture.debris_motion.launch_transform)
        {
            fracture.debris_motion = DebrisMotion::new(fracture.params, &fracture.shards, launch_transform);
        }
        let Fracture { shards, debris_motion, mesh, posed_at, .. } = &mut **fracture;
        let elapsed = (elapsed >= 0.0).then_some(elapsed.min(debris_motion.duration));
        if std::mem::replace(posed_at, elapsed) != elapsed {
            self.commit_state.invalidate_instances();
            self.graph.nodes[node].debris = elapsed.map(|elapsed| {
                // A scale of zero hides the debris.
                if debris_motion.fade_scale(elapsed) == 0.0 || debris_motion.launch_transform.inverse_linear().is_none()
                {
                    return Box::new((*mesh, debris_motion.transform().prescaled(Vector3::zeros())));
                }
                self.meshes[*mesh].deform(|_, vertices| debris_motion.pose(shards, elapsed, vertices));
                Box::new((*mesh, debris_motion.transform()))
            });
        }
        elapsed.is_some()
    }

    /// The world transform of a node's [tessellation](Self::tessellate) at any scene time.
    fn world_transform_at(&self, node: u32, time: f64) -> Affine {
        let local = |node: u32| {
            self.animations.get(&node).and_then(|it| it.transform_at(time)).unwrap_or(self.graph.nodes[node].local)
        };
        let ancestors = std::iter::successors(Some(node), |&node| self.graph.nodes[node].parent);
        let offset = self.graph.nodes[node].renderable.map_or(Vector3::zeros(), |renderable| renderable.offset);
        ancestors.fold(Affine::IDENTITY.pretranslated(offset), |to_ancestor, node| local(node) * to_ancestor)
    }

    /// `[triangle count, vertex count]` of what [`Self::tessellate`] would return, or slightly more.
    pub fn tessellated_size(&self, node: u32) -> [usize; 2] {
        const ROUND_SHAPE: [usize; 2] = [4096, 2200];
        match self.graph.nodes[node].renderable.map(|renderable| renderable.shape) {
            None | Some(Shape::Plane) => [0, 0],
            Some(Shape::Mesh(mesh)) => {
                [self.meshes[mesh].data().triangles.len(), self.meshes[mesh].data().vertices.len()]
            }
            Some(Shape::Sphere | Shape::Solid(_)) => ROUND_SHAPE,
            Some(Shape::Procedural(procedural)) => {
                tessellate::height_field_cells(&self.procedurals[procedural].data).map_or([0, 0], tessellate::grid_size)
            }
        }
    }

    /// A node's shape as a triangle mesh, with the shape's size applied, but not its offset.
    pub fn tessellate(&self, node: u32) -> Result<MeshGeometry, &'static str> {
        let renderable = self.graph.nodes[node]
            .renderable
            .ok_or("the node has no shape of its own; a `Model` or a `Mosaic` is made of other nodes")?;
        let mut geometry = match renderable.shape {
            Shape::Mesh(mesh) => self.meshes[mesh].geometry(),
            Shape::Sphere => tessellate::sphere(DEFAULT_MATERIAL),
            Shape::Plane => return Err("a plane is endless"),
            Shape::Solid(solid) => tessellate::solid(solid),
            Shape::Procedural(procedural) => tessellate::height_field(&self.procedurals[procedural].data)
                .ok_or("a blend, a rule or a landscape has no faces")?,
        };
        let size = renderable.size.cast();
        let scale_vertex = |vertex: &Vertex| Vertex {
            position: vertex.position.component_mul(&size),
            normal: vertex.normal.component_div(&size).try_normalize(0.0).unwrap_or_default(),
            ..*vertex
        };
        geometry.vertices = geometry.vertices.iter().map(scale_vertex).collect();
        Ok(geometry)
    }

    /// Gives the node a private mesh with the rest pose `rest`, animated by `steps`.
    pub fn add_deformer(&mut self, node: u32, rest: MeshGeometry, steps: Vec<Deform>) {
        let vertices = rest.vertices.clone();
        let mesh = self.meshes.insert(Mesh::new(rest)).index;
        self.animations.entry(node).or_default().deformer =
            Some(Deformer { mesh, rest: vertices, steps, posed_at: None });
        let renderable = &mut self.graph.nodes[node].renderable;
        *renderable =
            renderable.map(|renderable| Renderable::of_mesh(mesh, renderable.material).with_offset(renderable.offset));
    }

    /// Cuts the node's shape into shards now, to fly apart at `trigger`. Returns their memory cost.
    pub fn add_fracture(&mut self, node: u32, trigger: Trigger, params: FractureParams) -> Result<Cost, &'static str> {
        let mut intact = self.tessellate(node)?;
        self.remove_fracture(node);
        let animation = self.animations.entry(node).or_default();
        if let Some(deformer) = &animation.deformer {
            deformer.pose(
                animation.local_time(animation.scene_time_of(trigger)),
                std::sync::Arc::make_mut(&mut intact.vertices),
            );
        }
        let shards = fracture(&intact, params.pieces, params.seed, !self.is_for_bake);
        let scene_time = animation.scene_time_of(trigger);
        let cost = Cost::animated_mesh(shards.geometry.triangles.len(), shards.geometry.vertices.len());
        let debris_motion = DebrisMotion::new(params, &shards, self.world_transform_at(node, scene_time));
        let mesh = self.meshes.insert(Mesh::short_lived(shards.geometry.clone())).index;
        let fracture = Fracture { trigger, params, shards, debris_motion, mesh, posed_at: None };
        self.animations.entry(node).or_default().fracture = Some(Box::new(fracture));
        Ok(cost)
    }

    pub(crate) fn remove_fracture(&mut self, node: u32) {
        if let Some(fracture) = self.animations.get_mut(&node).and_then(|animation| animation.fracture.take()) {
            self.commit_state.invalidate_instances();
            self.meshes.remove(fracture.mesh);
            self.graph.nodes[node].debris = None;
        }
    }
}
