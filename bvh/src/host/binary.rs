//! A binary tree down to single primitives, for `collapse` to choose the wide nodes from.

use super::binned::{Reference, Set};
use super::topology::Divisible;
use super::{halving_is_due, join};

#[derive(Clone, Copy, Default)]
pub struct Node {
    pub half_area: f32,
    /// How many primitives lie below.
    pub count: u32,
    /// Meaningful in a leaf.
    pub primitive: u32,
}

/// In depth-first order: a subtree over `n` primitives is the `2n - 1` nodes from its root on.
pub fn build(references: &mut [Reference]) -> Vec<Node> {
    let mut nodes = vec![Node::default(); 2 * references.len() - 1];
    build_subtree(Set::new(references), &mut nodes, 1);
    nodes
}

fn build_subtree(mut set: Set, nodes: &mut [Node], depth: usize) {
    let count = set.len();
    nodes[0] = Node { half_area: set.bounds.half_area(), count: count as u32, primitive: set.primitive(0) };
    if count > 1 {
        let (right, left) = (set.divide(halving_is_due(count, depth)), set);
        let (left_nodes, right_nodes) = nodes[1..].split_at_mut(2 * left.len() - 1);
        join(count, || build_subtree(left, left_nodes, depth + 1), || build_subtree(right, right_nodes, depth + 1));
    }
}
