//! A packet of rays in SoA layout, and its tests against boxes and triangles. A *group* is as many rays as fill a vector.

use super::frustum::Frustum;
use super::vector::Vector;
use super::{Simd, Triangle4, set_bits};
use crate::host::aabb::{Aabb, RELATIVE_ERROR};
use crate::ray::{MIN_DIRECTION_RATIO, max_abs_component};
use crate::{Hit, Ray, TIE_TOLERANCE};
use tandem_intrinsics::max;

pub const PACKET_SIZE: usize = 64;
/// Fewer rays than this are faster to trace singly.
const MIN_RAYS: usize = 12;
/// Max difference between a packet's directions on any axis, relative to the largest component.
const MAX_SPREAD: f32 = 0.5;
/// Set in the rank of a hit on a front face.
const FRONT_RANK: u32 = 1 << 30;

/// A value for each ray.
#[derive(Clone, Copy)]
#[repr(align(64))]
struct Column([f32; PACKET_SIZE]);

impl Column {
    const ZERO: Self = Self([0.0; PACKET_SIZE]);

    /// The group that starts at ray `first`.
    #[inline(always)]
    fn load<S: Simd>(&self, simd: S, first: usize) -> S::Vector {
        simd.load(&self.0[first.min(PACKET_SIZE - S::LANES)..])
    }

    #[inline(always)]
    fn store<S: Simd>(&mut self, first: usize, values: S::Vector) {
        values.store(&mut self.0[first.min(PACKET_SIZE - S::LANES)..]);
    }

    #[inline(always)]
    fn max<S: Simd>(&self, simd: S) -> f32 {
        let mut high = self.load(simd, 0);
        for first in groups::<S>() {
            high = high.max(self.load(simd, first));
        }
        -(simd.splat(0.0) - high).min_lane()
    }

    /// Gives the inactive rays the value of an active one, and returns the range. It is NaN unless all are finite.
    #[inline(always)]
    fn fill_inactive<S: Simd>(&mut self, simd: S, active: u64) -> [f32; 2] {
        let filler = simd.splat(self.0[active.trailing_zeros() as usize % PACKET_SIZE]);
        let mut low = filler;
        let mut sum = simd.splat(0.0);
        for first in groups::<S>() {
            let values = S::Vector::select((active >> first) as u32, self.load(simd, first), filler);
            self.store::<S>(first, values);
            low = low.min(values);
            sum = values.mad(simd.splat(0.0), sum);
        }
        // Each value times 0 is 0 if it is finite, and NaN if not.
        let is_finite = sum.le(simd.splat(0.0)).count_ones() as usize == S::LANES;
        if is_finite { [low.min_lane(), self.max(simd)] } else { [f32::NAN; 2] }
    }
}

/// The first ray of each group.
#[inline(always)]
fn groups<S: Simd>() -> impl Iterator<Item = usize> {
    (0..PACKET_SIZE / S::LANES).map(|group| group * S::LANES)
}

/// A cheap coherence test, from the number of rays and the directions of the first and last.
#[inline(always)]
pub fn may_be_coherent(count: usize, first: &Ray, last: &Ray) -> bool {
    let max_difference = MAX_SPREAD * max_abs_component(first.direction);
    count >= MIN_RAYS && (0..3).all(|axis| (first.direction[axis] - last.direction[axis]).abs() <= max_difference)
}

pub struct RayPacket {
    origin: [Column; 3],
    direction: [Column; 3],
    inv_direction: [Column; 3],
    /// It is negative for an inactive ray.
    t_max: Column,
    /// The closest hit so far. The bits of its rank are its triangle and [`FRONT_RANK`], so the higher rank wins a tie.
    t: Column,
    u: Column,
    v: Column,
    rank: Column,
    pub frustum: Frustum,
    /// Bound on the rounding error of a box test.
    margin: f32,
    /// The axis permutation of a [`Shear`](crate::Shear), shared by all the rays.
    axes: [usize; 3],
}

impl RayPacket {
    #[inline(always)]
    pub fn new() -> Self {
        Self {
            origin: [Column::ZERO; 3],
            direction: [Column::ZERO; 3],
            inv_direction: [Column::ZERO; 3],
            t_max: Column::ZERO,
            t: Column::ZERO,
            u: Column::ZERO,
            v: Column::ZERO,
            rank: Column::ZERO,
            frustum: Frustum::default(),
            margin: 0.0,
            axes: [0; 3],
        }
    }

    #[inline(always)]
    pub fn set_ray(&mut self, index: usize, ray: &Ray) {
        for axis in 0..3 {
            self.origin[axis].0[index] = ray.origin[axis];
            self.direction[axis].0[index] = ray.direction[axis];
        }
        self.t_max.0[index] = ray.t_max;
    }

    #[inline(always)]
    pub fn set_t_max(&mut self, index: usize, t_max: f32) {
        self.t_max.0[index] = t_max;
    }

    /// The furthest that any ray still reaches. It is negative once all are done.
    #[inline(always)]
    pub fn reach(&self, simd: impl Simd) -> f32 {
        self.t_max.max(simd)
    }

    /// The hit of a ray for which [`Self::intersect_leaf`] has found one.
    #[inline(always)]
    pub fn hit(&self, index: usize, instance: u32) -> Hit {
        hit_of([self.t.0[index], self.u.0[index], self.v.0[index], self.rank.0[index]], instance)
    }

    /// Readies the `active` rays, which must have been set. Returns `false` if they are too few, incoherent or not finite.
    #[inline(always)]
    pub fn prepare<S: Simd>(&mut self, simd: S, active: u64) -> bool {
        if (active.count_ones() as usize) < MIN_RAYS {
            return false;
        }
        let mut origins = [[0.0; 2]; 3];
        let mut directions = [[0.0; 2]; 3];
        for axis in 0..3 {
            origins[axis] = self.origin[axis].fill_inactive(simd, active);
            directions[axis] = self.direction[axis].fill_inactive(simd, active);
        }
        let middle = directions.map(|[low, high]| 0.5 * low + 0.5 * high);
        let length = max_abs_component(middle);
        let is_coherent = directions.iter().all(|[low, high]| high - low < MAX_SPREAD * length);
        if !is_coherent || origins.iter().any(|[low, _]| low.is_nan()) {
            return false;
        }

        let min_component = MIN_DIRECTION_RATIO * length;
        for first in groups::<S>() {
            for axis in 0..3 {
                let direction = self.direction[axis].load(simd, first);
                let is_negative = direction.lt(simd.splat(0.0));
                let [below, above] =
                    [direction.min(simd.splat(-min_component)), direction.max(simd.splat(min_component))];
                self.inv_direction[axis]
                    .store::<S>(first, simd.splat(1.0) / S::Vector::select(is_negative, below, above));
            }
            let t_max = S::Vector::select((active >> first) as u32, self.t_max.load(simd, first), simd.splat(-1.0));
            self.t_max.store::<S>(first, t_max);
            self.t.store::<S>(first, simd.splat(f32::INFINITY));
        }
        let invert = |component: f32| 1.0 / max(component.abs(), min_component).copysign(component + 0.0);
        self.margin = RELATIVE_ERROR * origins.as_flattened().iter().fold(0.0, |largest, x| max(x.abs(), largest));
        self.frustum = Frustum::new(origins, directions.map(|[low, high]| [invert(low), invert(high)]), self.margin);
        let main_axis = (0..3).find(|&axis| middle[axis].abs() == length).unwrap_or(2);
        self.axes = [(main_axis + 1) % 3, (main_axis + 2) % 3, main_axis];
        true
    }

    /// Returns a bit for each ray that hits the box.
    #[inline(always)]
    pub fn intersect_box<S: Simd>(&self, simd: S, bounds: Aabb) -> u64 {
        let bounds = bounds.expanded(self.margin);
        let mut hits = 0;
        for first in groups::<S>() {
            let mut t_enter = simd.splat(0.0);
            let mut t_exit = self.t_max.load(simd, first);
            for axis in 0..3 {
                let origin = self.origin[axis].load(simd, first);
                let inv_direction = self.inv_direction[axis].load(simd, first);
                let low = (simd.splat(bounds.min[axis]) - origin) * inv_direction;
                let high = (simd.splat(bounds.max[axis]) - origin) * inv_direction;
                t_enter = low.min(high).max(t_enter);
                t_exit = low.max(high).min(t_exit);
            }
            hits |= u64::from(t_enter.le(t_exit)) << first;
        }
        hits
    }

    /// [`Shear::intersect`](crate::Shear::intersect) for the groups that have any of `rays`, without branches. Returns the
    /// mask of the rays that have a new closest hit. With `ANY_HIT`, those are then inactive.
    ///
    /// `filter`, if there is one, takes a ray's index and its hit, whose instance is 0.
    #[inline(always)]
    pub fn intersect_leaf<const ANY_HIT: bool, S: Simd>(
        &mut self,
        simd: S,
        leaf: &Triangle4,
        mut rays: u64,
        filter: Option<impl Fn(usize, Hit) -> bool>,
    ) -> u64 {
        let [x, y, z] = self.axes.map(|axis| axis % 3);
        let zero = simd.splat(0.0);
        let triangles = leaf.len();
        let mut found = 0;
        while rays != 0 {
            let first = rays.trailing_zeros() as usize / S::LANES * S::LANES;
            rays &= !((u64::MAX >> (64 - S::LANES)) << first);
            let scale = self.inv_direction[z].load(simd, first);
            let shear_x = zero - self.direction[x].load(simd, first) * scale;
            let shear_y = zero - self.direction[y].load(simd, first) * scale;
            let origin =
                [self.origin[x].load(simd, first), self.origin[y].load(simd, first), self.origin[z].load(simd, first)];
            let mut t_max = self.t_max.load(simd, first);
            let mut best = [
                self.t.load(simd, first),
                self.u.load(simd, first),
                self.v.load(simd, first),
                self.rank.load(simd, first),
            ];
            for lane in 0..triangles.min(4) {
                let mut vertices = [[zero; 3]; 3];
                for (index, vertex) in vertices.iter_mut().enumerate() {
                    let depth = simd.splat(leaf.coordinates[z][index][lane]) - origin[2];
                    let along_x = simd.splat(leaf.coordinates[x][index][lane]) - origin[0];
                    let along_y = simd.splat(leaf.coordinates[y][index][lane]) - origin[1];
                    *vertex = [shear_x.mad(depth, along_x), shear_y.mad(depth, along_y), depth];
                }
                let [a, b, c] = vertices;
                let [w, u, v] = [edge_function(c, b), edge_function(a, c), edge_function(b, a)];
                let is_inside = zero.le(u.min(v).min(w)) ^ u.max(v).max(w).le(zero);
                let inv_det = simd.splat(1.0) / (w + u + v);
                let t = w.mad(a[2], u.mad(b[2], v * c[2])) * inv_det * scale;
                let is_front = !(inv_det.bits_lt(zero) ^ scale.bits_lt(zero));
                let [front_rank, back_rank] = [leaf.indices[lane] | FRONT_RANK, leaf.indices[lane]];
                let rank = S::Vector::select(
                    is_front,
                    simd.splat(f32::from_bits(front_rank)),
                    simd.splat(f32::from_bits(back_rank)),
                );
                let hit = [t, u * inv_det, v * inv_det, rank];

                // As `ClosestHit::is_beaten_by`.
                let is_closer = t.lt(best[0] * simd.splat(1.0 - TIE_TOLERANCE)) | best[3].bits_lt(rank);
                let mut wins = is_inside & zero.lt(t) & t.lt(t_max) & is_closer;
                if let Some(filter) = &filter {
                    wins = accepted(
                        wins,
                        &hit,
                        #[inline(always)]
                        |lane, hit| filter(first + lane, hit),
                    );
                }
                for (best, value) in best.iter_mut().zip(hit) {
                    *best = S::Vector::select(wins, value, *best);
                }
                let clipped = if ANY_HIT { simd.splat(-1.0) } else { (t * simd.splat(1.0 + TIE_TOLERANCE)).min(t_max) };
                t_max = S::Vector::select(wins, clipped, t_max);
                found |= u64::from(wins) << first;
            }
            self.t_max.store::<S>(first, t_max);
            for (column, values) in [&mut self.t, &mut self.u, &mut self.v, &mut self.rank].into_iter().zip(best) {
                column.store::<S>(first, values);
            }
        }
        found
    }
}

/// It is not fused, so that two triangles agree exactly about the edge that they share.
#[inline(always)]
fn edge_function<V: Vector>(from: [V; 3], to: [V; 3]) -> V {
    from[0] * to[1] - from[1] * to[0]
}

#[inline(always)]
fn hit_of([t, u, v, rank]: [f32; 4], instance: u32) -> Hit {
    let rank = rank.to_bits();
    Hit { t, u, v, triangle: rank & !FRONT_RANK, instance, is_front: rank & FRONT_RANK != 0 }
}

/// The lanes in `mask` whose hit the filter accepts.
#[inline(always)]
fn accepted(mut mask: u32, hits: &[impl Vector; 4], filter: impl Fn(usize, Hit) -> bool) -> u32 {
    const MAX_LANES: usize = 16;
    let mut values = [[0.0; MAX_LANES]; 4];
    for (values, vector) in values.iter_mut().zip(hits) {
        vector.store(values);
    }
    for lane in set_bits(mask.into()).map(|lane| lane % MAX_LANES) {
        let hit = hit_of([values[0][lane], values[1][lane], values[2][lane], values[3][lane]], 0);
        mask ^= u32::from(!filter(lane, hit)) << lane;
    }
    mask
}
