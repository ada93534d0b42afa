//! The ray-triangle test of Woop, Benthin and Wald, "Watertight Ray/Triangle Intersection" (2013).

use crate::{Hit, Ray};
use tandem_intrinsics::{mad, max, min, rcp};

pub type TriangleVertices = [[f32; 3]; 3];

/// The transform that maps a ray onto the Z axis. A vertex maps to the same point for every triangle that shares it, so
/// no ray passes between them.
#[derive(Clone, Copy, Default)]
pub struct Shear {
    /// The direction's dominant axis, which becomes Z.
    axis: u32,
    origin: [f32; 3],
    factors: [f32; 3],
}

impl Shear {
    #[inline(always)]
    pub fn new(ray: &Ray) -> Self {
        let x = ray.direction[0].abs();
        let y = ray.direction[1].abs();
        let z = ray.direction[2].abs();
        let axis = if z >= max(x, y) { 2 } else { u32::from(y > x) };
        let [x, y, z] = permute(ray.direction, axis);
        let scale = rcp(z);
        Self { axis, origin: ray.origin, factors: [-x * scale, -y * scale, scale] }
    }

    #[inline(always)]
    fn apply(&self, vertex: [f32; 3]) -> [f32; 3] {
        let from_origin = |axis: usize| vertex[axis] - self.origin[axis];
        let [x, y, z] = permute([from_origin(0), from_origin(1), from_origin(2)], self.axis);
        [mad(self.factors[0], z, x), mad(self.factors[1], z, y), z]
    }

    /// Intersects both faces. The caller fills in the hit's `triangle` and `instance`.
    #[inline(always)]
    pub fn intersect(&self, vertices: TriangleVertices, t_max: f32) -> Option<Hit> {
        let (hit, is_inside) = self.intersect_plane(vertices);
        (is_inside & (hit.t > 0.0) & (hit.t < t_max)).then_some(hit)
    }

    /// Like [`Self::intersect`], for a triangle that ray-tracing hardware has hit. The hardware decides on edges: if
    /// this test overruled it, a ray could miss the triangles on both sides.
    #[inline(always)]
    pub fn refine(&self, vertices: TriangleVertices, t_max: f32) -> Option<Hit> {
        let (hit, _) = self.intersect_plane(vertices);
        let u = min(max(hit.u, 0.0), 1.0);
        let v = min(max(hit.v, 0.0), 1.0 - u);
        ((hit.t > 0.0) & (hit.t < t_max)).then_some(Hit { u, v, ..hit })
    }

    /// The hit on the triangle's plane, and whether it is inside the triangle.
    #[inline(always)]
    fn intersect_plane(&self, vertices: TriangleVertices) -> (Hit, bool) {
        let a = self.apply(vertices[0]);
        let b = self.apply(vertices[1]);
        let c = self.apply(vertices[2]);
        // No FMA here: rounding both products alike gives a shared edge exactly opposite signs in its two triangles.
        let w = c[0] * b[1] - c[1] * b[0];
        let u = a[0] * c[1] - a[1] * c[0];
        let v = b[0] * a[1] - b[1] * a[0];
        let is_inside = (min(min(u, v), w) >= 0.0) | (max(max(u, v), w) <= 0.0);
        let inv_det = rcp(w + u + v);
        let t = mad(w, a[2], mad(u, b[2], v * c[2])) * inv_det * self.factors[2];
        let is_front = (inv_det > 0.0) == (self.factors[2] > 0.0);
        (Hit { t, u: u * inv_det, v: v * inv_det, triangle: 0, instance: 0, is_front }, is_inside)
    }
}

/// Rotates the axes so that `z_axis` comes last. Selects keep the values in GPU registers; indexing would not.
#[inline(always)]
fn permute([x, y, z]: [f32; 3], z_axis: u32) -> [f32; 3] {
    let select = |first, second, third| {
        core::hint::select_unpredictable(
            z_axis == 0,
            first,
            core::hint::select_unpredictable(z_axis == 1, second, third),
        )
    };
    [select(y, z, x), select(z, x, y), select(x, y, z)]
}
