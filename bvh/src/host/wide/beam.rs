//! A packet's rays, and their tests against boxes and triangles. The loops are written lane by lane for the compiler to
//! vectorise, whatever the instruction set.

use super::packet::{PACKET, each_bit};
use super::simd::Lanes;
use super::{Node, Simd, WIDTH};
use crate::host::aabb::{Aabb, ROUNDING};
use crate::ray::{LEAST_SLOPE, Nearest, largest_magnitude};
use crate::{Corners, Hit, Ray};
use std::array::from_fn;
use tandem_intrinsics::{mad, max, min};

pub const LANES: usize = 8;
pub const GROUPS: usize = PACKET / LANES;

/// Fewer rays are quicker one by one.
const LEAST_RAYS: usize = 28;
/// How far the directions may differ along an axis, for their length.
const MOST_SPREAD: f32 = 0.2;

#[inline(always)]
pub fn lanes(value: impl Fn(usize) -> f32) -> Lanes {
    let mut all = [0.0; LANES];
    all.iter_mut().enumerate().for_each(|(lane, out)| *out = value(lane));
    all
}

/// The least and the greatest.
#[inline(always)]
pub fn range(groups: &[Lanes; GROUPS]) -> [f32; 2] {
    let (mut low, mut high) = (groups[0], groups[0]);
    for group in groups {
        (low, high) = (lanes(|i| min(low[i], group[i])), lanes(|i| max(high[i], group[i])));
    }
    [low.into_iter().fold(low[0], min), high.into_iter().fold(high[0], max)]
}

/// A quick look at how many rays there are, and at the first and the last.
#[inline(always)]
pub fn may_run_together(count: usize, first: &Ray, last: &Ray) -> bool {
    let most = MOST_SPREAD * largest_magnitude(first.direction);
    count >= LEAST_RAYS && (0..3).all(|axis| (first.direction[axis] - last.direction[axis]).abs() <= most)
}

#[inline(always)]
pub fn first_if_together(rays: &[Ray; PACKET], active: u64) -> Option<&Ray> {
    let (last, first) = (&rays[active.checked_ilog2()? as usize], &rays[active.trailing_zeros() as usize % PACKET]);
    may_run_together(active.count_ones() as usize, first, last).then_some(first)
}

/// One side of the beam: where it passes a box's plane is `plane * scale + offset`.
#[derive(Clone, Copy)]
struct Side {
    scale: f32,
    offset: f32,
    /// Whether the beam meets the box only after that, rather than only before.
    is_entry: bool,
}

/// The rays' numbers by axis, then group, then lane. A ray that is not in play has a negative `far`.
pub struct Packet {
    origin: [[Lanes; GROUPS]; 3],
    pub direction: [[Lanes; GROUPS]; 3],
    pub inverse: [[Lanes; GROUPS]; 3],
    pub far: [Lanes; GROUPS],
    /// In the order of a node's planes.
    sides: [Side; 6],
    /// How far rounding can move a box.
    margin: f32,
    /// The axes in the order that a `Shear` has them, here the same for all rays.
    pub axes: [usize; 3],
}

impl Packet {
    /// `None` if the rays are too few, or too far apart.
    #[inline(always)]
    pub fn new(rays: &[Ray; PACKET], active: u64) -> Option<Self> {
        let first = first_if_together(rays, active)?;
        let (length, blank) = (largest_magnitude(first.direction), [[[0.0; LANES]; GROUPS]; 3]);
        let (mut origin, mut direction, mut inverse, mut far) = (blank, blank, blank, blank[0]);
        let mut sum = 0.0;
        for (index, ray) in rays.iter().enumerate() {
            let (ray, reach) = if active >> index & 1 == 1 { (ray, ray.far) } else { (first, -1.0) };
            for axis in 0..3 {
                origin[axis].as_flattened_mut()[index] = ray.origin[axis];
                direction[axis].as_flattened_mut()[index] = ray.direction[axis];
            }
            far.as_flattened_mut()[index] = reach;
            sum += (ray.origin[0] + ray.origin[1] + ray.origin[2])
                + (ray.direction[0] + ray.direction[1] + ray.direction[2]);
        }
        let origins = [range(&origin[0]), range(&origin[1]), range(&origin[2])];
        let directions = [range(&direction[0]), range(&direction[1]), range(&direction[2])];
        if !sum.is_finite() || !directions.iter().all(|[low, high]| high - low < MOST_SPREAD * length) {
            return None;
        }
        let invert = |component: f32| 1.0 / max(component.abs(), LEAST_SLOPE * length).copysign(component);
        for (inverse, direction) in inverse.as_flattened_mut().iter_mut().zip(direction.as_flattened()) {
            *inverse = lanes(|i| invert(direction[i]));
        }
        let margin = ROUNDING * origins.as_flattened().iter().fold(0.0, |most, x| max(x.abs(), most));
        let side = |plane: usize| {
            // The highest ray must get above a box's low plane, and the lowest one below its high plane.
            let (end, outwards) = if plane.is_multiple_of(2) { (1, 1.0) } else { (0, -1.0) };
            let scale = invert(directions[plane / 2][end]);
            Side {
                scale,
                offset: -(origins[plane / 2][end] + outwards * margin) * scale,
                is_entry: outwards * scale > 0.0,
            }
        };
        let main = (0..3).find(|&axis| first.direction[axis].abs() == length).unwrap_or(2);
        Some(Self {
            origin,
            direction,
            inverse,
            far,
            sides: from_fn(side),
            margin,
            axes: [(main + 1) % 3, (main + 2) % 3, main],
        })
    }

    /// Where the beam enters each of a node's boxes, or infinity.
    #[inline(always)]
    pub fn meet_beam(&self, node: &Node, far: f32) -> Lanes {
        let (mut enter, mut leave) = ([0.0; WIDTH], [far; WIDTH]);
        for (side, planes) in self.sides.iter().zip(&node.planes) {
            let distance = lanes(|i| mad(planes[i], side.scale, side.offset));
            if side.is_entry {
                enter = lanes(|i| max(distance[i], enter[i]));
            } else {
                leave = lanes(|i| min(distance[i], leave[i]));
            }
        }
        lanes(|i| if enter[i] <= leave[i] { enter[i] } else { f32::INFINITY })
    }

    /// A bit for each ray that meets the box.
    #[inline(always)]
    pub fn meet_rays(&self, simd: impl Simd, bounds: Aabb) -> u64 {
        let (bounds, mut hits) = (bounds.grown(self.margin), 0);
        for group in 0..GROUPS {
            let (mut enter, mut leave) = ([0.0; LANES], self.far[group]);
            for axis in 0..3 {
                let (origin, inverse) = (&self.origin[axis][group], &self.inverse[axis][group]);
                let low = lanes(|i| (bounds.min[axis] - origin[i]) * inverse[i]);
                let high = lanes(|i| (bounds.max[axis] - origin[i]) * inverse[i]);
                enter = lanes(|i| max(min(low[i], high[i]), enter[i]));
                leave = lanes(|i| min(max(low[i], high[i]), leave[i]));
            }
            hits |= u64::from(simd.at_most(enter, leave)) << (LANES * group);
        }
        hits
    }

    /// [`crate::Shear::intersect`] for a group of rays, whose `factors` are given. `found` gets each hit and its lane.
    #[inline(always)]
    pub fn meet_triangle(
        &self,
        simd: impl Simd,
        group: usize,
        factors: &[Lanes; 3],
        corners: &Corners,
        mut found: impl FnMut(usize, Hit),
    ) {
        let (mut x, mut y, mut z) = ([[0.0; LANES]; 3], [[0.0; LANES]; 3], [[0.0; LANES]; 3]);
        let origin = |at: usize| &self.origin[self.axes[at]][group];
        for (at, corner) in corners.iter().enumerate() {
            z[at] = lanes(|i| corner[2] - origin(2)[i]);
            x[at] = lanes(|i| mad(factors[0][i], z[at][i], corner[0] - origin(0)[i]));
            y[at] = lanes(|i| mad(factors[1][i], z[at][i], corner[1] - origin(1)[i]));
        }
        let edge = |from: usize, to: usize| lanes(|i| x[from][i] * y[to][i] - y[from][i] * x[to][i]);
        let (w, u, v) = (edge(2, 1), edge(0, 2), edge(1, 0));
        let inside = simd.at_most([0.0; LANES], lanes(|i| min(min(u[i], v[i]), w[i])))
            ^ simd.at_most(lanes(|i| max(max(u[i], v[i]), w[i])), [0.0; LANES]);
        if inside == 0 {
            return;
        }
        let scale = lanes(|i| 1.0 / (w[i] + u[i] + v[i]));
        let t = lanes(|i| mad(w[i], z[0][i], mad(u[i], z[1][i], v[i] * z[2][i])) * scale[i] * factors[2][i]);
        let (u, v) = (lanes(|i| u[i] * scale[i]), lanes(|i| v[i] * scale[i]));
        let in_range = simd.at_most([f32::MIN_POSITIVE; LANES], t) & !simd.at_most(self.far[group], t);
        for lane in each_bit((inside & in_range).into()).map(|lane| lane % LANES) {
            let is_front = (scale[lane] > 0.0) == (factors[2][lane] > 0.0);
            found(lane, Hit { t: t[lane], u: u[lane], v: v[lane], triangle: 0, instance: 0, is_front });
        }
    }

    /// Takes on how far each of these rays has left to look.
    #[inline(always)]
    pub fn shorten<const ANY: bool>(&mut self, rays: u64, best: &[Nearest; PACKET]) {
        for ray in each_bit(rays) {
            self.far.as_flattened_mut()[ray] = if ANY && best[ray].hit().is_some() { -1.0 } else { best[ray].far };
        }
    }
}
