use super::LightSample;
use crate::math::*;
use crate::query::Primitive;
use crate::scene::Scene;
use crate::{surface, warp};
use tandem_bvh::Hit;

/// A glowing triangle, in the world.
#[derive(Clone, Copy, Debug, PartialEq)]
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

impl TriangleLight {
    #[inline(always)]
    pub(super) fn pdf(&self, distance: f32, cos: f32) -> f32 {
        div(distance * distance, self.area * cos.abs())
    }

    #[inline(always)]
    pub(super) fn sample(&self, scene: &Scene, from: Vec3, u: [f32; 2]) -> Option<LightSample> {
        let [u, v] = warp::triangle(u);
        let point = scale_add(self.edges[0], u, scale_add(self.edges[1], v, self.corner));
        let towards = point - from;
        let height = -dot(towards, self.normal);
        // What lies in the light's own plane, give or take rounding, gets nothing from it.
        if height <= self.margin {
            return None;
        }
        let squared = dot(towards, towards);
        let inverse_distance = rsqrt(squared);
        let cos = height * inverse_distance;
        let hit = Hit { t: 0.0, u, v, triangle: self.triangle, instance: self.instance, is_front: true };
        Some(LightSample {
            direction: towards * inverse_distance,
            end: Some(scale_add(self.normal, self.margin, point)),
            value: self.radiance
                * (surface::opacity(scene, &hit) * cos * self.area * inverse_distance * inverse_distance),
            pdf: self.pdf(squared * inverse_distance, cos),
            primitive: Primitive::of(&hit),
        })
    }
}
