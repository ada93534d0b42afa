use tandem_intrinsics::{max, min, rcp};

/// The points `origin + t * direction` for `0 < t < far`. The direction need not be a unit vector.
#[derive(Clone, Copy, Debug, Default)]
#[repr(C)]
pub struct Ray {
    pub origin: [f32; 3],
    pub direction: [f32; 3],
    pub t_max: f32,
}

/// A direction's parts are nudged up to this share of the largest, so that a slab test never meets `0 * infinity`.
pub(crate) const MIN_DIRECTION_RATIO: f32 = 1e-12;

impl Ray {
    /// Ends it just beyond a hit that is known, so that what lies on that surface hides it.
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
    /// The weights of the triangle's second and third corners.
    pub u: f32,
    pub v: f32,
    pub triangle: u32,
    pub instance: u32,
    /// Whether the triangle's corners run counter-clockwise, seen from the ray's origin.
    pub is_front: bool,
}

impl Hit {
    /// A hit on an exact shape.
    #[inline(always)]
    pub const fn analytic(instance: u32, t: f32) -> Self {
        Self { t, u: 0.0, v: 0.0, triangle: 0, instance, is_front: true }
    }

    /// Rather than coinciding with a hit at that distance, or lying beyond it.
    #[inline(always)]
    pub(crate) fn is_before(&self, t: f32) -> bool {
        self.t < t * (1.0 - TIE_TOLERANCE)
    }

    /// Of hits that coincide, a front beats a back and then the later primitive wins, so that the order in which a
    /// tree finds them does not show, and a face that is modelled once for each side works.
    #[inline(always)]
    pub(crate) fn wins_tie(&self, other: &Self) -> bool {
        (self.is_front, self.instance, self.triangle) > (other.is_front, other.instance, other.triangle)
    }

    /// What is left of a ray that ended at `far`, once this is its best hit.
    #[inline(always)]
    pub(crate) fn clip_t_max(&self, t_max: f32) -> f32 {
        min(self.t * (1.0 + TIE_TOLERANCE), t_max)
    }
}

/// Hits whose distances differ by less than this share are taken to coincide.
pub const TIE_TOLERANCE: f32 = 8.0 * f32::EPSILON;

/// The best hit so far.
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
        (self.hit, self.t_max) = (hit, hit.clip_t_max(self.t_max));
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
