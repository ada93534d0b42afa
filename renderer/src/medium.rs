//! Which glass a camera is in.

use std::cell::Cell;
use std::sync::Arc;
use tandem_bvh::wide::Portable;
use tandem_bvh::{Entry, Hit, Leaves, Ray, Traversal};
use tandem_kernels::instance::{Instance, Shape};
use tandem_kernels::math::{Vec3, splat};
use tandem_kernels::{NONE, figure, surface};
use tandem_tiles::{HostScene, Snapshot};

/// The material around a point, or [`NONE`]: that of the nearest shape whose glass, straight above, is first met from behind.
/// Looking up also finds water that is modelled as only a surface.
pub fn around(snapshot: &Arc<Snapshot>, point: Vec3) -> u32 {
    if !snapshot.materials.iter().any(|it| it.medium.absorption != splat(0.0) || it.medium.priority > 0) {
        return NONE;
    }
    let search = Search { resident: HostScene::new(snapshot), nearest: Cell::new((f32::INFINITY, NONE)) };
    let up = Ray { origin: point.into(), direction: [0.0, 1.0, 0.0], far: f32::MAX };
    snapshot.planes.iter().for_each(|&plane| _ = search.enter(plane, &up));
    search.resident.trees(Portable).trace::<false>(&up, &search);
    search.nearest.get().1
}

/// Visits every instance along a ray, and asks each on its own.
struct Search {
    resident: HostScene,
    /// The distance and the material.
    nearest: Cell<(f32, u32)>,
}

impl Leaves for Search {
    fn enter(&self, instance: u32, ray: &Ray) -> Entry {
        let exit = self.exit_from(instance, ray).filter(|exit| exit.0 < self.nearest.get().0);
        self.nearest.update(|nearest| exit.unwrap_or(nearest));
        Entry::Miss
    }

    fn is_solid(&self, hit: &Hit) -> bool {
        self.glass(hit).is_some()
    }
}

impl Search {
    fn instance(&self, index: u32) -> &Instance {
        &self.resident.snapshot.instances[index as usize]
    }

    fn glass(&self, hit: &Hit) -> Option<u32> {
        let material = surface::material_at(&self.resident.scene, hit);
        self.resident.snapshot.materials[material as usize].has_inside().then_some(material)
    }

    /// How far along the ray it leaves the instance's glass, and that glass; `None` if it starts outside.
    fn exit_from(&self, index: u32, ray: &Ray) -> Option<(f32, u32)> {
        let ray = self.instance(index).local_ray(ray);
        let (origin, direction) = (Vec3::from(ray.origin), Vec3::from(ray.direction));
        let exit = match self.instance(index).shape {
            Shape::Plane if origin.y < 0.0 => Hit::on_surface(index, -origin.y / direction.norm()),
            Shape::Sphere if origin.norm() < 1.0 => Hit::on_surface(index, tandem_kernels::sphere::intersect(&ray)?),
            Shape::Mesh(mesh) => {
                let tree = self.resident.snapshot.meshes[mesh as usize].tree.wide();
                tree.trace::<false>(Portable, &ray, index, self).filter(|hit| !hit.is_front)?
            }
            Shape::Solid(_) | Shape::Figure(_) => {
                figure::meet::<true>(&self.resident.scene, index, &ray, 0.0).filter(|hit| !hit.is_front)?
            }
            _ => return None,
        };
        Some((exit.t, self.glass(&exit)?))
    }
}
