//! Converts the CPU's BVH, node for node, to the layout that [`crate::compressed`] traverses.

use super::aabb::{Aabb, RELATIVE_ERROR};
use super::topology::{LEAF, WIDTH};
use super::wide::{Triangle4, WideBvh};
use crate::compressed::{Node, Triangle};
use arrayvec::ArrayVec;
use rayon::prelude::*;
use std::array::from_fn;
use std::sync::Arc;

/// Nodes per parallel task.
const CHUNK: usize = 128;

#[derive(Clone)]
pub struct CompressedBvh<P> {
    /// The root comes first, and exists even if the BVH is empty.
    pub nodes: Arc<[Node]>,
    pub primitives: Arc<[P]>,
}

/// A leaf of the CPU's BVH that can be converted to the GPU's primitives.
pub trait CompressibleLeaf: Sync {
    type Primitive: Copy + Send + Sync;

    /// If set, every slot has one entry in the array of primitives, and this fills those of slots that hold no leaf.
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

/// A quantised node whose child offsets are not assigned yet, and the source link in each slot.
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

        // Siblings must be contiguous. Parents come before their children, so a node's index is known when it is
        // reached.
        let mut nodes = vec![Node::default(); unlinked.len()];
        let mut new_indices = vec![0; unlinked.len()];
        let mut next_node = 1;
        let mut next_primitive = 0;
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
        let grid = Grid::new(parent);
        let slots = assign_slots(parent, children);
        let mut node = Node::default();
        let mut low = [[0; WIDTH]; 3];
        let mut high = [[0; WIDTH]; 3];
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
        let origin = grid.origin;
        let exponents = u32::from_le_bytes([x, y, z, tandem_intrinsics::FILLER_BYTE]);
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
    /// Traversal measures from the grid's origin, so its rounding error scales with the parent, not the child.
    margin: f32,
}

impl Grid {
    fn new(parent: Aabb) -> Self {
        let margin = RELATIVE_ERROR * parent.max_abs_coordinate();
        let mut outer = parent.expanded(margin);
        // Leave room for `quantise` to round a plane outwards. A step is at most 1/127 of the extent.
        outer.min = from_fn(|axis| (outer.min[axis] - outer.extent()[axis] * (Node::PLANE_ERROR / 64.0)).next_down());
        let next_power_of_two = |x: f32| f32::from_bits((x.to_bits() & 0x7f80_0000) + (1 << 23));
        Self { origin: outer.min, steps: outer.extent().map(|extent| next_power_of_two(extent / 254.0)), margin }
    }

    /// The child's low and high planes on one axis, rounded outwards.
    fn quantise(&self, child: Aabb, axis: usize) -> (u8, u8) {
        let child = child.expanded(self.margin);
        let position = |x: f32| (f64::from(x) - f64::from(self.origin[axis])) / f64::from(self.steps[axis]);
        let rounding = f64::from(Node::PLANE_ERROR);
        ((position(child.min[axis]) - rounding) as u8, (position(child.max[axis]) + rounding).ceil() as u8)
    }
}

/// Greedily gives each child the slot whose octant best matches its offset from the parent's centre. Bit `i` of a slot
/// means the high side of axis `i`.
fn assign_slots(parent: Aabb, children: ArrayVec<(u32, Aabb), WIDTH>) -> [Option<(u32, Aabb)>; WIDTH] {
    let scores = |child: &(u32, Aabb)| -> [f32; WIDTH] {
        let centre = child.1.centre();
        let middle = parent.centre();
        let alignment =
            |slot: usize, axis: usize| (centre[axis] - middle[axis]) * if slot >> axis & 1 == 1 { 1.0 } else { -1.0 };
        from_fn(|slot| (0..3).map(|axis| alignment(slot, axis)).sum())
    };
    let mut unassigned: ArrayVec<_, WIDTH> = children.into_iter().map(|child| (child, scores(&child))).collect();
    let mut slots = [None; WIDTH];
    let mut free = ArrayVec::from(from_fn::<_, WIDTH, _>(|slot| slot));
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
