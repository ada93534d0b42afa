//! The quickest build: primitives are sorted along a Morton curve, which is then cut where its bits change.
//! Lauterbach et al., "Fast BVH Construction on GPUs" (2009).

use super::simd_aabb::SimdAabb;
use super::topology::Splittable;
use rayon::prelude::*;
use wide::f32x4;

/// Primitives in one task.
const CHUNK: usize = 4096;
/// One pass sorts by this many of the top bits, which leaves runs that are short enough to sort in the cache.
const RADIX_BITS: u32 = 12;

/// A byte's bits, three apart.
static SPREAD_BITS: [u32; 256] = {
    let (mut table, mut byte) = ([0; 256], 1);
    while byte < 256 {
        table[byte] = table[byte / 2] << 3 | byte as u32 & 1;
        byte += 1;
    }
    table
};

/// Sorted keys: a place on the curve, with the primitive's number in as many of the low bits as that needs.
pub struct MortonOrder {
    keys: Vec<u64>,
    index_mask: u64,
}

impl MortonOrder {
    /// `point` gives a point of each primitive, and `bounds` is around them all.
    pub fn new(count: u32, bounds: SimdAabb, point: impl Fn(u32) -> f32x4 + Sync) -> Self {
        // The cells are cubes: stretching a flat scene would spend a third of the cuts on its thickness.
        let side = bounds.aabb().extent().into_iter().fold(1e-30, f32::max);
        let (scale, index_mask) = (f32x4::splat(65_535.0 / side), u64::from(count).next_power_of_two() - 1);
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
    let (mut ends, mut keys) = ([0u32; 1 << RADIX_BITS], vec![0; unsorted.len()]);
    unsorted.iter().for_each(|&key| ends[bucket(key)] += 1);
    ends.iter_mut().fold(0, |start, count| start + std::mem::replace(count, start));
    for &key in unsorted {
        keys[ends[bucket(key)] as usize] = key;
        ends[bucket(key)] += 1;
    }
    sort_buckets(&mut keys, &ends, 0);
    keys
}

/// `keys` starts at `first`, and `ends` says where each of its buckets ends.
fn sort_buckets(keys: &mut [u64], ends: &[u32], first: u32) {
    if keys.len() > CHUNK && ends.len() > 1 {
        let (left_ends, right_ends) = ends.split_at(ends.len() / 2);
        let middle = left_ends[left_ends.len() - 1];
        let (left, right) = keys.split_at_mut((middle - first) as usize);
        rayon::join(|| sort_buckets(left, left_ends, first), || sort_buckets(right, right_ends, middle));
    } else {
        ends.iter().fold(first, |start, &end| {
            keys[(start - first) as usize..(end - first) as usize].sort_unstable();
            end
        });
    }
}

/// A piece of a [`MortonOrder`].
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
