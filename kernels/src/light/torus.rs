//! Torus lights, sampled uniformly in their two angles: a cone around a thin torus would mostly sample the hole.

use crate::math::*;
use crate::procedural::{RaySegment, ShapeHit, Solid};
use core::f32::consts::TAU;

/// The self-occlusion test stops this fraction of the minor radius short of the sampled point.
const SELF_HIT_EPSILON: f32 = 0.05;

/// `1 / pdf` with respect to solid angle, in object space, of a point seen along the unit `direction`: `4 pi^2 r rho
/// |cos| / distance^2`, where `r` is the minor radius and `rho` the point's distance from the axis.
#[inline(always)]
pub fn solid_angle(minor_radius: f32, point: Vec3, normal: Vec3, direction: Vec3, distance: f32) -> f32 {
    let inv_area_pdf = TAU * TAU * minor_radius * sqrt(mad(point.x, point.x, point.z * point.z));
    div(inv_area_pdf * dot(normal, direction).abs(), distance * distance)
}

/// Samples a point, in object space. Returns the unit direction to it, the hit and `1 / pdf`, or `None` if the torus
/// itself hides the point.
#[inline(always)]
pub fn sample(solid: Solid, minor_radius: f32, origin: Vec3, u: [f32; 2]) -> Option<(Vec3, ShapeHit, f32)> {
    let (sin, cos) = sin_cos_turns(u[0]);
    let (sin_minor, cos_minor) = sin_cos_turns(u[1]);
    let normal = vec3(cos_minor * cos, sin_minor, cos_minor * sin);
    let point = scale_add(normal, minor_radius, vec3(cos, 0.0, sin) * (1.0 - minor_radius));
    let t = sqrt(dot(point - origin, point - origin));
    let direction = (point - origin) * rcp(t);
    let occlusion_ray = RaySegment { origin, direction, t_min: 0.0, t_max: mad(minor_radius, -SELF_HIT_EPSILON, t) };
    (dot(normal, direction) < 0.0 && solid.intersect(occlusion_ray).is_none()).then(|| {
        (direction, ShapeHit { t, normal, material: 0 }, solid_angle(minor_radius, point, normal, direction, t))
    })
}
