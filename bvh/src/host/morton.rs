//! The fastest builder (LBVH): primitives are sorted by Morton code, and split at the highest bit that differs.
//! Lauterbach et al., "Fast BVH Construction on GPUs" (2009).

use super::simd_aabb::SimdAabb;
use super::topology::Splittable;
use rayon::prelude::*;
use wide::f32x4;

/// Primitives per parallel task.
const CHUNK: usize = 4096;
/// One radix pass sorts by this many top bits, which leaves buckets small enough to sort in cache.
const RADIX_BITS: u32 = 12;

/// Maps a byte to its bits with two zeros between each pair, for interleaving.
static SPREAD_BITS: [u32; 256] = {
    let mut table = [0; 256];
    let mut byte = 1;
    while byte < 256 {
        table[byte] = table[byte / 2] << 3 | byte as u32 & 1;
        byte += 1;
    }
    table
};

/// Sorted keys. Each is a Morton code whose low bits are replaced by the primitive's index.
pub struct MortonOrder {
    keys: Vec<u64>,
    index_mask: u64,
}

impl MortonOrder {
    /// `point` returns a representative point of each primitive, and `bounds` encloses them all.
    pub fn new(count: u32, bounds: SimdAabb, point: impl Fn(u32) -> f32x4 + Sync) -> Self {
        // The cells are cubes: scaling each axis separately would spend a third of a flat scene's splits on its
        // thickness.
        let side = bounds.aabb().extent().into_iter().fold(1e-30, f32::max);
        let scale = f32x4::splat(65_535.0 / side);
        let index_mask = u64::from(count).next_power_of_two() - 1;
        let key = |index: u32| {
            let [x, y, z, _] = ((point(index) - bounds.min) * scale).fast_trunc_int().to_array();
            let spread = |shift: i32, coordinate: i32| SPREAD_BITS[usize::from((coordinate >> shift) as u8)];
            let bits = |shift| u64::from(spread(shift, x) << 2 | spread(shift, y) << 1 | spread(shift, z));
            (bits(8) << 40 | bits(0) << 16) & !index_mask | u64::from(index)
        };
        let mut unsorted = vec![0; count as usize];
        unsorted.par_chunks_mut(CHUNK).enumerate().for_each(|(chunk, keys)| {
            (0..).zip(keys).for_each(|(offset, out)| *out = key((chunk * CHUNK) as u32 + offset));
        });
        Self { keys: sorted(&unsorted), index_mask }
    }

    pub fn full_range(&self) -> MortonRange<'_> {
        MortonRange { keys: &self.keys, index_mask: self.index_mask }
    }
}

fn sorted(unsorted: &[u64]) -> Vec<u64> {
    let bucket = |key: u64| (key >> (u64::BITS - RADIX_BITS)) as usize;
    let mut ends = [0u32; 1 << RADIX_BITS];
    let mut keys = vec![0; unsorted.len()];
    for &key in unsorted {
        ends[bucket(key)] += 1;
    }
    // An exclusive prefix sum. The scatter below then advances each bucket's start to its end.
    let mut start = 0;
    for count in &mut ends {
        start += std::mem::replace(count, start);
    }
    for &key in unsorted {
        keys[ends[bucket(key)] as usize] = key;
        ends[bucket(key)] += 1;
    }
    sort_buckets(&mut keys, &ends, 0);
    keys
}

/// Sorts each bucket. `ends` holds the buckets' end offsets in the whole array, in which `keys` starts at `first`.
fn sort_buckets(keys: &mut [u64], ends: &[u32], first: u32) {
    if keys.len() > CHUNK && ends.len() > 1 {
        let (left_ends, right_ends) = ends.split_at(ends.len() / 2);
        let middle = left_ends[left_ends.len() - 1];
        let (left, right) = keys.split_at_mut((middle - first) as usize);
        rayon::join(|| sort_buckets(left, left_ends, first), || sort_buckets(right, right_ends, middle));
    } else {
        let mut start = first;
        for &end in ends {
            keys[(start - first) as usize..(end - first) as usize].sort_unstable();
            start = end;
        }
    }
}

/// A contiguous range of a [`MortonOrder`].
pub struct MortonRange<'a> {
    keys: &'a [u64],
    index_mask: u64,
}

impl Splittable for MortonRange<'_> {
    #[inline]
    fn len(&self) -> usize {
        self.keys.len()
    }

    #[inline]
    fn primitive(&self, index: usize) -> u32 {
        (self.keys[index] & self.index_mask) as u32
    }

    #[inline]
    fn priority(&self) -> f32 {
        self.keys.len() as u32 as f32
    }

    #[inline]
    fn split(&mut self, at_median: bool) -> Self {
        let bit = 1 << (self.keys[0] ^ self.keys[self.len() - 1]).ilog2();
        let middle = if at_median { self.len() / 2 } else { self.keys.partition_point(|key| key & bit == 0) };
        let (left, right) = self.keys.split_at(middle);
        self.keys = left;
        Self { keys: right, ..*self }
    }
}
