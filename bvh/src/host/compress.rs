//! Builds the tree that [`crate::compressed`] traverses.

use super::aabb::{Aabb, ROUNDING};
use super::binary::Bvh;
use super::collapse::{Collapse, LeafCost, WIDTH};
use crate::Corners;
use crate::compressed::{Node, Triangle};
use std::array::from_fn;

pub struct CompressedBvh<P> {
    /// The root comes first, even in a tree over nothing.
    pub nodes: Vec<Node>,
    pub primitives: Vec<P>,
}

impl CompressedBvh<u32> {
    pub fn over_instances(bvh: &Bvh) -> Self {
        Self::new(bvh, LeafCost { capacity: 1, fixed: 1.0, per_primitive: 0.0 }, |instance| instance)
    }
}

impl CompressedBvh<Triangle> {
    pub fn over_triangles(bvh: &Bvh, corners: impl Fn(u32) -> Corners) -> Self {
        let cost = LeafCost { capacity: 3, fixed: 0.0, per_primitive: 0.3 };
        Self::new(bvh, cost, |index| Triangle { corners: corners(index), index })
    }
}

impl<P> CompressedBvh<P> {
    fn new(bvh: &Bvh, cost: LeafCost, primitive: impl Fn(u32) -> P) -> Self {
        let collapse = Collapse::new(bvh, cost);
        let mut tree = Self { nodes: vec![Node::default()], primitives: Vec::new() };
        // Pairs of a binary node and the place kept for it.
        let mut pending = if bvh.nodes.is_empty() { vec![] } else { vec![(0, 0)] };
        while let Some((source, place)) = pending.pop() {
            let parent = bvh.nodes[source].bounds;
            let grid = Grid::over(parent);
            let (first_child, first_primitive) = (tree.nodes.len(), tree.primitives.len());
            let (mut inner, mut meta, mut low, mut high) = (0, [0; WIDTH], [[0; WIDTH]; 3], [[0; WIDTH]; 3]);
            for (slot, child) in assign_slots(bvh, parent, collapse.children(source)).into_iter().enumerate() {
                let Some(child) = child else { continue };
                for axis in 0..3 {
                    (low[axis][slot], high[axis][slot]) = grid.cover(bvh.nodes[child].bounds, axis);
                }
                if collapse.is_leaf(child) {
                    let unary_count = (1 << bvh.nodes[child].count) - 1;
                    meta[slot] = unary_count << 5 | (tree.primitives.len() - first_primitive) as u8;
                    tree.primitives.extend(bvh.primitives(child).map(&primitive));
                } else {
                    meta[slot] = 1 << 5 | (24 + slot as u8);
                    inner |= 1 << slot;
                    pending.push((child, tree.nodes.len()));
                    tree.nodes.push(Node::default());
                }
            }
            let [x, y, z] = grid.steps.map(|step| (step.to_bits() >> 23) as u8);
            tree.nodes[place] = Node {
                origin: grid.origin,
                exponents_and_inner: u32::from_le_bytes([x, y, z, inner]),
                first_child: first_child as u32,
                first_primitive: first_primitive as u32,
                meta: pack(meta),
                low: low.map(pack),
                high: high.map(pack),
            };
        }
        tree
    }
}

fn pack(bytes: [u8; WIDTH]) -> [u32; 2] {
    let all = u64::from_le_bytes(bytes);
    [all as u32, (all >> 32) as u32]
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
    fn over(parent: Aabb) -> Self {
        let margin = ROUNDING * parent.magnitude();
        let outer = parent.grown(margin);
        let next_power_of_two = |x: f32| f32::from_bits((x.to_bits() & 0x7f80_0000) + (1 << 23));
        Self { origin: outer.min, steps: outer.extent().map(|extent| next_power_of_two(extent / 254.0)), margin }
    }

    fn cover(&self, child: Aabb, axis: usize) -> (u8, u8) {
        let child = child.grown(self.margin);
        let position = |x: f32| (f64::from(x) - f64::from(self.origin[axis])) / f64::from(self.steps[axis]);
        (position(child.min[axis]) as u8, position(child.max[axis]).ceil() as u8)
    }
}

/// Greedily gives each child the slot whose octant it lies furthest towards: slot bit `i` means high on axis `i`.
fn assign_slots(bvh: &Bvh, parent: Aabb, children: Vec<usize>) -> [Option<usize>; WIDTH] {
    let scores = |child: usize| -> [f32; WIDTH] {
        let (centre, middle) = (bvh.nodes[child].bounds.centre(), parent.centre());
        let towards =
            |slot: usize, axis: usize| (centre[axis] - middle[axis]) * if slot >> axis & 1 == 1 { 1.0 } else { -1.0 };
        from_fn(|slot| (0..3).map(|axis| towards(slot, axis)).sum())
    };
    let mut waiting: Vec<_> = children.into_iter().map(|child| (child, scores(child))).collect();
    let mut slots = [None; WIDTH];
    while !waiting.is_empty() {
        let mut best = (f32::NEG_INFINITY, 0, 0);
        for (index, (_, scores)) in waiting.iter().enumerate() {
            for slot in (0..WIDTH).filter(|&slot| slots[slot].is_none()) {
                if scores[slot] >= best.0 {
                    best = (scores[slot], index, slot);
                }
            }
        }
        slots[best.2] = Some(waiting.swap_remove(best.1).0);
    }
    slots
}
