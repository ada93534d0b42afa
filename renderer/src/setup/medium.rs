//! Finds the medium that the camera is in.

use std::cell::Cell;
use std::sync::Arc;
use tandem_bvh::wide::Portable;
use tandem_bvh::{Hit, InstanceEntry, Intersector, Ray, Traversal};
use tandem_kernels::instance::{Instance, Shape};
use tandem_kernels::math::{Vec3, splat};
use tandem_kernels::{NONE, query, ray_cast, surface};
use tandem_tiles::{HostScene, Snapshot};

/// Directions that probe an open surface from below: straight up, and 30 degrees off to each side.
const UPWARDS: [[f32; 3]; 5] =
    [[0.0, 1.0, 0.0], [0.5, 0.87, 0.0], [-0.5, 0.87, 0.0], [0.0, 0.87, 0.5], [0.0, 0.87, -0.5]];

/// The material whose interior contains `point`, or [`NONE`]. Casts a ray straight up, and picks the nearest instance
/// whose glass it first hits from behind, if that encloses the point. Water may be modelled as only a surface.
pub fn enclosing_medium(snapshot: &Arc<Snapshot>, point: Vec3) -> u32 {
    if !snapshot
        .materials
        .iter()
        .any(|material| material.medium.absorption != splat(0.0) || material.medium.priority > 0)
    {
        return NONE;
    }
    let search = ExitSearch { host_scene: HostScene::new(snapshot), nearest: Cell::new((f32::INFINITY, NONE)) };
    let up = Ray { origin: point.into(), direction: [0.0, 1.0, 0.0], t_max: f32::MAX };
    for &plane in snapshot.planes.iter() {
        _ = search.enter_instance(plane, &up);
    }
    search.host_scene.scene_bvh(Portable).trace::<false>(&up, &search);
    search.nearest.get().1
}

/// Visits every instance along a ray and tests each separately.
struct ExitSearch {
    host_scene: HostScene,
    /// Distance and material of the nearest exit so far.
    nearest: Cell<(f32, u32)>,
}

impl Intersector for ExitSearch {
    fn enter_instance(&self, instance: u32, ray: &Ray) -> InstanceEntry {
        if let Some(exit @ (distance, material)) = self.find_exit(instance, ray)
            && distance < self.nearest.get().0
            && (self.is_closed_below(instance, ray.origin) || self.is_submerged(material, ray.origin))
        {
            self.nearest.set(exit);
        }
        InstanceEntry::Miss
    }

    fn accepts_hit(&self, hit: &Hit) -> bool {
        self.medium_material(hit).is_some()
    }
}

impl ExitSearch {
    fn instance(&self, index: u32) -> &Instance {
        &self.host_scene.snapshot.instances[index as usize]
    }

    /// Whether the instance, which is above `point`, also bounds it from below.
    fn is_closed_below(&self, index: u32, point: [f32; 3]) -> bool {
        let down = Ray { origin: point, direction: [0.0, -1.0, 0.0], t_max: f32::MAX };
        self.instance(index).shape == Shape::Plane || self.find_exit(index, &down).is_some()
    }

    /// Whether an open surface of `material` covers `point` as water does: it fills much of the view upwards, and no sky
    /// shows past it.
    fn is_submerged(&self, material: u32, point: [f32; 3]) -> bool {
        let mut covered = 0;
        for direction in UPWARDS {
            let ray = Ray { origin: point, direction, t_max: f32::MAX };
            let Some(hit) = ray_cast::first_hit(self.host_scene.scene(), &self.host_scene.scene_bvh(Portable), ray)
            else {
                return false;
            };
            covered += usize::from(self.medium_material(&hit) == Some(material));
        }
        covered >= 2
    }

    /// The hit's material, if it encloses a medium.
    fn medium_material(&self, hit: &Hit) -> Option<u32> {
        let material = surface::material_at(self.host_scene.scene(), hit);
        self.host_scene.snapshot.materials[material as usize].has_medium().then_some(material)
    }

    /// Distance at which the ray leaves the instance's medium, and that medium's material. `None` if it starts outside.
    fn find_exit(&self, index: u32, ray: &Ray) -> Option<(f32, u32)> {
        let ray = self.instance(index).local_ray(ray);
        let origin = Vec3::from(ray.origin);
        let direction = Vec3::from(ray.direction);
        let exit = match self.instance(index).shape {
            Shape::Plane if origin.y < 0.0 => Hit::analytic(index, -origin.y / direction.norm()),
            Shape::Sphere if origin.norm() < 1.0 => Hit::analytic(index, tandem_kernels::sphere::intersect(&ray)?),
            Shape::Mesh(mesh) => {
                let tree = self.host_scene.snapshot.meshes[mesh as usize].bvh.wide();
                tree.trace::<false>(Portable, &ray, index, self).filter(|hit| !hit.is_front)?
            }
            Shape::Solid(_) | Shape::Procedural(_) => {
                query::intersect_procedural::<true>(self.host_scene.scene(), index, &ray, 0.0)
                    .filter(|hit| !hit.is_front)?
            }
            _ => return None,
        };
        Some((exit.t, self.medium_material(&exit)?))
    }
}
