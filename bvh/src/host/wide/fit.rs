//! Computes a BVH's leaves and bounds from the bottom up. This ends every build, and is all that a refit does.

use super::{LEAF, NO_PRIMITIVE, Node, Triangle4, WIDTH, WideBvh};
use crate::TriangleSoup;
use crate::host::aabb::RELATIVE_ERROR;
use crate::host::simd_aabb::{SimdAabb, half_areas};
use tandem_intrinsics::prefetch;

use rayon::prelude::*;
use wide::{f32x4, u32x4};

/// Subtrees with fewer leaves are not worth a task of their own.
const MIN_PARALLEL_LEAVES: usize = 1024;

/// Sums of half areas for the SAH cost, each in four SIMD lanes.
#[derive(Clone, Copy, Default)]
pub struct Areas {
    boxes: f32x4,
    primitives: f32x4,
}

/// A subtree's slices of the node and leaf arrays.
struct Subtree<'a, L> {
    nodes: &'a mut [Node],
    leaves: &'a mut [L],
    first_node: u32,
    first_leaf: u32,
}

impl<L: Send> WideBvh<L> {
    /// `update_leaf` refreshes the leaf with the given index, and returns its bounds. The result is the SAH cost
    /// divided by the total area of the primitives' boxes. Dividing by the root's area would not reveal that a mesh has
    /// flown apart.
    pub(super) fn fit(&mut self, update_leaf: impl Fn(usize, &mut L, &mut Areas) -> SimdAabb + Sync) -> f32 {
        let Some(root) = self.root else { return 0.0 };
        let mut areas = Areas::default();
        let subtree = Subtree { nodes: &mut self.nodes, leaves: &mut self.leaves, first_node: 0, first_leaf: 0 };
        self.bounds = subtree.fit_in_parallel(root, &update_leaf, &mut areas).padded().aabb();
        areas.boxes.reduce_add() / areas.primitives.reduce_add().max(f32::MIN_POSITIVE)
    }
}

impl<L: Send> Subtree<'_, L> {
    fn fit_in_parallel<F>(mut self, link: u32, update_leaf: &F, areas: &mut Areas) -> SimdAabb
    where
        F: Fn(usize, &mut L, &mut Areas) -> SimdAabb + Sync,
    {
        if self.leaves.len() < MIN_PARALLEL_LEAVES {
            return self.fit(link, update_leaf, areas);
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
            children.push((child, Subtree { nodes, leaves, first_node, first_leaf }));
        }
        let fit_child = |(child, subtree): (u32, Subtree<L>)| {
            let mut areas = Areas::default();
            (subtree.fit_in_parallel(child, update_leaf, &mut areas), areas)
        };
        let fitted: Vec<_> = children.into_par_iter().rev().map(fit_child).collect();
        let mut boxes = [SimdAabb::EMPTY; WIDTH];
        for (slot, (bounds, child_areas)) in fitted.into_iter().enumerate() {
            boxes[slot] = bounds;
            areas.boxes += child_areas.boxes;
            areas.primitives += child_areas.primitives;
        }
        self.nodes[0].set_bounds(&boxes, areas)
    }

    #[inline(always)]
    fn fit(
        &mut self,
        link: u32,
        update_leaf: &impl Fn(usize, &mut L, &mut Areas) -> SimdAabb,
        areas: &mut Areas,
    ) -> SimdAabb {
        match link.checked_sub(LEAF) {
            Some(leaf) => update_leaf(leaf as usize, &mut self.leaves[(leaf - self.first_leaf) as usize], areas),
            None => self.fit_node((link - self.first_node) as usize, update_leaf, areas),
        }
    }

    fn fit_node(
        &mut self,
        index: usize,
        update_leaf: &impl Fn(usize, &mut L, &mut Areas) -> SimdAabb,
        areas: &mut Areas,
    ) -> SimdAabb {
        let links = self.nodes[index].links;
        let mut boxes = [SimdAabb::EMPTY; WIDTH];
        for slot in 0..self.nodes[index].children().len() {
            boxes[slot] = self.fit(links[slot], update_leaf, areas);
        }
        self.nodes[index].set_bounds(&boxes, areas)
    }
}

impl Node {
    /// Stores the children's bounds, and returns their union.
    #[inline(always)]
    fn set_bounds(&mut self, boxes: &[SimdAabb; WIDTH], areas: &mut Areas) -> SimdAabb {
        let mut bounds = SimdAabb::EMPTY;
        for (half, &[a, b, c, d]) in boxes.as_chunks().0.iter().enumerate() {
            let low = f32x4::transpose([a.min, b.min, c.min, d.min]);
            let high = f32x4::transpose([a.max, b.max, c.max, d.max]);
            // Pad each box by the worst rounding error of its contents.
            let magnitude = (0..3).fold(f32x4::ZERO, |largest, axis| largest.fast_max(high[axis]).fast_max(-low[axis]));
            for axis in 0..3 {
                let low = low[axis] - magnitude * RELATIVE_ERROR;
                let high = high[axis] + magnitude * RELATIVE_ERROR;
                self.planes[2 * axis][4 * half..][..4].copy_from_slice(low.as_array());
                self.planes[2 * axis + 1][4 * half..][..4].copy_from_slice(high.as_array());
            }
            let extent = |axis: usize| (high[axis] - low[axis]).fast_max(f32x4::ZERO);
            areas.boxes += half_areas([extent(0), extent(1), extent(2)]);
            bounds = bounds.union(a.union(b)).union(c.union(d));
        }
        bounds
    }
}

impl Triangle4 {
    /// Loads the vertices of the triangles in `indices`, and returns their bounds.
    #[inline(always)]
    pub(super) fn load(&mut self, soup: &impl TriangleSoup, areas: &mut Areas) -> SimdAabb {
        let ahead = std::ptr::from_ref(self).wrapping_add(10).cast::<[u8; 64]>();
        (0..3).for_each(|line| prefetch(ahead.wrapping_add(line)));
        // An unused lane loads the first triangle and collapses it to a vertex, since a branch would be unpredictable.
        let [first, b, c, d] = self.indices;
        let or_first = |index| std::hint::select_unpredictable(index == NO_PRIMITIVE, first, index);
        let lanes =
            [soup.vertices(first), soup.vertices(or_first(b)), soup.vertices(or_first(c)), soup.vertices(or_first(d))];
        let is_unused = f32x4::from_bits(u32x4::from(self.indices).simd_eq(u32x4::splat(NO_PRIMITIVE)));
        let by_axis =
            |vertex: usize| f32x4::transpose([lanes[0][vertex], lanes[1][vertex], lanes[2][vertex], lanes[3][vertex]]);
        let a = by_axis(0);
        let b = by_axis(1);
        let c = by_axis(2);
        let mut low = a;
        let mut high = a;
        for axis in 0..3 {
            let a = a[axis];
            let b = is_unused.select(a, b[axis]);
            let c = is_unused.select(a, c[axis]);
            self.coordinates[axis] = [a.to_array(), b.to_array(), c.to_array()];
            low[axis] = a.fast_min(b).fast_min(c);
            high[axis] = a.fast_max(b).fast_max(c);
        }
        areas.primitives += half_areas([high[0] - low[0], high[1] - low[1], high[2] - low[2]]);
        let [a, b, c, d] = f32x4::transpose([low[0], low[1], low[2], low[2]]);
        let min = a.fast_min(b).fast_min(c.fast_min(d));
        let [a, b, c, d] = f32x4::transpose([high[0], high[1], high[2], high[2]]);
        SimdAabb { min, max: a.fast_max(b).fast_max(c.fast_max(d)) }
    }
}
