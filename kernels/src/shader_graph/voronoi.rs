//! Cellular noise in one to four dimensions, with Blender's points: Worley, "A Cellular Texture Basis Function" (1996).

use super::noise::{hash_floats, pcg, split_at_lattice};
use crate::math::*;

/// An instruction's option is the number of dimensions, plus a feature, a metric and maybe [`LOOKUP3`].
pub const DIMENSIONS: u32 = 7;
/// The nearest point, the second nearest, and a smooth minimum.
pub const F1: u32 = 0;
pub const F2: u32 = 1 << 3;
pub const SMOOTH_F1: u32 = 2 << 3;
/// The distance to the cell's nearest edge.
pub const EDGE: u32 = 3 << 3;
/// Half the distance from the nearest point to the one that is nearest to it.
pub const RADIUS: u32 = 4 << 3;
const FEATURE: u32 = 7 << 3;
pub const EUCLIDEAN: u32 = 0;
pub const MANHATTAN: u32 = 1 << 6;
pub const CHEBYSHEV: u32 = 2 << 6;
pub const MINKOWSKI: u32 = 3 << 6;
const METRIC: u32 = 3 << 6;
/// Hashes the cells as Blender did before 5.0, and still does in one dimension. In four, only the points are the same.
pub const LOOKUP3: u32 = 1 << 8;

pub(super) struct Parameters {
    pub option: u32,
    pub randomness: f32,
    pub smoothness: f32,
    /// The exponent of the Minkowski metric.
    pub exponent: f32,
}

#[derive(Clone, Copy)]
pub(super) struct Cell {
    pub distance: f32,
    pub color: Rgb,
    pub point: [f32; 4],
}

#[inline(always)]
fn difference(a: [f32; 4], b: [f32; 4]) -> [f32; 4] {
    [a[0] - b[0], a[1] - b[1], a[2] - b[2], a[3] - b[3]]
}

#[inline(always)]
fn dot4(a: [f32; 4], b: [f32; 4]) -> f32 {
    mad(a[0], b[0], mad(a[1], b[1], mad(a[2], b[2], a[3] * b[3])))
}

/// Component `index` of a vector, by selects.
#[inline(always)]
fn component4([x, y, z, w]: [f32; 4], index: u32) -> f32 {
    if index == 3 { w } else { component(vec3(x, y, z), index) }
}

impl Cell {
    /// Quilez's polynomial smooth minimum, which blends the colours and the points too.
    #[inline(always)]
    fn blended_with(self, other: Self, smoothness: f32) -> Self {
        let t = clamp(0.5 + div(0.5 * (self.distance - other.distance), smoothness), 0.0, 1.0);
        let weight = t * t * mad(t, -2.0, 3.0);
        let correction = smoothness * weight * (1.0 - weight);
        let shift = div(correction, mad(smoothness, 3.0, 1.0));
        let coordinate = |axis: usize| mix(self.point[axis], other.point[axis], weight) - shift;
        Self {
            distance: mix(self.distance, other.distance, weight) - correction,
            color: lerp(self.color, other.color, weight) - splat(shift),
            point: [coordinate(0), coordinate(1), coordinate(2), coordinate(3)],
        }
    }
}

impl Parameters {
    #[inline(always)]
    fn dimensions(&self) -> u32 {
        self.option & DIMENSIONS
    }

    #[inline(always)]
    fn length(&self, offset @ [x, y, z, w]: [f32; 4]) -> f32 {
        match self.option & METRIC {
            EUCLIDEAN => sqrt(dot4(offset, offset)),
            MANHATTAN => x.abs() + y.abs() + z.abs() + w.abs(),
            CHEBYSHEV => max(max(x.abs(), y.abs()), max(z.abs(), w.abs())),
            _ => {
                let exponent = max(self.exponent, 0.05);
                let mut sum = 0.0;
                for axis in set_bits((1 << self.dimensions()) - 1) {
                    sum += pow(component4(offset, axis).abs(), exponent);
                }
                pow(sum, rcp(exponent))
            }
        }
    }

    /// A cell's colour, and the random position of its point.
    #[inline(always)]
    fn hash(&self, cell: [i32; 4]) -> (Rgb, [f32; 4]) {
        let dimensions = self.dimensions();
        if self.option & LOOKUP3 != 0 {
            let mut keys = [cell[0] as f32, cell[1] as f32, cell[2] as f32, cell[3] as f32];
            let mut values = [0.0; 4];
            for channel in set_bits(0b1111) {
                // The channel's number is one more key. Where there is no room for that, the keys are rotated.
                let key = |axis: usize| if axis < dimensions as usize { keys[axis] } else { channel as f32 };
                let count = (dimensions + u32::from(channel > 0)).min(4);
                values = [values[1], values[2], values[3], hash_floats(count, [key(0), key(1), key(2), key(3)])];
                if dimensions == 4 {
                    keys = [keys[3], keys[0], keys[1], keys[2]];
                }
            }
            (vec3(values[0], values[1], values[2]), values)
        } else if dimensions == 4 {
            let position @ [r, g, b, _] = pcg(cell);
            (vec3(r, g, b), position)
        } else {
            let [r, g, b] = pcg(cell);
            let [x, y] = if dimensions == 2 { pcg(cell) } else { [r, g] };
            (vec3(r, g, b), [x, y, b, 0.0])
        }
    }

    /// The colour and the point of cell number `index`, among those within `reach` of `origin`. The point is relative to
    /// `origin`.
    #[inline(always)]
    fn point_in(&self, origin: [i32; 4], reach: i32, mut index: u32) -> (Rgb, [f32; 4]) {
        let is_used = |axis: usize| axis < self.dimensions() as usize;
        let mut cell = origin;
        for axis in 0..4 {
            let rest = if reach == 1 { index / 3 } else { index / 5 };
            let digit = index as i32 - rest as i32 * (2 * reach + 1);
            cell[axis] += if is_used(axis) { digit - reach } else { 0 };
            index = rest;
        }
        let (color, mut point) = self.hash(cell);
        for axis in 0..4 {
            let corner = (cell[axis] - origin[axis]) as f32;
            point[axis] = if is_used(axis) { mad(point[axis], self.randomness, corner) } else { 0.0 };
        }
        (color, point)
    }

    /// A first pass finds the nearest point. Some features then need a second, over all the other points. The coordinates
    /// beyond its dimensions must be 0.
    #[inline(always)]
    pub fn evaluate(&self, position: [f32; 4]) -> Cell {
        const FAR: f32 = 1e30;
        let (mut origin, mut target) = split_at_lattice(position);
        let feature = self.option & FEATURE;
        let is_smooth = feature == SMOOTH_F1 && self.smoothness > 0.0;
        let reach = if is_smooth { 2 } else { 1 };
        let side_along = |axis: u32| if axis < self.dimensions() { 2 * reach as u32 + 1 } else { 1 };
        let count = side_along(0) * side_along(1) * side_along(2) * side_along(3);

        let mut best = Cell { distance: FAR, color: splat(0.0), point: [0.0; 4] };
        let mut nearest_index = 0;
        for pass in set_bits(if feature == F1 || feature == SMOOTH_F1 { 0b01 } else { 0b11 }) {
            if pass == 1 && feature == RADIUS {
                let (cell, fraction) = split_at_lattice(best.point);
                for axis in 0..4 {
                    origin[axis] += cell[axis];
                }
                target = fraction;
                nearest_index = count / 2;
            }
            let measures_edges = pass == 1 && feature == EDGE;
            best.distance = FAR;
            for index in 0..count {
                let (color, point) = self.point_in(origin, reach, index);
                let to_point = difference(point, target);
                let distance = if measures_edges {
                    let from_nearest = difference(point, best.point);
                    let separation2 = dot4(from_nearest, from_nearest);
                    mad(separation2, -0.5, dot4(to_point, from_nearest)) * rsqrt(max(separation2, 1e-12))
                } else {
                    self.length(to_point)
                };
                if is_smooth && index > 0 {
                    best = best.blended_with(Cell { distance, color, point }, self.smoothness);
                } else if distance < best.distance && (pass == 0 || index != nearest_index) {
                    best = if measures_edges { Cell { distance, ..best } } else { Cell { distance, color, point } };
                    nearest_index = if pass == 0 { index } else { nearest_index };
                }
            }
        }
        for axis in 0..4 {
            best.point[axis] += origin[axis] as f32;
        }
        Cell { distance: if feature == RADIUS { 0.5 * best.distance } else { best.distance }, ..best }
    }
}
