//! Path guiding: the guiding field that a training pass has learnt for the view. It steers scattering and light
//! sampling, and drives Russian roulette. The image is unbiased whatever the field holds, even if it was trained on another scene.
//!
//! A k-d tree divides (position, normal) space into cells. Each cell has a directional distribution over octahedral
//! bins, stored as a table in which a bin gets entries in proportion to its probability. So sampling a bin and
//! evaluating its pdf are one load each.
//!
//! Each cell also has a distribution over the two random numbers of light sampling, whose square is divided into as many
//! bins. Those numbers choose a light and a point on it, or a part of the sky. So it learns which of those the cell sees,
//! whatever kind they are.

use crate::math::*;
use bytemuck::{Pod, Zeroable};
use tandem_intrinsics::Buffer;

/// Resolution of the octahedral map of directions. Bins are in row-major order.
pub const BINS_PER_SIDE: u32 = 16;
pub const BINS: u32 = BINS_PER_SIDE * BINS_PER_SIDE;
/// A random number's top bits are its bin.
const BIN_SHIFT: u32 = 32 - BINS_PER_SIDE.ilog2();
/// Entries in a cell's sampling table.
pub const TABLE_SIZE: u32 = 1024;
/// A cell's tables are bytes, packed four to a word. The first are the bin of each entry of the sampling table. Then, from
/// these offsets: the number of entries of each bin, the marginal CDF of light sampling's first random number, and for each
/// of its bins the conditional CDF of the second. A CDF has the start of each bin, in 256ths.
pub const BIN_COUNTS: u32 = TABLE_SIZE;
pub const LIGHT_MARGINAL: u32 = BIN_COUNTS + BINS;
pub const LIGHT_CONDITIONALS: u32 = LIGHT_MARGINAL + BINS_PER_SIDE;
pub const WORDS_PER_CELL: u32 = (LIGHT_CONDITIONALS + BINS) / 4;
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
    /// Scale `k` of the probability of sampling a light, `k * throughput * albedo * importance`.
    pub light_scale: f32,
    /// Scale `k` of the probability of tracing a shadow ray, `k * unoccluded contribution * importance`.
    pub shadow_ray_scale: f32,
    /// Weight of the learnt distribution for light sampling, mixed with a uniform one. At 0 its table is not read.
    pub light_fraction: f32,
}

impl GuidingCell {
    pub const NONE: Self = Self {
        guided_fraction: 0.0,
        radiance: 0.0,
        pixel_epsilon: 0.0,
        survival_scale: 0.0,
        light_scale: 0.0,
        shadow_ray_scale: 0.0,
        light_fraction: 0.0,
    };

    #[inline(always)]
    pub fn is_trained(&self) -> bool {
        self.survival_scale > 0.0
    }

    /// `1 / estimated pixel value`, for a path whose first guided vertex is here.
    #[inline(always)]
    pub(crate) fn importance(&self, reflected_throughput: f32) -> f32 {
        rcp(mad(reflected_throughput, self.radiance, self.pixel_epsilon))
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
        let mut link = 0;
        while link < LEAF_FLAG {
            let node @ KdNode { axis, children: [below, above], .. } = self.nodes.get(link);
            link = core::hint::select_unpredictable(node.side(coordinate(axis)) == 0, below, above);
        }
        link - LEAF_FLAG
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

    /// Prefetches what [`Self::sample_bin`] reads, and the start of what [`Self::warp_light_sample`] does.
    #[inline(always)]
    pub fn prefetch(&self, cell: u32, random: u32) {
        for offset in [random >> (32 - TABLE_SIZE.ilog2()), LIGHT_MARGINAL] {
            self.direction_tables.prefetch(cell * WORDS_PER_CELL + offset / 4);
        }
    }

    /// The number of table entries that `bin` has.
    #[inline(always)]
    pub fn bin_count(&self, cell: u32, bin: u32) -> u32 {
        self.byte(cell, BIN_COUNTS + bin % BINS)
    }

    /// Warps the random numbers of light sampling. Returns them, and the reciprocal of their pdf.
    #[inline(always)]
    pub fn warp_light_sample(&self, cell: u32, [u, v]: [u32; 2]) -> ([u32; 2], f32) {
        let (u, u_weight) = self.invert_cdf(cell, LIGHT_MARGINAL, u);
        let (v, v_weight) = self.invert_cdf(cell, LIGHT_CONDITIONALS + (u >> BIN_SHIFT) * BINS_PER_SIDE, v);
        ([u, v], u_weight * v_weight)
    }

    #[inline(always)]
    fn invert_cdf(&self, cell: u32, cdf: u32, random: u32) -> (u32, f32) {
        let words: [u32; 4] = self.direction_tables.get_run(cell * WORDS_PER_CELL + cdf / 4);
        let mut bins_reached = 0u8;
        for word in words {
            for start in word.to_le_bytes() {
                bins_reached += u8::from(start <= (random >> 24) as u8);
            }
        }
        let bin = u32::from(bins_reached).wrapping_sub(1) % BINS_PER_SIDE;
        let start = self.byte(cell, cdf + bin);
        // The next bin after the last is the first, whose start of 0 stands for 256.
        let width = self.byte(cell, cdf + (bin + 1) % BINS_PER_SIDE).wrapping_sub(start) & 0xff;
        let weight = div(256.0 / BINS_PER_SIDE as f32, width as i32 as f32);
        // In 24 bits, like the numbers that light sampling makes of these.
        let offset = floor_index((random.wrapping_sub(start << 24) >> 8) as i32 as f32 * weight, 1 << (BIN_SHIFT - 8));
        (bin << BIN_SHIFT | offset << 8 | random & 0xff, weight)
    }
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

/// The bin of the random numbers of light sampling.
#[inline(always)]
pub fn light_bin_of([u, v]: [u32; 2]) -> u32 {
    (u >> BIN_SHIFT) * BINS_PER_SIDE + (v >> BIN_SHIFT)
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
