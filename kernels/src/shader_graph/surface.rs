//! What a shader graph can read of the surface that it is evaluated on.

use super::{Registers, input, run};
use crate::instance::{Instance, InstanceTransform, Shape};
use crate::math::*;
use crate::scene::{Mesh, Scene, interpolate};
use crate::texture::Textures;
use core::mem::offset_of;
use tandem_bvh::Hit;
use tandem_intrinsics::{Buffer, no_hoist};

/// The options of [`op::TRANSFORM`](super::op::TRANSFORM).
pub struct Transform;

impl Transform {
    pub const TO_WORLD: u32 = 0;
    pub const TO_OBJECT: u32 = 1;
    /// Normals take the inverse transpose.
    pub const NORMAL_TO_OBJECT: u32 = Self::TO_WORLD | Self::TRANSPOSED;
    pub const NORMAL_TO_WORLD: u32 = Self::TO_OBJECT | Self::TRANSPOSED;
    const TRANSPOSED: u32 = 2;
}

/// The options of [`op::ATTRIBUTE`](super::op::ATTRIBUTE): the index of a UV set, or else this.
pub struct Attribute;

impl Attribute {
    /// With its alpha.
    pub const VERTEX_COLOR: u32 = 255;
}

/// It holds copies rather than a reference to the scene, which would keep a CPU's loop from having that in registers.
#[derive(Clone, Copy)]
pub struct Surface<'a> {
    instances: Buffer<'a, Instance>,
    meshes: Buffer<'a, Mesh<'a>>,
    hit: Hit,
    /// For a shape other than a mesh.
    uv: [f32; 2],
}

impl<'a> Surface<'a> {
    #[inline(always)]
    pub fn new(scene: &Scene<'a>, hit: &Hit, uv: [f32; 2]) -> Self {
        Self { instances: scene.instances, meshes: scene.meshes, hit: *hit, uv }
    }

    #[inline(always)]
    fn instance(&self) -> Instance {
        // The barrier keeps a GPU from holding the instance in registers while the graph runs.
        self.instances.get(no_hoist(self.hit.instance))
    }

    /// Registers with the inputs of this hit. The other inputs are 0.
    #[inline(always)]
    pub fn registers(&self, point: Vec3, shading_normal: Vec3, geometric_normal: Vec3) -> Registers {
        let InstanceTransform { to_world, position, .. } = self.instance().transform;
        // As Cycles' step, this is about a tenth of a pixel. It also stays well above the point's rounding error.
        let magnitude = max_component(abs(to_world.apply(point))) + max_component(abs(position));
        let mut registers = Registers::before_inputs();
        registers.set_vector(input::POINT, point);
        registers.set_vector(input::SHADING_NORMAL, shading_normal);
        registers.set_vector(input::GEOMETRIC_NORMAL, geometric_normal);
        registers.set_vector(input::TANGENT, splat(0.0));
        registers.set_vector(input::BITANGENT, splat(0.0));
        registers.set_vector(input::DIRECTION, splat(0.0));
        registers.set(input::DISTANCE, self.hit.t);
        registers.set(input::STEP, mad(self.hit.t, 1e-4, magnitude * 2e-5));
        registers
    }

    /// Evaluates a graph as an opacity, at a hit on a mesh. An alpha test has neither the tangents nor the ray, so
    /// the ray is taken to meet the side that it has hit head on.
    #[cfg_attr(target_arch = "nvptx64", inline(always))]
    #[cfg_attr(not(target_arch = "nvptx64"), inline(never))]
    pub fn opacity(self, textures: Textures, graph: u32) -> f32 {
        let Shape::Mesh(mesh) = self.instance().shape else { return 1.0 };
        let mesh = self.meshes.get(mesh);
        let [a, b, c] = mesh.triangle_vertices(mesh.triangles.get(self.hit.triangle));
        let geometric_normal = cross(b.position - a.position, c.position - a.position);
        let shading_normal = interpolate([a.normal, b.normal, c.normal], &self.hit);
        let shading_normal = select(max_component(abs(shading_normal)) > 0.0, shading_normal, geometric_normal);
        let point = interpolate([a.position, b.position, c.position], &self.hit);
        let mut registers = self.registers(point, shading_normal, geometric_normal);
        let normal = normalize(self.transform(Transform::NORMAL_TO_WORLD, geometric_normal));
        registers.set_vector(input::DIRECTION, select(self.hit.is_front, -normal, normal));
        clamp(run(textures.all.get(graph).words, &mut registers, &textures, Some(&self)).x, 0.0, 1.0)
    }

    #[inline(always)]
    pub fn transform(&self, option: u32, vector: Vec3) -> Vec3 {
        let offset = match option & Transform::TO_OBJECT {
            0 => offset_of!(Instance, transform.to_world),
            _ => offset_of!(Instance, transform.to_local),
        };
        // SAFETY: both offsets are those of a matrix.
        let matrix: Mat3 = unsafe { self.instances.get_field(no_hoist(self.hit.instance), offset) };
        if option & Transform::TRANSPOSED == 0 { matrix.apply(vector) } else { matrix.apply_transposed(vector) }
    }

    #[inline(always)]
    pub(super) fn instance_values(&self) -> [f32; 7] {
        let Instance { transform: InstanceTransform { position, .. }, attributes: [a, b, c, d], .. } = self.instance();
        [position.x, position.y, position.z, a, b, c, d]
    }

    /// Interpolates an attribute, `offset` away from the hit in the triangle's plane. One that the mesh lacks is 0, or white.
    #[inline(always)]
    pub(super) fn attribute(&self, option: u32, offset: Vec3) -> [f32; 4] {
        let is_color = option == Attribute::VERTEX_COLOR;
        let Shape::Mesh(mesh) = self.instance().shape else {
            return if is_color { [1.0; 4] } else { [self.uv[0], self.uv[1], 0.0, 0.0] };
        };
        let mesh = || self.meshes.get(no_hoist(mesh));
        let triangle = mesh().triangles.get(no_hoist(self.hit.triangle));
        let [a, b, c] = mesh().triangle_vertices(triangle);
        let [edge1, edge2] = [b.position - a.position, c.position - a.position];
        let normal = cross(edge1, edge2);
        let dual_normal = normal * rcp(max(dot(normal, normal), 1e-36));
        let u = self.hit.u + dot(cross(offset, edge2), dual_normal);
        let v = self.hit.v + dot(cross(edge1, offset), dual_normal);

        let mut sum = [0.0; 4];
        // A loop keeps a GPU's code small.
        for corner in set_bits(no_hoist(0b111)) {
            let [first, second, third] = triangle.vertices;
            let (vertex, weight) = match corner {
                0 => (first, 1.0 - u - v),
                1 => (second, u),
                _ => (third, v),
            };
            let value = vertex_attribute(&mesh(), option, vertex);
            for index in 0..4 {
                sum[index] = mad(value[index], weight, sum[index]);
            }
        }
        sum
    }
}

#[inline(always)]
fn vertex_attribute(mesh: &Mesh, option: u32, vertex: u32) -> [f32; 4] {
    if option == Attribute::VERTEX_COLOR {
        let color = if mesh.colors.is_empty() { splat(1.0) } else { mesh.colors.get(vertex) };
        return [color.x, color.y, color.z, if mesh.alphas.is_empty() { 1.0 } else { mesh.alphas.get(vertex) }];
    }
    let extra = u64::from(option.wrapping_sub(1)) * u64::from(mesh.vertices.len()) + u64::from(vertex);
    let [u, v] = match option {
        0 => mesh.vertices.get(vertex).uv,
        _ if extra < mesh.extra_uvs.len().into() => mesh.extra_uvs.get(extra as u32),
        _ => [0.0; 2],
    };
    [u, v, 0.0, 0.0]
}
