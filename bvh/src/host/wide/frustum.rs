//! A ray packet, its bounding frustum, and their tests against boxes and triangles. The loops are written lane by lane,
//! for the compiler to vectorise with any instruction set.

use super::packet::{PACKET_SIZE, set_bits};
use super::simd::Float8;
use super::{Node, Simd, WIDTH};
use crate::host::aabb::{Aabb, RELATIVE_ERROR};
use crate::ray::{ClosestHit, MIN_DIRECTION_RATIO, max_abs_component};
use crate::{Hit, Ray, TriangleVertices};
use std::array::from_fn;
use tandem_intrinsics::{mad, max, min};

pub const LANES: usize = 8;
pub const GROUPS: usize = PACKET_SIZE / LANES;

/// Fewer rays than this are faster to trace singly.
const MIN_RAYS: usize = 28;
/// Max difference between a packet's directions on any axis, relative to the largest component.
const MAX_SPREAD: f32 = 0.2;

#[inline(always)]
pub fn per_lane(value: impl Fn(usize) -> f32) -> Float8 {
    let mut values = [0.0; LANES];
    for (lane, out) in values.iter_mut().enumerate() {
        *out = value(lane);
    }
    values
}

/// The minimum and maximum over all lanes.
#[inline(always)]
pub fn min_max(groups: &[Float8; GROUPS]) -> [f32; 2] {
    let mut low = groups[0];
    let mut high = groups[0];
    for group in groups {
        low = per_lane(|i| min(low[i], group[i]));
        high = per_lane(|i| max(high[i], group[i]));
    }
    [low.into_iter().fold(low[0], min), high.into_iter().fold(high[0], max)]
}

/// A cheap coherence test, from the number of rays and the directions of the first and last.
#[inline(always)]
pub fn may_be_coherent(count: usize, first: &Ray, last: &Ray) -> bool {
    let max_difference = MAX_SPREAD * max_abs_component(first.direction);
    count >= MIN_RAYS && (0..3).all(|axis| (first.direction[axis] - last.direction[axis]).abs() <= max_difference)
}

#[inline(always)]
pub fn first_if_coherent(rays: &[Ray; PACKET_SIZE], active: u64) -> Option<&Ray> {
    let last = &rays[active.checked_ilog2()? as usize];
    let first = &rays[active.trailing_zeros() as usize % PACKET_SIZE];
    may_be_coherent(active.count_ones() as usize, first, last).then_some(first)
}

/// One side of the frustum. It crosses a box's plane at `t = plane * scale + offset`.
#[derive(Clone, Copy)]
struct FrustumPlane {
    scale: f32,
    offset: f32,
    /// Whether that `t` bounds the entry into the box, rather than the exit.
    is_entry: bool,
}

/// Rays in SoA layout, indexed by axis, group and lane. An inactive ray has a negative `t_max`.
pub struct Packet {
    origin: [[Float8; GROUPS]; 3],
    pub direction: [[Float8; GROUPS]; 3],
    pub inv_direction: [[Float8; GROUPS]; 3],
    pub t_max: [Float8; GROUPS],
    /// In the same order as a node's planes.
    frustum: [FrustumPlane; 6],
    /// Bound on the rounding error of a box test.
    margin: f32,
    /// The axis permutation of a `Shear`, shared by all the rays.
    pub axes: [usize; 3],
}

impl Packet {
    /// Returns `None` if the rays are too few, incoherent or not finite.
    #[inline(always)]
    pub fn new(rays: &[Ray; PACKET_SIZE], active: u64) -> Option<Self> {
        let first = first_if_coherent(rays, active)?;
        let length = max_abs_component(first.direction);
        let zeros = [[[0.0; LANES]; GROUPS]; 3];
        let mut origin = zeros;
        let mut direction = zeros;
        let mut inv_direction = zeros;
        let mut t_max = zeros[0];
        let mut sum = 0.0;
        for (index, ray) in rays.iter().enumerate() {
            let (ray, ray_t_max) = if active >> index & 1 == 1 { (ray, ray.t_max) } else { (first, -1.0) };
            for axis in 0..3 {
                origin[axis].as_flattened_mut()[index] = ray.origin[axis];
                direction[axis].as_flattened_mut()[index] = ray.direction[axis];
            }
            t_max.as_flattened_mut()[index] = ray_t_max;
            sum += (ray.origin[0] + ray.origin[1] + ray.origin[2])
                + (ray.direction[0] + ray.direction[1] + ray.direction[2]);
        }
        let origins = [min_max(&origin[0]), min_max(&origin[1]), min_max(&origin[2])];
        let directions = [min_max(&direction[0]), min_max(&direction[1]), min_max(&direction[2])];
        if !sum.is_finite() || !directions.iter().all(|[low, high]| high - low < MAX_SPREAD * length) {
            return None;
        }
        let invert = |component: f32| 1.0 / max(component.abs(), MIN_DIRECTION_RATIO * length).copysign(component);
        for (inv_direction, direction) in inv_direction.as_flattened_mut().iter_mut().zip(direction.as_flattened()) {
            *inv_direction = per_lane(|i| invert(direction[i]));
        }
        let margin = RELATIVE_ERROR * origins.as_flattened().iter().fold(0.0, |largest, x| max(x.abs(), largest));
        let frustum_plane = |plane: usize| {
            // The highest ray must get above a box's low plane, and the lowest one below its high plane.
            let (end, outwards) = if plane.is_multiple_of(2) { (1, 1.0) } else { (0, -1.0) };
            let scale = invert(directions[plane / 2][end]);
            FrustumPlane {
                scale,
                offset: -(origins[plane / 2][end] + outwards * margin) * scale,
                is_entry: outwards * scale > 0.0,
            }
        };
        let main_axis = (0..3).find(|&axis| first.direction[axis].abs() == length).unwrap_or(2);
        Some(Self {
            origin,
            direction,
            inv_direction,
            t_max,
            frustum: from_fn(frustum_plane),
            margin,
            axes: [(main_axis + 1) % 3, (main_axis + 2) % 3, main_axis],
        })
    }

    /// The frustum's entry distance for each of a node's boxes, or infinity on a miss.
    #[inline(always)]
    pub fn intersect_frustum(&self, node: &Node, t_max: f32) -> Float8 {
        let mut t_enter = [0.0; WIDTH];
        let mut t_exit = [t_max; WIDTH];
        for (frustum_plane, planes) in self.frustum.iter().zip(&node.planes) {
            let distance = per_lane(|i| mad(planes[i], frustum_plane.scale, frustum_plane.offset));
            if frustum_plane.is_entry {
                t_enter = per_lane(|i| max(distance[i], t_enter[i]));
            } else {
                t_exit = per_lane(|i| min(distance[i], t_exit[i]));
            }
        }
        per_lane(|i| if t_enter[i] <= t_exit[i] { t_enter[i] } else { f32::INFINITY })
    }

    /// Returns a bit for each ray that hits the box.
    #[inline(always)]
    pub fn intersect_box(&self, simd: impl Simd, bounds: Aabb) -> u64 {
        let bounds = bounds.expanded(self.margin);
        let mut hits = 0;
        for group in 0..GROUPS {
            let mut t_enter = [0.0; LANES];
            let mut t_exit = self.t_max[group];
            for axis in 0..3 {
                let origin = &self.origin[axis][group];
                let inv_direction = &self.inv_direction[axis][group];
                let low = per_lane(|i| (bounds.min[axis] - origin[i]) * inv_direction[i]);
                let high = per_lane(|i| (bounds.max[axis] - origin[i]) * inv_direction[i]);
                t_enter = per_lane(|i| max(min(low[i], high[i]), t_enter[i]));
                t_exit = per_lane(|i| min(max(low[i], high[i]), t_exit[i]));
            }
            hits |= u64::from(simd.le_mask(t_enter, t_exit)) << (LANES * group);
        }
        hits
    }

    /// [`crate::Shear::intersect`] for one group of rays, given their shear `factors`. Calls `on_hit` with each lane
    /// that hits.
    #[inline(always)]
    pub fn intersect_triangle(
        &self,
        simd: impl Simd,
        group: usize,
        factors: &[Float8; 3],
        vertices: &TriangleVertices,
        mut on_hit: impl FnMut(usize, Hit),
    ) {
        let mut x = [[0.0; LANES]; 3];
        let mut y = [[0.0; LANES]; 3];
        let mut z = [[0.0; LANES]; 3];
        let origin = |index: usize| &self.origin[self.axes[index]][group];
        for (index, vertex) in vertices.iter().enumerate() {
            z[index] = per_lane(|i| vertex[2] - origin(2)[i]);
            x[index] = per_lane(|i| mad(factors[0][i], z[index][i], vertex[0] - origin(0)[i]));
            y[index] = per_lane(|i| mad(factors[1][i], z[index][i], vertex[1] - origin(1)[i]));
        }
        let edge = |from: usize, to: usize| per_lane(|i| x[from][i] * y[to][i] - y[from][i] * x[to][i]);
        let w = edge(2, 1);
        let u = edge(0, 2);
        let v = edge(1, 0);
        let inside = simd.le_mask([0.0; LANES], per_lane(|i| min(min(u[i], v[i]), w[i])))
            ^ simd.le_mask(per_lane(|i| max(max(u[i], v[i]), w[i])), [0.0; LANES]);
        if inside == 0 {
            return;
        }
        let inv_det = per_lane(|i| 1.0 / (w[i] + u[i] + v[i]));
        let t = per_lane(|i| mad(w[i], z[0][i], mad(u[i], z[1][i], v[i] * z[2][i])) * inv_det[i] * factors[2][i]);
        let u = per_lane(|i| u[i] * inv_det[i]);
        let v = per_lane(|i| v[i] * inv_det[i]);
        let in_range = simd.le_mask([f32::MIN_POSITIVE; LANES], t) & !simd.le_mask(self.t_max[group], t);
        for lane in set_bits((inside & in_range).into()).map(|lane| lane % LANES) {
            let is_front = (inv_det[lane] > 0.0) == (factors[2][lane] > 0.0);
            on_hit(lane, Hit { t: t[lane], u: u[lane], v: v[lane], triangle: 0, instance: 0, is_front });
        }
    }

    /// Copies `t_max` from `best` for the rays in the mask. With `ANY_HIT`, a ray that has a hit is deactivated.
    #[inline(always)]
    pub fn update_t_max<const ANY_HIT: bool>(&mut self, rays: u64, best: &[ClosestHit; PACKET_SIZE]) {
        for ray in set_bits(rays) {
            self.t_max.as_flattened_mut()[ray] =
                if ANY_HIT && best[ray].hit().is_some() { -1.0 } else { best[ray].t_max };
        }
    }
}
