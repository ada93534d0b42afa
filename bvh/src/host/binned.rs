//! Splitting by the surface area heuristic: Wald, "On fast Construction of SAH-based Bounding Volume Hierarchies"
//! (2007). The result does not depend on the number of threads.

use super::lanes::{Lanes, half_areas};
use super::topology::Divisible;
use rayon::prelude::*;
use wide::f32x4;

/// Primitives that one task bins at a time.
const CHUNK: usize = 4096;

/// A primitive's box, with its number in the spare lane.
#[derive(Clone, Copy)]
pub struct Reference(pub Lanes);

impl Reference {
    /// Keeps the number from being a denormal, on which some processors are slow.
    const TAG: u32 = 1 << 30;

    #[inline(always)]
    pub fn new(index: u32, mut bounds: Lanes) -> Self {
        bounds.min.as_mut_array()[3] = f32::from_bits(index | Self::TAG);
        Self(bounds)
    }

    #[inline(always)]
    pub fn index(&self) -> u32 {
        self.0.min.as_array()[3].to_bits() ^ Self::TAG
    }
}

#[derive(Clone, Copy)]
pub struct Extents {
    pub bounds: Lanes,
    /// Around the doubled centres.
    centres: Lanes,
}

impl Extents {
    #[inline]
    pub fn of(references: &[Reference]) -> Self {
        let (mut bounds, mut centres) = (Lanes::EMPTY, Lanes::EMPTY);
        for &Reference(one) in references {
            (bounds, centres) = (bounds.union(one), centres.union(Lanes::at(one.doubled_centre())));
        }
        Self { bounds, centres }
    }
}

/// The primitives of a subtree.
pub struct Set<'a> {
    references: &'a mut [Reference],
    pub extents: Extents,
    /// A power of two. So many cost as much as one, which makes for full leaves.
    leaf_size: i32,
}

impl<'a> Set<'a> {
    #[inline]
    pub fn new(references: &'a mut [Reference]) -> Self {
        Self { extents: Extents::of(references), references, leaf_size: 1 }
    }

    pub fn measured(references: &'a mut [Reference], extents: Extents, leaf_size: usize) -> Self {
        Self { references, extents, leaf_size: leaf_size as i32 }
    }

    fn halve(&mut self) -> usize {
        let (extent, middle) = (self.extents.centres.extent().to_array(), self.references.len() / 2);
        let axis = (0..3).fold(0, |longest, axis| if extent[axis] > extent[longest] { axis } else { longest });
        let place = |reference: &Reference| reference.0.doubled_centre().as_array()[axis];
        self.references.select_nth_unstable_by(middle, |a, b| place(a).total_cmp(&place(b)));
        middle
    }

    /// Moves those before the cheapest plane to the front, and gives how many they are.
    fn partition<const BINS: usize>(&mut self) -> usize {
        let (references, grid) = (&mut *self.references, Grid::<BINS>::over(self.extents.centres));
        let bins = if references.len() < 2 * CHUNK { grid.fill(references) } else { grid.fill_in_parallel(references) };
        let Some((axis, first_right)) = cheapest_plane(&bins, self.leaf_size) else { return 0 };
        let (start, scale) = (grid.start.as_array()[axis], grid.scale.as_array()[axis]);
        // Every reference is swapped, whichever side it is on, since a branch here would be a coin toss.
        let mut middle = 0;
        for index in 0..references.len() {
            let Lanes { min, max } = &references[index].0;
            let goes_left = (min.as_array()[axis] + max.as_array()[axis] - start) * scale < first_right;
            references.swap(middle, index);
            middle += usize::from(goes_left);
        }
        middle
    }
}

impl Divisible for Set<'_> {
    fn len(&self) -> usize {
        self.references.len()
    }

    fn primitive(&self, place: usize) -> u32 {
        self.references[place].index()
    }

    fn weight(&self) -> f32 {
        self.extents.bounds.half_area()
    }

    fn divide(&mut self, in_halves: bool) -> Self {
        let middle = match self.len() {
            2 => 1,
            _ if in_halves => 0,
            ..=16 => self.partition::<4>(),
            17..=96 => self.partition::<8>(),
            97..=512 => self.partition::<16>(),
            _ => self.partition::<32>(),
        };
        let middle = if middle == 0 || middle == self.len() { self.halve() } else { middle };
        let (left, right) = std::mem::take(&mut self.references).split_at_mut(middle);
        *self = Self { leaf_size: self.leaf_size, ..Self::new(left) };
        Self { leaf_size: self.leaf_size, ..Self::new(right) }
    }
}

/// One slice of the grid along each of the three axes.
#[derive(Clone, Copy)]
struct Bin {
    bounds: [Lanes; 3],
    counts: [i32; 4],
}

impl Bin {
    const EMPTY: Self = Self { bounds: [Lanes::EMPTY; 3], counts: [0; 4] };

    #[inline(always)]
    fn merge(&mut self, other: &Self) {
        for axis in 0..3 {
            self.bounds[axis] = self.bounds[axis].union(other.bounds[axis]);
        }
        self.counts = (wide::i32x4::from(self.counts) + wide::i32x4::from(other.counts)).to_array();
    }

    /// By axis. An empty bin costs infinity times zero, which is NaN, and so is never the cheapest.
    #[inline(always)]
    fn costs(&self, leaf_size: i32) -> f32x4 {
        let [a, b, c] = [self.bounds[0].extent(), self.bounds[1].extent(), self.bounds[2].extent()];
        let [x, y, z, _] = f32x4::transpose([a, b, c, c]);
        half_areas([x, y, z])
            * f32x4::from_i32x4((wide::i32x4::from(self.counts) + (leaf_size - 1)) & wide::i32x4::splat(-leaf_size))
    }
}

struct Grid<const BINS: usize> {
    start: f32x4,
    scale: f32x4,
}

impl<const BINS: usize> Grid<BINS> {
    fn over(centres: Lanes) -> Self {
        // A little under the number of bins, so that the last centre falls inside the last one.
        let bins = f32x4::splat(0.999 * BINS as f32);
        Self { start: centres.min, scale: bins / centres.extent().fast_max(f32x4::splat(1e-30)) }
    }

    #[inline(always)]
    fn fill(&self, references: &[Reference]) -> [Bin; BINS] {
        let mut bins = [Bin::EMPTY; BINS];
        for &Reference(bounds) in references {
            let places = ((bounds.doubled_centre() - self.start) * self.scale).fast_trunc_int().to_array();
            for axis in 0..3 {
                let bin = &mut bins[places[axis] as usize % BINS];
                bin.bounds[axis] = bin.bounds[axis].union(bounds);
                bin.counts[axis] += 1;
            }
        }
        bins
    }

    #[inline(never)]
    fn fill_in_parallel(&self, references: &[Reference]) -> [Bin; BINS] {
        let merge = |mut all: [Bin; BINS], part: [Bin; BINS]| {
            all.iter_mut().zip(&part).for_each(|(bin, other)| bin.merge(other));
            all
        };
        references.par_chunks(CHUNK).map(|chunk| self.fill(chunk)).reduce(|| [Bin::EMPTY; BINS], merge)
    }
}

/// The axis, and the first bin on the right.
#[inline(always)]
fn cheapest_plane<const BINS: usize>(bins: &[Bin; BINS], leaf_size: i32) -> Option<(usize, f32)> {
    let (mut right, mut right_costs) = (Bin::EMPTY, [f32x4::ZERO; BINS]);
    for bin in (1..BINS).rev() {
        right.merge(&bins[bin]);
        right_costs[bin] = right.costs(leaf_size);
    }
    let (mut left, mut least, mut planes) = (Bin::EMPTY, f32x4::splat(f32::INFINITY), f32x4::ZERO);
    for bin in 1..BINS {
        left.merge(&bins[bin - 1]);
        let costs = left.costs(leaf_size) + right_costs[bin];
        let is_less = costs.simd_lt(least);
        (least, planes) = (is_less.select(costs, least), is_less.select(f32x4::splat(bin as f32), planes));
    }
    let least = least.to_array();
    let axis = (1..3).fold(0, |best, axis| if least[axis] < least[best] { axis } else { best });
    least[axis].is_finite().then(|| (axis, planes.as_array()[axis]))
}
