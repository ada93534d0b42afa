//! Converts the CPU's tree, node for node, to the one that [`crate::compressed`] traverses.

use super::aabb::{Aabb, RELATIVE_ERROR};
use super::topology::{LEAF, WIDTH};
use super::wide::{Triangle4, WideBvh};
use crate::compressed::{Node, Triangle};
use arrayvec::ArrayVec;
use rayon::prelude::*;
use std::array::from_fn;
use std::sync::Arc;

/// Nodes in one task.
const CHUNK: usize = 128;

#[derive(Clone)]
pub struct CompressedBvh<P> {
    /// The root comes first, even in a tree over nothing.
    pub nodes: Arc<[Node]>,
    pub primitives: Arc<[P]>,
}

/// A leaf of the CPU's tree.
pub trait CompressibleLeaf: Sync {
    type Primitive: Copy + Send + Sync;

    /// What stands in a node's primitives for a slot that has no leaf, if each slot has a place there.
    const PADDING: Option<Self::Primitive>;

    fn primitives(&self) -> impl ExactSizeIterator<Item = Self::Primitive>;
}

impl CompressibleLeaf for u32 {
    type Primitive = u32;

    const PADDING: Option<u32> = Some(0);

    fn primitives(&self) -> impl ExactSizeIterator<Item = u32> {
        std::iter::once(*self)
    }
}

impl CompressibleLeaf for Triangle4 {
    type Primitive = Triangle;

    const PADDING: Option<Triangle> = None;

    fn primitives(&self) -> impl ExactSizeIterator<Item = Triangle> {
        (0..self.len()).map(|lane| self.triangle(lane)).map(|(index, vertices)| Triangle { vertices, index })
    }
}

/// A node that does not yet know where its children go, with the link in each of its slots.
type UnlinkedNode = (Node, [Option<u32>; WIDTH]);

impl<L: CompressibleLeaf> WideBvh<L> {
    pub fn compress(&self) -> CompressedBvh<L::Primitive> {
        let mut unlinked: Vec<_> = (self.nodes.par_iter().with_min_len(CHUNK))
            .map(|node| {
                self.quantise(node.children().iter().enumerate().map(|(slot, &link)| (link, node.bounds(slot))))
            })
            .collect();
        if unlinked.is_empty() {
            unlinked.push(self.quantise(self.root.map(|leaf| (leaf, self.bounds()))));
        }

        // Siblings must be neighbours. A parent comes before its children, so it has its place when its turn comes.
        let (mut nodes, mut new_indices) = (vec![Node::default(); unlinked.len()], vec![0; unlinked.len()]);
        let (mut next_node, mut next_primitive) = (1, 0);
        for (index, (node, slots)) in unlinked.iter().enumerate() {
            nodes[new_indices[index] as usize] =
                Node { first_child: next_node, first_primitive: next_primitive, ..*node };
            for &inner in slots.iter().flatten().filter(|&&link| link < LEAF) {
                new_indices[inner as usize] = next_node;
                next_node += 1;
            }
            next_primitive += if L::PADDING.is_some() { WIDTH as u32 } else { node.primitive_mask.count_ones() };
        }
        let mut primitives = Vec::with_capacity(next_primitive as usize);
        for link in unlinked.iter().flat_map(|(_, slots)| slots) {
            match link.and_then(|link| link.checked_sub(LEAF)) {
                Some(leaf) => primitives.extend(self.leaves[leaf as usize].primitives()),
                None => primitives.extend(L::PADDING),
            }
        }
        CompressedBvh { nodes: nodes.into(), primitives: primitives.into() }
    }

    fn quantise(&self, children: impl IntoIterator<Item = (u32, Aabb)>) -> UnlinkedNode {
        let children: ArrayVec<_, WIDTH> = children.into_iter().collect();
        let Some(parent) = children.iter().map(|child| child.1).reduce(Aabb::union) else {
            return UnlinkedNode::default();
        };
        let (grid, slots) = (Grid::new(parent), assign_slots(parent, children));
        let (mut node, mut low, mut high) = (Node::default(), [[0; WIDTH]; 3], [[0; WIDTH]; 3]);
        for (slot, child) in slots.into_iter().enumerate() {
            let Some((link, bounds)) = child else { continue };
            for axis in 0..3 {
                (low[axis][slot], high[axis][slot]) = grid.quantise(bounds, axis);
            }
            match link.checked_sub(LEAF) {
                Some(leaf) => {
                    node.primitive_mask |= ((1 << self.leaves[leaf as usize].primitives().len()) - 1) << (4 * slot)
                }
                None => node.inner_mask |= 1 << (4 * slot),
            }
        }
        let [x, y, z] = grid.steps.map(|step| (step.to_bits() >> 23) as u8);
        let (origin, exponents) = (grid.origin, u32::from_le_bytes([x, y, z, tandem_intrinsics::FILLER_BYTE]));
        (Node { origin, exponents, low: low.map(pack), high: high.map(pack), ..node }, slots.map(|slot| Some(slot?.0)))
    }
}

fn pack(bytes: [u8; WIDTH]) -> [u32; 2] {
    let bits = u64::from_le_bytes(bytes);
    [bits as u32, (bits >> 32) as u32]
}

/// A node's quantisation grid.
struct Grid {
    origin: [f32; 3],
    /// Powers of two.
    steps: [f32; 3],
    /// Traversal measures from the grid's origin, so its rounding is at the parent's scale, not the child's.
    margin: f32,
}

impl Grid {
    fn new(parent: Aabb) -> Self {
        let margin = RELATIVE_ERROR * parent.max_abs_coordinate();
        let mut outer = parent.expanded(margin);
        // Room for `cover` to move a plane outwards. A step is at most a 127th of the extent.
        outer.min = from_fn(|axis| (outer.min[axis] - outer.extent()[axis] * (Node::PLANE_ERROR / 64.0)).next_down());
        let next_power_of_two = |x: f32| f32::from_bits((x.to_bits() & 0x7f80_0000) + (1 << 23));
        Self { origin: outer.min, steps: outer.extent().map(|extent| next_power_of_two(extent / 254.0)), margin }
    }

    fn quantise(&self, child: Aabb, axis: usize) -> (u8, u8) {
        let child = child.expanded(self.margin);
        let position = |x: f32| (f64::from(x) - f64::from(self.origin[axis])) / f64::from(self.steps[axis]);
        let rounding = f64::from(Node::PLANE_ERROR);
        ((position(child.min[axis]) - rounding) as u8, (position(child.max[axis]) + rounding).ceil() as u8)
    }
}

/// Greedily gives each child the slot whose octant it lies furthest towards: slot bit `i` means high on axis `i`.
fn assign_slots(parent: Aabb, children: ArrayVec<(u32, Aabb), WIDTH>) -> [Option<(u32, Aabb)>; WIDTH] {
    let scores = |child: &(u32, Aabb)| -> [f32; WIDTH] {
        let (centre, middle) = (child.1.centre(), parent.centre());
        let alignment =
            |slot: usize, axis: usize| (centre[axis] - middle[axis]) * if slot >> axis & 1 == 1 { 1.0 } else { -1.0 };
        from_fn(|slot| (0..3).map(|axis| alignment(slot, axis)).sum())
    };
    let mut unassigned: ArrayVec<_, WIDTH> = children.into_iter().map(|child| (child, scores(&child))).collect();
    let (mut slots, mut free) = ([None; WIDTH], ArrayVec::from(from_fn::<_, WIDTH, _>(|slot| slot)));
    while !unassigned.is_empty() {
        let mut best = (f32::NEG_INFINITY, 0, 0);
        for (index, (_, scores)) in unassigned.iter().enumerate() {
            for (free_index, &slot) in free.iter().enumerate() {
                if scores[slot] >= best.0 {
                    best = (scores[slot], index, free_index);
                }
            }
        }
        slots[free.swap_remove(best.2)] = Some(unassigned.swap_remove(best.1).0);
    }
    slots
}
