//! From a hit to what shading needs of it.

use crate::instance::{Instance, Placed, Shape};
use crate::material::Material;
use crate::math::*;
use crate::scene::{Scene, Vertex};
use crate::sphere;
use tandem_bvh::Hit;

pub struct Surface {
    pub position: Vec3,
    /// The true normal and the shading normal, both on the side from which the ray came.
    pub normal: Vec3,
    pub shading_normal: Vec3,
    pub is_front: bool,
    /// The material, with its texture and vertex colours applied.
    pub material: Material,
    margin: f32,
}

#[inline(always)]
fn blend([a, b, c]: [Vec3; 3], hit: &Hit) -> Vec3 {
    scale_add(b - a, hit.u, scale_add(c - a, hit.v, a))
}

#[inline(always)]
fn blend_uv([a, b, c]: &[Vertex; 3], hit: &Hit) -> [f32; 2] {
    let along = |i: usize| mad(b.uv[i] - a.uv[i], hit.u, mad(c.uv[i] - a.uv[i], hit.v, a.uv[i]));
    [along(0), along(1)]
}

/// The unit normal of a triangle with these edges, and its size.
#[inline(always)]
fn normal_and_size(first: Vec3, second: Vec3) -> (Vec3, f32) {
    let size = max(largest(abs(first)), largest(abs(second)));
    // Scaled first, or the squared length of the product would leave a float's range for a tiny or huge triangle.
    let scale = rcp(size);
    (normalize(cross(first * scale, second * scale)), size)
}

impl Surface {
    #[inline(always)]
    pub fn at(scene: &Scene, instance: &Instance, hit: &Hit, origin: Vec3, direction: Vec3) -> Self {
        // The point is put back on the surface: how far along a ray it lies is not known as exactly.
        let (point, normal, size, mut material, uv);
        let mut smooth = splat(0.0);
        if let Shape::Mesh(mesh) = instance.shape {
            let mesh = scene.meshes.get(mesh);
            let triangle = mesh.triangles.get(hit.triangle);
            let corners @ [a, b, c] = mesh.corners(triangle);
            point = blend([a.position, b.position, c.position], hit);
            (normal, size) = normal_and_size(b.position - a.position, c.position - a.position);
            smooth = instance.to_local.apply_transposed(blend([a.normal, b.normal, c.normal], hit));
            uv = blend_uv(&corners, hit);
            material = scene.materials.get(instance.material_or(triangle.material));
            if material.uses_vertex_colors != 0 && !mesh.colors.is_empty() {
                let [a, b, c] = triangle.vertices;
                material.bsdf.tint(blend([mesh.colors.get(a), mesh.colors.get(b), mesh.colors.get(c)], hit));
            }
        } else {
            let near = scale_add(instance.to_local.apply(direction), hit.t, instance.local_point(origin));
            material = scene.materials.get(instance.material);
            if matches!(instance.shape, Shape::Sphere) {
                normal = normalize(near);
                (point, size) = (normal, 1.0);
                uv = if material.color_map.is_some() { sphere::uv(point) } else { [0.0; 2] };
            } else {
                (point, normal, size) = (vec3(near.x, 0.0, near.z), vec3(0.0, 1.0, 0.0), 0.0);
                uv = [near.x, -near.z];
            }
        }
        if material.color_map.is_some() {
            material.bsdf.tint(scene.textures.look_up(&material.color_map, uv));
        }

        let Placed { position, normal, margin } = instance.place(point, normal, size);
        let is_front = dot(normal, direction) < 0.0;
        let normal = if is_front { normal } else { -normal };
        let smooth = smooth * rsqrt(dot(smooth, smooth)).copysign(dot(smooth, normal));
        // The true normal stands in where the smooth one faces away from the viewer, or is absent and so NaN.
        let shading_normal = if dot(smooth, direction) < 0.0 { smooth } else { normal };
        Self { position, normal, shading_normal, is_front, material, margin }
    }

    /// Where a ray starts that leaves on the viewer's side, or on the other if it `passes_through`.
    #[inline(always)]
    pub fn origin(&self, passes_through: bool) -> Vec3 {
        scale_add(self.normal, if passes_through { -self.margin } else { self.margin }, self.position)
    }
}

/// The opacity at a hit on a triangle.
#[inline(always)]
pub fn opacity(scene: &Scene, hit: &Hit) -> f32 {
    let instance = scene.instances.get(hit.instance);
    let (Shape::Mesh(mesh), 1) = (instance.shape, instance.has_cutouts) else { return 1.0 };
    let mesh = scene.meshes.get(mesh);
    let triangle = mesh.triangles.get(hit.triangle);
    let material = scene.materials.get(instance.material_or(triangle.material));
    if !material.opacity_map.is_some() {
        return material.opacity;
    }
    material.opacity * scene.textures.look_up(&material.opacity_map, blend_uv(&mesh.corners(triangle), hit)).x
}
