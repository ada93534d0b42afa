//! What a survey of the view has learnt about its light. It steers paths off matte surfaces, and ends those that promise
//! little. Whatever it holds, even of another scene, the picture's mean stays the same.
//!
//! A k-d tree cuts positions and normals into cells. Each cell deals out lottery tickets among bins of directions, so
//! that drawing a bin and finding its chance are one load each.

use crate::math::*;
use tandem_intrinsics::Buffer;

/// Directions are binned on an octahedral map, in rows, with this many bins each way.
pub const BINS_PER_SIDE: u32 = 16;
pub const BINS: u32 = BINS_PER_SIDE * BINS_PER_SIDE;
pub const TABLE_SIZE: u32 = 1024;
/// For each cell, four bytes to a word: the bin of each ticket, then the number of tickets that each bin has.
pub const WORDS_PER_CELL: u32 = (TABLE_SIZE + BINS) / 4;
/// Marks a link as the index of a cell rather than of a split.
pub const LEAF_FLAG: u32 = 1 << 31;

/// A position, then a normal.
pub type GuidingKey = [f32; 6];

#[derive(Clone, Copy, Debug, PartialEq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[repr(C, align(16))]
pub struct KdNode {
    /// Of a [`GuidingKey`].
    pub axis: u32,
    pub position: f32,
    /// Below, and at or above.
    pub children: [u32; 2],
}

impl KdNode {
    #[inline(always)]
    pub fn side(&self, coordinate: f32) -> usize {
        (coordinate >= self.position).into()
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[repr(C)]
pub struct GuidingCell {
    /// Of the tickets, the first ones, which are dealt out. The rest, at least one, leave the choice to the material.
    pub guided_fraction: f32,
    /// What a white surface here reflects.
    pub radiance: f32,
    /// Added to a pixel's brightness, so that noise in a black one does not matter endlessly.
    pub pixel_epsilon: f32,
    /// The chance that a path goes on, over what it carries times its importance. Above 0.
    pub survival_scale: f32,
    /// The chance that a shadow ray is traced, over what it would bring times that importance.
    pub shadow_ray_scale: f32,
}

impl GuidingCell {
    pub const NONE: Self =
        Self { guided_fraction: 0.0, radiance: 0.0, pixel_epsilon: 0.0, survival_scale: 0.0, shadow_ray_scale: 0.0 };

    #[inline(always)]
    pub fn is_trained(&self) -> bool {
        self.survival_scale > 0.0
    }
}

#[derive(Clone, Copy)]
#[repr(C)]
pub struct GuidingField {
    /// The root comes first.
    pub nodes: Buffer<KdNode>,
    pub cells: Buffer<GuidingCell>,
    pub direction_tables: Buffer<u32>,
}

impl GuidingField {
    pub const NONE: Self = Self { nodes: Buffer::EMPTY, cells: Buffer::EMPTY, direction_tables: Buffer::EMPTY };

    #[inline(always)]
    pub fn is_present(&self) -> bool {
        !self.nodes.is_empty()
    }

    #[inline(always)]
    pub fn find_cell(&self, key: &GuidingKey) -> u32 {
        // Selects keep a GPU's key in registers; an index would not.
        let coordinate = |split_axis: u32| {
            (0..).zip(key).fold(0.0, |selected, (axis, &x)| if axis == split_axis { x } else { selected })
        };
        find_cell(|link| self.nodes.get(link), coordinate)
    }

    #[inline(always)]
    fn byte(&self, cell: u32, offset: u32) -> u32 {
        self.direction_tables.get(cell * WORDS_PER_CELL + offset / 4) >> (offset % 4 * 8) & 0xff
    }

    /// The bin of the ticket that the number picks, if that one was dealt out.
    #[inline(always)]
    pub fn sample_bin(&self, cell: u32, random: u32) -> u32 {
        self.byte(cell, random >> (32 - TABLE_SIZE.ilog2()))
    }

    #[inline(always)]
    pub fn bin_count(&self, cell: u32, bin: u32) -> u32 {
        self.byte(cell, TABLE_SIZE + bin % BINS)
    }
}

/// The index of the cell, given each split by its index and the key along each axis.
#[inline(always)]
pub fn find_cell(node: impl Fn(u32) -> KdNode, key: impl Fn(u32) -> f32) -> u32 {
    let mut link = 0;
    while link < LEAF_FLAG {
        let node @ KdNode { axis, children: [below, above], .. } = node(link);
        link = core::hint::select_unpredictable(node.side(key(axis)) == 0, below, above);
    }
    link - LEAF_FLAG
}

#[inline(always)]
fn l1_norm(v: Vec3) -> f32 {
    v.x.abs() + v.y.abs() + v.z.abs()
}

/// The lower half of the octahedron and the corners of its map fold onto each other.
#[inline(always)]
fn octahedral_fold([x, z]: [f32; 2], is_below: bool) -> [f32; 2] {
    [if is_below { (1.0 - z.abs()).copysign(x) } else { x }, if is_below { (1.0 - x.abs()).copysign(z) } else { z }]
}

#[inline(always)]
pub fn bin_of(direction: Vec3) -> u32 {
    let scale = rcp(l1_norm(direction));
    let [x, z] = octahedral_fold([direction.x * scale, direction.z * scale], direction.y < 0.0);
    let index = |coordinate: f32| {
        floor_index(mad(coordinate, 0.5 * BINS_PER_SIDE as f32, 0.5 * BINS_PER_SIDE as f32), BINS_PER_SIDE)
    };
    index(z) * BINS_PER_SIDE + index(x)
}

/// Each of `within` runs from 0 to 1.
#[inline(always)]
pub fn direction_in(bin: u32, u: [f32; 2]) -> Vec3 {
    let coordinate = |index: u32, fraction: f32| {
        mad((index % BINS_PER_SIDE) as i32 as f32 + fraction, 2.0 / BINS_PER_SIDE as f32, -1.0)
    };
    let [x, z] = [coordinate(bin, u[0]), coordinate(bin / BINS_PER_SIDE, u[1])];
    let y = 1.0 - x.abs() - z.abs();
    let [x, z] = octahedral_fold([x, z], y < 0.0);
    normalize(vec3(x, y, z))
}

/// By solid angle, with which the lottery gives a unit vector whose bin has so many tickets.
#[inline(always)]
pub fn pdf(bin_count: u32, direction: Vec3) -> f32 {
    let length = l1_norm(direction);
    div(bin_count as i32 as f32 * (0.25 * BINS as f32 / TABLE_SIZE as f32), length * length * length)
}
