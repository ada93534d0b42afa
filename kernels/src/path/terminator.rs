//! The shadow terminator. On a coarse mesh with smooth normals, a triangle that faces away from a light shadows itself
//! whole, although the surface that it stands for is partly lit. Such shadow rays start from that surface instead:
//! Hanika, "Hacking the Shadow Terminator" (2021).

use super::{Path, ShadowRay};
use crate::frame::Frame;
use crate::instance::{Instance, PrimitiveId, Shape};
use crate::math::*;
use crate::scene::{Scene, Vertex};
use crate::surface::SurfaceInteraction;

impl ShadowRay {
    /// Whether it would go into its own triangle, and so needs [`Path::lift_shadow_ray`].
    #[inline(always)]
    pub fn is_below_horizon(&self) -> bool {
        self.filter.from.instance == PrimitiveId::BELOW_HORIZON.instance
    }
}

/// The offset from a point of a triangle to the curved surface that its vertex normals imply, on the side that `outward`
/// points to. It is zero where that surface is flat or concave, or where `to_light` is below its horizon, as it may be
/// with a normal map.
#[inline(always)]
fn offset_to_smooth_surface([a, b, c]: [Vertex; 3], point: Vec3, outward: Vec3, to_light: Vec3) -> Vec3 {
    let [to_a, to_b, to_c] = [a.position - point, b.position - point, c.position - point];
    // Scaled so that the products neither overflow nor underflow.
    let scale = rcp(max(max_component(abs(to_a)), max_component(abs(to_b))));
    let area = |first: Vec3, second: Vec3| dot(cross(first * scale, second * scale), outward);
    let areas = vec3(area(to_b, to_c), area(to_c, to_a), area(to_a, to_b));
    let weights = areas * rcp(areas.x + areas.y + areas.z);
    let smooth_normal = a.normal * weights.x + b.normal * weights.y + c.normal * weights.z;
    if dot(smooth_normal, to_light) * dot(smooth_normal, outward) <= 0.0 {
        return splat(0.0);
    }
    let to_tangent_plane = |to_vertex: Vec3, normal: Vec3| {
        let normal = normal * rsqrt(max(dot(normal, normal), 1e-20)).copysign(dot(normal, outward));
        normal * max(dot(to_vertex, normal), 0.0)
    };
    to_tangent_plane(to_a, a.normal) * weights.x
        + to_tangent_plane(to_b, b.normal) * weights.y
        + to_tangent_plane(to_c, c.normal) * weights.z
}

impl Path {
    /// Moves the start of a shadow ray that is [below the horizon](ShadowRay::is_below_horizon) of the latest hit up to
    /// the smooth surface. If there is none, the ray gets no light.
    #[inline(always)]
    pub fn lift_shadow_ray(&self, scene: &Scene, frame: &Frame, surface: &SurfaceInteraction, ray: &mut ShadowRay) {
        let instance = scene.instances.get(self.from.instance);
        let mut offset = splat(0.0);
        if let Shape::Mesh(mesh) = instance.shape
            && !instance.has(Instance::FLAT)
            && !frame.has(Frame::TEXTBOOK | Frame::TEXELS)
        {
            let mesh = scene.meshes.get(mesh);
            let vertices = mesh.triangle_vertices(mesh.triangles.get(self.from.triangle));
            let outward = normalize(instance.transform.to_world.apply_transposed(surface.normal));
            let to_light = instance.transform.to_local.apply(ray.ray.direction.into());
            let local_offset =
                offset_to_smooth_surface(vertices, instance.local_point(surface.position), outward, to_light);
            offset = instance.transform.to_world.apply(local_offset);
        }
        // A lift of less than the ray's own offset is only rounding.
        let clearance = dot(Vec3::from(ray.ray.origin) - surface.position, surface.normal);
        if dot(offset, surface.normal) > 16.0 * clearance {
            ray.ray.origin = (Vec3::from(ray.ray.origin) + offset).into();
            if ray.ray.t_max < f32::MAX {
                ray.ray.direction = (Vec3::from(ray.ray.direction) - offset).into();
            }
        } else {
            ray.radiance = splat(0.0);
        }
    }
}
