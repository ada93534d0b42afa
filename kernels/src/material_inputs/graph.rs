//! Evaluates a material's [shader graph](crate::shader_graph) as one of its maps.

use super::TextureSpace;
use crate::math::*;
use crate::shader_graph::{self, Surface, Transform, input};
use crate::texture::{MapUsage, Textures};

/// A hit, and the ray that has found it.
pub(super) struct GraphLookup<'a> {
    pub surface: Surface<'a>,
    pub textures: Textures<'a>,
    pub space: TextureSpace,
    pub direction: Vec3,
    pub u_random: f32,
}

impl GraphLookup<'_> {
    /// As a normal map, a graph gives the normal in world space, of either side.
    #[cfg_attr(target_arch = "nvptx64", inline(always))]
    #[cfg_attr(not(target_arch = "nvptx64"), inline(never))]
    pub fn evaluate(self, graph: u32, usage: MapUsage) -> Vec3 {
        let Self { surface, textures, space: TextureSpace { lookup, scale, geometric_normal, .. }, .. } = self;
        let inverse_scale = vec3(rcp(scale.x), rcp(scale.y), rcp(scale.z));
        let tangent = lookup.orthonormalize(lookup.tangents[0]);
        let bitangent = cross(lookup.normal, tangent);
        let bitangent = bitangent * 1f32.copysign(dot(bitangent, lookup.tangents[1]));

        let point = mul(lookup.point, inverse_scale);
        let mut registers = surface.registers(point, mul(lookup.normal, scale), mul(geometric_normal, scale));
        registers.set_vector(input::TANGENT, mul(tangent, inverse_scale));
        registers.set_vector(input::BITANGENT, mul(bitangent, inverse_scale));
        registers.set_vector(input::DIRECTION, self.direction);
        registers.set(input::RANDOM, self.u_random);
        let value = shader_graph::run(textures.all.get(graph).words, &mut registers, &textures, Some(&surface));
        if usage == MapUsage::Color {
            return shader_graph::as_color(value);
        }
        let normal = normalize(mul(surface.transform(Transform::NORMAL_TO_OBJECT, value), inverse_scale));
        let cos = dot(normal, lookup.normal);
        // The test fails for NaN, as from a normal of no length.
        select(cos.abs() <= 2.0, normal * 1f32.copysign(cos) - lookup.normal, splat(0.0))
    }
}
