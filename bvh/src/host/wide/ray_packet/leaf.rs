//! Tests a packet against a leaf's triangles, as [`Shear::intersect`](crate::Shear::intersect) does one ray. A group's rays
//! miss most of them, so a first pass without branches finds the pairs of a group and a triangle that need the whole test.

use super::RayPacket;
use crate::host::wide::vector::Vector;
use crate::host::wide::{Simd, Triangle4, set_bits};
use crate::{Hit, TIE_TOLERANCE};
use wide::f32x4;

/// Set in the rank of a hit on a front face.
const FRONT_RANK: u32 = 1 << 30;

/// In a mask with four bits for each group, the bit of each group's first triangle.
const FIRST_TRIANGLES: u64 = 0x1111_1111_1111_1111;

/// A leaf's coordinates by permuted axis, vertex and triangle. If the rays share an origin, they are relative to that.
type Coordinates = [[[f32; 4]; 3]; 3];

/// A triangle as a group of rays sees it.
struct ShearedTriangle<V> {
    /// Unnormalised barycentric weights of the three vertices.
    weights: [V; 3],
    depths: [V; 3],
}

impl RayPacket {
    /// The hit of a ray for which [`Self::intersect_leaf`] has found one.
    #[inline(always)]
    pub fn hit(&self, index: usize, instance: u32) -> Hit {
        hit_of([self.t.0[index], self.u.0[index], self.v.0[index], self.rank.0[index]], instance)
    }

    /// Returns the mask of those `rays` that have a new closest hit. With `ANY_HIT`, those are then inactive.
    ///
    /// `filter`, if there is one, takes a ray's index and its hit, whose instance is 0.
    #[inline(always)]
    pub fn intersect_leaf<const ANY_HIT: bool, S: Simd>(
        &mut self,
        simd: S,
        leaf: &Triangle4,
        rays: u64,
        filter: Option<impl Fn(usize, Hit) -> bool + Copy>,
    ) -> u64 {
        if !ANY_HIT && self.has_one_origin {
            self.intersect_triangles::<ANY_HIT, true, S>(simd, leaf, rays, filter)
        } else {
            self.intersect_triangles::<ANY_HIT, false, S>(simd, leaf, rays, filter)
        }
    }

    #[inline(always)]
    fn intersect_triangles<const ANY_HIT: bool, const HAS_ONE_ORIGIN: bool, S: Simd>(
        &mut self,
        simd: S,
        leaf: &Triangle4,
        rays: u64,
        filter: Option<impl Fn(usize, Hit) -> bool + Copy>,
    ) -> u64 {
        let mut coordinates: Coordinates = [[[0.0; 4]; 3]; 3];
        for (rows, axis) in coordinates.iter_mut().zip(self.axes) {
            *rows = leaf.coordinates[axis % 3];
            if HAS_ONE_ORIGIN {
                for row in rows {
                    *row = (f32x4::from(*row) - self.origin[axis % 3].0[0]).into();
                }
            }
        }

        // Four bits for each group.
        let mut pairs = 0u64;
        let mut remaining = rays;
        while remaining != 0 {
            let group = remaining.trailing_zeros() as usize / S::LANES;
            let first = group * S::LANES;
            remaining &= !((u64::MAX >> (64 - S::LANES)) << first);
            let mut triangles = 0;
            for lane in 0..4 {
                let [w, u, v] = self.shear::<HAS_ONE_ORIGIN, S>(simd, &coordinates, first, lane).weights;
                let have_one_sign = simd.splat(0.0).le(u.min(v).min(w) * u.max(v).max(w));
                triangles |= u64::from(have_one_sign & (rays >> first) as u32 != 0) << lane;
            }
            pairs |= triangles << (4 * group);
        }
        pairs &= FIRST_TRIANGLES * ((1 << leaf.len()) - 1);

        let mut found = 0;
        for pair in set_bits(pairs) {
            let first = pair / 4 * S::LANES;
            let triangle = self.shear::<HAS_ONE_ORIGIN, S>(simd, &coordinates, first, pair % 4);
            let wins = self.update_closest::<ANY_HIT, S>(simd, first, &triangle, leaf.indices[pair % 4], filter);
            found |= u64::from(wins) << first;
        }
        found
    }

    #[inline(always)]
    fn shear<const HAS_ONE_ORIGIN: bool, S: Simd>(
        &self,
        simd: S,
        coordinates: &Coordinates,
        first: usize,
        lane: usize,
    ) -> ShearedTriangle<S::Vector> {
        let mut vertices = [[simd.splat(0.0); 3]; 3];
        for (index, vertex) in vertices.iter_mut().enumerate() {
            for (axis, value) in vertex.iter_mut().enumerate() {
                *value = simd.splat(coordinates[axis][index][lane]);
                if !HAS_ONE_ORIGIN {
                    *value = *value - self.origin[self.axes[axis] % 3].load(simd, first);
                }
            }
            for axis in 0..2 {
                vertex[axis] = self.shear[axis].load(simd, first).mad(vertex[2], vertex[axis]);
            }
        }
        let [a, b, c] = vertices;
        ShearedTriangle {
            weights: [edge_function(c, b), edge_function(a, c), edge_function(b, a)],
            depths: [a[2], b[2], c[2]],
        }
    }

    /// Finishes the test for the group at `first`. Returns the mask of its rays whose closest hit is now on the triangle.
    #[inline(always)]
    fn update_closest<const ANY_HIT: bool, S: Simd>(
        &mut self,
        simd: S,
        first: usize,
        &ShearedTriangle { weights: [w, u, v], depths }: &ShearedTriangle<S::Vector>,
        triangle: u32,
        filter: Option<impl Fn(usize, Hit) -> bool>,
    ) -> u32 {
        let zero = simd.splat(0.0);
        let scale = self.inv_direction[self.axes[2] % 3].load(simd, first);
        let is_inside = zero.le(u.min(v).min(w)) ^ u.max(v).max(w).le(zero);
        let inv_det = simd.splat(1.0) / (w + u + v);
        let t = w.mad(depths[0], u.mad(depths[1], v * depths[2])) * inv_det * scale;
        let is_back = inv_det.bits_lt(zero) ^ scale.bits_lt(zero);
        let [back_rank, front_rank] = [f32::from_bits(triangle), f32::from_bits(triangle | FRONT_RANK)];
        let rank = S::Vector::select(is_back, simd.splat(back_rank), simd.splat(front_rank));
        let hit = [t, u * inv_det, v * inv_det, rank];

        let t_max = self.t_max.load(simd, first);
        let mut wins = is_inside & zero.lt(t) & t.lt(t_max);
        if !ANY_HIT {
            // As `ClosestHit::is_beaten_by`.
            let is_closer = t.lt(self.t.load(simd, first) * simd.splat(1.0 - TIE_TOLERANCE));
            wins &= is_closer | self.rank.load(simd, first).bits_lt(rank);
        }
        if let Some(filter) = filter {
            wins = accepted(
                wins,
                &hit,
                #[inline(always)]
                |lane, hit| filter(first + lane, hit),
            );
        }
        let clipped = if ANY_HIT { simd.splat(-1.0) } else { (t * simd.splat(1.0 + TIE_TOLERANCE)).min(t_max) };
        self.t_max.store::<S>(first, S::Vector::select(wins, clipped, t_max));
        for (column, values) in [&mut self.t, &mut self.u, &mut self.v, &mut self.rank].into_iter().zip(hit) {
            column.store::<S>(first, S::Vector::select(wins, values, column.load(simd, first)));
        }
        wins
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
