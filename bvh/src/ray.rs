use tandem_intrinsics::{max, rcp};

/// The points `origin + t * direction` for `0 < t < far`. The direction need not be a unit vector.
#[derive(Clone, Copy, Debug)]
pub struct Ray {
    pub origin: [f32; 3],
    pub direction: [f32; 3],
    pub far: f32,
}

impl Ray {
    /// One over the direction, with zeros nudged so that a slab test never meets `0 * infinity`.
    #[inline(always)]
    pub(crate) fn inverse_direction(&self) -> [f32; 3] {
        let [x, y, z] = self.direction;
        let least = 1e-12 * largest_magnitude(self.direction);
        [
            rcp(max(x.abs(), least).copysign(x)),
            rcp(max(y.abs(), least).copysign(y)),
            rcp(max(z.abs(), least).copysign(z)),
        ]
    }
}

#[inline(always)]
pub(crate) fn largest_magnitude([x, y, z]: [f32; 3]) -> f32 {
    max(max(x.abs(), y.abs()), z.abs())
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Hit {
    pub t: f32,
    /// The weights of the triangle's second and third corners.
    pub u: f32,
    pub v: f32,
    pub triangle: u32,
    pub instance: u32,
}

impl Hit {
    /// A hit on an exact shape.
    #[inline(always)]
    pub fn on_surface(instance: u32, t: f32) -> Self {
        Self { t, u: 0.0, v: 0.0, triangle: 0, instance }
    }
}
