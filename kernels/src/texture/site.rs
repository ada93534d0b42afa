//! Any map at a point of a surface: by UVs, along three axes or in space, at the level that suits a ray's width.

use super::{Map, Pattern, Textures};
use crate::math::*;

/// Of a pattern's scale, over which its slope is measured.
const PATTERN_STEP: f32 = 1.0 / 256.0;

/// A point of a surface. Its space turns and moves with the shape, but has the world's units.
#[derive(Clone, Copy)]
pub struct Site {
    pub point: Vec3,
    /// The unit shading normal, on the front.
    pub normal: Vec3,
    pub uv: [f32; 2],
    /// The change of the point with `u` and with `v`.
    pub tangents: [Vec3; 2],
    /// Of the ray's mark on it. 0 asks for the finest level.
    pub width: f32,
    /// From 0 to 1; picks one of the two levels nearest to that.
    pub dither: f32,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Reading {
    Color,
    /// These two give what to add to the normal, from a tangent-space normal map or from heights.
    Normals,
    Heights,
}

impl Site {
    /// A face of a triplanar map, upright and the right way round from outside.
    #[inline(always)]
    fn along(&self, axis: u32) -> ([f32; 2], [Vec3; 2]) {
        let (x, y, z) = (self.normal.x, self.normal.y, self.normal.z);
        let tangents = match axis {
            0 => [vec3(0.0, 0.0, -1f32.copysign(x)), vec3(0.0, 1.0, 0.0)],
            1 => [vec3(1.0, 0.0, 0.0), vec3(0.0, 0.0, -1f32.copysign(y))],
            _ => [vec3(1f32.copysign(z), 0.0, 0.0), vec3(0.0, 1.0, 0.0)],
        };
        ([dot(self.point, tangents[0]), dot(self.point, tangents[1])], tangents)
    }

    /// A unit vector at right angles to the normal, or zero.
    #[inline(always)]
    fn flatten(&self, tangent: Vec3) -> Vec3 {
        let flat = scale_add(self.normal, -dot(tangent, self.normal), tangent);
        flat * rsqrt(max(dot(flat, flat), 1e-30))
    }
}

impl Textures {
    /// The loops have no fixed length, so that there is one copy of the code that reads a texture.
    #[inline(always)]
    pub(crate) fn read(&self, map: &Map, site: &Site, reading: Reading) -> Vec3 {
        let (texture, site) = (self.all.get(map.texture), &Site { normal: afresh(site.normal), ..*site });
        let (is_pattern, squares) = (texture.format.is_pattern(), times(site.normal, site.normal));
        let is_triplanar = map.is_triplanar != 0 && !is_pattern;
        let excess = |square: f32| max(square - 0.2, 0.0) * square;
        let shares = vec3(excess(squares.x), excess(squares.y), excess(squares.z));
        let shares = choose(is_triplanar, shares * rcp(3.0 * mean(shares)), vec3(1.0, 0.0, 0.0));
        let axes = u32::from(shares.x > 0.0) | u32::from(shares.y > 0.0) << 1 | u32::from(shares.z > 0.0) << 2;
        let mut sum = splat(0.0);
        for axis in bits(axes) {
            let site = &Site { normal: afresh(site.normal), ..*site };
            let (uv, tangents) = match (is_pattern, is_triplanar) {
                (true, _) => (site.uv, {
                    let Rows([u, v, _]) = Rows::basis_around(site.normal);
                    [u, v]
                }),
                (false, true) => site.along(axis),
                (false, false) => (site.uv, site.tangents),
            };
            let mut level = 0;
            if site.width > 0.0 {
                let (area, texels) = (cross(tangents[0], tangents[1]), texture.width as f32 * texture.height as f32);
                let covered = site.width * site.width * texels * (map.scale[0] * map.scale[1]).abs();
                level = whole_below(mad(0.5, log2(covered * rsqrt(dot(area, area))), site.dither), texture.levels);
            }
            let texel = |side: u32| if is_pattern { PATTERN_STEP } else { rcp((side >> level).max(1) as f32) };
            let (steps, [x, y]) = ([texel(texture.width), texel(texture.height)], map.place(uv));
            let [mut right, mut up] = [splat(0.0); 2];
            if reading != Reading::Color {
                right = site.flatten(tangents[0]) * 1f32.copysign(map.scale[0]);
                up = site.flatten(tangents[1]) * 1f32.copysign(map.scale[1]);
            }
            // For heights: here, a step to the right, and a step up.
            for tap in bits(if reading == Reading::Heights { 0b111 } else { 1 }) {
                let (dx, dy) = (if tap == 1 { steps[0] } else { 0.0 }, if tap == 2 { steps[1] } else { 0.0 });
                let value = if is_pattern {
                    Pattern::color_at(&texture, scale_add(right, dx, scale_add(up, dy, site.point * map.scale[0])))
                } else {
                    self.bilinear(map, &texture, level, [x + dx, y - dy])
                };
                let part = match reading {
                    Reading::Color => value,
                    Reading::Normals => {
                        scale_add(right, value.x - 0.5, up * (value.y - 0.5)) * rcp(max(value.z - 0.5, 0.05))
                    }
                    Reading::Heights => {
                        let sign = |own: u32| f32::from(tap == 0) - f32::from(tap == own);
                        scale_add(right, div(sign(1), steps[0]), up * div(sign(2), steps[1]))
                            * part_of(value, map.channel)
                    }
                };
                sum = scale_add(part, part_of(shares, axis), sum);
            }
        }
        sum
    }
}
