//! Finds where a ray crosses the surface of one instance, ignoring the rest of the scene.

use crate::NONE;
use crate::features::Feature;
use crate::instance::Shape;
use crate::math::*;
use crate::query::{intersect_plane, intersect_procedural};
use crate::scene::Scene;
use crate::sphere;
use crate::surface::mesh_material;
use tandem_bvh::{Hit, InstanceEntry, Intersector, Ray, Traversal};

/// Crossings closer together than this fraction of their distance count as one, as on an edge between two triangles.
pub const MIN_SEPARATION: f32 = 1e-6;

/// The faces of an instance whose material `includes` accepts.
pub struct Boundary<'a, F> {
    pub scene: &'a Scene<'a>,
    pub instance: u32,
    /// A closed copy of those faces, which is traced instead, or [`NONE`] if they are closed already.
    pub closed_mesh: u32,
    pub includes: F,
    /// A triangle to ignore, and the distance up to which all are ignored.
    pub from_triangle: u32,
    pub t_min: f32,
}

impl<F: Fn(u32) -> bool> Intersector for Boundary<'_, F> {
    #[inline(always)]
    fn enter_instance(&self, index: u32, ray: &Ray) -> InstanceEntry {
        let instance = self.scene.instances.get(index);
        match instance.shape {
            Shape::Mesh(mesh) if index == self.instance => {
                let mesh = if self.closed_mesh == NONE { mesh } else { self.closed_mesh };
                InstanceEntry::Mesh(mesh, instance.local_ray(ray))
            }
            _ => InstanceEntry::Miss,
        }
    }

    #[inline(always)]
    fn accepts_hit(&self, hit: &Hit) -> bool {
        hit.t > self.t_min
            && hit.triangle != self.from_triangle
            && (self.closed_mesh != NONE || (self.includes)(mesh_material(self.scene, hit)))
    }
}

impl<F: Fn(u32) -> bool> Boundary<'_, F> {
    /// The nearest crossing. It is on the front if the ray enters there.
    #[inline(always)]
    pub fn next_crossing(&self, bvh: &impl Traversal, ray: &Ray) -> Option<Hit> {
        let instance = self.scene.instances.get(self.instance);
        let local = instance.local_ray(ray);
        let analytic = |t: f32, is_front: bool| Hit { is_front, ..Hit::analytic(self.instance, t) };
        match instance.shape {
            Shape::Mesh(_) => bvh.trace_instance(self.instance, ray, self),
            Shape::Plane => {
                let t = intersect_plane(&instance, ray);
                (t > self.t_min && t < ray.t_max).then(|| analytic(t, local.direction[1] < 0.0))
            }
            Shape::Solid(_) | Shape::Procedural(_) if Feature::Procedurals.is_on() => {
                intersect_procedural::<false>(self.scene, self.instance, &local, self.t_min)
            }
            _ => {
                let t = sphere::intersect_after(&local, self.t_min)?;
                let direction = Vec3::from(local.direction);
                Some(analytic(t, dot(scale_add(direction, t, local.origin.into()), direction) < 0.0))
            }
        }
    }
}
