//! A glowing torus, sampled by its two angles, since a cone around a thin one would be nearly all hole.

use crate::figure::{Line, Meeting, Solid};
use crate::math::*;
use core::f32::consts::TAU;

/// Of the tube's radius: what is no further than this before a point does not hide it.
const OWN_SURFACE: f32 = 0.05;

/// In the torus's space: the solid angle that a sample at that point stands for, if it is seen along the unit `direction`.
#[inline(always)]
pub fn solid_angle(tube: f32, point: Vec3, normal: Vec3, direction: Vec3, distance: f32) -> f32 {
    let area = TAU * TAU * tube * sqrt(mad(point.x, point.x, point.z * point.z));
    div(area * dot(normal, direction).abs(), distance * distance)
}

/// In its space: a unit direction, what that meets, and its solid angle. A point that the torus hides gives nothing.
#[inline(always)]
pub fn sample(solid: Solid, tube: f32, origin: Vec3, u: [f32; 2]) -> Option<(Vec3, Meeting, f32)> {
    let ((sin, cos), (up, out)) = (sin_cos_turns(u[0]), sin_cos_turns(u[1]));
    let normal = vec3(out * cos, up, out * sin);
    let point = scale_add(normal, tube, vec3(cos, 0.0, sin) * (1.0 - tube));
    let t = sqrt(dot(point - origin, point - origin));
    let direction = (point - origin) * rcp(t);
    let before = Line { origin, direction, near: 0.0, far: mad(tube, -OWN_SURFACE, t) };
    (dot(normal, direction) < 0.0 && solid.meet(before).is_none())
        .then(|| (direction, Meeting { t, normal, material: 0 }, solid_angle(tube, point, normal, direction, t)))
}
