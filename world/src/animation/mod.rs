//! What moves by itself. A pose depends only on the time, never on the poses before it.

pub mod camera;
pub mod channels;
pub mod debris;
pub mod deform;
pub mod fracture;
mod rng;
pub mod skin;
pub mod track;

use crate::graph::Renderable;
use crate::memory::Cost;
use crate::mesh::{Mesh, MeshGeometry};
use crate::{Affine, World, shapes};
use channels::TrsAnimation;
use debris::{DebrisMotion, FractureParams};
use deform::{Deform, Deformer};
use fracture::{Shards, fracture};
use nalgebra::{Rotation3, Vector3};
use tandem_kernels::instance::Shape;
use tandem_kernels::scene::Vertex;
use track::Track;

/// All that one node does. Its times count from `start`.
#[derive(Default)]
pub struct NodeAnimation {
    pub start: f64,
    /// The node's own time at which it was paused.
    pub paused_at: Option<f64>,
    /// A scene's node may have the first, and a model's the second.
    pub keyed_transform: Option<KeyedTransform>,
    pub trs_animation: Option<Box<TrsAnimation>>,
    pub visibility: Option<Track<1>>,
    /// Whether a game has taken over its placement, and its visibility.
    pub overrides_transform: bool,
    pub overrides_visibility: bool,
    pub deformer: Option<Deformer>,
    pub fracture: Option<Box<Fracture>>,
}

pub struct KeyedTransform {
    /// Position, rotation and scale, each with what holds if it has no keys.
    pub tracks: [(Option<Track<3>>, Vector3<f64>); 3],
    /// In radians a second, about the node's own axes.
    pub spin: Vector3<f64>,
}

/// When a node bursts.
#[derive(Clone, Copy)]
pub enum Trigger {
    /// In its own time, as part of its animation.
    Local(f64),
    /// In the scene's time, whatever its animation does.
    Scene(f64),
}

pub struct Fracture {
    trigger: Trigger,
    params: FractureParams,
    shards: Shards,
    debris_motion: DebrisMotion,
    /// The node's own mesh, which the flight writes.
    mesh: u32,
    posed_at: Option<f64>,
}

impl KeyedTransform {
    fn at(&self, time: f64) -> Affine {
        let [position, rotation, scale] = self
            .tracks
            .each_ref()
            .map(|(track, rest)| track.as_ref().and_then(|track| track.at(time)).unwrap_or(*rest));
        let spin = Affine { linear: Rotation3::new(self.spin * time).into_inner(), ..Affine::IDENTITY };
        Affine::from_parts(position, rotation, Vector3::repeat(1.0)) * spin.prescaled(scale)
    }

    fn end(&self) -> f64 {
        let ends = self.tracks.iter().flat_map(|(track, _)| track).map(|track| track.timing.end());
        ends.fold(if self.spin == Vector3::zeros() { 0.0 } else { f64::INFINITY }, f64::max)
    }
}

impl NodeAnimation {
    pub fn local_time(&self, time: f64) -> f64 {
        self.paused_at.unwrap_or(time - self.start)
    }

    /// The meshes that it made for its node.
    pub fn meshes(&self) -> impl Iterator<Item = u32> + use<> {
        let deformed = self.deformer.as_ref().map(|deformer| deformer.mesh);
        deformed.into_iter().chain(self.fracture.as_ref().map(|fracture| fracture.mesh))
    }

    fn transform_at(&self, time: f64) -> Option<Affine> {
        let time = Some(self.local_time(time)).filter(|_| !self.overrides_transform)?;
        self.keyed_transform
            .as_ref()
            .map(|keyed_transform| keyed_transform.at(time))
            .or_else(|| Some(self.trs_animation.as_ref()?.at(time)))
    }

    /// In the scene's time, if it has not been paused since.
    fn scene_time_of(&self, trigger: Trigger) -> f64 {
        match trigger {
            Trigger::Local(time) => self.start + time,
            Trigger::Scene(time) => time,
        }
    }

    fn end(&self) -> f64 {
        let is_playing = self.paused_at.is_none();
        let fracture =
            self.fracture.as_ref().filter(|fracture| is_playing || matches!(fracture.trigger, Trigger::Scene(_)));
        let fracture_time = fracture.map_or(f64::INFINITY, |fracture| self.scene_time_of(fracture.trigger));
        let own_ends = [
            self.keyed_transform.as_ref().filter(|_| !self.overrides_transform).map(KeyedTransform::end),
            self.trs_animation
                .as_ref()
                .filter(|trs_animation| !self.overrides_transform && trs_animation.period > 0.0)
                .map(|_| f64::INFINITY),
            self.visibility.as_ref().filter(|_| !self.overrides_visibility).map(|track| track.timing.end()),
            self.deformer.as_ref().map(|deformer| deformer.end().min(fracture_time - self.start)),
        ];
        let ends = own_ends.into_iter().flatten().filter(|_| is_playing).map(|end| self.start + end);
        ends.chain(fracture.map(|fracture| fracture_time + fracture.debris_motion.duration)).fold(0.0, f64::max)
    }
}

impl World {
    pub fn time(&self) -> f64 {
        self.time
    }

    /// The time after which nothing changes; infinite if something never stops.
    pub fn duration(&self) -> f64 {
        let camera = self.camera_path.as_ref().map(|path| path.position.timing.end());
        self.animations.values().map(NodeAnimation::end).chain(camera).fold(0.0, f64::max)
    }

    /// Poses everything that is animated. `time` must be within the limits.
    pub fn set_time(&mut self, time: f64) {
        self.time = time;
        self.pose(&Vec::from_iter(self.animations.keys().copied()));
    }

    /// Those of the nodes that are animated.
    pub(crate) fn pose(&mut self, nodes: &[u32]) {
        for (&node, animation) in nodes.iter().filter_map(|node| self.animations.get_key_value(node)) {
            let shown = animation
                .visibility
                .as_ref()
                .filter(|_| !animation.overrides_visibility)
                .and_then(|it| it.at(animation.local_time(self.time)));
            let moved = animation.transform_at(self.time).is_some_and(|local| self.graph.set_local(node, local));
            if shown.is_some_and(|shown| self.graph.set_visible(node, shown.x > 0.5)) || moved {
                self.commit_state.invalidate_instances();
            }
        }
        // Only now is it known which are shown. The meshes of the others can wait.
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

    /// Says whether the node has burst.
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
                // Scaled to nothing, it is not drawn.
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

    /// Where a node is in the world at another time.
    fn world_transform_at(&self, node: u32, time: f64) -> Affine {
        let local = |node: u32| {
            self.animations.get(&node).and_then(|it| it.transform_at(time)).unwrap_or(self.graph.nodes[node].local)
        };
        let ancestors = std::iter::successors(Some(node), |&node| self.graph.nodes[node].parent);
        ancestors.fold(Affine::IDENTITY, |to_ancestor, node| local(node) * to_ancestor)
    }

    /// The triangles and the vertices that [`Self::tessellate`] would give, or a little more.
    pub(crate) fn tessellated_size(&self, node: u32) -> [usize; 2] {
        const ROUND_SHAPE: [usize; 2] = [4096, 2200];
        match self.graph.nodes[node].renderable.map(|renderable| renderable.shape) {
            None | Some(Shape::Plane) => [0, 0],
            Some(Shape::Mesh(mesh)) => {
                [self.meshes[mesh].data().triangles.len(), self.meshes[mesh].data().vertices.len()]
            }
            Some(Shape::Sphere | Shape::Solid(_)) => ROUND_SHAPE,
            Some(Shape::Procedural(procedural)) => {
                shapes::height_field_cells(&self.procedurals[procedural as usize].data)
                    .map_or([0, 0], shapes::grid_size)
            }
        }
    }

    /// A node's shape as a mesh, at its true size.
    pub(crate) fn tessellate(&self, node: u32) -> Result<MeshGeometry, &'static str> {
        let renderable = self.graph.nodes[node]
            .renderable
            .ok_or("the node has no shape of its own; a `Model` or a `Mosaic` is made of other nodes")?;
        let mut geometry = match renderable.shape {
            Shape::Mesh(mesh) => self.meshes[mesh].geometry(),
            Shape::Sphere => shapes::sphere(crate::DEFAULT_MATERIAL),
            Shape::Plane => return Err("a plane is endless"),
            Shape::Solid(solid) => shapes::solid(solid),
            Shape::Procedural(procedural) => shapes::height_field(&self.procedurals[procedural as usize].data)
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

    /// Gives the node a mesh of its own, made of `rest`, to be bent.
    pub(crate) fn add_deformer(&mut self, node: u32, rest: MeshGeometry, steps: Vec<Deform>) {
        let vertices = rest.vertices.clone();
        let mesh = self.meshes.insert(Mesh::new(rest)).index;
        self.animations.entry(node).or_default().deformer =
            Some(Deformer { mesh, rest: vertices, steps, posed_at: None });
        let renderable = &mut self.graph.nodes[node].renderable;
        *renderable = renderable.map(|renderable| Renderable::of_mesh(mesh, renderable.material));
    }

    /// Breaks the node's shape now, to fly apart on the cue. Gives the cost of the shards.
    pub(crate) fn add_fracture(
        &mut self,
        node: u32,
        trigger: Trigger,
        params: FractureParams,
    ) -> Result<Cost, &'static str> {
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
