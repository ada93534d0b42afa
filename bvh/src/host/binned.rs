//! Binned SAH splits: Wald, "On fast Construction of SAH-based Bounding Volume Hierarchies" (2007). The result does not
//! depend on the number of threads.

use super::simd_aabb::{SimdAabb, half_areas};
use super::topology::Splittable;
use rayon::prelude::*;
use wide::f32x4;

/// Primitives binned per parallel task.
const CHUNK: usize = 4096;

/// A primitive reference: its bounds, with its index in the spare lane.
#[derive(Clone, Copy)]
pub struct PrimRef(pub SimdAabb);

impl PrimRef {
    /// Keeps the index from being a denormal float, which is slow on some CPUs.
    const TAG: u32 = 1 << 30;

    #[inline(always)]
    pub fn new(index: u32, mut bounds: SimdAabb) -> Self {
        bounds.min.as_mut_array()[3] = f32::from_bits(index | Self::TAG);
        Self(bounds)
    }

    #[inline(always)]
    pub fn index(&self) -> u32 {
        self.0.min.as_array()[3].to_bits() ^ Self::TAG
    }
}

/// The bounds of a set of primitives.
#[derive(Clone, Copy)]
pub struct PrimInfo {
    pub bounds: SimdAabb,
    /// Bounds of the doubled centroids, `min + max`.
    centroid_bounds: SimdAabb,
}

impl PrimInfo {
    #[inline]
    pub fn new(references: &[PrimRef]) -> Self {
        let mut bounds = SimdAabb::EMPTY;
        let mut centroid_bounds = SimdAabb::EMPTY;
        for &PrimRef(prim_bounds) in references {
            bounds = bounds.union(prim_bounds);
            centroid_bounds = centroid_bounds.union(SimdAabb::from_point(prim_bounds.doubled_centre()));
        }
        Self { bounds, centroid_bounds }
    }
}

/// The primitives of a subtree.
pub struct PrimSet<'a> {
    references: &'a mut [PrimRef],
    pub info: PrimInfo,
    /// A power of two. The SAH rounds counts up to a multiple of this, which favours full leaves.
    leaf_size: i32,
}

impl<'a> PrimSet<'a> {
    #[inline]
    pub fn new(references: &'a mut [PrimRef]) -> Self {
        Self { info: PrimInfo::new(references), references, leaf_size: 1 }
    }

    pub fn with_info(references: &'a mut [PrimRef], info: PrimInfo, leaf_size: usize) -> Self {
        Self { references, info, leaf_size: leaf_size as i32 }
    }

    fn median_split(&mut self) -> usize {
        let extent = self.info.centroid_bounds.extent().to_array();
        let middle = self.references.len() / 2;
        let axis = (0..3).fold(0, |longest, axis| if extent[axis] > extent[longest] { axis } else { longest });
        let centroid = |reference: &PrimRef| reference.0.doubled_centre().as_array()[axis];
        self.references.select_nth_unstable_by(middle, |a, b| centroid(a).total_cmp(&centroid(b)));
        middle
    }

    /// Partitions the references at the best SAH plane. Returns the size of the left side, or 0 if there is no plane.
    fn partition<const BINS: usize>(&mut self) -> usize {
        let references = &mut *self.references;
        let mapping = BinMapping::<BINS>::new(self.info.centroid_bounds);
        let bins =
            if references.len() < 2 * CHUNK { mapping.bin(references) } else { mapping.bin_in_parallel(references) };
        let Some((axis, first_right)) = best_split(&bins, self.leaf_size) else { return 0 };
        let start = mapping.start.as_array()[axis];
        let scale = mapping.scale.as_array()[axis];
        // Every reference is swapped, whichever side it is on, since a branch here would be unpredictable.
        let mut middle = 0;
        for index in 0..references.len() {
            let SimdAabb { min, max } = &references[index].0;
            let goes_left = (min.as_array()[axis] + max.as_array()[axis] - start) * scale < first_right;
            references.swap(middle, index);
            middle += usize::from(goes_left);
        }
        middle
    }
}

impl Splittable for PrimSet<'_> {
    fn len(&self) -> usize {
        self.references.len()
    }

    fn primitive(&self, index: usize) -> u32 {
        self.references[index].index()
    }

    fn priority(&self) -> f32 {
        self.info.bounds.half_area()
    }

    fn split(&mut self, at_median: bool) -> Self {
        let middle = match self.len() {
            2 => 1,
            _ if at_median => 0,
            ..=16 => self.partition::<4>(),
            17..=96 => self.partition::<8>(),
            97..=512 => self.partition::<16>(),
            _ => self.partition::<32>(),
        };
        let middle = if middle == 0 || middle == self.len() { self.median_split() } else { middle };
        let (left, right) = std::mem::take(&mut self.references).split_at_mut(middle);
        *self = Self { leaf_size: self.leaf_size, ..Self::new(left) };
        Self { leaf_size: self.leaf_size, ..Self::new(right) }
    }
}

/// The bins with one index on each of the three axes.
#[derive(Clone, Copy)]
struct Bin {
    bounds: [SimdAabb; 3],
    counts: [i32; 4],
}

impl Bin {
    const EMPTY: Self = Self { bounds: [SimdAabb::EMPTY; 3], counts: [0; 4] };

    #[inline(always)]
    fn merge(&mut self, other: &Self) {
        for axis in 0..3 {
            self.bounds[axis] = self.bounds[axis].union(other.bounds[axis]);
        }
        self.counts = (wide::i32x4::from(self.counts) + wide::i32x4::from(other.counts)).to_array();
    }

    /// SAH cost for each axis. An empty bin costs `infinity * 0 = NaN`, so it is never chosen.
    #[inline(always)]
    fn costs(&self, leaf_size: i32) -> f32x4 {
        let [a, b, c] = [self.bounds[0].extent(), self.bounds[1].extent(), self.bounds[2].extent()];
        let [x, y, z, _] = f32x4::transpose([a, b, c, c]);
        half_areas([x, y, z])
            * f32x4::from_i32x4((wide::i32x4::from(self.counts) + (leaf_size - 1)) & wide::i32x4::splat(-leaf_size))
    }
}

struct BinMapping<const BINS: usize> {
    start: f32x4,
    scale: f32x4,
}

impl<const BINS: usize> BinMapping<BINS> {
    fn new(centroid_bounds: SimdAabb) -> Self {
        // Slightly less than the bin count, so that the last centroid falls inside the last bin.
        let bins = f32x4::splat(0.999 * BINS as f32);
        Self { start: centroid_bounds.min, scale: bins / centroid_bounds.extent().fast_max(f32x4::splat(1e-30)) }
    }

    #[inline(always)]
    fn bin(&self, references: &[PrimRef]) -> [Bin; BINS] {
        let mut bins = [Bin::EMPTY; BINS];
        for &PrimRef(bounds) in references {
            let bin_indices = ((bounds.doubled_centre() - self.start) * self.scale).fast_trunc_int().to_array();
            for axis in 0..3 {
                let bin = &mut bins[bin_indices[axis] as usize % BINS];
                bin.bounds[axis] = bin.bounds[axis].union(bounds);
                bin.counts[axis] += 1;
            }
        }
        bins
    }

    #[inline(never)]
    fn bin_in_parallel(&self, references: &[PrimRef]) -> [Bin; BINS] {
        let merge = |mut total: [Bin; BINS], part: [Bin; BINS]| {
            total.iter_mut().zip(&part).for_each(|(bin, other)| bin.merge(other));
            total
        };
        references.par_chunks(CHUNK).map(|chunk| self.bin(chunk)).reduce(|| [Bin::EMPTY; BINS], merge)
    }
}

/// Returns the axis of the cheapest split, and the first bin on its right.
#[inline(always)]
fn best_split<const BINS: usize>(bins: &[Bin; BINS], leaf_size: i32) -> Option<(usize, f32)> {
    let mut right = Bin::EMPTY;
    let mut right_costs = [f32x4::ZERO; BINS];
    for bin in (1..BINS).rev() {
        right.merge(&bins[bin]);
        right_costs[bin] = right.costs(leaf_size);
    }
    let mut left = Bin::EMPTY;
    let mut min_costs = f32x4::splat(f32::INFINITY);
    let mut best_bins = f32x4::ZERO;
    for bin in 1..BINS {
        left.merge(&bins[bin - 1]);
        let costs = left.costs(leaf_size) + right_costs[bin];
        let is_less = costs.simd_lt(min_costs);
        min_costs = is_less.select(costs, min_costs);
        best_bins = is_less.select(f32x4::splat(bin as f32), best_bins);
    }
    let min_costs = min_costs.to_array();
    let axis = (1..3).fold(0, |best, axis| if min_costs[axis] < min_costs[best] { axis } else { best });
    min_costs[axis].is_finite().then(|| (axis, best_bins.as_array()[axis]))
}
