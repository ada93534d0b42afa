//! The shape of an 8-wide tree, before it has boxes. Every builder ends in one.

use super::{PARALLEL_PRIMITIVES, halving_is_due};
use arrayvec::ArrayVec;
use rayon::prelude::*;
use std::array::from_fn;
use std::hint::select_unpredictable;
use tandem_intrinsics::max;

pub const WIDTH: usize = 8;
/// Marks a link as the index of a leaf rather than of a node.
pub const LEAF: u32 = 1 << 31;
/// A node's unused slots come last, and link to leaf 0, so that even a ray full of NaN stays in the tree. The true
/// link to that leaf is in a first slot.
pub const UNUSED_SLOT: u32 = LEAF;
/// A leaf's unused places come last.
pub const NO_PRIMITIVE: u32 = u32::MAX;

/// Nodes and leaves are each in depth-first order, so a subtree is a run of both.
#[derive(Default)]
pub struct Topology<const LEAF_SIZE: usize> {
    pub nodes: Vec<[u32; WIDTH]>,
    pub leaves: Vec<[u32; LEAF_SIZE]>,
}

/// A subtree that is yet to be laid out.
pub trait Branch<const LEAF_SIZE: usize>: Send + Sized {
    fn primitives(&self) -> usize;

    fn as_leaf(&self) -> Option<[u32; LEAF_SIZE]>;

    fn children(self, depth: usize) -> ArrayVec<Self, WIDTH>;
}

impl<const LEAF_SIZE: usize> Topology<LEAF_SIZE> {
    /// The root is node 0 or, if there are no nodes, leaf 0.
    pub fn of(root: impl Branch<LEAF_SIZE>) -> Self {
        Self::at_depth(root, 1)
    }

    fn at_depth(root: impl Branch<LEAF_SIZE>, depth: usize) -> Self {
        let leaves = 2 * root.primitives() / (LEAF_SIZE + 1);
        let mut topology = Self { nodes: Vec::with_capacity(leaves / 3), leaves: Vec::with_capacity(leaves) };
        topology.add(root, depth);
        topology
    }

    #[inline(always)]
    fn add(&mut self, branch: impl Branch<LEAF_SIZE>, depth: usize) -> u32 {
        let Some(leaf) = branch.as_leaf() else { return self.add_node(branch, depth) };
        self.leaves.push(leaf);
        LEAF | (self.leaves.len() - 1) as u32
    }

    fn add_node(&mut self, branch: impl Branch<LEAF_SIZE>, depth: usize) -> u32 {
        let (place, is_large) = (self.nodes.len(), branch.primitives() >= PARALLEL_PRIMITIVES);
        self.nodes.push([UNUSED_SLOT; WIDTH]);
        let mut children = branch.children(depth);
        if is_large {
            let children: Vec<_> = children.drain(..).collect();
            let parts: Vec<_> = children.into_par_iter().map(|child| Self::at_depth(child, depth + 1)).collect();
            for (slot, part) in parts.into_iter().enumerate() {
                self.nodes[place][slot] = self.append(part);
            }
        } else {
            for (slot, child) in children.drain(..).enumerate() {
                self.nodes[place][slot] = self.add(child, depth + 1);
            }
        }
        place as u32
    }

    fn append(&mut self, part: Self) -> u32 {
        let (nodes, leaves) = (self.nodes.len() as u32, self.leaves.len() as u32);
        let moved = |slot: usize, link: u32| match link {
            UNUSED_SLOT if slot > 0 => link,
            LEAF.. => link + leaves,
            _ => link + nodes,
        };
        self.nodes.extend(part.nodes.iter().map(|links| from_fn(|slot| moved(slot, links[slot]))));
        self.leaves.extend(part.leaves);
        if part.nodes.is_empty() { LEAF | leaves } else { nodes }
    }
}

/// Primitives that a top-down builder cuts in two.
pub(super) trait Divisible: Send + Sized {
    fn len(&self) -> usize;

    fn primitive(&self, place: usize) -> u32;

    /// Of a node's children, the heaviest is divided first.
    fn weight(&self) -> f32;

    /// Keeps one part and gives the other. Neither is empty.
    fn divide(&mut self, in_halves: bool) -> Self;
}

/// Fills each node by dividing its heaviest child until there are eight.
pub(super) struct Greedy<D>(pub D);

impl<D: Divisible, const LEAF_SIZE: usize> Branch<LEAF_SIZE> for Greedy<D> {
    fn primitives(&self) -> usize {
        self.0.len()
    }

    #[inline]
    fn as_leaf(&self) -> Option<[u32; LEAF_SIZE]> {
        let last = self.0.len() - 1;
        let place = |place: usize| select_unpredictable(place <= last, self.0.primitive(place.min(last)), NO_PRIMITIVE);
        (self.0.len() <= LEAF_SIZE).then(|| from_fn(place))
    }

    #[inline]
    fn children(self, depth: usize) -> ArrayVec<Self, WIDTH> {
        let in_halves = halving_is_due(self.0.len(), depth);
        let weight = |Self(part): &Self| if part.len() > LEAF_SIZE { part.weight() } else { -1.0 };
        let (mut children, mut weights, mut heaviest) = (ArrayVec::new(), [-1.0; WIDTH], 0);
        children.push(self);
        for slot in 1..WIDTH {
            let other = Self(children[heaviest].0.divide(in_halves));
            (weights[heaviest], weights[slot]) = (weight(&children[heaviest]), weight(&other));
            children.push(other);
            let mut most = -1.0;
            for (slot, &weight) in weights.iter().enumerate() {
                (most, heaviest) = (max(weight, most), select_unpredictable(weight > most, slot, heaviest));
            }
            if most < 0.0 {
                break;
            }
        }
        children
    }
}
