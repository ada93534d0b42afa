//! Emissive triangles, sampled by area, by solid angle from close up, or by their texture.

use super::{EmissionMap, LightSample};
use crate::instance::PrimitiveId;
use crate::math::*;
use crate::warp::{self, SphericalTriangle};
use bytemuck::{Pod, Zeroable};
use tandem_bvh::Hit;

/// An emissive triangle, in world space.
#[derive(Clone, Copy, Debug, Default, PartialEq, Pod, Zeroable)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[repr(C)]
pub struct TriangleLight {
    pub corner: Vec3,
    pub edges: [Vec3; 2],
    pub normal: Vec3,
    pub area: f32,
    /// Shadow rays end this far in front of the triangle.
    pub ray_offset: f32,
    pub radiance: Rgb,
    pub instance: u32,
    pub triangle: u32,
}

/// Below this, solid angle sampling loses precision and gains nothing.
const MIN_SOLID_ANGLE: f32 = 0.01;
/// Min height above the triangle for solid angle sampling, relative to its size. From lower down, the directions to its
/// vertices are too nearly opposite for float precision.
const MIN_RELATIVE_HEIGHT: f32 = 0.003;

impl TriangleLight {
    /// Whether `from` is close enough, relative to the triangle's size, that area sampling would have a high variance.
    #[inline(always)]
    pub fn is_near(&self, from: Vec3) -> bool {
        let [edge1, edge2] = self.edges;
        let to_corner = self.corner - from;
        let to_centroid = scale_add(edge1 + edge2, 1.0 / 3.0, to_corner);
        let size_squared = dot(edge1, edge1) + dot(edge2, edge2);
        let height = dot(to_corner, self.normal);
        let min_height2 = MIN_RELATIVE_HEIGHT * MIN_RELATIVE_HEIGHT * size_squared;
        let max_height2 = size_squared / 16.0;
        (min_height2 <= height * height)
            & (height * height < max_height2)
            & (2.0 * dot(to_centroid, to_centroid) < size_squared)
    }

    /// The triangle's projection around `from`, if it is to be sampled by solid angle.
    #[inline(always)]
    fn spherical_triangle(&self, from: Vec3) -> Option<SphericalTriangle> {
        if !self.is_near(from) {
            return None;
        }
        let [edge1, edge2] = self.edges;
        let to_corner = self.corner - from;
        let spherical = SphericalTriangle::new([to_corner, to_corner + edge1, to_corner + edge2]);
        (spherical.solid_angle > MIN_SOLID_ANGLE).then_some(spherical)
    }

    /// The solid angle pdf: `1 / solid_angle` from close up, or else `distance^2 / (area |cos|)`, times the texture's
    /// relative pdf if it has one.
    #[inline(always)]
    pub(super) fn pdf(&self, from: Vec3, hit: &Hit, cos: f32, map: Option<EmissionMap>) -> f32 {
        let area_pdf = div(hit.t * hit.t, self.area * cos.abs());
        match map {
            Some(map) => area_pdf * map.relative_pdf([hit.u, hit.v]),
            None => self.spherical_triangle(from).map_or(area_pdf, |spherical| rcp(spherical.solid_angle)),
        }
    }

    /// The barycentrics where a ray crosses the triangle's plane (Möller-Trumbore), clamped to the triangle.
    #[inline(always)]
    fn barycentrics(&self, from: Vec3, direction: Vec3) -> [f32; 2] {
        let [edge1, edge2] = self.edges;
        let offset = from - self.corner;
        let p_vector = cross(direction, edge2);
        let scale = rcp(dot(edge1, p_vector));
        let u = min(max(dot(offset, p_vector) * scale, 0.0), 1.0);
        [u, min(max(dot(direction, cross(offset, edge1)) * scale, 0.0), 1.0 - u)]
    }

    /// Returns the sample, scaled by the opacity at that point, and its barycentrics.
    #[inline(always)]
    pub(crate) fn sample(
        &self,
        from: Vec3,
        u: [f32; 2],
        map: Option<EmissionMap>,
        opacity: impl FnOnce(&Hit) -> f32,
    ) -> Option<(LightSample, [f32; 2])> {
        if !self.is_in_front(from) {
            return None;
        }
        let mut barycentrics = warp::uniform_triangle(u);
        let mut solid_angle = None;
        let mut relative_pdf = 1.0;
        if let Some(map) = map {
            (barycentrics, relative_pdf) = map.sample(u);
        } else if let Some(spherical) = self.spherical_triangle(from) {
            barycentrics = self.barycentrics(from, spherical.sample(u));
            solid_angle = Some(spherical.solid_angle);
        }
        let sample = self.sample_at(from, barycentrics, solid_angle);
        let [u, v] = barycentrics;
        let hit = Hit { t: 0.0, u, v, triangle: self.triangle, instance: self.instance, is_front: true };
        let weight = opacity(&hit) * if map.is_some() { rcp(relative_pdf) } else { 1.0 };
        Some((LightSample { value: sample.value * weight, pdf: sample.pdf * relative_pdf, ..sample }, barycentrics))
    }

    /// Whether `point` is on the emitting side. Points in the triangle's plane, to within rounding, get no light.
    #[inline(always)]
    fn is_in_front(&self, point: Vec3) -> bool {
        dot(point - self.corner, self.normal) > self.ray_offset
    }

    /// The light sample at the given barycentrics, which were drawn uniformly over `solid_angle` or, if that is `None`,
    /// by area.
    #[inline(always)]
    pub(crate) fn sample_at(&self, from: Vec3, [u, v]: [f32; 2], solid_angle: Option<f32>) -> LightSample {
        let point = scale_add(self.edges[0], u, scale_add(self.edges[1], v, self.corner));
        let to_light = point - from;
        let height = dot(from - self.corner, self.normal);
        let inverse_distance = rsqrt(dot(to_light, to_light));
        let inv_area_pdf = height * inverse_distance * self.area * inverse_distance * inverse_distance;
        let solid_angle = if self.is_in_front(from) { solid_angle.unwrap_or(inv_area_pdf) } else { 0.0 };
        LightSample {
            direction: to_light * inverse_distance,
            end: scale_add(self.normal, self.ray_offset, point),
            value: self.radiance * solid_angle,
            pdf: rcp(solid_angle),
            primitive: PrimitiveId { instance: self.instance, triangle: self.triangle },
        }
    }
}
