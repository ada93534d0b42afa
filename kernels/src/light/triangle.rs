use super::LightSample;
use crate::math::*;
use crate::query::Primitive;
use crate::scene::Scene;
use crate::surface;
use crate::warp::{self, SphericalTriangle};
use tandem_bvh::Hit;

/// A glowing triangle, in the world.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[repr(C)]
pub struct TriangleLight {
    pub corner: Vec3,
    pub edges: [Vec3; 2],
    pub normal: Vec3,
    pub area: f32,
    /// How far in front of it a shadow ray stops.
    pub margin: f32,
    pub radiance: Rgb,
    pub instance: u32,
    pub triangle: u32,
}

/// Below this, sampling by solid angle loses its precision, and has nothing to gain.
const LEAST_SOLID_ANGLE: f32 = 0.01;
/// Over the triangle's size. From lower still, its corners are too nearly opposite for a float.
const LEAST_HEIGHT: f32 = 0.003;

impl TriangleLight {
    /// For its size. From there, points that are spread evenly over its area would differ too much in what they give.
    #[inline(always)]
    pub fn is_near(&self, from: Vec3) -> bool {
        let ([first, second], towards) = (self.edges, self.corner - from);
        let to_middle = scale_add(first + second, 1.0 / 3.0, towards);
        let (size_squared, height) = (dot(first, first) + dot(second, second), dot(towards, self.normal));
        let (lowest, highest) = (LEAST_HEIGHT * LEAST_HEIGHT * size_squared, size_squared / 16.0);
        (lowest <= height * height) & (height * height < highest) & (2.0 * dot(to_middle, to_middle) < size_squared)
    }

    #[inline(always)]
    fn seen_from_near(&self, from: Vec3) -> Option<SphericalTriangle> {
        if !self.is_near(from) {
            return None;
        }
        let ([first, second], towards) = (self.edges, self.corner - from);
        let seen = SphericalTriangle::new([towards, towards + first, towards + second]);
        (seen.solid_angle > LEAST_SOLID_ANGLE).then_some(seen)
    }

    #[inline(always)]
    pub(super) fn pdf(&self, from: Vec3, distance: f32, cos: f32) -> f32 {
        self.seen_from_near(from).map_or(div(distance * distance, self.area * cos.abs()), |seen| rcp(seen.solid_angle))
    }

    /// The weights of the edges at which a ray meets it.
    #[inline(always)]
    fn meet(&self, from: Vec3, direction: Vec3) -> [f32; 2] {
        let ([first, second], offset) = (self.edges, from - self.corner);
        let across = cross(direction, second);
        let scale = rcp(dot(first, across));
        let u = min(max(dot(offset, across) * scale, 0.0), 1.0);
        [u, min(max(dot(direction, cross(offset, first)) * scale, 0.0), 1.0 - u)]
    }

    /// Also gives the weights of the edges.
    #[inline(always)]
    pub(super) fn sample(&self, scene: &Scene, from: Vec3, u: [f32; 2]) -> Option<(LightSample, [f32; 2])> {
        if !self.shines_on(from) {
            return None;
        }
        let (weights @ [u, v], solid_angle) = match self.seen_from_near(from) {
            Some(seen) => (self.meet(from, seen.direction(u)), Some(seen.solid_angle)),
            None => (warp::triangle(u), None),
        };
        let sample = self.sample_at(from, weights, solid_angle);
        let hit = Hit { t: 0.0, u, v, triangle: self.triangle, instance: self.instance, is_front: true };
        Some((LightSample { value: sample.value * surface::opacity(scene, &hit), ..sample }, weights))
    }

    /// What lies in its own plane, give or take rounding, gets nothing from it.
    #[inline(always)]
    fn shines_on(&self, point: Vec3) -> bool {
        dot(point - self.corner, self.normal) > self.margin
    }

    /// The point with these weights of the edges, which was drawn evenly from that solid angle, or else from the area.
    #[inline(always)]
    pub(super) fn sample_at(&self, from: Vec3, [u, v]: [f32; 2], solid_angle: Option<f32>) -> LightSample {
        let point = scale_add(self.edges[0], u, scale_add(self.edges[1], v, self.corner));
        let (towards, height) = (point - from, dot(from - self.corner, self.normal));
        let inverse_distance = rsqrt(dot(towards, towards));
        let by_area = height * inverse_distance * self.area * inverse_distance * inverse_distance;
        let solid_angle = if self.shines_on(from) { solid_angle.unwrap_or(by_area) } else { 0.0 };
        LightSample {
            direction: towards * inverse_distance,
            end: scale_add(self.normal, self.margin, point),
            value: self.radiance * solid_angle,
            pdf: rcp(solid_angle),
            primitive: Primitive { instance: self.instance, triangle: self.triangle },
        }
    }
}
