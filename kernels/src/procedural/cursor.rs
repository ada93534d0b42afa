//! A cursor that moves along a ray through the nodes of a quadtree over a grid (a hierarchical DDA). A node of level
//! `n` is `2^n` cells wide. A position is an integer cell and a fraction, so precision is the same in every cell.

use super::safe_rcp;
use crate::math::*;

/// `floor(x)`, without calling `floor`, which is a library call on baseline x86.
#[inline(always)]
pub fn floor_to_i32(x: f32) -> i32 {
    (x as i32).wrapping_sub(i32::from(x as i32 as f32 > x))
}

/// The cursor's position and direction along one axis.
#[derive(Clone, Copy)]
pub struct GridAxis {
    pub cell: i32,
    /// Position within the cell, from 0 to 1.
    pub fraction: f32,
    /// In cells per unit of `t`.
    pub direction: f32,
    inv_direction: f32,
}

impl GridAxis {
    /// Starts `offset` cells from the start of `cell`, clamped to a grid of `cells`.
    #[inline(always)]
    pub fn new(cell: i32, offset: f32, direction: f32, cells: i32) -> Self {
        let mut axis = Self { cell, fraction: offset, direction, inv_direction: safe_rcp(direction).abs() };
        axis.normalize_cell(0, cells - 1);
        axis
    }

    #[inline(always)]
    fn is_negative(&self) -> bool {
        self.direction.is_sign_negative()
    }

    /// Carries whole cells out of the fraction, and clamps to `first..=last`. A point on a boundary belongs to the cell
    /// that it is entering.
    #[inline(always)]
    fn normalize_cell(&mut self, first: i32, last: i32) {
        let carry = if self.is_negative() { !floor_to_i32(-self.fraction) } else { floor_to_i32(self.fraction) };
        let cell = self.cell.wrapping_add(carry);
        self.fraction = if cell < first {
            0.0
        } else if cell > last {
            1.0
        } else {
            self.fraction - carry as f32
        };
        self.cell = cell.max(first).min(last);
    }

    /// The first cell of the current node at `level`.
    #[inline(always)]
    pub fn node_first(&self, level: u32) -> i32 {
        self.cell & (-1i32).wrapping_shl(level)
    }

    #[inline(always)]
    fn node_last(&self, level: u32) -> i32 {
        self.cell | !(-1i32).wrapping_shl(level)
    }

    /// Distance from the start of the current node, in cells.
    #[inline(always)]
    pub fn offset(&self, level: u32) -> f32 {
        (self.cell - self.node_first(level)) as f32 + self.fraction
    }

    #[inline(always)]
    fn t_to_exit(&self, level: u32) -> f32 {
        let ahead = (self.node_last(level) - self.cell) as f32 + (1.0 - self.fraction);
        self.inv_direction * if self.is_negative() { self.offset(level) } else { ahead }
    }

    #[inline(always)]
    fn advance(&mut self, level: u32, dt: f32) {
        self.fraction = mad(self.direction, dt, self.fraction);
        self.normalize_cell(self.node_first(level), self.node_last(level));
    }

    /// Steps into the next node. Returns the level of the lowest common ancestor of the old and new nodes.
    #[inline(always)]
    fn cross(&mut self, level: u32) -> u32 {
        let old = self.cell;
        (self.cell, self.fraction) =
            if self.is_negative() { (self.node_first(level) - 1, 1.0) } else { (self.node_last(level) + 1, 0.0) };
        32 - (old ^ self.cell).leading_zeros()
    }
}

pub struct GridCursor {
    pub x: GridAxis,
    pub z: GridAxis,
    pub t: f32,
}

impl GridCursor {
    /// The increase in `t` until the ray leaves the current node, and whether it leaves along X.
    #[inline(always)]
    pub fn t_to_exit(&self, level: u32) -> (f32, bool) {
        let along_x = self.x.t_to_exit(level);
        let along_z = self.z.t_to_exit(level);
        (min(along_x, along_z), along_x <= along_z)
    }

    /// Moves by `dt`, clamped to the current node.
    #[inline(always)]
    pub fn advance(&mut self, level: u32, dt: f32) {
        self.x.advance(level, dt);
        self.z.advance(level, dt);
        self.t += dt;
    }

    /// Leaves the current node, given the result of `t_to_exit`. Returns the level of the lowest common ancestor of the
    /// old and new nodes.
    #[inline(always)]
    pub fn step_to_next_node(&mut self, level: u32, dt: f32, is_along_x: bool) -> u32 {
        self.advance(level, dt);
        if is_along_x { self.x.cross(level) } else { self.z.cross(level) }
    }
}
