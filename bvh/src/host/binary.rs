//! The binary tree that every other layout is made from: Wald, "On fast Construction of SAH-based Bounding Volume
//! Hierarchies" (2007).

use super::aabb::{Aabb, ROUNDING};
use super::join;
use crate::MAX_DEPTH;
use rayon::prelude::*;
use std::array::from_fn;
use tandem_intrinsics::{max, min};

/// Primitives that one task bins at a time.
const BINNING_CHUNK: usize = 16_384;

/// A binned-SAH tree with one primitive in each leaf. The result does not depend on the number of threads.
pub struct Bvh {
    /// In depth-first order: a subtree over `n` primitives is the `2n - 1` nodes from its root on.
    pub(crate) nodes: Vec<Node>,
}

#[derive(Clone, Copy)]
pub(crate) struct Node {
    pub bounds: Aabb,
    /// How many primitives lie below.
    pub count: u32,
    /// Meaningful in a leaf.
    pub primitive: u32,
}

impl Bvh {
    /// Builds over each primitive's number and box, which must be finite.
    pub fn build(primitives: impl IntoParallelIterator<Item = (u32, Aabb)>) -> Self {
        let padded = |(index, bounds): (u32, Aabb)| Reference {
            bounds: Lanes::from(bounds.grown(ROUNDING * bounds.magnitude())),
            index,
        };
        let mut references: Vec<_> = primitives.into_par_iter().map(padded).collect();
        let blank = Node { bounds: Aabb::EMPTY, count: 0, primitive: 0 };
        let mut nodes = vec![blank; (2 * references.len()).saturating_sub(1)];
        if !references.is_empty() {
            let centres = centre_bounds(&references);
            build_subtree(&mut references, centres, &mut nodes, 1);
        }
        Self { nodes }
    }

    pub fn bounds(&self) -> Aabb {
        self.nodes.first().map_or(Aabb::EMPTY, |root| root.bounds)
    }

    /// Visits the primitives for whose box `overlaps` holds. It must then hold for any box around that one too.
    pub fn search(&self, overlaps: impl Fn(&Aabb) -> bool, mut visit: impl FnMut(u32)) {
        let mut next = 0;
        while let Some(node) = self.nodes.get(next) {
            let is_entered = overlaps(&node.bounds);
            if is_entered && node.count == 1 {
                visit(node.primitive);
            }
            next += if is_entered { 1 } else { 2 * node.count as usize - 1 };
        }
    }

    pub(crate) fn children(&self, inner: usize) -> [usize; 2] {
        [inner + 1, inner + 2 * self.nodes[inner + 1].count as usize]
    }

    pub(crate) fn primitives(&self, node: usize) -> impl Iterator<Item = u32> {
        let subtree = &self.nodes[node..][..2 * self.nodes[node].count as usize - 1];
        subtree.iter().filter(|node| node.count == 1).map(|leaf| leaf.primitive)
    }
}

/// A box with a fourth, unused axis, so that a union is two vector instructions.
#[derive(Clone, Copy)]
struct Lanes {
    min: [f32; 4],
    max: [f32; 4],
}

impl Lanes {
    const EMPTY: Self = Self { min: [f32::INFINITY; 4], max: [f32::NEG_INFINITY; 4] };

    #[inline(always)]
    fn union(self, other: Self) -> Self {
        Self { min: from_fn(|i| min(self.min[i], other.min[i])), max: from_fn(|i| max(self.max[i], other.max[i])) }
    }

    /// Twice the centre, as a box.
    #[inline(always)]
    fn centre(self) -> Self {
        let sum = from_fn(|i| self.min[i] + self.max[i]);
        Self { min: sum, max: sum }
    }

    #[inline(always)]
    fn aabb(self) -> Aabb {
        Aabb { min: from_fn(|i| self.min[i]), max: from_fn(|i| self.max[i]) }
    }
}

impl From<Aabb> for Lanes {
    fn from(Aabb { min, max }: Aabb) -> Self {
        Self { min: [min[0], min[1], min[2], 0.0], max: [max[0], max[1], max[2], 0.0] }
    }
}

#[derive(Clone, Copy)]
struct Reference {
    bounds: Lanes,
    index: u32,
}

fn centre_bounds(references: &[Reference]) -> Lanes {
    references.iter().fold(Lanes::EMPTY, |all, reference| all.union(reference.bounds.centre()))
}

fn build_subtree(references: &mut [Reference], centres: Lanes, nodes: &mut [Node], depth: usize) {
    let count = references.len();
    if let [only] = references {
        nodes[0] = Node { bounds: only.bounds.aabb(), count: 1, primitive: only.index };
        return;
    }
    let halving_is_due = depth + count.next_power_of_two().ilog2() as usize >= MAX_DEPTH;
    let split = match count {
        2 => Some((1, [centres; 2])),
        _ if halving_is_due => None,
        ..=8 => split_by_sah::<4>(references, centres),
        9..=64 => split_by_sah::<8>(references, centres),
        _ => split_by_sah::<32>(references, centres),
    };
    let (middle, [left_centres, right_centres]) = split.unwrap_or_else(|| split_in_half(references, centres));
    let (left, right) = references.split_at_mut(middle);
    let (left_nodes, right_nodes) = nodes[1..].split_at_mut(2 * middle - 1);
    join(
        count,
        || build_subtree(left, left_centres, left_nodes, depth + 1),
        || build_subtree(right, right_centres, right_nodes, depth + 1),
    );
    nodes[0] = Node { bounds: left_nodes[0].bounds.union(right_nodes[0].bounds), count: count as u32, primitive: 0 };
}

/// How many references are now on the left, and the bounds of each side's centres.
type Split = (usize, [Lanes; 2]);

fn split_in_half(references: &mut [Reference], centres: Lanes) -> Split {
    let extent = centres.aabb().extent();
    let axis = (0..3).fold(0, |longest, axis| if extent[axis] > extent[longest] { axis } else { longest });
    let middle = references.len() / 2;
    references
        .select_nth_unstable_by(middle, |a, b| a.bounds.centre().min[axis].total_cmp(&b.bounds.centre().min[axis]));
    (middle, [centre_bounds(&references[..middle]), centre_bounds(&references[middle..])])
}

/// Gives `None` if no plane parts the centres.
fn split_by_sah<const BINS: usize>(references: &mut [Reference], centres: Lanes) -> Option<Split> {
    let grid = Grid::<BINS>::over(centres);
    let bins =
        if references.len() < 2 * BINNING_CHUNK { grid.fill(references) } else { grid.fill_in_parallel(references) };
    let (axis, last_left) = cheapest_plane(&bins)?;

    // Every reference is swapped, whichever side it is on, since a branch here would be a coin toss.
    let mut middle = 0;
    for index in 0..references.len() {
        let goes_left = grid.bins_of(references[index].bounds)[axis] <= last_left;
        references.swap(middle, index);
        middle += usize::from(goes_left);
    }
    Some((middle, [centre_bounds(&references[..middle]), centre_bounds(&references[middle..])]))
}

#[derive(Clone, Copy)]
struct Bin {
    bounds: Lanes,
    count: u32,
}

impl Bin {
    const EMPTY: Self = Self { bounds: Lanes::EMPTY, count: 0 };

    #[inline(always)]
    fn merge(&mut self, other: Self) {
        *self = Self { bounds: self.bounds.union(other.bounds), count: self.count + other.count };
    }

    #[inline(always)]
    fn cost(self) -> f32 {
        self.bounds.aabb().half_area() * self.count as f32
    }
}

struct Grid<const BINS: usize> {
    start: [f32; 4],
    scale: [f32; 4],
}

impl<const BINS: usize> Grid<BINS> {
    fn over(centres: Lanes) -> Self {
        Self { start: centres.min, scale: from_fn(|i| BINS as f32 / max(centres.max[i] - centres.min[i], 1e-30)) }
    }

    #[inline(always)]
    fn bins_of(&self, bounds: Lanes) -> [u32; 4] {
        // Adding 2^23 leaves the rounded number in the low bits: unlike a cast, that vectorises.
        const SHIFT: f32 = (1 << 23) as f32;
        let centre = bounds.centre().min;
        from_fn(|i| {
            let position = (centre[i] - self.start[i]) * self.scale[i] - 0.5;
            (min(max(position, 0.0), (BINS - 1) as f32) + SHIFT).to_bits() % BINS as u32
        })
    }

    #[inline(always)]
    fn fill(&self, references: &[Reference]) -> [[Bin; BINS]; 3] {
        let mut bins = [[Bin::EMPTY; BINS]; 3];
        for &Reference { bounds, .. } in references {
            for (row, bin) in bins.iter_mut().zip(self.bins_of(bounds)) {
                row[bin as usize].merge(Bin { bounds, count: 1 });
            }
        }
        bins
    }

    #[inline(never)]
    fn fill_in_parallel(&self, references: &[Reference]) -> [[Bin; BINS]; 3] {
        let merge = |mut all: [[Bin; BINS]; 3], part: [[Bin; BINS]; 3]| {
            all.as_flattened_mut().iter_mut().zip(part.as_flattened()).for_each(|(bin, other)| bin.merge(*other));
            all
        };
        references.par_chunks(BINNING_CHUNK).map(|chunk| self.fill(chunk)).reduce(|| [[Bin::EMPTY; BINS]; 3], merge)
    }
}

/// The axis, and the last bin on the left.
#[inline(always)]
fn cheapest_plane<const BINS: usize>(bins: &[[Bin; BINS]; 3]) -> Option<(usize, u32)> {
    let (mut best, mut least) = (None, f32::INFINITY);
    for (axis, row) in bins.iter().enumerate() {
        let (mut right, mut right_costs) = (Bin::EMPTY, [0.0; BINS]);
        for bin in (1..BINS).rev() {
            right.merge(row[bin]);
            right_costs[bin - 1] = right.cost();
        }
        let mut left = Bin::EMPTY;
        for bin in 0..BINS - 1 {
            left.merge(row[bin]);
            // An empty side costs infinity times zero, and NaN is never less.
            let cost = left.cost() + right_costs[bin];
            if cost < least {
                (best, least) = (Some((axis, bin as u32)), cost);
            }
        }
    }
    best
}

#[cfg(test)]
mod tests {
    use super::*;

    fn depth(bvh: &Bvh, node: usize) -> usize {
        if bvh.nodes[node].count == 1 {
            1
        } else {
            1 + bvh.children(node).map(|child| depth(bvh, child)).into_iter().max().unwrap()
        }
    }

    #[test]
    fn boxes_that_tempt_a_deep_tree_stay_within_the_depth_limit() {
        let boxes: Vec<_> = (0..3000u32)
            .map(|index| {
                let mut corner = [0.0; 3];
                corner[index as usize % 3] = 1e11 * 0.5f32.powi(index as i32 / 30);
                (index, Aabb::around([corner, corner.map(|x| 1.5 * x + 1e-20)]))
            })
            .collect();
        let bvh = Bvh::build(boxes);
        assert!((30..=MAX_DEPTH).contains(&depth(&bvh, 0)), "depth {}", depth(&bvh, 0));
        let mut found: Vec<_> = bvh.primitives(0).collect();
        found.sort_unstable();
        assert!(found.into_iter().eq(0..3000));
    }

    #[test]
    fn the_tree_does_not_depend_on_the_thread_count() {
        let mut random = fastrand::Rng::with_seed(1);
        let boxes: Vec<_> = (0..40_000)
            .map(|index| (index, Aabb::around([from_fn(|_| random.f32())]).grown(0.01 * random.f32())))
            .collect();
        let order = |threads| {
            let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
            pool.install(|| Bvh::build(boxes.clone()).primitives(0).collect::<Vec<_>>())
        };
        assert_eq!(order(1), order(5));
    }
}
