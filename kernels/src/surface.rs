//! Surface interactions: the geometry, material and opacity at a ray hit.

use crate::features::Feature;
use crate::guiding::GuidingKey;
use crate::instance::{Instance, InstanceTransform, PrimitiveId, Shape, WorldPoint};
use crate::material::Material;
use crate::math::*;
use crate::scene::{Scene, Vertex, interpolate};
use crate::shader_graph::Surface;
use crate::texels::TexelPiece;
use crate::{NONE, procedural, sphere};
use bytemuck::{Pod, Zeroable};
use tandem_bvh::{Hit, Ray};

/// A texel's point that was moved so far off its triangle that a barycentric exceeds this uses the geometric normal.
const MAX_BARYCENTRIC: f32 = 2.0;

/// The geometry at a hit, in object space.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct LocalInteraction {
    pub(crate) point: Vec3,
    /// Two vectors that span the tangent plane, counter-clockwise. For a triangle, its edges.
    pub(crate) edges: [Vec3; 2],
    /// Interpolated or mapped normal, not normalised. Zero for flat shading.
    pub(crate) shading_normal: Vec3,
    /// Intersection error, relative to that of a triangle with these edges.
    pub(crate) error_scale: f32,
}

/// The geometry at a hit, in world space.
#[derive(Clone, Copy, Default, Pod, Zeroable)]
#[repr(C)]
pub struct SurfaceInteraction {
    pub position: Vec3,
    /// The geometric normal. Both normals are flipped to the side that the ray came from.
    pub normal: Vec3,
    pub shading_normal: Vec3,
    /// How far spawned rays start from the surface. Its sign bit is set for a back-face hit.
    pub(crate) ray_offset: f32,
}

#[inline(always)]
fn interpolate_uv([a, b, c]: &[Vertex; 3], hit: &Hit) -> [f32; 2] {
    let coordinate = |i: usize| mad(b.uv[i] - a.uv[i], hit.u, mad(c.uv[i] - a.uv[i], hit.v, a.uv[i]));
    [coordinate(0), coordinate(1)]
}

/// The UV at a hit on a shape other than a mesh. `point` is in object space.
#[inline(always)]
fn analytic_uv(shape: Shape, hit: &Hit, point: Vec3) -> [f32; 2] {
    match shape {
        Shape::Solid(solid) if Feature::Procedurals.is_on() => {
            solid.uv_and_tangents(point, procedural::decode_normal(hit)).0
        }
        Shape::Procedural(_) if Feature::Procedurals.is_on() => [point.x + 0.5, 0.5 - point.z],
        Shape::Sphere if Feature::AnalyticShapes.is_on() => sphere::uv(point),
        _ => [point.x, -point.z],
    }
}

/// Normalises a shading normal, and flips it to the side of the `geometric` one. That takes its place if it faces away from
/// the viewer, or is zero.
#[inline(always)]
pub(crate) fn facing_normal(shading: Vec3, geometric: Vec3, direction: Vec3) -> Vec3 {
    let unit = shading * rsqrt(dot(shading, shading)).copysign(dot(shading, geometric));
    select(dot(unit, direction) < 0.0, unit, geometric)
}

impl LocalInteraction {
    /// Returns the interaction, the material index, the vertex colour and the UV. The UV may be skipped if the material
    /// has no maps.
    #[inline(always)]
    pub fn from_hit(scene: &Scene, hit: &Hit, origin: Vec3, direction: Vec3) -> (Self, u32, Rgb, [f32; 2]) {
        let instance = scene.instances.get(hit.instance);
        // The point is reprojected onto the surface, which is more accurate than `origin + t * direction`.
        let mut point;
        let edges;
        let error_scale;
        let material;
        let uv;
        let mut shading_normal = splat(0.0);
        let mut vertex_color = splat(1.0);
        if let Shape::Mesh(mesh) = instance.shape {
            let mesh = scene.meshes.get(mesh);
            let triangle = mesh.triangles.get(hit.triangle);
            let vertices @ [a, b, c] = mesh.triangle_vertices(triangle);
            point = interpolate([a.position, b.position, c.position], hit);
            edges = [b.position - a.position, c.position - a.position];
            error_scale = 1.0;
            if instance.has(Instance::FLAT) {
                let origin = instance.local_point(origin);
                let direction = instance.transform.to_local.apply(direction);
                let on_plane = scale_add(direction, -div(origin.y, direction.y), origin);
                // From far away or at a grazing angle, the barycentrics are the more accurate.
                let is_nearer = max_component(abs(on_plane - origin)) < max_component(abs(edges[0]));
                point = select(is_nearer, vec3(on_plane.x, 0.0, on_plane.z), point);
            }
            shading_normal = interpolate([a.normal, b.normal, c.normal], hit);
            uv = interpolate_uv(&vertices, hit);
            material = instance.material_or(triangle.material);
            if Feature::Textures.is_on()
                && !mesh.colors.is_empty()
                && scene.materials.get(material).has_flag(Material::VERTEX_COLORS)
            {
                let [a, b, c] = triangle.vertices;
                vertex_color = interpolate([mesh.colors.get(a), mesh.colors.get(b), mesh.colors.get(c)], hit);
            }
        } else {
            let on_ray = scale_add(instance.transform.to_local.apply(direction), hit.t, instance.local_point(origin));
            material = analytic_material(&instance, hit);
            if let (Shape::Solid(_) | Shape::Procedural(_), true) = (instance.shape, Feature::Procedurals.is_on()) {
                let Mat3([tangent, bitangent, _]) = Mat3::basis_around(procedural::decode_normal(hit));
                let mut size = 1.0;

                if let Shape::Procedural(procedural) = instance.shape {
                    let procedural = scene.procedurals.get(procedural);
                    size = procedural.magnitude();
                    shading_normal = procedural.shading_normal(on_ray);
                }
                // This point is not reprojected, so its error grows with the shape's size and the ray origin's
                // distance.
                let origin_magnitude = max_component(abs(instance.local_point(origin)));
                point = on_ray;
                edges = [tangent, bitangent];
                error_scale = mad(size, 4.0, origin_magnitude);
            } else if Feature::AnalyticShapes.is_on() && matches!(instance.shape, Shape::Sphere) {
                let Mat3([tangent, bitangent, normal]) = Mat3::basis_around(normalize(on_ray));
                point = normal;
                edges = [tangent, bitangent];
                error_scale = 1.5;
            } else {
                point = vec3(on_ray.x, 0.0, on_ray.z);
                edges = [vec3(0.0, 0.0, 1.0), vec3(1.0, 0.0, 0.0)];
                error_scale = 0.0;
            }
            uv = if scene.materials.get(material).has_maps() {
                analytic_uv(instance.shape, hit, on_ray)
            } else {
                [0.0; 2]
            };
        }
        (Self { point, edges, shading_normal, error_scale }, material, vertex_color, uv)
    }

    /// The geometric normal, not normalised, and the largest component of the edges.
    #[inline(always)]
    pub(crate) fn normal_and_size(&self) -> (Vec3, f32) {
        let [edge1, edge2] = self.edges;
        let size = max(max_component(abs(edge1)), max_component(abs(edge2)));
        // Scale first, or the cross product's squared length would overflow or underflow for a huge or tiny triangle.
        let scale = rcp(size);
        (cross(edge1 * scale, edge2 * scale), size)
    }

    /// Whether a ray with this world-space direction hits the front face.
    #[inline(always)]
    pub fn is_front_facing(&self, to_local: &Mat3, direction: Vec3) -> bool {
        dot(to_local.apply_transposed(self.normal_and_size().0), direction) < 0.0
    }

    /// Transforms to world space, with the normals facing against the ray's `direction`.
    #[inline(always)]
    pub fn to_world(&self, transform: &InstanceTransform, direction: Vec3) -> SurfaceInteraction {
        let (normal, size) = self.normal_and_size();
        let WorldPoint { position, normal, ray_offset } =
            transform.transform_point(self.point, normalize(normal), size * self.error_scale);
        let side = if self.is_front_facing(&transform.to_local, direction) { 1.0 } else { -1.0 };
        let normal = normal * side;
        let shading_normal = facing_normal(transform.to_local.apply_transposed(self.shading_normal), normal, direction);
        SurfaceInteraction { position, normal, shading_normal, ray_offset: ray_offset.copysign(side) }
    }
}

impl SurfaceInteraction {
    #[inline(always)]
    pub fn is_front(&self) -> bool {
        self.ray_offset.is_sign_positive()
    }

    /// The origin for a new ray, offset to the viewer's side, or to the far side if `is_transmitted`.
    #[inline(always)]
    pub fn spawn_origin(&self, is_transmitted: bool) -> Vec3 {
        scale_add(
            self.normal,
            if is_transmitted { -self.ray_offset.abs() } else { self.ray_offset.abs() },
            self.position,
        )
    }

    #[inline(always)]
    pub fn guiding_key(&self) -> GuidingKey {
        let position = self.position;
        let normal = self.shading_normal;
        [position.x, position.y, position.z, normal.x, normal.y, normal.z]
    }
}

impl TexelPiece {
    /// The interaction at `point`, and the direction of a ray that hits the baked side head on.
    #[inline(always)]
    pub fn interaction(&self, scene: &Scene, point: Vec3) -> (LocalInteraction, Vec3) {
        let PrimitiveId { instance, triangle } = self.primitive();
        let hit = Hit { t: 0.0, u: point.x, v: point.y, triangle, instance, is_front: true };
        let transform = scene.instances.get(instance).transform;
        let (mut local, ..) =
            LocalInteraction::from_hit(scene, &hit, transform.to_world.apply(point) + transform.position, splat(0.0));
        local.shading_normal = select(max_component(abs(point)) > MAX_BARYCENTRIC, splat(0.0), local.shading_normal);
        let normal = normalize(transform.to_local.apply_transposed(normalize(local.normal_and_size().0)));
        (local, select(self.triangle & Self::BACK == 0, -normal, normal))
    }
}

/// The product of the material's opacity map and the vertex alpha, where it has those.
#[inline(always)]
pub(crate) fn opacity_mask(scene: &Scene, material: &Material, hit: &Hit, uv: impl FnOnce() -> [f32; 2]) -> f32 {
    let has_map = Feature::Cutouts.is_on() && material.opacity_map.is_some();
    let mask = if has_map { scene.textures.look_up_mask(&material.opacity_map, uv()) } else { 1.0 };
    if !Feature::AdvancedTextures.is_on() || !material.has_flag(Material::VERTEX_ALPHA) {
        return mask;
    }
    let alpha = mask * vertex_alpha(scene, hit);
    if material.alpha_cutoff > 0.0 { f32::from(alpha >= material.alpha_cutoff) } else { alpha }
}

#[inline(always)]
fn vertex_alpha(scene: &Scene, hit: &Hit) -> f32 {
    // Loading these again takes fewer registers than keeping them from before the texture lookup.
    let Shape::Mesh(mesh) = scene.instances.get(tandem_intrinsics::no_hoist(hit.instance)).shape else { return 1.0 };
    let mesh = scene.meshes.get(mesh);
    if mesh.alphas.is_empty() {
        return 1.0;
    }
    let [a, b, c] = mesh.triangles.get(hit.triangle).vertices;
    let [a, b, c] = [mesh.alphas.get(a), mesh.alphas.get(b), mesh.alphas.get(c)];
    mad(b - a, hit.u, mad(c - a, hit.v, a))
}

/// The value of the material's opacity graph at a hit, or 1 if it has none or the hit is not on a mesh.
#[inline(always)]
pub(crate) fn graph_opacity(scene: &Scene, hit: &Hit) -> f32 {
    let is_on_mesh = || matches!(scene.instances.get(hit.instance).shape, Shape::Mesh(_));
    let graph = || scene.materials.get(mesh_material(scene, hit)).opacity_graph;
    if !Feature::OpacityGraphs.is_on() || !is_on_mesh() || graph() == NONE {
        return 1.0;
    }
    Surface::new(scene, hit, [0.0; 2]).opacity(scene.textures, graph())
}

/// The opacity at a hit on a mesh, but for its [graph](graph_opacity).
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
    material.opacity
        * opacity_mask(
            scene,
            &material,
            hit,
            #[inline(always)]
            || interpolate_uv(&mesh.triangle_vertices(triangle), hit),
        )
}

/// The opacity at a hit on any other shape, by a ray in its object space.
#[inline(always)]
pub(crate) fn analytic_opacity(scene: &Scene, hit: &Hit, ray: &Ray) -> f32 {
    let instance = scene.instances.get(hit.instance);
    let material = scene.materials.get(analytic_material(&instance, hit));
    let point = scale_add(ray.direction.into(), hit.t, ray.origin.into());
    material.opacity
        * opacity_mask(
            scene,
            &material,
            hit,
            #[inline(always)]
            || analytic_uv(instance.shape, hit, point),
        )
}

/// The UV at a hit in a set after the first, if it is on a mesh that has that set.
#[inline(always)]
pub(crate) fn extra_uv(scene: &Scene, hit: &Hit, set: u32) -> Option<[f32; 2]> {
    let Shape::Mesh(mesh) = scene.instances.get(hit.instance).shape else { return None };
    let mesh = scene.meshes.get(mesh);
    let first = u64::from(set - 1) * u64::from(mesh.vertices.len());
    if first >= mesh.extra_uvs.len().into() {
        return None;
    }
    let [a, b, c] = mesh.triangles.get(hit.triangle).vertices;
    let uv = |vertex: u32| mesh.extra_uvs.get(first as u32 + vertex);
    let [a, b, c] = [uv(a), uv(b), uv(c)];
    let coordinate = |i: usize| mad(b[i] - a[i], hit.u, mad(c[i] - a[i], hit.v, a[i]));
    Some([coordinate(0), coordinate(1)])
}

#[inline(always)]
fn analytic_material(instance: &Instance, hit: &Hit) -> u32 {
    let hit_has_material =
        Feature::Procedurals.is_on() && matches!(instance.shape, Shape::Procedural(_)) && hit.triangle != NONE;
    if hit_has_material { hit.triangle } else { instance.material }
}

/// The material index at any hit.
#[inline(always)]
pub fn material_at(scene: &Scene, hit: &Hit) -> u32 {
    let instance = scene.instances.get(hit.instance);
    if let Shape::Mesh(_) = instance.shape { mesh_material(scene, hit) } else { analytic_material(&instance, hit) }
}

/// Prefetches the texels that shading a hit on a mesh reads without mip maps.
#[inline(always)]
pub fn prefetch_texels(scene: &Scene, hit: &Hit) {
    let instance = scene.instances.get(hit.instance);
    let Shape::Mesh(mesh) = instance.shape else { return };
    let mesh = scene.meshes.get(mesh);
    let triangle = mesh.triangles.get(hit.triangle);
    let material = instance.material_or(triangle.material);
    let uv = interpolate_uv(&mesh.triangle_vertices(triangle), hit);
    for input in set_bits(scene.materials.get(material).looked_up()) {
        // SAFETY: `mapped` has bits only for inputs.
        scene.textures.prefetch(&unsafe { Material::load_map(&scene.materials, material, input) }, uv);
    }
}

/// The material index at a hit on a mesh.
#[inline(always)]
pub fn mesh_material(scene: &Scene, hit: &Hit) -> u32 {
    let instance = scene.instances.get(hit.instance);
    let Shape::Mesh(mesh) = instance.shape else { return instance.material };
    instance.material_or(scene.meshes.get(mesh).triangles.get(hit.triangle).material)
}

#[inline(always)]
pub(crate) fn is_shadow_catcher(scene: &Scene, hit: &Hit) -> bool {
    scene.materials.get(material_at(scene, hit)).has_flag(Material::SHADOW_CATCHER)
}
