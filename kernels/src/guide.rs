//! What a survey of the view has learnt about its light. It steers paths off matte surfaces, and ends those that promise
//! little. Whatever it holds, even of another scene, the picture's mean stays the same.
//!
//! A k-d tree cuts positions and normals into cells. Each cell deals out lottery tickets among bins of directions, so
//! that drawing a bin and finding its chance are one load each.

use crate::math::*;
use tandem_intrinsics::Buffer;

/// Directions are binned on an octahedral map, in rows, with this many bins each way.
pub const SIDE: u32 = 16;
pub const BINS: u32 = SIDE * SIDE;
pub const TICKETS: u32 = 1024;
/// For each cell, four bytes to a word: the bin of each ticket, then the number of tickets that each bin has.
pub const LOTTERY_WORDS: u32 = (TICKETS + BINS) / 4;
/// Marks a link as the index of a cell rather than of a split.
pub const CELL: u32 = 1 << 31;

/// A position, then a normal.
pub type Key = [f32; 6];

#[derive(Clone, Copy, Debug, PartialEq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[repr(C, align(16))]
pub struct Split {
    /// Of a [`Key`].
    pub axis: u32,
    pub at: f32,
    /// Below, and at or above.
    pub links: [u32; 2],
}

impl Split {
    #[inline(always)]
    pub fn side(&self, coordinate: f32) -> usize {
        (coordinate >= self.at).into()
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[repr(C)]
pub struct Cell {
    /// Of the tickets, the first ones, which are dealt out. The rest, at least one, leave the choice to the material.
    pub share: f32,
    /// What a white surface here reflects.
    pub brightness: f32,
    /// Added to a pixel's brightness, so that noise in a black one does not matter endlessly.
    pub dark: f32,
    /// The chance that a path goes on, over what it carries times its importance. Above 0.
    pub promise: f32,
    /// The chance that a shadow ray is traced, over what it would bring times that importance.
    pub openness: f32,
}

impl Cell {
    pub const NONE: Self = Self { share: 0.0, brightness: 0.0, dark: 0.0, promise: 0.0, openness: 0.0 };

    #[inline(always)]
    pub fn is_known(&self) -> bool {
        self.promise > 0.0
    }
}

#[derive(Clone, Copy)]
#[repr(C)]
pub struct Guide {
    /// The root comes first.
    pub splits: Buffer<Split>,
    pub cells: Buffer<Cell>,
    pub lotteries: Buffer<u32>,
}

impl Guide {
    pub const NONE: Self = Self { splits: Buffer::EMPTY, cells: Buffer::EMPTY, lotteries: Buffer::EMPTY };

    #[inline(always)]
    pub fn is_present(&self) -> bool {
        !self.splits.is_empty()
    }

    #[inline(always)]
    pub fn find(&self, key: &Key) -> u32 {
        // Selects keep a GPU's key in registers; an index would not.
        let along = |wanted: u32| (0..).zip(key).fold(0.0, |kept, (axis, &x)| if axis == wanted { x } else { kept });
        find(|link| self.splits.get(link), along)
    }

    #[inline(always)]
    fn byte(&self, cell: u32, at: u32) -> u32 {
        self.lotteries.get(cell * LOTTERY_WORDS + at / 4) >> (at % 4 * 8) & 0xff
    }

    /// The bin of the ticket that the number picks, if that one was dealt out.
    #[inline(always)]
    pub fn draw(&self, cell: u32, random: u32) -> u32 {
        self.byte(cell, random >> (32 - TICKETS.ilog2()))
    }

    #[inline(always)]
    pub fn tickets(&self, cell: u32, bin: u32) -> u32 {
        self.byte(cell, TICKETS + bin % BINS)
    }
}

/// The index of the cell, given each split by its index and the key along each axis.
#[inline(always)]
pub fn find(split: impl Fn(u32) -> Split, key: impl Fn(u32) -> f32) -> u32 {
    let mut link = 0;
    while link < CELL {
        let split @ Split { axis, links: [below, above], .. } = split(link);
        link = core::hint::select_unpredictable(split.side(key(axis)) == 0, below, above);
    }
    link - CELL
}

#[inline(always)]
fn taxicab_length(v: Vec3) -> f32 {
    v.x.abs() + v.y.abs() + v.z.abs()
}

/// The lower half of the octahedron and the corners of its map fold onto each other.
#[inline(always)]
fn fold([x, z]: [f32; 2], is_below: bool) -> [f32; 2] {
    [if is_below { (1.0 - z.abs()).copysign(x) } else { x }, if is_below { (1.0 - x.abs()).copysign(z) } else { z }]
}

#[inline(always)]
pub fn bin_of(direction: Vec3) -> u32 {
    let scale = rcp(taxicab_length(direction));
    let [x, z] = fold([direction.x * scale, direction.z * scale], direction.y < 0.0);
    let index = |along: f32| whole_below(mad(along, 0.5 * SIDE as f32, 0.5 * SIDE as f32), SIDE);
    index(z) * SIDE + index(x)
}

/// Each of `within` runs from 0 to 1.
#[inline(always)]
pub fn direction_in(bin: u32, within: [f32; 2]) -> Vec3 {
    let along = |index: u32, within: f32| mad((index % SIDE) as i32 as f32 + within, 2.0 / SIDE as f32, -1.0);
    let [x, z] = [along(bin, within[0]), along(bin / SIDE, within[1])];
    let y = 1.0 - x.abs() - z.abs();
    let [x, z] = fold([x, z], y < 0.0);
    normalize(vec3(x, y, z))
}

/// By solid angle, with which the lottery gives a unit vector whose bin has so many tickets.
#[inline(always)]
pub fn density(tickets: u32, direction: Vec3) -> f32 {
    let length = taxicab_length(direction);
    div(tickets as i32 as f32 * (0.25 * BINS as f32 / TICKETS as f32), length * length * length)
}
