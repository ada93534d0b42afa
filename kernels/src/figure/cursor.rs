//! A point that moves along a ray over a grid, through the nodes of a quadtree. A node of level `n` is `2ⁿ` cells wide.
//! The point is a cell and a place within that, so it is as precise in one cell as in any other.

use super::inverse;
use crate::math::*;

/// Rounded down. On the baseline of x86, `floor` is a library call.
#[inline(always)]
pub fn whole_part(x: f32) -> i32 {
    (x as i32).wrapping_sub(i32::from(x as i32 as f32 > x))
}

#[derive(Clone, Copy)]
pub struct Axis {
    pub cell: i32,
    /// From 0 to 1.
    pub within: f32,
    /// In cells.
    pub speed: f32,
    slowness: f32,
}

impl Axis {
    /// So far from the start of that cell, but within the grid's `cells`.
    #[inline(always)]
    pub fn new(cell: i32, offset: f32, speed: f32, cells: i32) -> Self {
        let mut axis = Self { cell, within: offset, speed, slowness: inverse(speed).abs() };
        axis.settle(0, cells - 1);
        axis
    }

    #[inline(always)]
    fn is_falling(&self) -> bool {
        self.speed.is_sign_negative()
    }

    /// On a border, it belongs to the cell that it is going into.
    #[inline(always)]
    fn settle(&mut self, first: i32, last: i32) {
        let whole = if self.is_falling() { !whole_part(-self.within) } else { whole_part(self.within) };
        let cell = self.cell.wrapping_add(whole);
        self.within = if cell < first {
            0.0
        } else if cell > last {
            1.0
        } else {
            self.within - whole as f32
        };
        self.cell = cell.max(first).min(last);
    }

    /// Of its node.
    #[inline(always)]
    pub fn first(&self, level: u32) -> i32 {
        self.cell & (-1i32).wrapping_shl(level)
    }

    #[inline(always)]
    fn last(&self, level: u32) -> i32 {
        self.cell | !(-1i32).wrapping_shl(level)
    }

    /// In cells from its node's start.
    #[inline(always)]
    pub fn offset(&self, level: u32) -> f32 {
        (self.cell - self.first(level)) as f32 + self.within
    }

    #[inline(always)]
    fn time_left(&self, level: u32) -> f32 {
        let ahead = (self.last(level) - self.cell) as f32 + (1.0 - self.within);
        self.slowness * if self.is_falling() { self.offset(level) } else { ahead }
    }

    #[inline(always)]
    fn advance(&mut self, level: u32, time: f32) {
        self.within = mad(self.speed, time, self.within);
        self.settle(self.first(level), self.last(level));
    }

    /// Into the next node. Gives the level of the least that has both.
    #[inline(always)]
    fn cross(&mut self, level: u32) -> u32 {
        let old = self.cell;
        (self.cell, self.within) =
            if self.is_falling() { (self.first(level) - 1, 1.0) } else { (self.last(level) + 1, 0.0) };
        32 - (old ^ self.cell).leading_zeros()
    }
}

pub struct Cursor {
    pub x: Axis,
    pub z: Axis,
    pub t: f32,
}

impl Cursor {
    /// Until it leaves its node, and whether that is along X.
    #[inline(always)]
    pub fn time_left(&self, level: u32) -> (f32, bool) {
        let (along_x, along_z) = (self.x.time_left(level), self.z.time_left(level));
        (min(along_x, along_z), along_x <= along_z)
    }

    /// It stays in its node.
    #[inline(always)]
    pub fn advance(&mut self, level: u32, time: f32) {
        self.x.advance(level, time);
        self.z.advance(level, time);
        self.t += time;
    }

    /// As `time_left` has said. Gives the level of the least node that has the old one and the new.
    #[inline(always)]
    pub fn leave(&mut self, level: u32, time: f32, is_along_x: bool) -> u32 {
        self.advance(level, time);
        if is_along_x { self.x.cross(level) } else { self.z.cross(level) }
    }
}
