//! Height fields of bilinear patches, traversed with a min/max mipmap: Tevs, Ihrke and Seidel, "Maximum Mipmaps for
//! Fast, Accurate, and Scalable Dynamic Height Field Rendering" (2008).

use super::cursor::{GridAxis, GridCursor};
use super::{MAX_STEPS, Procedural, RaySegment, ShapeHit, safe_rcp};
use crate::math::*;
use tandem_intrinsics::Buffer;

/// Covers X and Z from -0.5 to 0.5. [`Procedural::heights`] holds the heights of the grid's vertices, in rows along X.
/// They are followed by the min and max of each node, also in rows, for each level from [`Self::root_level`] down to 1.
#[derive(Clone, Copy, Debug, PartialEq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[repr(C)]
pub struct HeightField {
    /// Grid size in cells, from 1 to [`Self::MAX_CELLS`] each way.
    pub columns: u32,
    pub rows: u32,
}

impl HeightField {
    pub const MAX_CELLS: u32 = 1 << 14;

    /// The level at which one node covers the whole grid.
    #[inline(always)]
    pub fn root_level(&self) -> u32 {
        32 - (self.columns.max(self.rows) - 1).leading_zeros()
    }

    /// The number of node columns and rows at a level.
    #[inline(always)]
    pub fn nodes(&self, level: u32) -> [u32; 2] {
        [(self.columns - 1).wrapping_shr(level) + 1, (self.rows - 1).wrapping_shr(level) + 1]
    }

    /// The number of floats stored for a level.
    #[inline(always)]
    pub fn level_len(&self, level: u32) -> u32 {
        if level == 0 { (self.columns + 1) * (self.rows + 1) } else { 2 * self.nodes(level)[0] * self.nodes(level)[1] }
    }

    /// A cell's bilinear coefficients `[base, slope_x, slope_z, twist]`: `h = base + slope_x x + slope_z z + twist x
    /// z`.
    #[inline(always)]
    fn patch(&self, heights: Buffer<f32>, column: u32, row: u32) -> [f32; 4] {
        let row0 = row * (self.columns + 1) + column;
        let row1 = (row + 1) * (self.columns + 1) + column;
        let [a, b, c, d] = [heights.get(row0), heights.get(row0 + 1), heights.get(row1), heights.get(row1 + 1)];
        [a, b - a, c - a, (d - c) - (b - a)]
    }

    /// The normal from central differences half a cell to each side. Unlike a patch's own normal, it is continuous.
    #[inline(always)]
    pub(super) fn smooth_normal(&self, heights: Buffer<f32>, point: Vec3) -> Vec3 {
        let cells = vec3(self.columns as f32, 0.0, self.rows as f32);
        let mut normal = vec3(0.0, 1.0, 0.0);
        let centre = mul(point + splat(0.5), cells);
        for tap in set_bits(0b1111) {
            let is_along_x = tap < 2;
            let side = (tap & 1) as f32 - 0.5;
            let position = centre + select(is_along_x, vec3(side, 0.0, 0.0), vec3(0.0, 0.0, side));
            let column = floor_index(position.x, self.columns);
            let row = floor_index(position.z, self.rows);
            let [base, slope_x, slope_z, twist] = self.patch(heights, column, row);
            let x = position.x - column as f32;
            let z = position.z - row as f32;
            let height = mad(mad(twist, z, slope_x), x, mad(slope_z, z, base));
            normal -= select(is_along_x, vec3(cells.x, 0.0, 0.0), vec3(0.0, 0.0, cells.z)) * (2.0 * side * height);
        }
        normal
    }

    /// Intersects the current cell's patch within `dt` of the cursor, which is at height `y`. If the ray has changed
    /// `side` since the last cell, it slipped between the two through rounding, and that counts as a hit.
    #[inline(always)]
    fn intersect_patch(
        &self,
        heights: Buffer<f32>,
        cursor: &GridCursor,
        [y, dy]: [f32; 2],
        dt: f32,
        side: &mut f32,
    ) -> Option<ShapeHit> {
        let [base, slope_x, slope_z, twist] = self.patch(heights, cursor.x.cell as u32, cursor.z.cell as u32);
        let slopes = |dt: f32| {
            [
                mad(twist, mad(cursor.z.direction, dt, cursor.z.fraction), slope_x),
                mad(twist, mad(cursor.x.direction, dt, cursor.x.fraction), slope_z),
            ]
        };
        let c = y - mad(slopes(0.0)[0], cursor.x.fraction, mad(slope_z, cursor.z.fraction, base));
        let a = -twist * cursor.x.direction * cursor.z.direction;
        let b = dy - mad(slopes(0.0)[0], cursor.x.direction, slopes(0.0)[1] * cursor.z.direction);
        *side = if *side == 0.0 { 1f32.copysign(c) } else { *side };
        let discriminant = mad(b, b, -4.0 * a * c);
        let q = -0.5 * (b + sqrt(max(discriminant, 0.0)).copysign(b));
        let valid_root = |root: f32| if (root >= 0.0) & (discriminant >= 0.0) { root } else { f32::MAX };
        let root = if c * *side < 0.0 { 0.0 } else { min(valid_root(q * safe_rcp(a)), valid_root(c * safe_rcp(q))) };
        let [x, z] = slopes(root);
        (root <= dt).then(|| ShapeHit::new(cursor.t + root, vec3(-x * self.columns as f32, 1.0, -z * self.rows as f32)))
    }

    #[inline(always)]
    pub fn intersect(&self, procedural: &Procedural, segment: RaySegment) -> Option<ShapeHit> {
        let [t_enter, t_exit] = segment.clip(segment.inv_direction(), &procedural.bounds)?;
        let start = segment.at(t_enter);
        let dy = segment.direction.y;
        let axis = |position: f32, direction: f32, cells: u32| {
            GridAxis::new(0, (position + 0.5) * cells as f32, direction * cells as f32, cells as i32)
        };
        let mut cursor = GridCursor {
            x: axis(start.x, segment.direction.x, self.columns),
            z: axis(start.z, segment.direction.z, self.rows),
            t: 0.0,
        };
        // `side` is 1 above the surface, -1 below it, and 0 until that is known.
        let mut level = self.root_level();
        let mut level_offset = self.level_len(0);
        let mut side = 0.0;
        for _ in 0..MAX_STEPS {
            let (dt, is_along_x) = cursor.t_to_exit(level);
            let y = mad(dy, cursor.t, start.y);
            let dt_inside = min(dt, t_exit - t_enter - cursor.t);
            if level == 0 {
                if let Some(hit) = self.intersect_patch(procedural.heights, &cursor, [y, dy], dt_inside, &mut side) {
                    return Some(ShapeHit { t: t_enter + hit.t, ..hit });
                }
            } else {
                let node = level_offset
                    + 2 * ((cursor.z.cell as u32 >> (level & 31)) * self.nodes(level)[0]
                        + (cursor.x.cell as u32 >> (level & 31)));
                let is_above = min(y, mad(dy, dt_inside, y)) > procedural.heights.get(node + 1);
                let is_below = max(y, mad(dy, dt_inside, y)) < procedural.heights.get(node);
                let node_side = f32::from(is_above) - f32::from(is_below);
                if node_side == 0.0 || node_side == -side {
                    level_offset += self.level_len(level);
                    level -= 1;
                    continue;
                }
                side = node_side;
            }
            let ancestor_level = cursor.step_to_next_node(level, dt, is_along_x);
            if dt_inside < dt || cursor.x.cell as u32 >= self.columns || cursor.z.cell as u32 >= self.rows {
                break;
            }
            // Ascend to the largest node that has just been entered.
            while level + 1 < ancestor_level {
                level_offset -= self.level_len(level + 1);
                level += 1;
            }
        }
        None
    }
}
