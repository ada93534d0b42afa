//! Collapses a binary BVH into 8-wide nodes and leaves at minimum SAH cost, by the dynamic programme in section 3 of
//! Ylitie, Karras and Laine (2017).

use super::binary::Node;
use super::join;
use super::topology::{NO_PRIMITIVE, PendingSubtree, Topology, WIDTH};
use arrayvec::ArrayVec;
use std::array::from_fn;
use std::hint::select_unpredictable;
use tandem_intrinsics::min;

pub const LEAF_SIZE: usize = 4;

/// Entry `i` is the cost of a leaf with `i + 1` triangles, relative to a node test.
pub type LeafCosts = [f32; LEAF_SIZE];
/// A CPU tests a leaf's triangles in one SIMD step.
pub const CPU_LEAF_COSTS: LeafCosts = [1.0; LEAF_SIZE];
/// A GPU tests them one by one. Each takes fewer instructions than a node, but has fewer active lanes.
pub const GPU_LEAF_COSTS: LeafCosts = [1.0, 2.0, 3.0, 4.0];

/// The cheapest way to represent a binary subtree in a given number of slots.
#[derive(Clone, Copy, Default)]
struct Decision {
    /// Whether, given one slot, the subtree becomes a leaf rather than a wide node.
    is_leaf: bool,
    /// Entry `i`: how many of `i + 1` slots go to the left child, or 0 if using fewer slots is cheaper.
    left_slots: [u8; WIDTH],
}

/// The resulting leaves hold indices into the builder's array of references.
pub fn collapse(nodes: &[Node], leaf_costs: &LeafCosts) -> Topology<LEAF_SIZE> {
    let mut decisions = vec![Decision::default(); nodes.len()];
    compute_costs(nodes, &mut decisions, leaf_costs);
    Topology::build(Subtree { nodes, decisions: &decisions })
}

#[derive(Clone, Copy)]
struct Subtree<'a> {
    nodes: &'a [Node],
    decisions: &'a [Decision],
}

impl Subtree<'_> {
    fn root(&self) -> (&Node, &Decision) {
        (&self.nodes[self.nodes.len() - 1], &self.decisions[self.nodes.len() - 1])
    }

    fn distribute(self, slots: usize, children: &mut ArrayVec<Self, WIDTH>) {
        match self.root().1.left_slots[slots - 1] as usize {
            _ if slots == 1 => children.push(self),
            0 => self.distribute(slots - 1, children),
            left_slots => {
                let end = self.nodes.len() - 1;
                let middle = end - self.root().0.right_len as usize;
                Self { nodes: &self.nodes[..middle], decisions: &self.decisions[..middle] }
                    .distribute(left_slots, children);
                Self { nodes: &self.nodes[middle..end], decisions: &self.decisions[middle..end] }
                    .distribute(slots - left_slots, children);
            }
        }
    }
}

impl PendingSubtree<LEAF_SIZE> for Subtree<'_> {
    fn primitive_count(&self) -> usize {
        self.root().0.count as usize
    }

    fn as_leaf(&self) -> Option<[u32; LEAF_SIZE]> {
        let leaves = self.nodes.iter().filter(|node| node.right_len == 0);
        let mut indices = leaves.flat_map(|node| node.first..node.first + node.count);
        self.root().1.is_leaf.then(|| from_fn(|_| indices.next().unwrap_or(NO_PRIMITIVE)))
    }

    fn children(self, _: usize) -> ArrayVec<Self, WIDTH> {
        let mut children = ArrayVec::new();
        self.distribute(WIDTH, &mut children);
        // Shadow rays take them in this order, and the largest is the likeliest to hold an occluder (Nah and Manocha 2014).
        children.sort_by(|a, b| b.root().0.half_area.total_cmp(&a.root().0.half_area));
        children
    }
}

/// Fills in a subtree's decisions. Entry `i` of the result is its SAH cost when given `i + 1` slots.
fn compute_costs(nodes: &[Node], decisions: &mut [Decision], leaf_costs: &LeafCosts) -> [f32; WIDTH] {
    let (Some((&Node { half_area: area, count, right_len, .. }, nodes)), Some((decision, decisions))) =
        (nodes.split_last(), decisions.split_last_mut())
    else {
        return [0.0; WIDTH];
    };
    if right_len == 0 {
        decision.is_leaf = true;
        return [area * leaf_costs[count as usize - 1]; WIDTH];
    }
    let (left_nodes, right_nodes) = nodes.split_at(nodes.len() - right_len as usize);
    let (left_decisions, right_decisions) = decisions.split_at_mut(left_nodes.len());
    let mut left = [0.0; WIDTH];
    let mut right = [0.0; WIDTH];
    join(
        count as usize,
        || left = compute_costs(left_nodes, left_decisions, leaf_costs),
        || right = compute_costs(right_nodes, right_decisions, leaf_costs),
    );

    let mut costs = [f32::INFINITY; WIDTH];
    let mut left_slots = [1; WIDTH];
    for to_left in 1..WIDTH {
        for slots in to_left + 1..WIDTH + 1 {
            let cost = left[to_left - 1] + right[slots - to_left - 1];
            left_slots[slots - 1] = select_unpredictable(cost < costs[slots - 1], to_left as u8, left_slots[slots - 1]);
            costs[slots - 1] = min(cost, costs[slots - 1]);
        }
    }
    let leaf_cost = leaf_costs.get(count as usize - 1).map(|cost| area * cost);
    let node_cost = area + costs[WIDTH - 1];
    let is_leaf = leaf_cost.is_some_and(|leaf_cost| leaf_cost <= node_cost);
    costs[0] = match leaf_cost {
        Some(cost) if is_leaf => cost,
        _ => node_cost,
    };
    for index in 1..WIDTH - 1 {
        if costs[index - 1] < costs[index] {
            costs[index] = costs[index - 1];
            left_slots[index] = 0;
        }
    }
    *decision = Decision { is_leaf, left_slots };
    costs
}
