//! The structure of an 8-wide BVH, without its bounds. Every builder produces one.
//!
//! A node has eight slots. Each holds a link: the index of a child node, or [`LEAF`] plus the index of a leaf.

use super::{MIN_PARALLEL_PRIMITIVES, needs_median_split};
use arrayvec::ArrayVec;
use rayon::prelude::*;
use std::array::from_fn;
use std::hint::select_unpredictable;
use tandem_intrinsics::max;

pub const WIDTH: usize = 8;
/// Marks a link as the index of a leaf rather than of a node.
pub const LEAF: u32 = 1 << 31;
/// A node's unused slots come last. They link to leaf 0, so that even a NaN ray stays in bounds. A real link to leaf 0
/// only occurs in slot 0.
pub const UNUSED_SLOT: u32 = LEAF;
/// Pads the end of a leaf that is not full.
pub const NO_PRIMITIVE: u32 = u32::MAX;

/// Nodes and leaves are each in depth-first order, so a subtree is a contiguous range of both.
#[derive(Default)]
pub struct Topology<const LEAF_SIZE: usize> {
    pub nodes: Vec<[u32; WIDTH]>,
    pub leaves: Vec<[u32; LEAF_SIZE]>,
}

/// A subtree that has not been laid out yet.
pub trait PendingSubtree<const LEAF_SIZE: usize>: Send + Sized {
    fn primitive_count(&self) -> usize;

    fn as_leaf(&self) -> Option<[u32; LEAF_SIZE]>;

    fn children(self, depth: usize) -> ArrayVec<Self, WIDTH>;
}

impl<const LEAF_SIZE: usize> Topology<LEAF_SIZE> {
    /// The root is node 0 or, if there are no nodes, leaf 0.
    pub fn build(root: impl PendingSubtree<LEAF_SIZE>) -> Self {
        Self::build_at_depth(root, 1)
    }

    fn build_at_depth(root: impl PendingSubtree<LEAF_SIZE>, depth: usize) -> Self {
        let leaf_estimate = 2 * root.primitive_count() / (LEAF_SIZE + 1);
        let mut topology =
            Self { nodes: Vec::with_capacity(leaf_estimate / 3), leaves: Vec::with_capacity(leaf_estimate) };
        topology.add(root, depth);
        topology
    }

    #[inline(always)]
    fn add(&mut self, subtree: impl PendingSubtree<LEAF_SIZE>, depth: usize) -> u32 {
        let Some(leaf) = subtree.as_leaf() else { return self.add_node(subtree, depth) };
        self.leaves.push(leaf);
        LEAF | (self.leaves.len() - 1) as u32
    }

    fn add_node(&mut self, subtree: impl PendingSubtree<LEAF_SIZE>, depth: usize) -> u32 {
        let index = self.nodes.len();
        let is_large = subtree.primitive_count() >= MIN_PARALLEL_PRIMITIVES;
        self.nodes.push([UNUSED_SLOT; WIDTH]);
        let mut children = subtree.children(depth);
        if is_large {
            let children: Vec<_> = children.drain(..).collect();
            let subtrees: Vec<_> =
                children.into_par_iter().map(|child| Self::build_at_depth(child, depth + 1)).collect();
            for (slot, subtree) in subtrees.into_iter().enumerate() {
                self.nodes[index][slot] = self.append(subtree);
            }
        } else {
            for (slot, child) in children.drain(..).enumerate() {
                self.nodes[index][slot] = self.add(child, depth + 1);
            }
        }
        index as u32
    }

    fn append(&mut self, subtree: Self) -> u32 {
        let node_offset = self.nodes.len() as u32;
        let leaf_offset = self.leaves.len() as u32;
        let rebase = |slot: usize, link: u32| match link {
            UNUSED_SLOT if slot > 0 => link,
            LEAF.. => link + leaf_offset,
            _ => link + node_offset,
        };
        self.nodes.extend(subtree.nodes.iter().map(|links| from_fn(|slot| rebase(slot, links[slot]))));
        self.leaves.extend(subtree.leaves);
        if subtree.nodes.is_empty() { LEAF | leaf_offset } else { node_offset }
    }
}

/// A set of primitives that a top-down builder can split in two.
pub(super) trait Splittable: Send + Sized {
    fn len(&self) -> usize;

    fn primitive(&self, index: usize) -> u32;

    /// Among a node's children, the one with the highest priority is split first.
    fn priority(&self) -> f32;

    /// Keeps one side of the split and returns the other. Neither is empty.
    fn split(&mut self, at_median: bool) -> Self;
}

/// Fills each node by splitting its highest-priority child until there are eight.
pub(super) struct Greedy<D>(pub D);

impl<D: Splittable, const LEAF_SIZE: usize> PendingSubtree<LEAF_SIZE> for Greedy<D> {
    fn primitive_count(&self) -> usize {
        self.0.len()
    }

    #[inline]
    fn as_leaf(&self) -> Option<[u32; LEAF_SIZE]> {
        let last = self.0.len() - 1;
        let primitive_at =
            |index: usize| select_unpredictable(index <= last, self.0.primitive(index.min(last)), NO_PRIMITIVE);
        (self.0.len() <= LEAF_SIZE).then(|| from_fn(primitive_at))
    }

    #[inline]
    fn children(self, depth: usize) -> ArrayVec<Self, WIDTH> {
        let at_median = needs_median_split(self.0.len(), depth);
        let priority = |Self(part): &Self| if part.len() > LEAF_SIZE { part.priority() } else { -1.0 };
        let mut children = ArrayVec::new();
        let mut priorities = [-1.0; WIDTH];
        let mut largest = 0;
        children.push(self);
        for slot in 1..WIDTH {
            let other = Self(children[largest].0.split(at_median));
            priorities[largest] = priority(&children[largest]);
            priorities[slot] = priority(&other);
            children.push(other);
            let mut max_priority = -1.0;
            for (slot, &priority) in priorities.iter().enumerate() {
                largest = select_unpredictable(priority > max_priority, slot, largest);
                max_priority = max(priority, max_priority);
            }
            if max_priority < 0.0 {
                break;
            }
        }
        children
    }
}
