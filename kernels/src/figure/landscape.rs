//! A square of upright prisms, two to a cell, whose heights come from midpoint displacement (Fournier, Fussell and
//! Carpenter 1982). A node of its quadtree gets its corners from its parent's when a ray enters it, and nothing is stored.
//! Heights and places are whole numbers, so every ray on every device finds the same prisms.

use super::cursor::{Axis, Cursor, whole_part};
use super::{Bounds, Figure, Levels, Line, MOST_STEPS, Meeting, inverse};
use crate::NONE;
use crate::math::*;
use crate::sampler::{hash, unit};

/// Of the steps that heights are counted in, to a cell's side.
const STEPS: f32 = 16.0;
/// Of the highest there can be: how far the edge of a band is frayed.
const FRAY: f32 = 0.04;

/// A cell is 1 wide.
#[derive(Clone, Copy, Debug, PartialEq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[repr(C)]
pub struct Landscape {
    /// There are `2^depth` cells each way.
    pub depth: u32,
    pub seed: u32,
    /// The most that a midpoint is moved, over its node's side.
    pub relief: f32,
    /// The most that each prism is raised on its own.
    pub jitter: f32,
    /// Where the origin of its space is, from its middle at the height 0.
    pub anchor: [i32; 3],
}

/// A material for prisms whose tops are between two heights, which gets this share of them beside the others that may.
#[derive(Clone, Copy, Debug, PartialEq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[repr(C, align(16))]
pub struct Band {
    pub material: u32,
    pub share: f32,
    pub heights: [f32; 2],
}

/// The heights at a node's first corner, the next along X, the next along Z, and the last.
type Corners = [i32; 4];

/// A ray's height in steps, as whole ones and a rest.
struct Height {
    whole: i32,
    rest: f32,
    speed: f32,
}

impl Height {
    #[inline(always)]
    fn over(&self, other: i32) -> f32 {
        self.whole.wrapping_sub(other) as f32 + self.rest
    }

    #[inline(always)]
    fn advance(&mut self, time: f32) {
        let rest = mad(self.speed, time, self.rest);
        (self.whole, self.rest) = (self.whole.wrapping_add(whole_part(rest)), rest - whole_part(rest) as f32);
    }
}

#[inline(always)]
fn side_of(level: u32) -> f32 {
    1i32.wrapping_shl(level) as f32
}

impl Landscape {
    /// With these, no sum of two heights overflows.
    pub const MOST_DEPTH: u32 = 26;
    pub const MOST_RELIEF: f32 = 0.24;
    pub const MOST_JITTER: f32 = 1000.0;

    /// How far anything within a node of this level is from what its corners would give, in cells.
    #[inline(always)]
    fn slack(&self, level: u32) -> f32 {
        2.0 * self.relief * side_of(level)
    }

    /// In its own space.
    pub fn bounds(&self) -> Bounds {
        let (half, slack) = (0.5 * side_of(self.depth), self.slack(self.depth));
        let anchor = vec3(self.anchor[0] as f32, self.anchor[1] as f32, self.anchor[2] as f32);
        Bounds {
            min: vec3(-half, -slack - 2.0, -half) - anchor,
            max: vec3(half, slack + self.jitter + 1.0, half) - anchor,
        }
    }

    #[inline(always)]
    fn dice(&self, x: i32, z: i32) -> u32 {
        hash(hash(x as u32 ^ self.seed).wrapping_add(z as u32))
    }

    /// Of the child that the cursor is in.
    #[inline(always)]
    fn child(&self, [a, b, c, d]: Corners, at: &Cursor, level: u32) -> Corners {
        let (half, most) = (1i32.wrapping_shl(level - 1), STEPS * self.slack(level));
        let (x, z, is_right, is_far) =
            (at.x.first(level), at.z.first(level), at.x.cell & half != 0, at.z.cell & half != 0);
        let mean = |first: i32, second: i32| first.wrapping_add(second) >> 1;
        let moved = |height: i32, x: i32, z: i32| height.wrapping_add(((unit(self.dice(x, z)) - 0.5) * most) as i32);
        let middle = moved(mean(mean(a, b), mean(c, d)), x + half, z + half);
        let ([left, right], [near, far]) =
            (if is_far { [c, d] } else { [a, b] }, if is_right { [b, d] } else { [a, c] });
        let in_row = moved(mean(left, right), x + half, if is_far { z + 2 * half } else { z });
        let in_column = moved(mean(near, far), if is_right { x + 2 * half } else { x }, z + half);
        let ([a, b], [c, d]) =
            if is_right { ([in_row, right], [middle, in_column]) } else { ([left, in_row], [in_column, middle]) };
        if is_far { [c, d, a, b] } else { [a, b, c, d] }
    }

    /// For how long the ray surely stays above all that is in its node, if that is less than `time`.
    #[inline(always)]
    fn clear_for(&self, [a, b, c, d]: Corners, at: &Cursor, y: &Height, level: u32, time: f32) -> Option<f32> {
        let (scale, slope) = (rcp(side_of(level)), |to: i32, from: i32| to.wrapping_sub(from) as f32);
        let (along_x, along_z, twist) = (slope(b, a), slope(c, a), slope(d, c) - slope(b, a));
        let ([x, z], [dx, dz]) = (
            [at.x.offset(level) * scale, at.z.offset(level) * scale],
            [at.x.speed * time * scale, at.z.speed * time * scale],
        );
        let floor = mad(0.25, (twist * dx * dz).abs(), STEPS * (self.slack(level) + self.jitter));
        let ground = |x: f32, z: f32| mad(mad(twist, z, along_x), x, mad(along_z, z, floor));
        let (first, last) = (y.over(a) - ground(x, z), mad(y.speed, time, y.over(a)) - ground(x + dx, z + dz));
        // It stops a little short, since a long step is not exact.
        (min(first, last) <= 0.0).then(|| if first > 0.0 { 0.999 * time * div(first, first - last) } else { 0.0 })
    }

    /// The two prisms of the cursor's cell, and the dice and the top of the one that is met. `face` is that by which the ray
    /// came in. Without one it started here, and if rounding has put that inside a prism, it is lifted onto it.
    #[inline(always)]
    fn meet_cell(
        &self,
        [a, b, c, d]: Corners,
        at: &Cursor,
        y: &mut Height,
        time: f32,
        mut face: Vec3,
    ) -> Option<(Meeting, u32, i32)> {
        let (dice, base) = (hash(self.dice(at.x.cell, at.z.cell)), a.min(b).min(c.min(d)));
        let across = if dice & 1 == 0 { 1.0 } else { -1.0 };
        let (offset, speed) = (mad(at.z.within - 0.5, across, at.x.within - 0.5), mad(at.z.speed, across, at.x.speed));
        let (mut side, mut from) = (1f32.copysign(offset), 0.0);
        let mut until = if side * speed < 0.0 { min(-offset * inverse(speed), time) } else { time };
        loop {
            let dice = hash(dice ^ side.to_bits());
            let top = base.wrapping_add((unit(dice) * (STEPS * self.jitter)) as i32);
            if y.over(top) <= 0.0 && largest(abs(face)) == 0.0 {
                (y.whole, y.rest) = (top, 0.1);
            }
            if mad(y.speed, from, y.over(top)) <= 0.0 {
                return Some((Meeting::at(at.t + from, face), dice, top));
            } else if mad(y.speed, until, y.over(top)) <= 0.0 {
                return Some((Meeting::at(at.t - y.over(top) * inverse(y.speed), vec3(0.0, 1.0, 0.0)), dice, top));
            } else if until < time {
                (face, side, from, until) = (vec3(side, 0.0, side * across), -side, until, time);
            } else {
                return None;
            }
        }
    }

    #[inline(always)]
    fn material(&self, figure: &Figure, dice: u32, top: i32) -> u32 {
        let height = mad(unit(hash(dice ^ 1)) - 0.5, FRAY * self.slack(self.depth), top as f32 * (1.0 / STEPS));
        let (mut chosen, mut total) = (NONE, 0.0);
        for index in 0..figure.bands.len() {
            let Band { material, share, heights: [low, high] } = figure.bands.get(index);
            if (low..=high).contains(&height) {
                total += share;
                chosen = if unit(hash(dice ^ (index + 2))) * total < share { material } else { chosen };
            }
        }
        chosen
    }

    #[inline(always)]
    pub fn meet(&self, figure: &Figure, line: Line) -> Option<Meeting> {
        let (inverse, Bounds { min: low, max: high }) = (line.inverse(), figure.bounds);
        let [enter, leave] = line.span(inverse, &figure.bounds)?;
        let entries = lesser(times(low - line.origin, inverse), times(high - line.origin, inverse));
        let facing = |entry: f32, slope: f32| if entry == enter { -1f32.copysign(slope) } else { 0.0 };
        let mut face = vec3(facing(entries.x, inverse.x), facing(entries.y, inverse.y), facing(entries.z, inverse.z));

        let (start, cells) = (line.at(enter), 1i32.wrapping_shl(self.depth));
        let axis = |anchor: i32, at: f32, speed: f32| Axis::new(anchor + cells / 2, at, speed, cells);
        let (x, z) = (axis(self.anchor[0], start.x, line.direction.x), axis(self.anchor[2], start.z, line.direction.z));
        let mut y =
            Height { whole: self.anchor[1] * STEPS as i32, rest: start.y * STEPS, speed: line.direction.y * STEPS };
        let (mut at, mut level, mut corners) = (Cursor { x, z, t: enter }, self.depth, [0; 4]);
        let mut above = Levels::<Corners, { Self::MOST_DEPTH as usize + 1 }>::new();
        for _ in 0..MOST_STEPS {
            let (time, is_along_x) = at.time_left(level);
            let stay = min(time, leave - at.t);
            if level == 0 {
                if let Some((found, dice, top)) = self.meet_cell(corners, &at, &mut y, stay, face) {
                    return Some(Meeting { material: self.material(figure, dice, top), ..found });
                }
            } else if let Some(clear) = self.clear_for(corners, &at, &y, level, stay) {
                if clear > 0.0 {
                    at.advance(level, clear);
                    y.advance(clear);
                    face = vec3(0.0, 1.0, 0.0);
                }
                above.set(level, corners);
                (corners, level) = (self.child(corners, &at, level), level - 1);
                continue;
            }
            let shared = at.leave(level, time, is_along_x);
            if stay < time || shared > self.depth {
                break;
            }
            y.advance(time);
            face = choose(
                is_along_x,
                vec3(-1f32.copysign(at.x.speed), 0.0, 0.0),
                vec3(0.0, 0.0, -1f32.copysign(at.z.speed)),
            );
            // SAFETY: that node is above the one just left, and was set on the way down.
            (corners, level) = (self.child(unsafe { above.get(shared) }, &at, shared), shared - 1);
        }
        None
    }
}
