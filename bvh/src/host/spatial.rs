//! Splitting by a plane that triangles may straddle: Stich, Friedrich and Dietrich, "Spatial Splits in Bounding Volume
//! Hierarchies" (2009).

use super::aabb::ROUNDING;
use super::binned::Reference;
use super::lanes::Lanes;
use crate::{PaddedCorners, Soup};
use rayon::prelude::*;
use wide::f32x4;

const BINS: usize = 16;
/// References in one task.
const CHUNK: usize = 4096;
/// Of the cost of the split that duplicates nothing.
const WORTHWHILE: f32 = 0.97;

#[derive(Clone, Copy)]
struct Bin {
    bounds: Lanes,
    entering: u32,
    leaving: u32,
}

type Bins = [[Bin; BINS]; 3];
const NO_BINS: Bins = [[Bin { bounds: Lanes::EMPTY, entering: 0, leaving: 0 }; BINS]; 3];

/// The parts of a triangle that are within `bounds`, and below and above a plane. Either may be inside out.
#[inline]
fn cut(corners @ [a, b, c]: PaddedCorners, bounds: Lanes, axis: usize, plane: f32) -> [Lanes; 2] {
    let mut sides = [Lanes::EMPTY; 2];
    for (from, to) in [(a, b), (b, c), (c, a)] {
        let (start, end) = (from.as_array()[axis], to.as_array()[axis]);
        let side = usize::from(start > plane);
        sides[side] = sides[side].union(Lanes::at(from));
        if (start > plane) != (end > plane) {
            let crossing = Lanes::at(from + (to - from) * ((plane - start) / (end - start)));
            sides = [sides[0].union(crossing), sides[1].union(crossing)];
        }
    }
    // The crossings round at the whole triangle's scale, however near the origin they are.
    let margin = ROUNDING * Lanes::around(corners).aabb().magnitude();
    sides.map(|side| side.grown(margin).intersection(bounds))
}

struct Grid {
    start: f32x4,
    step: [f32; 4],
    scale: f32x4,
}

impl Grid {
    fn plane(&self, axis: usize, bin: usize) -> f32 {
        self.start.as_array()[axis] + self.step[axis] * bin as f32
    }

    /// The first and last bins of a box, on each axis. One that only touches a plane does not cross it.
    #[inline(always)]
    fn span(&self, bounds: Lanes) -> [[i32; 4]; 2] {
        let bin = |place: f32x4| place.fast_max(f32x4::ZERO).fast_min(f32x4::splat(BINS as f32 - 0.5));
        let first = bin((bounds.min - self.start) * self.scale + 1e-3);
        [first, bin((bounds.max - self.start) * self.scale - 1e-3).fast_max(first)]
            .map(|it| it.fast_trunc_int().to_array())
    }

    /// Adds a triangle's slices to the bins from number `first` on, and gives the rest of its box. This only estimates
    /// costs, so it has no margins and takes each slice's box from the two ends of the cuts about it.
    #[inline(always)]
    fn chop(&self, mut corners: PaddedCorners, bounds: Lanes, axis: usize, bins: &mut [Bin], first: usize) -> Lanes {
        let height = |corner: &f32x4| corner.as_array()[axis];
        for (low, high) in [(0, 1), (1, 2), (0, 1)] {
            let (a, b) = (corners[low], corners[high]);
            let is_sorted = f32x4::splat(height(&a)).simd_le(f32x4::splat(height(&b)));
            (corners[low], corners[high]) = (is_sorted.select(a, b), is_sorted.select(b, a));
        }
        let [low, middle, high] = corners;
        let slope = |from: f32x4, to: f32x4| (to - from) / (height(&to) - height(&from)).max(1e-20);
        let (long, lower, upper) = (slope(low, high), slope(low, middle), slope(middle, high));
        let section = |plane: f32| {
            let (plane, bend) = (plane.max(height(&low)).min(height(&high)), height(&middle));
            let is_past = f32x4::splat(plane).simd_gt(f32x4::splat(bend));
            let short = middle + is_past.select(upper, lower) * (plane - bend);
            (Lanes::at(low + long * (plane - height(&low))).union(Lanes::at(short)), is_past)
        };
        let mut before = section(bounds.min.as_array()[axis]);
        let mut slice = |plane: f32| {
            let after = section(plane);
            let corner = Lanes::at((after.1 ^ before.1).select(middle, after.0.min));
            std::mem::replace(&mut before, after).0.union(after.0).union(corner).intersection(bounds)
        };
        for (index, bin) in (first + 1..).zip(bins) {
            bin.bounds = bin.bounds.union(slice(self.plane(axis, index)));
        }
        slice(bounds.max.as_array()[axis])
    }

    fn fill(&self, references: &[Reference], soup: &impl Soup) -> Bins {
        let mut bins = NO_BINS;
        for reference in references {
            let [first, last] = self.span(reference.0);
            for (axis, row) in bins.iter_mut().enumerate() {
                let (first, last, mut rest) = (first[axis] as usize % BINS, last[axis] as usize % BINS, reference.0);
                if first < last {
                    rest = self.chop(soup.corners(reference.index()), rest, axis, &mut row[first..last], first);
                }
                row[last].bounds = row[last].bounds.union(rest);
                row[first].entering += 1;
                row[last].leaving += 1;
            }
        }
        bins
    }
}

fn merge(mut all: Bins, part: Bins) -> Bins {
    for (bin, other) in all.as_flattened_mut().iter_mut().zip(part.as_flattened()) {
        *bin = Bin {
            bounds: bin.bounds.union(other.bounds),
            entering: bin.entering + other.entering,
            leaving: bin.leaving + other.leaving,
        };
    }
    all
}

/// The axis and the first bin above, if a plane costs less than `least`, and both sides shrink and fit in `room`.
fn cheapest_plane(bins: &Bins, len: usize, room: usize, mut least: f32) -> Option<(usize, usize)> {
    let mut best = None;
    for (axis, row) in bins.iter().enumerate() {
        let (mut bounds, mut count, mut above) = (Lanes::EMPTY, 0, [(0.0, 0); BINS]);
        for bin in (1..BINS).rev() {
            (bounds, count) = (bounds.union(row[bin].bounds), count + row[bin].leaving as usize);
            above[bin] = (bounds.half_area_or_zero() * count as f32, count);
        }
        (bounds, count) = (Lanes::EMPTY, 0);
        for bin in 1..BINS {
            (bounds, count) = (bounds.union(row[bin - 1].bounds), count + row[bin - 1].entering as usize);
            let (cost, others) = (bounds.half_area_or_zero() * count as f32 + above[bin].0, above[bin].1);
            if cost < least && count.max(others) < len && count + others <= room {
                (best, least) = (Some((axis, bin)), cost);
            }
        }
    }
    best
}

/// If that beats `cost`, splits the first `len` references, and gives how many are now below and, behind those, above.
pub fn split(buffer: &mut [Reference], len: usize, bounds: Lanes, cost: f32, soup: &impl Soup) -> Option<[usize; 2]> {
    let step = (bounds.extent() / BINS as f32).fast_max(f32x4::splat(1e-30));
    let grid = Grid { start: bounds.min, step: step.to_array(), scale: f32x4::ONE / step };
    let bins = match &buffer[..len] {
        few if len < 2 * CHUNK => grid.fill(few, soup),
        many => many.par_chunks(CHUNK).map(|chunk| grid.fill(chunk, soup)).reduce(|| NO_BINS, merge),
    };
    let (axis, first_above) = cheapest_plane(&bins, len, buffer.len(), WORTHWHILE * cost)?;

    let (mut below, mut end) = (0, len);
    for index in 0..len {
        let reference = buffer[index];
        let [starts_below, ends_below] = grid.span(reference.0).map(|bins| (bins[axis] as usize) < first_above);
        if starts_below && !ends_below {
            let parts = cut(soup.corners(reference.index()), reference.0, axis, grid.plane(axis, first_above));
            // What was cut before may turn out to have nothing on one side. Its whole box is never wrong.
            let part =
                |part: Lanes| Reference::new(reference.index(), if part.is_empty() { reference.0 } else { part });
            [buffer[index], buffer[end]] = parts.map(part);
            end += 1;
        }
        buffer.swap(below, index);
        below += usize::from(starts_below);
    }
    Some([below, end - below])
}
