//! From a hit to what shading needs of it.

use crate::features::Feature;
use crate::guide::Key;
use crate::instance::{Instance, Placed, Pose, Shape};
use crate::material::Material;
use crate::math::*;
use crate::scene::{Scene, Vertex};
use crate::{NONE, figure, sphere};
use tandem_bvh::Hit;

/// What was hit, in its instance's space.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Patch {
    pub(crate) point: Vec3,
    /// Two that span it, counter-clockwise.
    edges: [Vec3; 2],
    /// Zero if there is none.
    pub(crate) smooth: Vec3,
    /// How far a test against it errs, as a multiple of what one against a triangle with these edges does.
    doubt: f32,
}

/// The same in the world.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub struct Surface {
    pub position: Vec3,
    /// The true normal and the shading normal, both on the side from which the ray came.
    pub normal: Vec3,
    pub shading_normal: Vec3,
    /// Negative on the back.
    margin: f32,
}

#[inline(always)]
fn between([a, b, c]: [Vec3; 3], hit: &Hit) -> Vec3 {
    scale_add(b - a, hit.u, scale_add(c - a, hit.v, a))
}

#[inline(always)]
fn blend_uv([a, b, c]: &[Vertex; 3], hit: &Hit) -> [f32; 2] {
    let along = |i: usize| mad(b.uv[i] - a.uv[i], hit.u, mad(c.uv[i] - a.uv[i], hit.v, a.uv[i]));
    [along(0), along(1)]
}

impl Patch {
    /// Also gives the index of the material, the colour of the vertices, and the UV if the material has a use for it.
    #[inline(always)]
    pub fn at(scene: &Scene, hit: &Hit, origin: Vec3, direction: Vec3) -> (Self, u32, Rgb, [f32; 2]) {
        let instance = scene.instances.get(hit.instance);
        // The point is put back on the surface: how far along a ray it lies is not known as exactly.
        let (point, edges, doubt, index, uv);
        let (mut smooth, mut tint) = (splat(0.0), splat(1.0));
        if let Shape::Mesh(mesh) = instance.shape {
            let mesh = scene.meshes.get(mesh);
            let triangle = mesh.triangles.get(hit.triangle);
            let corners @ [a, b, c] = mesh.corners(triangle);
            point = between([a.position, b.position, c.position], hit);
            (edges, doubt) = ([b.position - a.position, c.position - a.position], 1.0);
            smooth = between([a.normal, b.normal, c.normal], hit);
            uv = blend_uv(&corners, hit);
            index = instance.material_or(triangle.material);
            if Feature::Textures.is_on()
                && !mesh.colors.is_empty()
                && scene.materials.get(index).is(Material::VERTEX_COLORS)
            {
                let [a, b, c] = triangle.vertices;
                tint = between([mesh.colors.get(a), mesh.colors.get(b), mesh.colors.get(c)], hit);
            }
        } else {
            let near = scale_add(instance.pose.to_local.apply(direction), hit.t, instance.local_point(origin));
            index = exact_material(&instance, hit);
            if let (Shape::Solid(_) | Shape::Figure(_), true) = (instance.shape, Feature::Figures.is_on()) {
                let Rows([first, second, normal]) = Rows::basis_around(figure::normal_of(hit));
                let (mut size, mut own_uv) = (1.0, [near.x + 0.5, 0.5 - near.z]);
                if let Shape::Figure(figure) = instance.shape {
                    let figure = scene.figures.get(figure);
                    (size, smooth) = (figure.magnitude(), figure.shading_normal(near));
                } else if let (Shape::Solid(solid), 1..) = (instance.shape, scene.materials.get(index).mapped) {
                    own_uv = solid.chart(near, normal).0;
                }
                // This point is not put back, so it is in doubt by all that went into it.
                let way = largest(abs(instance.local_point(origin)));
                (point, edges, doubt, uv) = (near, [first, second], mad(size, 4.0, way), own_uv);
            } else if Feature::ExactShapes.is_on() && matches!(instance.shape, Shape::Sphere) {
                let Rows([first, second, normal]) = Rows::basis_around(normalize(near));
                (point, edges, doubt) = (normal, [first, second], 1.5);
                uv = if scene.materials.get(index).mapped != 0 { sphere::uv(point) } else { [0.0; 2] };
            } else {
                (point, edges, doubt) = (vec3(near.x, 0.0, near.z), [vec3(0.0, 0.0, 1.0), vec3(1.0, 0.0, 0.0)], 0.0);
                uv = [near.x, -near.z];
            }
        }
        (Self { point, edges, smooth, doubt }, index, tint, uv)
    }

    /// The normal is of no particular length.
    #[inline(always)]
    pub(crate) fn normal_and_size(&self) -> (Vec3, f32) {
        let [first, second] = self.edges;
        let size = max(largest(abs(first)), largest(abs(second)));
        // Scaled first, or the squared length of the product would leave a float's range for a tiny or huge triangle.
        let scale = rcp(size);
        (cross(first * scale, second * scale), size)
    }

    /// Whether a ray in this direction meets the front.
    #[inline(always)]
    pub fn faces(&self, to_local: &Rows, direction: Vec3) -> bool {
        dot(to_local.apply_transposed(self.normal_and_size().0), direction) < 0.0
    }

    #[inline(always)]
    pub fn seen_along(&self, pose: &Pose, direction: Vec3) -> Surface {
        let (normal, size) = self.normal_and_size();
        let Placed { position, normal, margin } = pose.place(self.point, normalize(normal), size * self.doubt);
        let side = if self.faces(&pose.to_local, direction) { 1.0 } else { -1.0 };
        let (normal, smooth) = (normal * side, pose.to_local.apply_transposed(self.smooth));
        let smooth = smooth * rsqrt(dot(smooth, smooth)).copysign(dot(smooth, normal));
        // The true normal stands in where the smooth one faces away from the viewer, or is absent and so NaN.
        let shading_normal = choose(dot(smooth, direction) < 0.0, smooth, normal);
        Surface { position, normal, shading_normal, margin: margin.copysign(side) }
    }
}

impl Surface {
    #[inline(always)]
    pub fn is_front(&self) -> bool {
        self.margin.is_sign_positive()
    }

    /// Where a ray starts that leaves on the viewer's side, or on the other if it `passes_through`.
    #[inline(always)]
    pub fn origin(&self, passes_through: bool) -> Vec3 {
        scale_add(self.normal, if passes_through { -self.margin.abs() } else { self.margin.abs() }, self.position)
    }

    #[inline(always)]
    pub fn key(&self) -> Key {
        let (position, normal) = (self.position, self.shading_normal);
        [position.x, position.y, position.z, normal.x, normal.y, normal.z]
    }
}

/// The opacity at a hit on a triangle.
#[inline(always)]
pub fn opacity(scene: &Scene, hit: &Hit) -> f32 {
    if !Feature::Cutouts.is_on() {
        return 1.0;
    }
    let instance = scene.instances.get(hit.instance);
    let (Shape::Mesh(mesh), true) = (instance.shape, instance.has(Instance::CUTOUTS)) else { return 1.0 };
    let mesh = scene.meshes.get(mesh);
    let triangle = mesh.triangles.get(hit.triangle);
    let material = scene.materials.get(instance.material_or(triangle.material));
    if !material.opacity_map.is_some() {
        return material.opacity;
    }
    material.opacity * scene.textures.look_up_mask(&material.opacity_map, blend_uv(&mesh.corners(triangle), hit))
}

#[inline(always)]
fn exact_material(instance: &Instance, hit: &Hit) -> u32 {
    let has_own = Feature::Figures.is_on() && matches!(instance.shape, Shape::Figure(_)) && hit.triangle != NONE;
    if has_own { hit.triangle } else { instance.material }
}

/// The index of the material at a hit.
#[inline(always)]
pub fn material_at(scene: &Scene, hit: &Hit) -> u32 {
    let instance = scene.instances.get(hit.instance);
    if let Shape::Mesh(_) = instance.shape { triangles_material(scene, hit) } else { exact_material(&instance, hit) }
}

/// The same, for a hit that is on a mesh.
#[inline(always)]
pub fn triangles_material(scene: &Scene, hit: &Hit) -> u32 {
    let instance = scene.instances.get(hit.instance);
    let Shape::Mesh(mesh) = instance.shape else { return instance.material };
    instance.material_or(scene.meshes.get(mesh).triangles.get(hit.triangle).material)
}
