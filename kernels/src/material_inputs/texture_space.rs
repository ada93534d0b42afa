//! The tangent frame at a hit, and the normals and directions that maps give in it.

use super::TextureEvalContext;
use crate::features::Feature;
use crate::instance::{InstanceTransform, Shape};
use crate::material::Material;
use crate::math::*;
use crate::procedural;
use crate::scene::interpolate;
use crate::surface::LocalInteraction;
use crate::texture::TextureLookup;
use bytemuck::{Pod, Zeroable};
use core::f32::consts::{PI, TAU};

/// Minimum cosine between the geometric normal and a reflection about a perturbed shading normal.
const MIN_REFLECTION_COS: f32 = 0.02;

/// The tangents at a hit, in object space.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(super) struct SurfaceTangents {
    /// `[dp/du, dp/dv]`.
    derivatives: [Vec3; 2],
    /// The mesh's own tangent, which takes their place unless its handedness is 0.
    mesh_tangent: Vec3,
    handedness: f32,
}

/// A hit in the space of texture lookups: object space with the instance's scale applied.
#[derive(Clone, Copy, Default)]
pub struct TextureSpace {
    pub(super) lookup: TextureLookup,
    pub(super) scale: Vec3,
    pub(super) geometric_normal: Vec3,
    view: Vec3,
}

impl TextureSpace {
    /// Enough for maps that need only the UV.
    #[inline(always)]
    pub(super) fn at_uv(uv: [f32; 2]) -> Self {
        Self { lookup: TextureLookup { uv, ..TextureLookup::default() }, ..Self::default() }
    }

    /// Its UV and its footprint are left at 0. `direction` is that of the ray, in world space.
    #[inline(always)]
    pub(super) fn new(
        local: &LocalInteraction,
        &SurfaceTangents { derivatives: [dpdu, dpdv], mesh_tangent, handedness }: &SurfaceTangents,
        &InstanceTransform { to_local, to_world: Mat3([x, y, z]), .. }: &InstanceTransform,
        direction: Vec3,
    ) -> Self {
        let scale2 = mul(x, x) + mul(y, y) + mul(z, z);
        let inv_scale = vec3(rsqrt(scale2.x), rsqrt(scale2.y), rsqrt(scale2.z));
        let scale = mul(scale2, inv_scale);
        let geometric_normal = normalize(mul(local.normal_and_size().0, inv_scale));
        let vertex_normal = mul(local.shading_normal, inv_scale);
        let normal = select(
            max_component(abs(vertex_normal)) > 0.0,
            normalize(vertex_normal) * 1f32.copysign(dot(vertex_normal, geometric_normal)),
            geometric_normal,
        );
        let mut tangents = [mul(dpdu, scale), mul(dpdv, scale)];
        if handedness != 0.0 {
            let area = cross(tangents[0], tangents[1]);
            let area = sqrt(dot(area, area));
            let tangent = normalize(mul(mesh_tangent, scale)) * if area > 0.0 { sqrt(area) } else { 1.0 };
            tangents = [tangent, cross(normal, tangent) * handedness];
        }
        let view = -normalize(mul(to_local.apply(direction), scale));
        let lookup = TextureLookup { point: mul(local.point, scale), normal, tangents, ..TextureLookup::default() };
        Self { lookup, scale, geometric_normal, view }
    }

    /// The shading normal for a [`LocalInteraction`], after a normal or bump map has added `perturbation`.
    #[inline(always)]
    pub(super) fn perturbed_normal(&self, perturbation: Vec3) -> Vec3 {
        let side = 1f32.copysign(dot(self.view, self.geometric_normal));
        let normal = normalize(self.lookup.normal + perturbation) * side;
        mul(ensure_valid_reflection(normal, self.geometric_normal * side, self.view), self.scale)
    }

    /// Transforms a direction of anisotropy from tangent space to world space.
    #[inline(always)]
    pub(super) fn world_tangent(&self, [x, y]: [f32; 2], transform: &InstanceTransform) -> Vec3 {
        let [dpdu, dpdv] = self.lookup.tangents;
        let right = self.lookup.orthonormalize(dpdu);
        let up = cross(self.lookup.normal, right);
        let tangent = scale_add(right, x, up * (y * 1f32.copysign(dot(up, dpdv))));
        let scale = self.scale;
        transform.to_world.apply(vec3(div(tangent.x, scale.x), div(tangent.y, scale.y), div(tangent.z, scale.z)))
    }
}

impl TextureEvalContext<'_> {
    /// `[dp/du, dp/dv]` in object space.
    #[inline(always)]
    fn derivatives(&self, point: Vec3) -> [Vec3; 2] {
        match self.scene.instances.get(self.hit.instance).shape {
            Shape::Mesh(mesh) => {
                let mesh = self.scene.meshes.get(mesh);
                let [a, b, c] = mesh.triangle_vertices(mesh.triangles.get(self.hit.triangle));
                let edge1 = b.position - a.position;
                let edge2 = c.position - a.position;
                let [du1, dv1, du2, dv2] = [b.uv[0] - a.uv[0], b.uv[1] - a.uv[1], c.uv[0] - a.uv[0], c.uv[1] - a.uv[1]];
                let uv_determinant = mad(du1, dv2, -dv1 * du2);
                let scale = if uv_determinant.abs() > 1e-20 { rcp(uv_determinant) } else { 0.0 };
                [scale_add(edge1, dv2, edge2 * -dv1) * scale, scale_add(edge2, du1, edge1 * -du2) * scale]
            }
            Shape::Sphere => {
                let east = vec3(point.z, 0.0, -point.x);
                [east * TAU, cross(point, east) * (PI * rsqrt(max(dot(east, east), 1e-12)))]
            }
            Shape::Solid(solid) if Feature::Procedurals.is_on() => {
                solid.uv_and_tangents(point, procedural::decode_normal(self.hit)).1
            }
            Shape::Plane | Shape::Solid(_) | Shape::Procedural(_) => [vec3(1.0, 0.0, 0.0), vec3(0.0, 0.0, -1.0)],
        }
    }

    /// The mesh's interpolated tangent in object space, and its handedness, if it has one here.
    #[inline(always)]
    fn mesh_tangent(&self) -> Option<(Vec3, f32)> {
        let Shape::Mesh(mesh) = self.scene.instances.get(self.hit.instance).shape else { return None };
        let mesh = self.scene.meshes.get(mesh);
        if mesh.tangents.is_empty() || self.scene.materials.get(self.material).ignores_tangents() {
            return None;
        }
        let tangents = mesh.tangents.get(self.hit.triangle);
        let corners = tangents.at_corners(&mesh.triangle_vertices(mesh.triangles.get(self.hit.triangle)));
        let tangent = interpolate(corners, self.hit);
        (tangents.is_some() & (dot(tangent, tangent) > 0.0)).then_some((tangent, tangents.handedness))
    }

    /// Only a footprint needs the derivatives of a mesh that has its own tangents.
    #[inline(always)]
    pub(super) fn surface_tangents<const HAS_FOOTPRINT: bool>(&self, point: Vec3) -> SurfaceTangents {
        let (mesh_tangent, handedness) = self.mesh_tangent().unwrap_or((splat(0.0), 0.0));
        let derivatives = if HAS_FOOTPRINT || handedness == 0.0 { self.derivatives(point) } else { [splat(0.0); 2] };
        SurfaceTangents { derivatives, mesh_tangent, handedness }
    }

    #[inline(always)]
    pub fn texture_space(&self, local: &LocalInteraction) -> TextureSpace {
        let tangents = self.surface_tangents::<true>(local.point);
        let transform = self.scene.instances.get(self.hit.instance).transform;
        let mut space = TextureSpace::new(local, &tangents, &transform, self.direction);
        space.lookup.uv = self.uv;
        // A graph can give a direction of anisotropy on a mesh without UVs, relative to any tangents.
        if Feature::Graphs.is_on()
            && self.scene.materials.get(self.material).has_flag(Material::GRAPHS)
            && max_component(abs(space.lookup.tangents[0])) == 0.0
        {
            let Mat3([tangent, bitangent, _]) = Mat3::basis_around(space.lookup.normal);
            space.lookup.tangents = [tangent, bitangent];
        }
        // The cone's footprint is an ellipse. Use the circle of equal area: `width / sqrt(cos)`.
        space.lookup.footprint = self.cone_width * rsqrt(max(dot(space.view, space.geometric_normal).abs(), 0.01));
        space.lookup.u_level = self.u_level;
        space
    }
}

/// Bends a shading normal until the view's reflection is above the geometric surface, which would otherwise be black
/// there: Keller et al., "The Iray Light Transport Simulation and Rendering System" (2017).
#[inline(always)]
fn ensure_valid_reflection(normal: Vec3, geometric_normal: Vec3, view: Vec3) -> Vec3 {
    let reflected = reflect(view, normal);
    let shortfall = MIN_REFLECTION_COS - dot(reflected, geometric_normal);
    let corrected = normalize(view + normalize(scale_add(geometric_normal, shortfall, reflected)));
    select(shortfall > 0.0, corrected, normal)
}
