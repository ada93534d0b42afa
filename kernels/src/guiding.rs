//! Path guiding: the guiding field that a training pass has learnt for the view. It steers diffuse bounces and drives
//! Russian roulette. The image is unbiased whatever the field holds, even if it was trained on another scene.
//!
//! A k-d tree divides (position, normal) space into cells. Each cell has a directional distribution over octahedral
//! bins, stored as a table in which a bin gets entries in proportion to its probability. So sampling a bin and
//! evaluating its pdf are one load each.

use crate::math::*;
use bytemuck::{Pod, Zeroable};
use tandem_intrinsics::Buffer;

/// Resolution of the octahedral map of directions. Bins are in row-major order.
pub const BINS_PER_SIDE: u32 = 16;
pub const BINS: u32 = BINS_PER_SIDE * BINS_PER_SIDE;
/// Entries in a cell's sampling table.
pub const TABLE_SIZE: u32 = 1024;
/// Size of a cell's directional distribution, packed four bytes to a word: the bin of each table entry, then the number
/// of entries of each bin.
pub const WORDS_PER_CELL: u32 = (TABLE_SIZE + BINS) / 4;
/// Set in a child link that is a cell index rather than a node index.
pub const LEAF_FLAG: u32 = 1 << 31;

/// A point in the k-d tree's space: position, then normal.
pub type GuidingKey = [f32; 6];

/// An inner node of the k-d tree.
#[derive(Clone, Copy, Debug, PartialEq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[repr(C, align(16))]
pub struct KdNode {
    /// Index into a [`GuidingKey`].
    pub axis: u32,
    /// Position of the splitting plane.
    pub position: f32,
    /// The child below the plane, and the child at or above it.
    pub children: [u32; 2],
}

impl KdNode {
    #[inline(always)]
    pub fn side(&self, coordinate: f32) -> usize {
        (coordinate >= self.position).into()
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Pod, Zeroable)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[repr(C)]
pub struct GuidingCell {
    /// Probability of sampling the directional distribution rather than the BSDF. It is the fraction of the table that
    /// is in use, from its start, and is always below 1.
    pub guided_fraction: f32,
    /// Radiance reflected by a white diffuse surface in this cell.
    pub radiance: f32,
    /// Added to the pixel estimate, so that the relative error of a black pixel stays bounded.
    pub pixel_epsilon: f32,
    /// Scale `k` of the path survival probability `k * throughput * albedo * importance`. Positive in a trained cell.
    pub survival_scale: f32,
    /// Scale `k` of the probability of tracing a shadow ray, `k * unoccluded contribution * importance`.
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
pub struct GuidingField<'a> {
    /// The k-d tree, root first.
    pub nodes: Buffer<'a, KdNode>,
    pub cells: Buffer<'a, GuidingCell>,
    pub direction_tables: Buffer<'a, u32>,
}

impl GuidingField<'_> {
    pub const NONE: Self = Self { nodes: Buffer::EMPTY, cells: Buffer::EMPTY, direction_tables: Buffer::EMPTY };

    #[inline(always)]
    pub fn is_present(&self) -> bool {
        !self.nodes.is_empty()
    }

    #[inline(always)]
    pub fn find_cell(&self, key: &GuidingKey) -> u32 {
        // Selects keep the key in registers on a GPU; dynamic indexing would spill it.
        let coordinate = |split_axis: u32| {
            (0..).zip(key).fold(0.0, |selected, (axis, &x)| if axis == split_axis { x } else { selected })
        };
        find_cell(|link| self.nodes.get(link), coordinate)
    }

    #[inline(always)]
    fn byte(&self, cell: u32, offset: u32) -> u32 {
        self.direction_tables.get(cell * WORDS_PER_CELL + offset / 4) >> (offset % 4 * 8) & 0xff
    }

    /// Samples a bin, by the top bits of `random`. Valid only if they fall in the part of the table that is in use.
    #[inline(always)]
    pub fn sample_bin(&self, cell: u32, random: u32) -> u32 {
        self.byte(cell, random >> (32 - TABLE_SIZE.ilog2()))
    }

    /// The number of table entries that `bin` has.
    #[inline(always)]
    pub fn bin_count(&self, cell: u32, bin: u32) -> u32 {
        self.byte(cell, TABLE_SIZE + bin % BINS)
    }
}

/// Descends the k-d tree and returns the cell index. `node` fetches a node, and `key` gives the coordinate on an axis.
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

/// Folds the lower half of the octahedron onto the corners of the map. It is its own inverse.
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

/// The unit direction at `u`, in `[0, 1]^2`, within a bin.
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

/// Solid angle pdf of a unit direction `w` whose bin has `bin_count` table entries:
///
/// `p = (bin_count / TABLE_SIZE) * (BINS / 4) / |w|_1^3`
///
/// This includes the probability of choosing guided sampling over the BSDF.
#[inline(always)]
pub fn pdf(bin_count: u32, direction: Vec3) -> f32 {
    let length = l1_norm(direction);
    div(bin_count as i32 as f32 * (0.25 * BINS as f32 / TABLE_SIZE as f32), length * length * length)
}
