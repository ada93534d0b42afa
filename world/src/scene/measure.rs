//! Scene statistics and bounds.

use super::World;
use crate::Affine;
use crate::description::MaterialKind;
use crate::geometry::{Mesh, near_origin};
use crate::graph::Renderable;
use crate::math::{Vec3, quantile};
use nalgebra::Vector3;
use tandem_bvh::Aabb;
use tandem_kernels::instance::Shape;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Summary {
    /// The triangles of faces, without those that stand for points. They are counted
    /// per instance, as are `degenerate_triangles` and `points`.
    pub triangles: u64,
    pub degenerate_triangles: u64,
    pub points: u64,
    pub stored_triangles: u64,
    /// Triangles, analytic shapes, and the primitives that procedural shapes are equivalent to.
    pub primitives: u64,
    pub instances: usize,
    pub meshes: usize,
    pub textures: usize,
    /// Tight around meshes and spheres, and loose around other shapes. Infinite planes are left out.
    pub bounds: Aabb,
    /// The same, without the outliers of point clouds, or haze that surrounds the rest.
    main_bounds: Aabb,
}

/// The bounds of a point cloud, without the few points that lie far from the rest.
fn bounds_without_outliers(mesh: &Mesh, to_world: &Affine) -> Aabb {
    const SAMPLES: usize = 10_000;
    let vertices = &mesh.data().vertices;
    let samples = vertices.iter().step_by(vertices.len().div_ceil(SAMPLES));
    let points = Vec::from_iter(samples.map(|vertex| to_world.transform_point(vertex.position.cast()).cast::<f32>()));
    let corner = |fraction| {
        [0, 1, 2].map(|axis| quantile(points.iter().map(|point| point[axis]).collect(), fraction).unwrap_or(0.0))
    };
    let core = Aabb { min: corner(0.01), max: corner(0.99) };
    let reach = core.expanded(0.5 * Vector3::from(core.extent()).max());
    let is_near = |point: &&Vec3| (0..3).all(|axis| (reach.min[axis]..=reach.max[axis]).contains(&point[axis]));
    Aabb::from_points(points.iter().filter(is_near).map(|&point| point.into()))
}

impl World {
    /// Cheap world-space bounds of a shape, from its transformed box. Loose for a rotated mesh.
    #[inline]
    pub(crate) fn loose_bounds(&self, shape: Shape, to_world: &Affine) -> Aabb {
        match shape {
            Shape::Mesh(mesh) if !self.meshes[mesh].bounds.is_empty() => {
                to_world.transform_bounds(self.meshes[mesh].bounds)
            }
            Shape::Sphere => to_world.unit_sphere_bounds(),
            Shape::Solid(solid) => to_world
                .transform_bounds(Aabb { min: (-solid.half_extents()).into(), max: solid.half_extents().into() }),
            Shape::Procedural(procedural) => to_world.transform_bounds(self.procedurals[procedural].bounds),
            _ => Aabb::EMPTY,
        }
    }

    /// [`Self::shown_renderables`], with transforms that are relative to `origin`.
    fn renderables_around(&self, origin: Vector3<f64>) -> impl Iterator<Item = (Renderable, Affine)> {
        let shifted = move |to_world: Affine| Affine { position: to_world.position - origin, ..to_world };
        self.shown_renderables().map(move |(renderable, to_world)| (renderable, shifted(to_world)))
    }

    pub fn home(&self) -> Vector3<f64> {
        self.home
    }

    /// Moves the home of a loaded world to its camera, or else to its shapes, if that is far from zero.
    pub fn choose_home(&mut self) {
        self.home = if self.camera.is_some() || self.camera_path.is_some() {
            near_origin([self.view([1, 1]).position])
        } else {
            let all =
                self.shown_renderables().map(|(renderable, to_world)| self.loose_bounds(renderable.shape, &to_world));
            let corners = all.filter(|bounds| !bounds.is_empty()).flat_map(|bounds| [bounds.min, bounds.max]);
            near_origin(corners.map(|corner| Vector3::from(corner).cast()))
        };
    }

    pub fn summary(&self) -> Summary {
        self.summary_around(Vector3::zeros())
    }

    /// A summary whose bounds are relative to `origin`, and so are precise near it.
    pub fn summary_around(&self, origin: Vector3<f64>) -> Summary {
        let mut summary = Summary {
            triangles: 0,
            degenerate_triangles: 0,
            points: 0,
            stored_triangles: self.meshes.values().map(|mesh| mesh.data().triangles.len() as u64).sum(),
            primitives: 0,
            instances: 0,
            meshes: self.meshes.len(),
            textures: self.textures.len() - usize::from(self.sky.kind.is_procedural()),
            bounds: Aabb::EMPTY,
            main_bounds: Aabb::EMPTY,
        };
        let mut volumes = Vec::new();
        for (renderable, to_world) in self.renderables_around(origin) {
            let mut bounds = self.loose_bounds(renderable.shape, &to_world);
            if let Shape::Mesh(mesh) = renderable.shape {
                let mesh = &self.meshes[mesh];
                summary.triangles += mesh.data().triangles.len() as u64 - mesh.points.triangles;
                summary.points += mesh.points.points;
                summary.degenerate_triangles += mesh.degenerate_triangles;
                // Visit the vertices only if the loose bounds would grow the scene's.
                if summary.main_bounds.union(bounds) != summary.main_bounds {
                    let points =
                        mesh.data().vertices.iter().map(|vertex| to_world.transform_point(vertex.position.cast()));
                    bounds = Aabb::from_points(points.map(|point| point.cast::<f32>().into()));
                }
            }
            summary.primitives = summary.primitives.saturating_add(match renderable.shape {
                Shape::Mesh(mesh) => self.meshes[mesh].data().triangles.len() as u64,
                Shape::Procedural(procedural) => self.procedurals[procedural].primitives.round() as u64,
                _ => 1,
            });
            summary.instances += 1;
            summary.bounds = summary.bounds.union(bounds);
            let mesh = renderable.mesh().map(|mesh| &self.meshes[mesh]);
            if let Some(cloud) = mesh
                .filter(|mesh| mesh.points.triangles == mesh.data().triangles.len() as u64 && mesh.points.points > 0)
            {
                bounds = bounds_without_outliers(cloud, &to_world);
            }
            if self.materials_of(&renderable).all(|material| material.kind == MaterialKind::Volume) {
                volumes.push(bounds);
            } else {
                summary.main_bounds = summary.main_bounds.union(bounds);
            }
        }
        let solids = summary.main_bounds;
        let is_subject = |volume: &Aabb| solids.is_empty() || volume.union(solids) != *volume;
        summary.main_bounds = volumes.into_iter().filter(is_subject).fold(solids, Aabb::union);
        summary
    }

    /// The bounds for a camera to frame. Never empty, nor a single point.
    pub fn framing_bounds(&self) -> Aabb {
        self.framing_bounds_around(Vector3::zeros())
    }

    pub(super) fn framing_bounds_around(&self, origin: Vector3<f64>) -> Aabb {
        let bounds = self.summary_around(origin).main_bounds;
        if bounds.is_empty() || bounds.min == bounds.max { Aabb { min: [-1.0; 3], max: [1.0; 3] } } else { bounds }
    }

    /// Half the diagonal of the scene's bounds. Flat meshes count only if there is nothing else, since a floor is often
    /// huge.
    pub fn radius(&self) -> f32 {
        self.radius_of(
            self.renderables_around(self.home)
                .map(|(renderable, to_world)| (renderable.shape, self.loose_bounds(renderable.shape, &to_world))),
        )
    }

    /// The [`Self::radius`] at the first call.
    pub fn initial_radius(&self) -> f32 {
        *self.initial_radius.get_or_init(|| self.radius())
    }

    pub(crate) fn radius_of(&self, shapes: impl Iterator<Item = (Shape, Aabb)>) -> f32 {
        let mut all = Aabb::EMPTY;
        let mut non_flat = Aabb::EMPTY;
        for (shape, bounds) in shapes {
            all = all.union(bounds);
            if !matches!(shape, Shape::Mesh(mesh) if self.meshes[mesh].bounds.extent().contains(&0.0)) {
                non_flat = non_flat.union(bounds);
            }
        }
        let radius = |bounds: Aabb| 0.5 * Vector3::from(bounds.extent()).norm();
        [non_flat, all].map(radius).into_iter().find(|radius| radius.is_normal()).unwrap_or(1.0)
    }
}
