//! Casts single rays into the displayed scene.

use crate::frame_controller::FrameController;
use egui::Pos2;
use nalgebra::Vector3;
use tandem_bvh::wide::Portable;
use tandem_bvh::{Hit, Ray};
use tandem_kernels::instance::Instance;
use tandem_kernels::query::{PrimitiveId, RayFilter, SceneQuery};
use tandem_kernels::ray_cast::surface_at;
use tandem_kernels::surface::material_at;
use tandem_tiles::HostScene;
use tandem_world::World;

type Vector = Vector3<f64>;

/// Many models make glass of a low opacity. This many stochastic alpha tests find most that can be seen.
const ALPHA_TESTS: u32 = 64;
/// A node is dropped onto whatever is below its lowest point in each cell of a grid this wide.
const DROP_GRID: usize = 24;
/// Of the dropped node itself, along one ray.
const MAX_SKIPPED_SURFACES: usize = 64;

/// A point on a surface, in world space.
pub struct Pick {
    /// For a scattered copy or a tile, the node that it belongs to.
    pub node: u32,
    pub material: u32,
    pub position: Vector,
    pub distance: f64,
    /// The mirror direction of the ray.
    pub reflection: Vector,
}

pub struct Picker<'a> {
    host: HostScene,
    controller: &'a FrameController,
}

impl<'a> Picker<'a> {
    pub fn new(controller: &'a FrameController) -> Self {
        Self { host: HostScene::new(controller.last_request().0), controller }
    }

    fn world(&self) -> &World {
        &self.controller.world
    }

    /// What the camera sees first at a point of the viewport, with coordinates from 0 to 1. Glass of any kind counts.
    pub fn at(&self, point: Pos2) -> Option<Pick> {
        let frame = self.controller.last_request().1;
        let ray = frame.ray_through([point.x * frame.width as f32, point.y * frame.height as f32]);
        let scene = self.host.scene();
        let stochastic = (0..ALPHA_TESTS).map(|test| {
            let seed = test.reverse_bits() | test << 16;
            RayFilter::new(PrimitiveId::NONE, PrimitiveId::NONE, Instance::HIDDEN_FROM_CAMERA, seed).query(scene)
        });
        let hits = stochastic.chain([SceneQuery::from_camera(scene)]).filter_map(|query| self.trace(&query, ray));
        Some(self.describe(&ray, &hits.min_by(|a, b| a.t.total_cmp(&b.t))?))
    }

    pub fn along(&self, origin: Vector, direction: Vector) -> Option<Pick> {
        let origin = (origin - self.world().origin()).cast().into();
        let ray = Ray { origin, direction: direction.cast().into(), t_max: f32::MAX };
        Some(self.describe(&ray, &self.trace(&SceneQuery::deterministic(self.host.scene(), PrimitiveId::NONE), ray)?))
    }

    fn trace(&self, query: &SceneQuery, ray: Ray) -> Option<Hit> {
        query.trace::<false>(&self.host.scene_bvh(Portable), ray)
    }

    fn describe(&self, ray: &Ray, hit: &Hit) -> Pick {
        let scene = self.host.scene();
        let [origin, direction] = [ray.origin, ray.direction].map(|vector| Vector3::from(vector).cast::<f64>());
        let normal = surface_at(scene, ray, hit).shading_normal.cast::<f64>();
        Pick {
            node: self.world().owner_of(hit.instance),
            material: material_at(scene, hit),
            position: origin + f64::from(hit.t) * direction + self.world().origin(),
            distance: hit.t.into(),
            reflection: (direction - 2.0 * direction.dot(&normal) * normal).normalize(),
        }
    }

    /// How far a node has to fall to rest on what is below it. That is negative if it has sunk in. With nothing below
    /// or above it, the floor is at a height of 0. `None` if it has no finite shape.
    pub fn height_above_floor(&self, node: u32) -> Option<f64> {
        let world = self.world();
        let bounds = world.bounds_of(Some(node));
        let [min, max] = [bounds.min, bounds.max].map(|corner| Vector3::from(corner).cast::<f64>());
        let mut lowest = vec![None::<Vector>; DROP_GRID * DROP_GRID];
        for point in world.hull_points(Some(node)) {
            let cell = |axis: usize| {
                (((point[axis] - min[axis]) / (max[axis] - min[axis]) * DROP_GRID as f64) as usize).min(DROP_GRID - 1)
            };
            let lowest = &mut lowest[cell(0) * DROP_GRID + cell(2)];
            *lowest = Some(lowest.filter(|lowest| lowest.y < point.y).unwrap_or(point));
        }
        let bottom = lowest.iter().flatten().map(|point| point.y).reduce(f64::min)?;
        // An analytic shape has points only at the corners of its bounds.
        let middle = Vector::new(0.5 * (min.x + max.x), bottom, 0.5 * (min.z + max.z));
        let is_analytic = !world.has_mesh(node) && !world.materials_of_node(node).is_empty();
        let step = 1e-4 * (max - min).norm();
        let is_own = |hit: u32| std::iter::successors(Some(hit), |&hit| world.parent_of(hit)).any(|hit| hit == node);
        let gap_below = |point: Vector| {
            let first = self.along(Vector::new(point.x, max.y + step, point.z), -Vector::y());
            let surfaces =
                std::iter::successors(first, |last| self.along(last.position - step * Vector::y(), -Vector::y()));
            let support = surfaces.take(MAX_SKIPPED_SURFACES).find(|surface| !is_own(surface.node))?;
            Some(point.y - support.position.y)
        };
        let points = lowest.iter().flatten().copied().chain(is_analytic.then_some(middle));
        let ground_above =
            || Some(bottom - self.along(Vector::new(middle.x, max.y + step, middle.z), Vector::y())?.position.y);
        Some(points.filter_map(gap_below).reduce(f64::min).or_else(ground_above).unwrap_or(bottom))
    }
}
