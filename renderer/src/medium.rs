//! Which glass a camera is in.

use std::cell::Cell;
use tandem_bvh::wide::{Forest, Portable};
use tandem_bvh::{Entry, Hit, Leaves, Ray, Traversal};
use tandem_kernels::instance::{Instance, Shape};
use tandem_kernels::math::{Vec3, splat};
use tandem_kernels::{NONE, figure};
use tandem_tiles::{HostMemory, Snapshot};

/// The material around a point, or [`NONE`]: that of the nearest shape whose glass, straight above, is first met from behind.
/// Looking up also finds water that is modelled as only a surface.
pub fn around(snapshot: &Snapshot, point: Vec3) -> u32 {
    let search = Search { snapshot, nearest: Cell::new((f32::INFINITY, NONE)) };
    if snapshot.materials.iter().any(|it| it.medium.absorption != splat(0.0) || it.medium.priority > 0) {
        let up = Ray { origin: point.into(), direction: [0.0, 1.0, 0.0], far: f32::MAX };
        snapshot.planes.iter().for_each(|&plane| _ = search.enter(plane, &up));
        Forest { top: snapshot.top.wide(), meshes: &snapshot.meshes, simd: Portable }.trace::<false>(&up, &search);
    }
    search.nearest.get().1
}

/// Visits every instance along a ray, and asks each on its own.
struct Search<'a> {
    snapshot: &'a Snapshot,
    /// The distance and the material.
    nearest: Cell<(f32, u32)>,
}

impl Leaves for Search<'_> {
    fn enter(&self, instance: u32, ray: &Ray) -> Entry {
        let exit = self.exit_from(instance, ray).filter(|exit| exit.0 < self.nearest.get().0);
        self.nearest.update(|nearest| exit.unwrap_or(nearest));
        Entry::Miss
    }

    fn is_solid(&self, hit: &Hit) -> bool {
        self.glass(hit).is_some()
    }
}

impl Search<'_> {
    fn instance(&self, index: u32) -> &Instance {
        &self.snapshot.instances[index as usize]
    }

    fn glass(&self, hit: &Hit) -> Option<u32> {
        let instance = self.instance(hit.instance);
        let material = match instance.shape {
            Shape::Figure(_) if hit.triangle != NONE => hit.triangle,
            Shape::Mesh(mesh) => {
                instance.material_or(self.snapshot.meshes[mesh as usize].triangles[hit.triangle as usize].material)
            }
            _ => instance.material,
        };
        self.snapshot.materials[material as usize].has_inside().then_some(material)
    }

    /// How far along the ray it leaves the instance's glass, and that glass; `None` if it starts outside.
    fn exit_from(&self, index: u32, ray: &Ray) -> Option<(f32, u32)> {
        let ray = self.instance(index).local_ray(ray);
        let (origin, direction) = (Vec3::from(ray.origin), Vec3::from(ray.direction));
        let exit = match self.instance(index).shape {
            Shape::Plane if origin.y < 0.0 => Hit::on_surface(index, -origin.y / direction.norm()),
            Shape::Sphere if origin.norm() < 1.0 => Hit::on_surface(index, tandem_kernels::sphere::intersect(&ray)?),
            Shape::Mesh(mesh) => {
                let tree = self.snapshot.meshes[mesh as usize].tree.wide();
                tree.trace::<false>(Portable, &ray, index, self).filter(|hit| !hit.is_front)?
            }
            Shape::Solid(_) | Shape::Figure(_) => {
                let mut memory = HostMemory::default();
                // SAFETY: the memory outlasts the one use of the scene.
                let Ok(scene) = unsafe { self.snapshot.bind(&mut memory) };
                figure::meet::<true>(&scene, index, &ray, 0.0).filter(|hit| !hit.is_front)?
            }
            _ => return None,
        };
        Some((exit.t, self.glass(&exit)?))
    }
}
