//! Ray intersection and UV mapping for the unit sphere.

use crate::math::*;
use core::f32::consts::{FRAC_1_PI, TAU};
use tandem_bvh::Ray;

#[inline(always)]
pub fn intersect(ray: &Ray) -> Option<f32> {
    intersect_after(ray, 0.0)
}

/// The first hit beyond `t_min`, in the form that stays accurate for a small, distant sphere: Haines et al., "Precision
/// Improvements for Ray/Sphere Intersection" (2019).
#[inline(always)]
pub fn intersect_after(ray: &Ray, t_min: f32) -> Option<f32> {
    let origin = Vec3::from(ray.origin);
    let direction = Vec3::from(ray.direction);
    let a = dot(direction, direction);
    let b = -dot(origin, direction);
    let inverse_a = rcp(a);
    let closest_point = scale_add(direction, b * inverse_a, origin);
    let discriminant = 1.0 - dot(closest_point, closest_point);
    if discriminant < 0.0 {
        return None;
    }
    let q = b + sqrt(a * discriminant).copysign(b);
    let t0 = div(dot(origin, origin) - 1.0, q);
    let t1 = q * inverse_a;
    let t = if min(t0, t1) > t_min { min(t0, t1) } else { max(t0, t1) };
    (t > t_min && t < ray.t_max).then_some(t)
}

/// Longitude and latitude, with the middle of the texture at +Z.
#[inline(always)]
pub fn uv(point: Vec3) -> [f32; 2] {
    let latitude = atan2(point.y, sqrt(mad(point.x, point.x, point.z * point.z)));
    [mad(atan2(point.x, point.z), 1.0 / TAU, 0.5), mad(latitude, FRAC_1_PI, 0.5)]
}
