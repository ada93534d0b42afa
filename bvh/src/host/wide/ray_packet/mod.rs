//! A packet of rays in SoA layout, and its test against a box. A *group* is as many rays as fill a vector.

mod column;
mod leaf;

use super::Simd;
use super::frustum::Frustum;
use super::vector::Vector;
use crate::Ray;
use crate::host::aabb::{Aabb, RELATIVE_ERROR};
use crate::ray::{MIN_DIRECTION_RATIO, max_abs_component};
use column::{Column, groups};
use tandem_intrinsics::max;

pub const PACKET_SIZE: usize = 64;
/// Fewer rays than this are faster to trace singly.
const MIN_RAYS: usize = 12;
/// Max difference between a packet's directions on any axis, relative to the largest component.
const MAX_SPREAD: f32 = 0.5;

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
    /// A ray crosses a box's low and its high plane at `t = plane * inv_direction + offset`. The offsets differ by a
    /// bound on the rounding error, so that rounding can only enlarge a box.
    offsets: [[Column; 2]; 3],
    /// The [`Shear`](crate::Shear) of the first two of `axes`.
    shear: [Column; 2],
    /// It is negative for an inactive ray.
    t_max: Column,
    /// The closest hit so far. The bits of its rank are its triangle and whether it is a front face, so the higher rank wins a tie.
    t: Column,
    u: Column,
    v: Column,
    rank: Column,
    pub frustum: Frustum,
    /// As from a pinhole camera. The frustum then fits the rays tightly.
    pub has_one_origin: bool,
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
            offsets: [[Column::ZERO; 2]; 3],
            shear: [Column::ZERO; 2],
            t_max: Column::ZERO,
            t: Column::ZERO,
            u: Column::ZERO,
            v: Column::ZERO,
            rank: Column::ZERO,
            frustum: Frustum::default(),
            has_one_origin: false,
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

    /// Readies the `active` rays, which must have been set. Returns `false` if they are too few, incoherent or not finite.
    #[inline(always)]
    pub fn prepare<S: Simd>(&mut self, simd: S, active: u64) -> bool {
        if (active.count_ones() as usize) < MIN_RAYS {
            return false;
        }
        let mut origins = [[0.0; 2]; 3];
        let mut directions = [[0.0; 2]; 3];
        let mut middle = [0.0; 3];
        for axis in 0..3 {
            origins[axis] = self.origin[axis].fill_inactive(simd, active);
            directions[axis] = self.direction[axis].fill_inactive(simd, active);
            middle[axis] = 0.5 * directions[axis][0] + 0.5 * directions[axis][1];
        }
        let length = max_abs_component(middle);
        let is_coherent = directions.iter().all(|[low, high]| high - low < MAX_SPREAD * length);
        if !is_coherent || origins.iter().any(|[low, _]| low.is_nan()) {
            return false;
        }

        let min_component = MIN_DIRECTION_RATIO * length;
        let margin = RELATIVE_ERROR * origins.as_flattened().iter().fold(0.0, |largest, x| max(x.abs(), largest));
        let main_axis = (0..3).find(|&axis| middle[axis].abs() == length).unwrap_or(2);
        self.axes = [(main_axis + 1) % 3, (main_axis + 2) % 3, main_axis];
        self.has_one_origin = origins.iter().all(|[low, high]| low == high);
        for first in groups::<S>() {
            for axis in 0..3 {
                let direction = self.direction[axis].load(simd, first);
                let is_negative = direction.lt(simd.splat(0.0));
                let [below, above] =
                    [direction.min(simd.splat(-min_component)), direction.max(simd.splat(min_component))];
                let inv_direction = simd.splat(1.0) / S::Vector::select(is_negative, below, above);
                self.inv_direction[axis].store::<S>(first, inv_direction);
                let origin = self.origin[axis].load(simd, first);
                self.offsets[axis][0].store::<S>(first, (simd.splat(-margin) - origin) * inv_direction);
                self.offsets[axis][1].store::<S>(first, (simd.splat(margin) - origin) * inv_direction);
            }
            let scale = self.inv_direction[main_axis].load(simd, first);
            for (shear, axis) in self.shear.iter_mut().zip(self.axes) {
                shear.store::<S>(first, simd.splat(0.0) - self.direction[axis].load(simd, first) * scale);
            }
            let t_max = S::Vector::select((active >> first) as u32, self.t_max.load(simd, first), simd.splat(-1.0));
            self.t_max.store::<S>(first, t_max);
            self.t.store::<S>(first, simd.splat(f32::INFINITY));
        }
        let mut inv_directions = directions;
        for component in inv_directions.as_flattened_mut() {
            *component = 1.0 / max(component.abs(), min_component).copysign(*component + 0.0);
        }
        self.frustum = Frustum::new(origins, inv_directions, margin);
        true
    }

    /// Returns a bit for each ray that hits the box.
    #[inline(always)]
    pub fn intersect_box<S: Simd>(&self, simd: S, bounds: Aabb) -> u64 {
        let mut hits = 0;
        for first in groups::<S>() {
            let mut t_enter = simd.splat(0.0);
            let mut t_exit = self.t_max.load(simd, first);
            for axis in 0..3 {
                let inv_direction = self.inv_direction[axis].load(simd, first);
                let low = simd.splat(bounds.min[axis]).mad(inv_direction, self.offsets[axis][0].load(simd, first));
                let high = simd.splat(bounds.max[axis]).mad(inv_direction, self.offsets[axis][1].load(simd, first));
                t_enter = low.min(high).max(t_enter);
                t_exit = low.max(high).min(t_exit);
            }
            hits |= u64::from(t_enter.le(t_exit)) << first;
        }
        hits
    }
}
