//! Spatial splits (SBVH), whose plane may cut through triangles: Stich, Friedrich and Dietrich, "Spatial Splits in
//! Bounding Volume Hierarchies" (2009).

use super::aabb::RELATIVE_ERROR;
use super::binned::PrimRef;
use super::simd_aabb::SimdAabb;
use crate::{PaddedVertices, TriangleSoup};
use rayon::prelude::*;
use wide::f32x4;

const BINS: usize = 16;
/// References per parallel task.
const CHUNK: usize = 4096;
/// A spatial split must cost less than this fraction of the object split's cost.
const MAX_COST_RATIO: f32 = 0.97;

#[derive(Clone, Copy)]
struct Bin {
    bounds: SimdAabb,
    entries: u32,
    exits: u32,
}

type Bins = [[Bin; BINS]; 3];
const EMPTY_BINS: Bins = [[Bin { bounds: SimdAabb::EMPTY, entries: 0, exits: 0 }; BINS]; 3];

/// Bounds of the parts of a triangle below and above a plane, clipped to `bounds`. Either may be empty (inverted).
#[inline]
fn clip_triangle(vertices @ [a, b, c]: PaddedVertices, bounds: SimdAabb, axis: usize, plane: f32) -> [SimdAabb; 2] {
    let mut sides = [SimdAabb::EMPTY; 2];
    for (from, to) in [(a, b), (b, c), (c, a)] {
        let start = from.as_array()[axis];
        let end = to.as_array()[axis];
        let side = usize::from(start > plane);
        sides[side] = sides[side].union(SimdAabb::from_point(from));
        if (start > plane) != (end > plane) {
            let crossing = SimdAabb::from_point(from + (to - from) * ((plane - start) / (end - start)));
            sides = [sides[0].union(crossing), sides[1].union(crossing)];
        }
    }
    // The crossings' rounding error scales with the whole triangle, however near the origin they are.
    let margin = RELATIVE_ERROR * SimdAabb::from_triangle(vertices).aabb().max_abs_coordinate();
    sides.map(|side| side.expanded(margin).intersection(bounds))
}

struct BinMapping {
    start: f32x4,
    step: [f32; 4],
    scale: f32x4,
}

impl BinMapping {
    fn plane(&self, axis: usize, bin: usize) -> f32 {
        self.start.as_array()[axis] + self.step[axis] * bin as f32
    }

    /// The first and last bin that a box overlaps, on each axis. A box that only touches a plane does not cross it.
    #[inline(always)]
    fn bin_range(&self, bounds: SimdAabb) -> [[i32; 4]; 2] {
        let bin = |position: f32x4| position.fast_max(f32x4::ZERO).fast_min(f32x4::splat(BINS as f32 - 0.5));
        let first = bin((bounds.min - self.start) * self.scale + 1e-3);
        [first, bin((bounds.max - self.start) * self.scale - 1e-3).fast_max(first)]
            .map(|bins| bins.fast_trunc_int().to_array())
    }

    /// Chopped binning: adds a triangle's slices to `bins`, which start at bin `first`, and returns the bounds of the
    /// last slice. This only estimates costs, so it adds no error margin, and bounds each slice by the cross-sections
    /// on either side.
    #[inline(always)]
    fn chop(
        &self,
        mut vertices: PaddedVertices,
        bounds: SimdAabb,
        axis: usize,
        bins: &mut [Bin],
        first: usize,
    ) -> SimdAabb {
        let coordinate = |vertex: &f32x4| vertex.as_array()[axis];
        for (low, high) in [(0, 1), (1, 2), (0, 1)] {
            let a = vertices[low];
            let b = vertices[high];
            let is_sorted = f32x4::splat(coordinate(&a)).simd_le(f32x4::splat(coordinate(&b)));
            vertices[low] = is_sorted.select(a, b);
            vertices[high] = is_sorted.select(b, a);
        }
        let [low, middle, high] = vertices;
        let slope = |from: f32x4, to: f32x4| (to - from) / (coordinate(&to) - coordinate(&from)).max(1e-20);
        let long_slope = slope(low, high);
        let lower_slope = slope(low, middle);
        let upper_slope = slope(middle, high);
        let cross_section = |plane: f32| {
            let plane = plane.max(coordinate(&low)).min(coordinate(&high));
            let middle_position = coordinate(&middle);
            let is_past = f32x4::splat(plane).simd_gt(f32x4::splat(middle_position));
            let on_short_edge = middle + is_past.select(upper_slope, lower_slope) * (plane - middle_position);
            (
                SimdAabb::from_point(low + long_slope * (plane - coordinate(&low)))
                    .union(SimdAabb::from_point(on_short_edge)),
                is_past,
            )
        };
        let mut before = cross_section(bounds.min.as_array()[axis]);
        let mut slice = |plane: f32| {
            let after = cross_section(plane);
            let vertex = SimdAabb::from_point((after.1 ^ before.1).select(middle, after.0.min));
            std::mem::replace(&mut before, after).0.union(after.0).union(vertex).intersection(bounds)
        };
        for (index, bin) in (first + 1..).zip(bins) {
            bin.bounds = bin.bounds.union(slice(self.plane(axis, index)));
        }
        slice(bounds.max.as_array()[axis])
    }

    fn bin(&self, references: &[PrimRef], soup: &impl TriangleSoup) -> Bins {
        let mut bins = EMPTY_BINS;
        for reference in references {
            let [first, last] = self.bin_range(reference.0);
            for (axis, row) in bins.iter_mut().enumerate() {
                let first = first[axis] as usize % BINS;
                let last = last[axis] as usize % BINS;
                let mut rest = reference.0;
                if first < last {
                    rest = self.chop(soup.vertices(reference.index()), rest, axis, &mut row[first..last], first);
                }
                row[last].bounds = row[last].bounds.union(rest);
                row[first].entries += 1;
                row[last].exits += 1;
            }
        }
        bins
    }
}

fn merge(mut total: Bins, part: Bins) -> Bins {
    for (bin, other) in total.as_flattened_mut().iter_mut().zip(part.as_flattened()) {
        *bin = Bin {
            bounds: bin.bounds.union(other.bounds),
            entries: bin.entries + other.entries,
            exits: bin.exits + other.exits,
        };
    }
    total
}

/// Returns the axis and the first bin above the cheapest plane. The split must cost less than `min_cost`, leave fewer
/// than `len` references on each side, and fit in `capacity`.
fn best_split(bins: &Bins, len: usize, capacity: usize, mut min_cost: f32) -> Option<(usize, usize)> {
    let mut best = None;
    for (axis, row) in bins.iter().enumerate() {
        let mut bounds = SimdAabb::EMPTY;
        let mut count = 0;
        let mut above = [(0.0, 0); BINS];
        for bin in (1..BINS).rev() {
            bounds = bounds.union(row[bin].bounds);
            count += row[bin].exits as usize;
            above[bin] = (bounds.half_area_or_zero() * count as f32, count);
        }
        bounds = SimdAabb::EMPTY;
        count = 0;
        for bin in 1..BINS {
            bounds = bounds.union(row[bin - 1].bounds);
            count += row[bin - 1].entries as usize;
            let cost = bounds.half_area_or_zero() * count as f32 + above[bin].0;
            let above_count = above[bin].1;
            if cost < min_cost && count.max(above_count) < len && count + above_count <= capacity {
                best = Some((axis, bin));
                min_cost = cost;
            }
        }
    }
    best
}

/// Splits the first `len` references spatially, if that beats the object split's `cost`. Returns the counts below and
/// above the plane, which is their order in `buffer`.
pub fn split(
    buffer: &mut [PrimRef],
    len: usize,
    bounds: SimdAabb,
    cost: f32,
    soup: &impl TriangleSoup,
) -> Option<[usize; 2]> {
    let step = (bounds.extent() / BINS as f32).fast_max(f32x4::splat(1e-30));
    let mapping = BinMapping { start: bounds.min, step: step.to_array(), scale: f32x4::ONE / step };
    let bins = match &buffer[..len] {
        references if len < 2 * CHUNK => mapping.bin(references, soup),
        references => references.par_chunks(CHUNK).map(|chunk| mapping.bin(chunk, soup)).reduce(|| EMPTY_BINS, merge),
    };
    let (axis, first_above) = best_split(&bins, len, buffer.len(), MAX_COST_RATIO * cost)?;

    let mut below = 0;
    let mut end = len;
    for index in 0..len {
        let reference = buffer[index];
        let [starts_below, ends_below] = mapping.bin_range(reference.0).map(|bins| (bins[axis] as usize) < first_above);
        if starts_below && !ends_below {
            let parts =
                clip_triangle(soup.vertices(reference.index()), reference.0, axis, mapping.plane(axis, first_above));
            // A reference that was clipped before may have nothing on one side. Its whole box is always a safe bound.
            let part =
                |part: SimdAabb| PrimRef::new(reference.index(), if part.is_empty() { reference.0 } else { part });
            [buffer[index], buffer[end]] = parts.map(part);
            end += 1;
        }
        buffer.swap(below, index);
        below += usize::from(starts_below);
    }
    Some([below, end - below])
}
