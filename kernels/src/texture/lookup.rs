//! General texture evaluation: UV, triplanar and solid mapping, mip level selection, and normal and bump maps.

use super::{Pattern, Texture, TextureMap, Textures};
use crate::math::*;

/// Finite difference step for bump mapping with a pattern, in the pattern's space.
const PATTERN_STEP: f32 = 1.0 / 256.0;

/// Where a texture is evaluated. Vectors are in object space with the instance's scale applied, so textures move with
/// the shape but lengths are in world units.
#[derive(Clone, Copy, Default)]
pub struct TextureLookup {
    pub point: Vec3,
    /// The unit shading normal, on the front side.
    pub normal: Vec3,
    pub uv: [f32; 2],
    /// `[dp/du, dp/dv]`, or the mesh's own tangent and bitangent, scaled to span the same area.
    pub tangents: [Vec3; 2],
    /// Width of the ray cone's footprint. 0 selects the finest mip level.
    pub footprint: f32,
    /// Uniform random number that picks between the two nearest mip levels.
    pub u_level: f32,
}

#[derive(Clone, Copy, PartialEq)]
pub enum MapUsage {
    Color,
    /// The result is an offset to add to the shading normal, from a tangent-space normal map.
    Normal,
    /// The same offset, from the gradient of a height map.
    Bump,
}

#[derive(Clone, Copy, PartialEq)]
enum Mapping {
    Uv,
    Triplanar,
    /// A pattern, which is read at the point.
    Solid,
}

/// The slopes that a normal map's texel encodes, to the image's right and up.
#[inline(always)]
pub(crate) fn normal_map_slopes(value: Vec3) -> [f32; 2] {
    let scale = rcp(max(value.z - 0.5, 0.05));
    [(value.x - 0.5) * scale, (value.y - 0.5) * scale]
}

impl TextureLookup {
    /// The UV and tangents of one triplanar projection, upright and unmirrored when seen from outside.
    #[inline(always)]
    fn triplanar_projection(&self, axis: u32) -> ([f32; 2], [Vec3; 2]) {
        let [x, y, z]: [f32; 3] = self.normal.into();
        let tangents = match axis {
            0 => [vec3(0.0, 0.0, -1f32.copysign(x)), vec3(0.0, 1.0, 0.0)],
            1 => [vec3(1.0, 0.0, 0.0), vec3(0.0, 0.0, -1f32.copysign(y))],
            _ => [vec3(1f32.copysign(z), 0.0, 0.0), vec3(0.0, 1.0, 0.0)],
        };
        ([dot(self.point, tangents[0]), dot(self.point, tangents[1])], tangents)
    }

    /// The unit vector along the part of `tangent` that is perpendicular to the normal, or zero.
    #[inline(always)]
    pub(crate) fn orthonormalize(&self, tangent: Vec3) -> Vec3 {
        let projected = scale_add(self.normal, -dot(tangent, self.normal), tangent);
        projected * rsqrt(max(dot(projected, projected), 1e-30))
    }
}

impl Textures<'_> {
    /// Evaluates any map.
    #[inline(always)]
    pub(crate) fn evaluate(&self, map: &TextureMap, lookup: &TextureLookup, usage: MapUsage) -> Vec3 {
        let texture = self.all.get(map.texture);
        let is_pattern = texture.format.is_pattern();
        let is_triplanar = map.projection == TextureMap::TRIPLANAR && !is_pattern;
        // A CPU gets copies for the usual maps, without the code for the others. A GPU is better off with less code.
        if cfg!(not(target_arch = "nvptx64")) && !is_pattern && !is_triplanar {
            match usage {
                MapUsage::Color => return self.evaluate_as(map, &texture, lookup, MapUsage::Color, Mapping::Uv),
                MapUsage::Normal => return self.evaluate_as(map, &texture, lookup, MapUsage::Normal, Mapping::Uv),
                MapUsage::Bump => {}
            }
        }
        let mapping = match (is_pattern, is_triplanar) {
            (true, _) => Mapping::Solid,
            (false, true) => Mapping::Triplanar,
            (false, false) => Mapping::Uv,
        };
        self.evaluate_as(map, &texture, lookup, usage, mapping)
    }

    /// The loops have dynamic trip counts, so that the texture lookup is inlined only once.
    #[inline(always)]
    fn evaluate_as(
        &self,
        map: &TextureMap,
        texture: &Texture,
        lookup: &TextureLookup,
        usage: MapUsage,
        mapping: Mapping,
    ) -> Vec3 {
        let lookup = &TextureLookup { normal: no_hoist(lookup.normal), ..*lookup };
        let is_pattern = mapping == Mapping::Solid;
        let squares = mul(lookup.normal, lookup.normal);
        let is_triplanar = mapping == Mapping::Triplanar;
        let axis_weight = |square: f32| max(square - 0.2, 0.0) * square;
        let weights = vec3(axis_weight(squares.x), axis_weight(squares.y), axis_weight(squares.z));
        let weights = select(is_triplanar, weights * rcp(3.0 * mean(weights)), vec3(1.0, 0.0, 0.0));
        let axes = u32::from(weights.x > 0.0) | u32::from(weights.y > 0.0) << 1 | u32::from(weights.z > 0.0) << 2;
        let mut sum = splat(0.0);
        for axis in set_bits(axes) {
            let lookup = &TextureLookup { normal: no_hoist(lookup.normal), ..*lookup };
            let (uv, tangents) = match mapping {
                Mapping::Solid => (lookup.uv, {
                    let Mat3([u, v, _]) = Mat3::basis_around(lookup.normal);
                    [u, v]
                }),
                Mapping::Triplanar => lookup.triplanar_projection(axis),
                Mapping::Uv => (lookup.uv, lookup.tangents),
            };
            let mut level = 0;
            if lookup.footprint > 0.0 {
                // Stochastic trilinear filtering: `level = floor(log2(footprint in texels) + u)`.
                let area = cross(tangents[0], tangents[1]);
                let texels = texture.width as f32 * texture.height as f32;
                let footprint_texels = lookup.footprint * lookup.footprint * texels * map.determinant().abs();
                level = floor_index(
                    mad(0.5, log2(footprint_texels * rsqrt(dot(area, area))), lookup.u_level),
                    texture.levels,
                );
            }
            let texel_size = |size: u32| if is_pattern { PATTERN_STEP } else { rcp((size >> level).max(1) as f32) };
            let steps = [texel_size(texture.width), texel_size(texture.height)];
            let [x, y] = map.transform_uv(uv);
            let [mut right, mut up] = [splat(0.0); 2];
            if usage != MapUsage::Color {
                // The image's own axes, by the inverse of the map's transform.
                let sign = 1f32.copysign(map.determinant());
                right = lookup.orthonormalize(scale_add(tangents[0], map.scale[1], tangents[1] * -map.shear[1])) * sign;
                up = lookup.orthonormalize(scale_add(tangents[1], map.scale[0], tangents[0] * -map.shear[0])) * sign;
            }
            // Bump mapping takes forward differences, from three taps: here, one step right and one step up.
            for tap in set_bits(if usage == MapUsage::Bump { 0b111 } else { 1 }) {
                let dx = if tap == 1 { steps[0] } else { 0.0 };
                let dy = if tap == 2 { steps[1] } else { 0.0 };
                let value = if is_pattern {
                    Pattern::color_at(texture, scale_add(right, dx, scale_add(up, dy, lookup.point * map.scale[0])))
                } else {
                    self.bilinear(map, texture, level, [x + dx, y - dy])
                };
                let contribution = match usage {
                    MapUsage::Color => value,
                    MapUsage::Normal => {
                        let [x, y] = normal_map_slopes(value);
                        scale_add(right, x, up * y)
                    }
                    MapUsage::Bump => {
                        let sign = |offset_tap: u32| f32::from(tap == 0) - f32::from(tap == offset_tap);
                        scale_add(right, div(sign(1), steps[0]), up * div(sign(2), steps[1]))
                            * component(value, map.channel.into())
                    }
                };
                sum = scale_add(contribution, component(weights, axis), sum);
            }
        }
        sum
    }
}
