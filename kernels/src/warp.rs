//! Warps from the unit square to discs, hemispheres, cones and triangles. All keep strata compact.

use crate::math::*;
use core::f32::consts::{FRAC_PI_4, TAU};

/// Uniform on the unit disc, by Shirley and Chiu's concentric map.
#[inline(always)]
pub fn concentric_disc([u, v]: [f32; 2]) -> [f32; 2] {
    let a = mad(u, 2.0, -1.0);
    let b = mad(v, 2.0, -1.0);
    let is_x_major = a.abs() > b.abs();
    let (radius, other) = if is_x_major { (a, b) } else { (b, a) };
    let (sin, cos) = sin_cos_small(FRAC_PI_4 * div(other, max(radius.abs(), f32::MIN_POSITIVE)));
    let major = radius * cos;
    let minor = radius.abs() * sin;
    if is_x_major { [major, minor] } else { [minor, major] }
}

/// Cosine-weighted about +Z: `pdf = cos / pi`.
#[inline(always)]
pub fn cosine_hemisphere(u: [f32; 2]) -> Vec3 {
    let [x, y] = concentric_disc(u);
    vec3(x, y, sqrt(max(1.0 - mad(x, x, y * y), 1e-8)))
}

/// Uniform over the directions with `z >= 1 - height`: `pdf = 1 / (2 pi height)`.
#[inline(always)]
pub fn spherical_cap(u: [f32; 2], height: f32) -> Vec3 {
    let [x, y] = concentric_disc(u);
    let one_minus_cos = mad(x, x, y * y) * height;
    let scale = sqrt(max(height * (2.0 - one_minus_cos), 0.0));
    vec3(x * scale, y * scale, 1.0 - one_minus_cos)
}

/// From -1 to 1, with `pdf = 1 - |x|`.
#[inline(always)]
pub fn tent(u: f32) -> f32 {
    (1.0 - sqrt(max(1.0 - mad(u, 2.0, -1.0).abs(), 0.0))).copysign(u - 0.5)
}

/// Two barycentrics, uniform by area: Heitz, "A Low-Distortion Map Between Triangle and Square" (2019).
#[inline(always)]
pub fn uniform_triangle([u, v]: [f32; 2]) -> [f32; 2] {
    let half = 0.5 * min(u, v);
    [u - half, v - half]
}

/// A triangle projected onto the unit sphere, for solid angle sampling.
#[derive(Clone, Copy)]
pub struct SphericalTriangle {
    vertices: [Vec3; 3],
    /// `|a . (b x c)|`, for the unit vectors to the vertices.
    volume: f32,
    pub solid_angle: f32,
}

impl SphericalTriangle {
    #[inline(always)]
    pub fn new([a, b, c]: [Vec3; 3]) -> Self {
        let a = normalize(a);
        let b = normalize(b);
        let c = normalize(c);
        let volume = dot(a, cross(b, c)).abs();
        Self { vertices: [a, b, c], volume, solid_angle: 2.0 * atan2(volume, 1.0 + dot(a, b) + dot(a + b, c)) }
    }

    /// A direction with `pdf = 1 / solid_angle`. Arvo's method, in the form of Peters, "BRDF Importance Sampling for
    /// Polygonal Lights" (2021).
    #[inline(always)]
    pub fn sample(&self, [u, v]: [f32; 2]) -> Vec3 {
        let [a, b, c] = self.vertices;
        // The vertex `c'` that cuts off the fraction `u` of the area is `a` reflected about `half`.
        let (sin, cos) = sin_cos_turns(u * self.solid_angle * (0.5 / TAU));
        let half = scale_add(a, mad(self.volume, cos, -dot(a + b, c) * sin), c * ((1.0 + dot(a, b)) * sin));
        let c_prime = reflect(a, normalize(half));
        // Sample along the arc from `b` to `c'`.
        let arc_one_minus_cos = 1.0 - dot(b, c_prime);
        let one_minus_cos = v * arc_one_minus_cos;
        let sin_ratio = sqrt(max(div(v * (2.0 - one_minus_cos), 2.0 - arc_one_minus_cos), 0.0));
        scale_add(c_prime, sin_ratio, b * (1.0 - one_minus_cos - sin_ratio * (1.0 - arc_one_minus_cos)))
    }
}
