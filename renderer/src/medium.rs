//! Which glass a camera is in.

use tandem_bvh::{Aabb, Ray, Shear};
use tandem_kernels::instance::Shape;
use tandem_kernels::material::Bsdf;
use tandem_kernels::math::{Rgb, Vec3, splat};
use tandem_tiles::Snapshot;

/// The absorption around a point: that of the nearest shape whose glass, straight above, is first met from behind.
/// Looking up also finds water that is modelled as only a surface.
pub fn absorption_at(snapshot: &Snapshot, point: Vec3) -> Rgb {
    let up = Ray { origin: point.into(), direction: [0.0, 1.0, 0.0], far: f32::MAX };
    let mut nearest = (f32::INFINITY, splat(0.0));
    let mut consider = |instance| {
        if let Some(exit) = exit_from(snapshot, instance, &up).filter(|exit| exit.0 < nearest.0) {
            nearest = exit;
        }
    };
    snapshot.planes.iter().copied().for_each(&mut consider);
    snapshot.top.search(|bounds| meets(&up, bounds), consider);
    nearest.1
}

/// How far along the ray it leaves the instance's glass, and that glass's absorption; `None` if it starts outside.
fn exit_from(snapshot: &Snapshot, instance: u32, ray: &Ray) -> Option<(f32, Rgb)> {
    let instance = &snapshot.instances[instance as usize];
    let ray = instance.local_ray(ray);
    let (origin, direction) = (Vec3::from(ray.origin), Vec3::from(ray.direction));
    let absorption = |own_material| match snapshot.materials[instance.material_or(own_material) as usize].bsdf {
        Bsdf::Glass(glass) => Some(glass.absorption),
        _ => None,
    };
    match instance.shape {
        Shape::Plane => (origin.y < 0.0).then_some((-origin.y / direction.norm(), absorption(0)?)),
        Shape::Sphere => (origin.norm() < 1.0).then_some((tandem_kernels::sphere::intersect(&ray)?, absorption(0)?)),
        Shape::Mesh(mesh) => {
            let (mesh, shear) = (&snapshot.meshes[mesh as usize], Shear::new(&ray));
            let (mut far, mut inside) = (ray.far, None);
            mesh.tree.search(
                |bounds| meets(&ray, bounds),
                |triangle| {
                    if let Some(absorption) = absorption(mesh.triangles[triangle as usize].material)
                        && let Some(hit) = shear.intersect(mesh.corners(triangle), far)
                    {
                        (far, inside) = (hit.t, (!hit.is_front).then_some(absorption));
                    }
                },
            );
            Some((far, inside?))
        }
    }
}

fn meets(ray: &Ray, bounds: &Aabb) -> bool {
    let (enter, leave) = (0..3).fold((0.0f32, ray.far), |(enter, leave), axis| {
        let [low, high] =
            [bounds.min, bounds.max].map(|corner| (corner[axis] - ray.origin[axis]) / ray.direction[axis]);
        (enter.max(low.min(high)), leave.min(low.max(high)))
    });
    enter <= leave
}
