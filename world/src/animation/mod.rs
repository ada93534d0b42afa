//! What moves by itself. A pose depends only on the time, never on the poses before it.

pub mod camera;
pub mod debris;
pub mod deform;
mod dice;
pub mod rig;
pub mod shatter;
pub mod skin;
pub mod track;

use crate::graph::Body;
use crate::memory::Cost;
use crate::mesh::{Mesh, Surfaces};
use crate::{Placement, World, shapes};
use debris::{Burst, Flight};
use deform::{Deform, Deformer};
use nalgebra::{Rotation3, Vector3};
use rig::Rig;
use shatter::{Shards, shatter};
use tandem_kernels::instance::Shape;
use tandem_kernels::scene::Vertex;
use track::Track;

/// All that one node does. Its times count from `start`.
#[derive(Default)]
pub struct Motion {
    pub start: f64,
    /// The node's own time at which it was paused.
    pub paused_at: Option<f64>,
    /// A scene's node may have the first, and a model's the second.
    pub movement: Option<Movement>,
    pub rig: Option<Box<Rig>>,
    pub visibility: Option<Track<1>>,
    /// Whether a game has taken over its placement, and its visibility.
    pub is_placed: bool,
    pub is_switched: bool,
    pub deformer: Option<Deformer>,
    pub breakage: Option<Box<Breakage>>,
}

pub struct Movement {
    /// Position, rotation and scale, each with what holds if it has no keys.
    pub parts: [(Option<Track<3>>, Vector3<f64>); 3],
    /// In radians a second, about the node's own axes.
    pub spin: Vector3<f64>,
}

/// When a node bursts.
#[derive(Clone, Copy)]
pub enum Cue {
    /// In its own time, as part of its animation.
    Own(f64),
    /// In the scene's time, whatever its animation does.
    Scene(f64),
}

pub struct Breakage {
    cue: Cue,
    burst: Burst,
    shards: Shards,
    flight: Flight,
    /// The node's own mesh, which the flight writes.
    mesh: u32,
    posed_at: Option<f64>,
}

impl Movement {
    fn at(&self, time: f64) -> Placement {
        let [position, rotation, scale] =
            self.parts.each_ref().map(|(track, rest)| track.as_ref().and_then(|track| track.at(time)).unwrap_or(*rest));
        let spun = Placement { linear: Rotation3::new(self.spin * time).into_inner(), ..Placement::IDENTITY };
        Placement::from_parts(position, rotation, Vector3::repeat(1.0)) * spun.sized(scale)
    }

    fn end(&self) -> f64 {
        let ends = self.parts.iter().flat_map(|(track, _)| track).map(|track| track.timing.end());
        ends.fold(if self.spin == Vector3::zeros() { 0.0 } else { f64::INFINITY }, f64::max)
    }
}

impl Motion {
    pub fn own_time(&self, time: f64) -> f64 {
        self.paused_at.unwrap_or(time - self.start)
    }

    /// The meshes that it made for its node.
    pub fn meshes(&self) -> impl Iterator<Item = u32> + use<> {
        let deformed = self.deformer.as_ref().map(|deformer| deformer.mesh);
        deformed.into_iter().chain(self.breakage.as_ref().map(|breakage| breakage.mesh))
    }

    fn placement_at(&self, time: f64) -> Option<Placement> {
        let time = Some(self.own_time(time)).filter(|_| !self.is_placed)?;
        self.movement.as_ref().map(|movement| movement.at(time)).or_else(|| Some(self.rig.as_ref()?.at(time)))
    }

    /// In the scene's time, if it has not been paused since.
    fn time_of(&self, cue: Cue) -> f64 {
        match cue {
            Cue::Own(time) => self.start + time,
            Cue::Scene(time) => time,
        }
    }

    fn end(&self) -> f64 {
        let is_playing = self.paused_at.is_none();
        let breakage = self.breakage.as_ref().filter(|breakage| is_playing || matches!(breakage.cue, Cue::Scene(_)));
        let burst_at = breakage.map_or(f64::INFINITY, |breakage| self.time_of(breakage.cue));
        let own_ends = [
            self.movement.as_ref().filter(|_| !self.is_placed).map(Movement::end),
            self.rig.as_ref().filter(|rig| !self.is_placed && rig.period > 0.0).map(|_| f64::INFINITY),
            self.visibility.as_ref().filter(|_| !self.is_switched).map(|track| track.timing.end()),
            self.deformer.as_ref().map(|deformer| deformer.end().min(burst_at - self.start)),
        ];
        let ends = own_ends.into_iter().flatten().filter(|_| is_playing).map(|end| self.start + end);
        ends.chain(breakage.map(|breakage| burst_at + breakage.flight.duration)).fold(0.0, f64::max)
    }
}

impl World {
    pub fn time(&self) -> f64 {
        self.time
    }

    /// The time after which nothing changes; infinite if something never stops.
    pub fn duration(&self) -> f64 {
        let camera = self.camera_path.as_ref().map(|path| path.position.timing.end());
        self.motions.values().map(Motion::end).chain(camera).fold(0.0, f64::max)
    }

    /// Poses everything that is animated. `time` must be within the limits.
    pub fn set_time(&mut self, time: f64) {
        self.time = time;
        self.pose(&Vec::from_iter(self.motions.keys().copied()));
    }

    /// Those of the nodes that are animated.
    pub(crate) fn pose(&mut self, nodes: &[u32]) {
        for (&node, motion) in nodes.iter().filter_map(|node| self.motions.get_key_value(node)) {
            let shown = motion
                .visibility
                .as_ref()
                .filter(|_| !motion.is_switched)
                .and_then(|it| it.at(motion.own_time(self.time)));
            let moved = motion.placement_at(self.time).is_some_and(|local| self.graph.set_local(node, local));
            if shown.is_some_and(|shown| self.graph.set_visible(node, shown.x > 0.5)) || moved {
                self.changes.mark_nodes();
            }
        }
        // Only now is it known which are shown. The meshes of the others can wait.
        for &node in nodes {
            let Some(time) = self.motions.get(&node).map(|motion| motion.own_time(self.time)) else { continue };
            if !self.pose_debris(node, time) && self.graph.nodes[node].is_shown {
                self.pose_deformer(node, time);
            }
        }
    }

    fn pose_deformer(&mut self, node: u32, time: f64) {
        let Some(deformer) = self.motions.get_mut(&node).and_then(|motion| motion.deformer.as_mut()) else { return };
        let time = time.min(deformer.end());
        if deformer.posed_at.replace(time) != Some(time) {
            self.changes.mark_nodes();
            for step in &mut deformer.steps {
                if let Deform::Skin(skin) = step {
                    skin.follow(&self.graph, node, time);
                }
            }
            self.meshes[deformer.mesh].deform(|_, vertices| deformer.pose(time, vertices));
        }
    }

    /// Says whether the node has burst.
    fn pose_debris(&mut self, node: u32, time: f64) -> bool {
        let motion = &self.motions[&node];
        let Some(breakage) = &motion.breakage else { return false };
        let elapsed = match breakage.cue {
            Cue::Own(cue) => time - cue,
            Cue::Scene(cue) => self.time - cue,
        };
        let was_whole = self.graph.nodes[node].debris.is_none();
        let from = (was_whole && elapsed >= 0.0).then(|| self.placement_at(node, motion.time_of(breakage.cue)));
        let Some(breakage) = self.motions.get_mut(&node).and_then(|motion| motion.breakage.as_mut()) else {
            return false;
        };
        if let Some(from) = from.filter(|from| *from != breakage.flight.launched_from) {
            breakage.flight = Flight::new(breakage.burst, &breakage.shards, from);
        }
        let Breakage { shards, flight, mesh, posed_at, .. } = &mut **breakage;
        let elapsed = (elapsed >= 0.0).then_some(elapsed.min(flight.duration));
        if std::mem::replace(posed_at, elapsed) != elapsed {
            self.changes.mark_nodes();
            self.graph.nodes[node].debris = elapsed.map(|elapsed| {
                // Scaled to nothing, it is not drawn.
                if flight.size(elapsed) == 0.0 || flight.launched_from.inverse().is_none() {
                    return Box::new((*mesh, flight.placement().sized(Vector3::zeros())));
                }
                self.meshes[*mesh].deform(|_, vertices| flight.pose(shards, elapsed, vertices));
                Box::new((*mesh, flight.placement()))
            });
        }
        elapsed.is_some()
    }

    /// Where a node is in the world at another time.
    fn placement_at(&self, node: u32, time: f64) -> Placement {
        let local = |node: u32| {
            self.motions.get(&node).and_then(|it| it.placement_at(time)).unwrap_or(self.graph.nodes[node].local)
        };
        let lineage = std::iter::successors(Some(node), |&node| self.graph.nodes[node].parent);
        lineage.fold(Placement::IDENTITY, |below, node| local(node) * below)
    }

    /// The triangles and the vertices that [`Self::surfaces_of`] would give, or a little more.
    pub(crate) fn size_as_mesh(&self, node: u32) -> [usize; 2] {
        const ROUND_SHAPE: [usize; 2] = [4096, 2200];
        match self.graph.nodes[node].body.map(|body| body.shape) {
            None | Some(Shape::Plane) => [0, 0],
            Some(Shape::Mesh(mesh)) => {
                [self.meshes[mesh].data().triangles.len(), self.meshes[mesh].data().vertices.len()]
            }
            Some(Shape::Sphere | Shape::Solid(_)) => ROUND_SHAPE,
            Some(Shape::Figure(figure)) => {
                shapes::height_field_cells(&self.figures[figure as usize].data).map_or([0, 0], shapes::grid_size)
            }
        }
    }

    /// A node's shape as a mesh, at its true size.
    pub(crate) fn surfaces_of(&self, node: u32) -> Result<Surfaces, &'static str> {
        let body = self.graph.nodes[node]
            .body
            .ok_or("the node has no shape of its own; a `Model` or a `Mosaic` is made of other nodes")?;
        let mut surfaces = match body.shape {
            Shape::Mesh(mesh) => self.meshes[mesh].surfaces(),
            Shape::Sphere => shapes::sphere(crate::PLAIN),
            Shape::Plane => return Err("a plane is endless"),
            Shape::Solid(solid) => shapes::solid(solid),
            Shape::Figure(figure) => shapes::height_field(&self.figures[figure as usize].data)
                .ok_or("a blend, a rule or a landscape has no faces")?,
        };
        let size = body.size.cast();
        let sized = |vertex: &Vertex| Vertex {
            position: vertex.position.component_mul(&size),
            normal: vertex.normal.component_div(&size).try_normalize(0.0).unwrap_or_default(),
            ..*vertex
        };
        surfaces.vertices = surfaces.vertices.iter().map(sized).collect();
        Ok(surfaces)
    }

    /// Gives the node a mesh of its own, made of `rest`, to be bent.
    pub(crate) fn add_deformer(&mut self, node: u32, rest: Surfaces, steps: Vec<Deform>) {
        let vertices = rest.vertices.clone();
        let mesh = self.meshes.insert(Mesh::new(rest)).index;
        self.motions.entry(node).or_default().deformer = Some(Deformer { mesh, rest: vertices, steps, posed_at: None });
        let body = &mut self.graph.nodes[node].body;
        *body = body.map(|body| Body::of_mesh(mesh, body.material));
    }

    /// Breaks the node's shape now, to fly apart on the cue. Gives the cost of the shards.
    pub(crate) fn add_breakage(&mut self, node: u32, cue: Cue, burst: Burst) -> Result<Cost, &'static str> {
        let mut whole = self.surfaces_of(node)?;
        self.mend(node);
        let motion = self.motions.entry(node).or_default();
        if let Some(deformer) = &motion.deformer {
            deformer.pose(motion.own_time(motion.time_of(cue)), std::sync::Arc::make_mut(&mut whole.vertices));
        }
        let shards = shatter(&whole, burst.pieces, burst.seed, !self.is_for_bake);
        let when = motion.time_of(cue);
        let cost = Cost::animated_mesh(shards.surfaces.triangles.len(), shards.surfaces.vertices.len());
        let flight = Flight::new(burst, &shards, self.placement_at(node, when));
        let mesh = self.meshes.insert(Mesh::short_lived(shards.surfaces.clone())).index;
        let breakage = Breakage { cue, burst, shards, flight, mesh, posed_at: None };
        self.motions.entry(node).or_default().breakage = Some(Box::new(breakage));
        Ok(cost)
    }

    pub(crate) fn mend(&mut self, node: u32) {
        if let Some(breakage) = self.motions.get_mut(&node).and_then(|motion| motion.breakage.take()) {
            self.changes.mark_nodes();
            self.meshes.remove(breakage.mesh);
            self.graph.nodes[node].debris = None;
        }
    }
}
