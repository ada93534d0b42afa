//! The CPU's tree: nodes of eight float boxes and leaves of four triangles, each tested in one vector step.

#[cfg(target_arch = "x86_64")]
mod avx2;
mod portable;
mod traverse;

#[cfg(target_arch = "x86_64")]
pub use avx2::Avx2;
pub use portable::Portable;
pub use traverse::{Forest, Simd};

use super::binary::Bvh;
use super::collapse::{Collapse, LeafCost, WIDTH};
use crate::Corners;

/// Marks a link as the index of a leaf rather than of a node.
const LEAF: u32 = 1 << 31;

#[repr(C, align(32))]
pub struct Node {
    /// Low X, high X, low Y, high Y, low Z, high Z. An empty slot's box is inside out.
    planes: [[f32; WIDTH]; 6],
    /// An empty slot links to leaf 0, so that even a ray full of NaN stays in the tree.
    links: [u32; WIDTH],
}

/// Unused lanes hold a triangle with no area, which nothing hits.
#[derive(Default)]
#[repr(C, align(32))]
pub struct Triangles {
    /// By axis, then corner, then lane.
    coordinates: [[[f32; 4]; 3]; 3],
    indices: [u32; 4],
}

/// Every link is in range, and no path is longer than [`crate::MAX_DEPTH`].
pub struct WideBvh<L> {
    root: Option<u32>,
    nodes: Vec<Node>,
    leaves: Vec<L>,
}

impl WideBvh<u32> {
    pub fn over_instances(bvh: &Bvh) -> Self {
        Self::new(bvh, LeafCost { capacity: 1, fixed: 1.0, per_primitive: 0.0 }, |leaf| bvh.nodes[leaf].primitive)
    }
}

impl WideBvh<Triangles> {
    pub fn over_triangles(bvh: &Bvh, corners: impl Fn(u32) -> Corners) -> Self {
        Self::new(bvh, LeafCost { capacity: 4, fixed: 1.0, per_primitive: 0.0 }, |leaf| {
            let mut triangles = Triangles::default();
            for (lane, index) in bvh.primitives(leaf).enumerate() {
                triangles.indices[lane] = index;
                for (corner, position) in corners(index).into_iter().enumerate() {
                    for (axis, coordinate) in position.into_iter().enumerate() {
                        triangles.coordinates[axis][corner][lane] = coordinate;
                    }
                }
            }
            triangles
        })
    }
}

impl<L> WideBvh<L> {
    fn new(bvh: &Bvh, cost: LeafCost, leaf: impl Fn(usize) -> L) -> Self {
        let mut tree = Self { root: None, nodes: Vec::new(), leaves: Vec::new() };
        if !bvh.nodes.is_empty() {
            tree.root = Some(tree.add(bvh, &Collapse::new(bvh, cost), 0, &leaf));
        }
        tree.nodes.shrink_to_fit();
        tree.leaves.shrink_to_fit();
        tree
    }

    /// Adds the subtree at binary node `source`, and gives the link to it.
    fn add(&mut self, bvh: &Bvh, collapse: &Collapse, source: usize, leaf: &impl Fn(usize) -> L) -> u32 {
        if collapse.is_leaf(source) {
            self.leaves.push(leaf(source));
            return LEAF | (self.leaves.len() - 1) as u32;
        }
        let place = self.nodes.len();
        let planes =
            std::array::from_fn(|plane| [if plane % 2 == 0 { f32::INFINITY } else { f32::NEG_INFINITY }; WIDTH]);
        self.nodes.push(Node { planes, links: [LEAF; WIDTH] });
        for (slot, child) in collapse.children(source).into_iter().enumerate() {
            let link = self.add(bvh, collapse, child, leaf);
            let (node, bounds) = (&mut self.nodes[place], bvh.nodes[child].bounds);
            node.links[slot] = link;
            for axis in 0..3 {
                node.planes[2 * axis][slot] = bounds.min[axis];
                node.planes[2 * axis + 1][slot] = bounds.max[axis];
            }
        }
        place as u32
    }
}
