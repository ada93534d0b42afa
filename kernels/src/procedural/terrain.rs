//! Fractal terrain: a square grid of upright triangular prisms, two per cell, with heights from midpoint displacement
//! (Fournier, Fussell and Carpenter 1982). Nothing is stored: a quadtree node's corner heights are derived from its
//! parent's when a ray enters it. Heights and cell coordinates are integers, so every ray on every device sees the same
//! prisms.

use super::cursor::{GridAxis, GridCursor, floor_to_i32};
use super::{Bounds, LevelStack, MAX_STEPS, Procedural, RaySegment, ShapeHit, safe_rcp};
use crate::NONE;
use crate::math::*;
use crate::sampler::{hash, to_unit_float};

/// Heights are in fixed point, with this many units per cell width.
const HEIGHT_UNITS: f32 = 16.0;
/// Random dither of the boundaries between material bands, as a fraction of the max height.
const BAND_NOISE: f32 = 0.04;

/// Lengths are in cell widths.
#[derive(Clone, Copy, Debug, PartialEq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[repr(C)]
pub struct Terrain {
    /// The grid has `2^depth` cells each way.
    pub depth: u32,
    pub seed: u32,
    /// Max displacement of a midpoint, relative to its node's width.
    pub relief: f32,
    /// Max random height added to each prism.
    pub jitter: f32,
    /// The object-space origin, relative to the terrain's centre at height 0.
    pub anchor: [i32; 3],
}

/// A material for the prisms whose tops are in a height range. Where bands overlap, each prism picks one at random, in
/// proportion to their weights.
#[derive(Clone, Copy, Debug, PartialEq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[repr(C, align(16))]
pub struct MaterialBand {
    pub material: u32,
    pub weight: f32,
    pub heights: [f32; 2],
}

/// A node's corner heights, in the order `(x0, z0)`, `(x1, z0)`, `(x0, z1)`, `(x1, z1)`.
type Corners = [i32; 4];

/// A ray's height in fixed-point height units, as an integer and a fraction.
struct RayHeight {
    integer: i32,
    fraction: f32,
    slope: f32,
}

impl RayHeight {
    #[inline(always)]
    fn above(&self, other: i32) -> f32 {
        self.integer.wrapping_sub(other) as f32 + self.fraction
    }

    #[inline(always)]
    fn advance(&mut self, dt: f32) {
        let fraction = mad(self.slope, dt, self.fraction);
        self.integer = self.integer.wrapping_add(floor_to_i32(fraction));
        self.fraction = fraction - floor_to_i32(fraction) as f32;
    }
}

#[inline(always)]
fn node_size(level: u32) -> f32 {
    1i32.wrapping_shl(level) as f32
}

impl Terrain {
    /// These limits keep the sum of any two heights from overflowing.
    pub const MAX_DEPTH: u32 = 26;
    pub const MAX_RELIEF: f32 = 0.24;
    pub const MAX_JITTER: f32 = 1000.0;

    /// Bound on how far the surface within a node departs from the bilinear patch of its corners, in cell widths.
    #[inline(always)]
    fn max_displacement(&self, level: u32) -> f32 {
        2.0 * self.relief * node_size(level)
    }

    /// In object space.
    pub fn bounds(&self) -> Bounds {
        let half = 0.5 * node_size(self.depth);
        let margin = self.max_displacement(self.depth);
        let anchor = vec3(self.anchor[0] as f32, self.anchor[1] as f32, self.anchor[2] as f32);
        Bounds {
            min: vec3(-half, -margin - 2.0, -half) - anchor,
            max: vec3(half, margin + self.jitter + 1.0, half) - anchor,
        }
    }

    #[inline(always)]
    fn hash_at(&self, x: i32, z: i32) -> u32 {
        hash(hash(x as u32 ^ self.seed).wrapping_add(z as u32))
    }

    /// Subdivides a node by midpoint displacement, and returns the corners of the child that the cursor is in.
    #[inline(always)]
    fn child_corners(&self, [a, b, c, d]: Corners, cursor: &GridCursor, level: u32) -> Corners {
        let half = 1i32.wrapping_shl(level - 1);
        let amplitude = HEIGHT_UNITS * self.max_displacement(level);
        let x = cursor.x.node_first(level);
        let z = cursor.z.node_first(level);
        let is_right = cursor.x.cell & half != 0;
        let is_far = cursor.z.cell & half != 0;
        let mean = |first: i32, second: i32| first.wrapping_add(second) >> 1;
        let displace = |height: i32, x: i32, z: i32| {
            height.wrapping_add(((to_unit_float(self.hash_at(x, z)) - 0.5) * amplitude) as i32)
        };
        let centre = displace(mean(mean(a, b), mean(c, d)), x + half, z + half);
        let [left, right] = if is_far { [c, d] } else { [a, b] };
        let [near, far] = if is_right { [b, d] } else { [a, c] };
        let row_midpoint = displace(mean(left, right), x + half, if is_far { z + 2 * half } else { z });
        let column_midpoint = displace(mean(near, far), if is_right { x + 2 * half } else { x }, z + half);
        let ([a, b], [c, d]) = if is_right {
            ([row_midpoint, right], [centre, column_midpoint])
        } else {
            ([left, row_midpoint], [column_midpoint, centre])
        };
        if is_far { [c, d, a, b] } else { [a, b, c, d] }
    }

    /// How far the ray can safely advance above everything in its node, or `None` if it stays above for all of `dt`.
    #[inline(always)]
    fn skip_distance(
        &self,
        [a, b, c, d]: Corners,
        cursor: &GridCursor,
        y: &RayHeight,
        level: u32,
        dt: f32,
    ) -> Option<f32> {
        let scale = rcp(node_size(level));
        let difference = |to: i32, from: i32| to.wrapping_sub(from) as f32;
        let slope_x = difference(b, a);
        let slope_z = difference(c, a);
        let twist = difference(d, c) - difference(b, a);
        let [x, z] = [cursor.x.offset(level) * scale, cursor.z.offset(level) * scale];
        let [dx, dz] = [cursor.x.direction * dt * scale, cursor.z.direction * dt * scale];
        let margin = mad(0.25, (twist * dx * dz).abs(), HEIGHT_UNITS * (self.max_displacement(level) + self.jitter));
        let upper_bound = |x: f32, z: f32| mad(mad(twist, z, slope_x), x, mad(slope_z, z, margin));
        let start_clearance = y.above(a) - upper_bound(x, z);
        let end_clearance = mad(y.slope, dt, y.above(a)) - upper_bound(x + dx, z + dz);
        // Stop slightly short, since a long step is inexact.
        (min(start_clearance, end_clearance) <= 0.0).then(|| {
            if start_clearance > 0.0 { 0.999 * dt * div(start_clearance, start_clearance - end_clearance) } else { 0.0 }
        })
    }

    /// Intersects the two prisms of the cursor's cell. Returns the hit, and the prism's hash and height.
    ///
    /// `entry_normal` is the normal of the face through which the ray entered the cell. It is zero if the ray starts
    /// here; if rounding has put the start inside a prism, it is then lifted onto the top.
    #[inline(always)]
    fn intersect_cell(
        &self,
        [a, b, c, d]: Corners,
        cursor: &GridCursor,
        y: &mut RayHeight,
        dt: f32,
        mut entry_normal: Vec3,
    ) -> Option<(ShapeHit, u32, i32)> {
        let seed = hash(self.hash_at(cursor.x.cell, cursor.z.cell));
        let base = a.min(b).min(c.min(d));
        let diagonal = if seed & 1 == 0 { 1.0 } else { -1.0 };
        let offset = mad(cursor.z.fraction - 0.5, diagonal, cursor.x.fraction - 0.5);
        let approach = mad(cursor.z.direction, diagonal, cursor.x.direction);
        let mut side = 1f32.copysign(offset);
        let mut t_start = 0.0;
        let mut t_end = if side * approach < 0.0 { min(-offset * safe_rcp(approach), dt) } else { dt };
        loop {
            let seed = hash(seed ^ side.to_bits());
            let top = base.wrapping_add((to_unit_float(seed) * (HEIGHT_UNITS * self.jitter)) as i32);
            if y.above(top) <= 0.0 && max_component(abs(entry_normal)) == 0.0 {
                y.integer = top;
                y.fraction = 0.1;
            }
            if mad(y.slope, t_start, y.above(top)) <= 0.0 {
                return Some((ShapeHit::new(cursor.t + t_start, entry_normal), seed, top));
            } else if mad(y.slope, t_end, y.above(top)) <= 0.0 {
                return Some((
                    ShapeHit::new(cursor.t - y.above(top) * safe_rcp(y.slope), vec3(0.0, 1.0, 0.0)),
                    seed,
                    top,
                ));
            } else if t_end < dt {
                entry_normal = vec3(side, 0.0, side * diagonal);
                side = -side;
                t_start = t_end;
                t_end = dt;
            } else {
                return None;
            }
        }
    }

    /// Picks a prism's material from the bands that contain its height, by weighted reservoir sampling.
    #[inline(always)]
    fn material(&self, procedural: &Procedural, seed: u32, top: i32) -> u32 {
        let height = mad(
            to_unit_float(hash(seed ^ 1)) - 0.5,
            BAND_NOISE * self.max_displacement(self.depth),
            top as f32 * (1.0 / HEIGHT_UNITS),
        );
        let mut chosen = NONE;
        let mut total = 0.0;
        for index in 0..procedural.bands.len() {
            let MaterialBand { material, weight, heights: [low, high] } = procedural.bands.get(index);
            if (low..=high).contains(&height) {
                total += weight;
                chosen = if to_unit_float(hash(seed ^ (index + 2))) * total < weight { material } else { chosen };
            }
        }
        chosen
    }

    #[inline(always)]
    pub fn intersect(&self, procedural: &Procedural, segment: RaySegment) -> Option<ShapeHit> {
        let inv_direction = segment.inv_direction();
        let Bounds { min: low, max: high } = procedural.bounds;
        let [t_enter, t_exit] = segment.clip(inv_direction, &procedural.bounds)?;
        let entries = vec_min(mul(low - segment.origin, inv_direction), mul(high - segment.origin, inv_direction));
        let facing = |entry: f32, slope: f32| if entry == t_enter { -1f32.copysign(slope) } else { 0.0 };
        let mut entry_normal = vec3(
            facing(entries.x, inv_direction.x),
            facing(entries.y, inv_direction.y),
            facing(entries.z, inv_direction.z),
        );

        let start = segment.at(t_enter);
        let cells = 1i32.wrapping_shl(self.depth);
        let axis =
            |anchor: i32, position: f32, direction: f32| GridAxis::new(anchor + cells / 2, position, direction, cells);
        let x = axis(self.anchor[0], start.x, segment.direction.x);
        let z = axis(self.anchor[2], start.z, segment.direction.z);
        let mut y = RayHeight {
            integer: self.anchor[1] * HEIGHT_UNITS as i32,
            fraction: start.y * HEIGHT_UNITS,
            slope: segment.direction.y * HEIGHT_UNITS,
        };
        let mut cursor = GridCursor { x, z, t: t_enter };
        let mut level = self.depth;
        let mut corners = [0; 4];
        let mut ancestors = LevelStack::<Corners, { Self::MAX_DEPTH as usize + 1 }>::new();
        for _ in 0..MAX_STEPS {
            let (dt, is_along_x) = cursor.t_to_exit(level);
            let dt_inside = min(dt, t_exit - cursor.t);
            if level == 0 {
                if let Some((hit, seed, top)) = self.intersect_cell(corners, &cursor, &mut y, dt_inside, entry_normal) {
                    return Some(ShapeHit { material: self.material(procedural, seed, top), ..hit });
                }
            } else if let Some(skip) = self.skip_distance(corners, &cursor, &y, level, dt_inside) {
                if skip > 0.0 {
                    cursor.advance(level, skip);
                    y.advance(skip);
                    entry_normal = vec3(0.0, 1.0, 0.0);
                }
                ancestors.set(level, corners);
                corners = self.child_corners(corners, &cursor, level);
                level -= 1;
                continue;
            }
            let ancestor_level = cursor.step_to_next_node(level, dt, is_along_x);
            if dt_inside < dt || ancestor_level > self.depth {
                break;
            }
            y.advance(dt);
            entry_normal = select(
                is_along_x,
                vec3(-1f32.copysign(cursor.x.direction), 0.0, 0.0),
                vec3(0.0, 0.0, -1f32.copysign(cursor.z.direction)),
            );
            // SAFETY: that node is an ancestor of the one just left, so it was set on the way down.
            corners = self.child_corners(unsafe { ancestors.get(ancestor_level) }, &cursor, ancestor_level);
            level = ancestor_level - 1;
        }
        None
    }
}
