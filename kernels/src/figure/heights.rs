//! A surface of bilinear patches over a grid, found through a pyramid of least and greatest heights: Tevs, Ihrke and
//! Seidel, "Maximum Mipmaps for Fast, Accurate, and Scalable Dynamic Height Field Rendering" (2008).

use super::cursor::{Axis, Cursor};
use super::{Figure, Line, MOST_STEPS, Meeting, inverse};
use crate::math::*;
use tandem_intrinsics::Buffer;

/// It covers X and Z from −0.5 to 0.5. Its figure's `heights` are those of the grid's corners, in rows along X; and then
/// for each level from [`Self::top`] down to 1, in rows too, each node's least and greatest.
#[derive(Clone, Copy, Debug, PartialEq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[repr(C)]
pub struct HeightField {
    /// Cells, from 1 to [`Self::MOST_CELLS`].
    pub columns: u32,
    pub rows: u32,
}

impl HeightField {
    pub const MOST_CELLS: u32 = 1 << 14;

    /// The level whose one node has all cells.
    #[inline(always)]
    pub fn top(&self) -> u32 {
        32 - (self.columns.max(self.rows) - 1).leading_zeros()
    }

    /// The columns and rows of a level's nodes.
    #[inline(always)]
    pub fn nodes(&self, level: u32) -> [u32; 2] {
        [(self.columns - 1).wrapping_shr(level) + 1, (self.rows - 1).wrapping_shr(level) + 1]
    }

    /// The numbers that a level has.
    #[inline(always)]
    pub fn size(&self, level: u32) -> u32 {
        if level == 0 { (self.columns + 1) * (self.rows + 1) } else { 2 * self.nodes(level)[0] * self.nodes(level)[1] }
    }

    /// Of a cell: its first height, its slopes along X and Z there, and its twist.
    #[inline(always)]
    fn patch(&self, heights: Buffer<f32>, column: u32, row: u32) -> [f32; 4] {
        let (near, far) = (row * (self.columns + 1) + column, (row + 1) * (self.columns + 1) + column);
        let [a, b, c, d] = [heights.get(near), heights.get(near + 1), heights.get(far), heights.get(far + 1)];
        [a, b - a, c - a, (d - c) - (b - a)]
    }

    /// The slope half a cell to each side, which unlike a patch's own has no steps.
    #[inline(always)]
    pub(super) fn smooth_normal(&self, heights: Buffer<f32>, point: Vec3) -> Vec3 {
        let (cells, mut normal) = (vec3(self.columns as f32, 0.0, self.rows as f32), vec3(0.0, 1.0, 0.0));
        let middle = times(point + splat(0.5), cells);
        for tap in bits(0b1111) {
            let (is_along_x, side) = (tap < 2, (tap & 1) as f32 - 0.5);
            let at = middle + choose(is_along_x, vec3(side, 0.0, 0.0), vec3(0.0, 0.0, side));
            let (column, row) = (whole_below(at.x, self.columns), whole_below(at.z, self.rows));
            let ([first, along_x, along_z, twist], x, z) =
                (self.patch(heights, column, row), at.x - column as f32, at.z - row as f32);
            let height = mad(mad(twist, z, along_x), x, mad(along_z, z, first));
            normal -= choose(is_along_x, vec3(cells.x, 0.0, 0.0), vec3(0.0, 0.0, cells.z)) * (2.0 * side * height);
        }
        normal
    }

    /// Within `time` of the cursor, which is at the height `y`. If it has changed `side` since the last cell, it has
    /// slipped between the two by rounding.
    #[inline(always)]
    fn meet_patch(
        &self,
        heights: Buffer<f32>,
        at: &Cursor,
        [y, rise]: [f32; 2],
        time: f32,
        side: &mut f32,
    ) -> Option<Meeting> {
        let [first, along_x, along_z, twist] = self.patch(heights, at.x.cell as u32, at.z.cell as u32);
        let slopes = |time: f32| {
            [
                mad(twist, mad(at.z.speed, time, at.z.within), along_x),
                mad(twist, mad(at.x.speed, time, at.x.within), along_z),
            ]
        };
        let c = y - mad(slopes(0.0)[0], at.x.within, mad(along_z, at.z.within, first));
        let (a, b) =
            (-twist * at.x.speed * at.z.speed, rise - mad(slopes(0.0)[0], at.x.speed, slopes(0.0)[1] * at.z.speed));
        *side = if *side == 0.0 { 1f32.copysign(c) } else { *side };
        let discriminant = mad(b, b, -4.0 * a * c);
        let q = -0.5 * (b + sqrt(max(discriminant, 0.0)).copysign(b));
        let ahead = |root: f32| if (root >= 0.0) & (discriminant >= 0.0) { root } else { f32::MAX };
        let root = if c * *side < 0.0 { 0.0 } else { min(ahead(q * inverse(a)), ahead(c * inverse(q))) };
        let [x, z] = slopes(root);
        (root <= time).then(|| Meeting::at(at.t + root, vec3(-x * self.columns as f32, 1.0, -z * self.rows as f32)))
    }

    #[inline(always)]
    pub fn meet(&self, figure: &Figure, line: Line) -> Option<Meeting> {
        let [enter, leave] = line.span(line.inverse(), &figure.bounds)?;
        let (start, rise) = (line.at(enter), line.direction.y);
        let axis = |at: f32, speed: f32, cells: u32| {
            Axis::new(0, (at + 0.5) * cells as f32, speed * cells as f32, cells as i32)
        };
        let mut at = Cursor {
            x: axis(start.x, line.direction.x, self.columns),
            z: axis(start.z, line.direction.z, self.rows),
            t: 0.0,
        };
        // Where the level's numbers start; and whether the ray is above the surface or below, once that is known.
        let (mut level, mut first, mut side) = (self.top(), self.size(0), 0.0);
        for _ in 0..MOST_STEPS {
            let (time, is_along_x) = at.time_left(level);
            let (y, stay) = (mad(rise, at.t, start.y), min(time, leave - enter - at.t));
            if level == 0 {
                if let Some(found) = self.meet_patch(figure.heights, &at, [y, rise], stay, &mut side) {
                    return Some(Meeting { t: enter + found.t, ..found });
                }
            } else {
                let node = first
                    + 2 * ((at.z.cell as u32 >> (level & 31)) * self.nodes(level)[0]
                        + (at.x.cell as u32 >> (level & 31)));
                let is_above = min(y, mad(rise, stay, y)) > figure.heights.get(node + 1);
                let is_below = max(y, mad(rise, stay, y)) < figure.heights.get(node);
                let now = f32::from(is_above) - f32::from(is_below);
                if now == 0.0 || now == -side {
                    (first, level) = (first + self.size(level), level - 1);
                    continue;
                }
                side = now;
            }
            let shared = at.leave(level, time, is_along_x);
            if stay < time || at.x.cell as u32 >= self.columns || at.z.cell as u32 >= self.rows {
                break;
            }
            // The largest node that is new.
            while level + 1 < shared {
                (first, level) = (first - self.size(level + 1), level + 1);
            }
        }
        None
    }
}
