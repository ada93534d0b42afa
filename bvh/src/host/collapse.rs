//! Chooses which binary nodes become 8-wide nodes and leaves, at the least SAH cost: the dynamic programme in
//! section 3 of Ylitie, Karras and Laine (2017).

use super::binary::{Bvh, Node};
use super::join;

pub const WIDTH: usize = 8;

/// What a layout's leaves cost, where testing a node costs 1.
#[derive(Clone, Copy)]
pub struct LeafCost {
    pub capacity: u32,
    pub fixed: f32,
    pub per_primitive: f32,
}

/// How best to spend slots on one binary node.
#[derive(Clone, Copy, Default)]
struct Choice {
    /// Given one slot, it is a leaf rather than a wide node.
    is_leaf: bool,
    /// Entry `i`: how many of `i + 1` slots go to the left child; 0 if it is best to use fewer slots.
    left_slots: [u8; WIDTH],
}

pub struct Collapse<'a> {
    bvh: &'a Bvh,
    choices: Vec<Choice>,
}

impl<'a> Collapse<'a> {
    pub fn new(bvh: &'a Bvh, leaf: LeafCost) -> Self {
        let mut choices = vec![Choice::default(); bvh.nodes.len()];
        if !choices.is_empty() {
            choose(&bvh.nodes, &mut choices, leaf);
        }
        Self { bvh, choices }
    }

    pub fn is_leaf(&self, node: usize) -> bool {
        self.choices[node].is_leaf
    }

    /// The binary nodes in the slots of the wide node made from `node`. A leaf is its own only child.
    pub fn children(&self, node: usize) -> Vec<usize> {
        let mut children = Vec::with_capacity(WIDTH);
        self.spend(node, if self.is_leaf(node) { 1 } else { WIDTH }, &mut children);
        children
    }

    fn spend(&self, node: usize, slots: usize, children: &mut Vec<usize>) {
        match self.choices[node].left_slots[slots - 1] as usize {
            _ if slots == 1 => children.push(node),
            0 => self.spend(node, slots - 1, children),
            left_slots => {
                let [left, right] = self.bvh.children(node);
                self.spend(left, left_slots, children);
                self.spend(right, slots - left_slots, children);
            }
        }
    }
}

/// Fills in the choices of a subtree. Entry `i` of the result is its cost when given `i + 1` slots.
fn choose(nodes: &[Node], choices: &mut [Choice], leaf: LeafCost) -> [f32; WIDTH] {
    let Node { bounds, count, .. } = nodes[0];
    let area = bounds.half_area();
    let as_leaf = area * (leaf.fixed + leaf.per_primitive * count as f32);
    if count == 1 {
        choices[0].is_leaf = true;
        return [as_leaf; WIDTH];
    }
    let left_len = 2 * nodes[1].count as usize - 1;
    let (left_nodes, right_nodes) = nodes[1..].split_at(left_len);
    let (left_choices, right_choices) = choices[1..].split_at_mut(left_len);
    let (mut left, mut right) = ([0.0; WIDTH], [0.0; WIDTH]);
    join(
        count as usize,
        || left = choose(left_nodes, left_choices, leaf),
        || right = choose(right_nodes, right_choices, leaf),
    );

    let (mut costs, mut left_slots) = ([f32::INFINITY; WIDTH], [1; WIDTH]);
    for slots in 2..=WIDTH {
        for to_left in 1..slots {
            let cost = left[to_left - 1] + right[slots - to_left - 1];
            if cost < costs[slots - 1] {
                (costs[slots - 1], left_slots[slots - 1]) = (cost, to_left as u8);
            }
        }
    }
    let as_node = area + costs[WIDTH - 1];
    let is_leaf = count <= leaf.capacity && as_leaf <= as_node;
    costs[0] = if is_leaf { as_leaf } else { as_node };
    for index in 1..WIDTH - 1 {
        if costs[index - 1] < costs[index] {
            (costs[index], left_slots[index]) = (costs[index - 1], 0);
        }
    }
    choices[0] = Choice { is_leaf, left_slots };
    costs
}
