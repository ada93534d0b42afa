//! The ray-triangle test of Woop, Benthin and Wald, "Watertight Ray/Triangle Intersection" (2013).

use crate::{Hit, Ray};
use tandem_intrinsics::{mad, max, min, rcp};

pub type Corners = [[f32; 3]; 3];

/// The map that turns a ray into the Z axis. A corner lands on the same point for every triangle that shares it,
/// so no ray passes between them.
#[derive(Clone, Copy, Default)]
pub struct Shear {
    /// The direction's largest axis, which becomes Z.
    axis: u32,
    origin: [f32; 3],
    factors: [f32; 3],
}

impl Shear {
    #[inline(always)]
    pub fn new(ray: &Ray) -> Self {
        let [x, y, z] = ray.direction;
        let (x, y, z) = (x.abs(), y.abs(), z.abs());
        let axis = if z >= max(x, y) { 2 } else { u32::from(y > x) };
        let [x, y, z] = reorder(ray.direction, axis);
        let scale = rcp(z);
        Self { axis, origin: ray.origin, factors: [-x * scale, -y * scale, scale] }
    }

    #[inline(always)]
    fn apply(&self, corner: [f32; 3]) -> [f32; 3] {
        let from_origin = |axis: usize| corner[axis] - self.origin[axis];
        let [x, y, z] = reorder([from_origin(0), from_origin(1), from_origin(2)], self.axis);
        [mad(self.factors[0], z, x), mad(self.factors[1], z, y), z]
    }

    /// A hit on either side. Its `triangle` and `instance` are left for the caller to fill in.
    #[inline(always)]
    pub fn intersect(&self, corners: Corners, far: f32) -> Option<Hit> {
        let (a, b, c) = (self.apply(corners[0]), self.apply(corners[1]), self.apply(corners[2]));
        // Never fused: rounding both products alike is what gives an edge opposite signs for its two triangles.
        let w = c[0] * b[1] - c[1] * b[0];
        let u = a[0] * c[1] - a[1] * c[0];
        let v = b[0] * a[1] - b[1] * a[0];
        let is_inside = (min(min(u, v), w) >= 0.0) | (max(max(u, v), w) <= 0.0);
        let scale = rcp(w + u + v);
        let t = mad(w, a[2], mad(u, b[2], v * c[2])) * scale * self.factors[2];
        let is_front = (scale > 0.0) == (self.factors[2] > 0.0);
        let hit = Hit { t, u: u * scale, v: v * scale, triangle: 0, instance: 0, is_front };
        (is_inside & (t > 0.0) & (t < far)).then_some(hit)
    }
}

/// Rotates the axes until `last` is the third. Selects keep a GPU's values in registers; an index would not.
#[inline(always)]
fn reorder([x, y, z]: [f32; 3], last: u32) -> [f32; 3] {
    let pick = |first, second, third| {
        core::hint::select_unpredictable(last == 0, first, core::hint::select_unpredictable(last == 1, second, third))
    };
    [pick(y, z, x), pick(z, x, y), pick(x, y, z)]
}
