//! Rays, hits, and the rule that picks the closest hit.

use bytemuck::{Pod, Zeroable};
use tandem_intrinsics::{max, min, rcp};

/// The points `origin + t * direction` for `0 < t < t_max`. The direction need not be normalised.
#[derive(Clone, Copy, Debug, Default, Pod, Zeroable)]
#[repr(C)]
pub struct Ray {
    pub origin: [f32; 3],
    pub direction: [f32; 3],
    pub t_max: f32,
}

/// Direction components are clamped to at least this fraction of the largest, so that a slab test never computes `0 *
/// infinity`.
pub(crate) const MIN_DIRECTION_RATIO: f32 = 1e-12;

impl Ray {
    /// Ends the ray just beyond a known hit, so that a surface coincident with that hit is still found, and replaces
    /// it.
    #[inline(always)]
    pub fn clipped_to(self, hit: Option<Hit>) -> Self {
        Self { t_max: hit.map_or(self.t_max, |hit| hit.t * (1.0 + TIE_TOLERANCE)), ..self }
    }

    #[inline(always)]
    pub(crate) fn inverse_direction(&self) -> [f32; 3] {
        let [x, y, z] = self.direction;
        let min_component = MIN_DIRECTION_RATIO * max_abs_component(self.direction);
        [
            rcp(max(x.abs(), min_component).copysign(x)),
            rcp(max(y.abs(), min_component).copysign(y)),
            rcp(max(z.abs(), min_component).copysign(z)),
        ]
    }
}

#[inline(always)]
pub(crate) fn max_abs_component([x, y, z]: [f32; 3]) -> f32 {
    max(max(x.abs(), y.abs()), z.abs())
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Hit {
    pub t: f32,
    /// Barycentric weights of the triangle's second and third vertices.
    pub u: f32,
    pub v: f32,
    pub triangle: u32,
    pub instance: u32,
    /// Whether the vertices wind counter-clockwise, seen from the ray's origin.
    pub is_front: bool,
}

impl Hit {
    /// A hit on an analytic shape.
    #[inline(always)]
    pub const fn analytic(instance: u32, t: f32) -> Self {
        Self { t, u: 0.0, v: 0.0, triangle: 0, instance, is_front: true }
    }

    /// Whether this hit is closer than `t` by more than the tie tolerance.
    #[inline(always)]
    pub(crate) fn is_before(&self, t: f32) -> bool {
        self.t < t * (1.0 - TIE_TOLERANCE)
    }

    /// Breaks a tie between coincident hits: a front face beats a back face, then the later primitive wins. So the
    /// result does not depend on traversal order, and a face that is modelled once per side works.
    #[inline(always)]
    pub(crate) fn wins_tie(&self, other: &Self) -> bool {
        (self.is_front, self.instance, self.triangle) > (other.is_front, other.instance, other.triangle)
    }

    /// The ray's new `t_max` once this is its closest hit. It leaves room for ties.
    #[inline(always)]
    pub(crate) fn clip_t_max(&self, t_max: f32) -> f32 {
        min(self.t * (1.0 + TIE_TOLERANCE), t_max)
    }
}

/// Hits whose distances differ by less than this relative amount are treated as coincident.
pub const TIE_TOLERANCE: f32 = 8.0 * f32::EPSILON;

/// The closest hit so far.
pub struct ClosestHit {
    hit: Hit,
    /// No hit beyond this can win.
    pub t_max: f32,
}

impl ClosestHit {
    #[inline(always)]
    pub const fn new(t_max: f32) -> Self {
        Self { hit: Hit::analytic(0, f32::INFINITY), t_max }
    }

    #[inline(always)]
    pub fn is_beaten_by(&self, hit: &Hit) -> bool {
        hit.is_before(self.hit.t) || (hit.t < self.t_max && hit.wins_tie(&self.hit))
    }

    #[inline(always)]
    pub fn set(&mut self, hit: Hit) {
        self.hit = hit;
        self.t_max = hit.clip_t_max(self.t_max);
    }

    #[inline(always)]
    pub fn update(&mut self, hit: Hit) {
        if self.is_beaten_by(&hit) {
            self.set(hit);
        }
    }

    #[inline(always)]
    pub fn hit(&self) -> Option<Hit> {
        (self.hit.t < f32::INFINITY).then_some(self.hit)
    }
}
