//! Maps from the unit square that keep its strata compact.

use crate::math::*;
use core::f32::consts::{FRAC_PI_4, TAU};

/// Shirley and Chiu's concentric map.
#[inline(always)]
pub fn disc([u, v]: [f32; 2]) -> [f32; 2] {
    let (a, b) = (mad(u, 2.0, -1.0), mad(v, 2.0, -1.0));
    let wide = a.abs() > b.abs();
    let (radius, other) = if wide { (a, b) } else { (b, a) };
    let (sin, cos) = sin_cos_small(FRAC_PI_4 * div(other, max(radius.abs(), f32::MIN_POSITIVE)));
    let (major, minor) = (radius * cos, radius.abs() * sin);
    if wide { [major, minor] } else { [minor, major] }
}

#[inline(always)]
pub fn cosine_hemisphere(u: [f32; 2]) -> Vec3 {
    let [x, y] = disc(u);
    vec3(x, y, sqrt(max(1.0 - mad(x, x, y * y), 1e-8)))
}

/// Uniform over the directions whose Z is at least `1 - height`.
#[inline(always)]
pub fn spherical_cap(u: [f32; 2], height: f32) -> Vec3 {
    let [x, y] = disc(u);
    let drop = mad(x, x, y * y) * height;
    let scale = sqrt(max(height * (2.0 - drop), 0.0));
    vec3(x * scale, y * scale, 1.0 - drop)
}

/// Two barycentric weights: Heitz, "A Low-Distortion Map Between Triangle and Square" (2019).
#[inline(always)]
pub fn triangle([u, v]: [f32; 2]) -> [f32; 2] {
    let half = 0.5 * min(u, v);
    [u - half, v - half]
}

/// A triangle as the directions towards it.
#[derive(Clone, Copy)]
pub struct SphericalTriangle {
    corners: [Vec3; 3],
    /// Of the parallelepiped that they span.
    volume: f32,
    pub solid_angle: f32,
}

impl SphericalTriangle {
    #[inline(always)]
    pub fn new([a, b, c]: [Vec3; 3]) -> Self {
        let (a, b, c) = (normalize(a), normalize(b), normalize(c));
        let volume = dot(a, cross(b, c)).abs();
        Self { corners: [a, b, c], volume, solid_angle: 2.0 * atan2(volume, 1.0 + dot(a, b) + dot(a + b, c)) }
    }

    /// Uniform over it. Arvo's method, in the form of Peters, "BRDF Importance Sampling for Polygonal Lights" (2021).
    #[inline(always)]
    pub fn direction(&self, [u, v]: [f32; 2]) -> Vec3 {
        let [a, b, c] = self.corners;
        // The corner that cuts off the share `u` is the mirror image of `a` in this.
        let (sin, cos) = sin_cos_turns(u * self.solid_angle * (0.5 / TAU));
        let half = scale_add(a, mad(self.volume, cos, -dot(a + b, c) * sin), c * ((1.0 + dot(a, b)) * sin));
        let corner = reflect(a, normalize(half));
        let whole_drop = 1.0 - dot(b, corner);
        let drop = v * whole_drop;
        let sideways = sqrt(max(div(v * (2.0 - drop), 2.0 - whole_drop), 0.0));
        scale_add(corner, sideways, b * (1.0 - drop - sideways * (1.0 - whole_drop)))
    }
}
