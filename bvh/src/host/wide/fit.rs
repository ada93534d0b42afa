//! Fills in a tree's leaves and boxes from the bottom up, which ends every build and is all that a refit does.

use super::{LEAF, NO_PRIMITIVE, Node, Triangles, WIDTH, WideBvh};
use crate::host::aabb::ROUNDING;
use crate::host::lanes::{Lanes, half_areas};
use crate::{Soup, prefetch};

use rayon::prelude::*;
use wide::{f32x4, u32x4};

/// Subtrees with fewer leaves are not worth a task of their own.
const PARALLEL_LEAVES: usize = 1024;

/// Sums of half areas, in four parts each.
#[derive(Clone, Copy, Default)]
pub struct Areas {
    boxes: f32x4,
    primitives: f32x4,
}

/// A subtree's share of the arrays.
struct Run<'a, L> {
    nodes: &'a mut [Node],
    leaves: &'a mut [L],
    first_node: u32,
    first_leaf: u32,
}

impl<L: Send> WideBvh<L> {
    /// `fill` brings the leaf with a number up to date, and gives its box. The result is the tree's SAH cost over the
    /// area of its primitives' own boxes; over the root's area, the cost would not show that a mesh has flown apart.
    pub(super) fn fit(&mut self, fill: impl Fn(usize, &mut L, &mut Areas) -> Lanes + Sync) -> f32 {
        let Some(root) = self.root else { return 0.0 };
        let mut areas = Areas::default();
        let run = Run { nodes: &mut self.nodes, leaves: &mut self.leaves, first_node: 0, first_leaf: 0 };
        self.bounds = run.fit_in_parallel(root, &fill, &mut areas).padded().aabb();
        areas.boxes.reduce_add() / areas.primitives.reduce_add().max(f32::MIN_POSITIVE)
    }
}

impl<L: Send> Run<'_, L> {
    fn fit_in_parallel<F>(mut self, link: u32, fill: &F, areas: &mut Areas) -> Lanes
    where
        F: Fn(usize, &mut L, &mut Areas) -> Lanes + Sync,
    {
        if self.leaves.len() < PARALLEL_LEAVES {
            return self.fit(link, fill, areas);
        }
        let mut children = Vec::new();
        for child in self.nodes[0].children().to_vec().into_iter().rev() {
            let mut leftmost = child;
            while leftmost < LEAF {
                leftmost = self.nodes[(leftmost - self.first_node) as usize].links[0];
            }
            let first_node = if child < LEAF { child } else { self.first_node + self.nodes.len() as u32 };
            let first_leaf = leftmost - LEAF;
            let (nodes, leaves);
            (self.nodes, nodes) = self.nodes.split_at_mut((first_node - self.first_node) as usize);
            (self.leaves, leaves) = self.leaves.split_at_mut((first_leaf - self.first_leaf) as usize);
            children.push((child, Run { nodes, leaves, first_node, first_leaf }));
        }
        let fit_child = |(child, run): (u32, Run<L>)| {
            let mut areas = Areas::default();
            (run.fit_in_parallel(child, fill, &mut areas), areas)
        };
        let fitted: Vec<_> = children.into_par_iter().rev().map(fit_child).collect();
        let mut boxes = [Lanes::EMPTY; WIDTH];
        for (slot, (bounds, part)) in fitted.into_iter().enumerate() {
            boxes[slot] = bounds;
            areas.boxes += part.boxes;
            areas.primitives += part.primitives;
        }
        self.nodes[0].enclose(&boxes, areas)
    }

    #[inline(always)]
    fn fit(&mut self, link: u32, fill: &impl Fn(usize, &mut L, &mut Areas) -> Lanes, areas: &mut Areas) -> Lanes {
        match link.checked_sub(LEAF) {
            Some(leaf) => fill(leaf as usize, &mut self.leaves[(leaf - self.first_leaf) as usize], areas),
            None => self.fit_node((link - self.first_node) as usize, fill, areas),
        }
    }

    fn fit_node(&mut self, at: usize, fill: &impl Fn(usize, &mut L, &mut Areas) -> Lanes, areas: &mut Areas) -> Lanes {
        let (links, mut boxes) = (self.nodes[at].links, [Lanes::EMPTY; WIDTH]);
        for slot in 0..self.nodes[at].children().len() {
            boxes[slot] = self.fit(links[slot], fill, areas);
        }
        self.nodes[at].enclose(&boxes, areas)
    }
}

impl Node {
    #[inline(always)]
    fn enclose(&mut self, boxes: &[Lanes; WIDTH], areas: &mut Areas) -> Lanes {
        let mut all = Lanes::EMPTY;
        for (half, &[a, b, c, d]) in boxes.as_chunks().0.iter().enumerate() {
            let low = f32x4::transpose([a.min, b.min, c.min, d.min]);
            let high = f32x4::transpose([a.max, b.max, c.max, d.max]);
            // Each box is grown by as much as rounding can move what is in it.
            let magnitude = (0..3).fold(f32x4::ZERO, |most, axis| most.fast_max(high[axis]).fast_max(-low[axis]));
            for axis in 0..3 {
                let (low, high) = (low[axis] - magnitude * ROUNDING, high[axis] + magnitude * ROUNDING);
                self.planes[2 * axis][4 * half..][..4].copy_from_slice(low.as_array());
                self.planes[2 * axis + 1][4 * half..][..4].copy_from_slice(high.as_array());
            }
            let extent = |axis: usize| (high[axis] - low[axis]).fast_max(f32x4::ZERO);
            areas.boxes += half_areas([extent(0), extent(1), extent(2)]);
            all = all.union(a.union(b)).union(c.union(d));
        }
        all
    }
}

impl Triangles {
    /// Fetches the corners of the triangles that it names, and gives their box.
    #[inline(always)]
    pub(super) fn fill(&mut self, soup: &impl Soup, areas: &mut Areas) -> Lanes {
        let coming = std::ptr::from_ref(self).wrapping_add(10).cast::<[u8; 64]>();
        (0..3).for_each(|line| prefetch(coming.wrapping_add(line)));
        // An unused lane fetches the first triangle, and shrinks it to a corner: a branch would be a coin toss.
        let [first, b, c, d] = self.indices;
        let or_first = |index| std::hint::select_unpredictable(index == NO_PRIMITIVE, first, index);
        let lanes =
            [soup.corners(first), soup.corners(or_first(b)), soup.corners(or_first(c)), soup.corners(or_first(d))];
        let is_unused = f32x4::from_bits(u32x4::from(self.indices).simd_eq(u32x4::splat(NO_PRIMITIVE)));
        let by_axis = |at: usize| f32x4::transpose([lanes[0][at], lanes[1][at], lanes[2][at], lanes[3][at]]);
        let (a, b, c) = (by_axis(0), by_axis(1), by_axis(2));
        let (mut low, mut high) = (a, a);
        for axis in 0..3 {
            let (a, b, c) = (a[axis], is_unused.select(a[axis], b[axis]), is_unused.select(a[axis], c[axis]));
            self.coordinates[axis] = [a.to_array(), b.to_array(), c.to_array()];
            (low[axis], high[axis]) = (a.fast_min(b).fast_min(c), a.fast_max(b).fast_max(c));
        }
        areas.primitives += half_areas([high[0] - low[0], high[1] - low[1], high[2] - low[2]]);
        let [a, b, c, d] = f32x4::transpose([low[0], low[1], low[2], low[2]]);
        let min = a.fast_min(b).fast_min(c.fast_min(d));
        let [a, b, c, d] = f32x4::transpose([high[0], high[1], high[2], high[2]]);
        Lanes { min, max: a.fast_max(b).fast_max(c.fast_max(d)) }
    }
}
