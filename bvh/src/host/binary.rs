//! A binary tree, for `collapse` to choose the wide nodes from.

use super::binned::{Extents, Reference, Set};
use super::topology::Divisible;
use super::{PARALLEL_PRIMITIVES, halving_is_due, spatial};
use crate::Soup;

#[derive(Clone, Copy)]
pub struct Node {
    pub half_area: f32,
    /// How many references lie below.
    pub count: u32,
    /// In a leaf, where they start.
    pub first: u32,
    /// The nodes in its right subtree; 0 in a leaf.
    pub right_len: u32,
}

pub struct Builder<S> {
    pub soup: S,
    /// So few references are not split further.
    pub leaf_size: usize,
    /// Children that overlap by less than this half area are not worth a spatial split.
    pub least_overlap: f32,
}

/// A subtree's references, and behind them its share of the room for more.
struct Share<'a> {
    buffer: &'a mut [Reference],
    len: usize,
    /// Of the buffer, in the whole.
    first: usize,
    extents: Extents,
}

impl<S: Soup> Builder<S> {
    /// Over the first `len` of the references; spatial splits may use up the rest. Children come before their parent,
    /// left then right, so a subtree is a run that ends in its root.
    pub fn build(&self, buffer: &mut [Reference], len: usize) -> Vec<Node> {
        let (extents, mut nodes) = (Extents::of(&buffer[..len]), Vec::new());
        self.add(Share { buffer, len, first: 0, extents }, 1, &mut nodes);
        nodes
    }

    fn add(&self, share: Share, depth: usize, nodes: &mut Vec<Node>) {
        let (half_area, len, first) = (share.extents.bounds.half_area(), share.len, share.first as u32);
        if len <= self.leaf_size {
            return nodes.push(Node { half_area, count: len as u32, first, right_len: 0 });
        }
        let [left, right] = self.divide(share, depth);
        let middle;
        if len >= PARALLEL_PRIMITIVES {
            let mut others = Vec::new();
            rayon::join(|| self.add(left, depth + 1, nodes), || self.add(right, depth + 1, &mut others));
            middle = nodes.len();
            nodes.extend(others);
        } else {
            self.add(left, depth + 1, nodes);
            middle = nodes.len();
            self.add(right, depth + 1, nodes);
        }
        let count = nodes[middle - 1].count + nodes[nodes.len() - 1].count;
        nodes.push(Node { half_area, count, first, right_len: (nodes.len() - middle) as u32 });
    }

    fn divide<'a>(&self, Share { buffer, len, first, extents }: Share<'a>, depth: usize) -> [Share<'a>; 2] {
        let (in_halves, mut left) =
            (halving_is_due(len, depth), Set::measured(&mut buffer[..len], extents, self.leaf_size));
        let right = left.divide(in_halves);
        let mut sides = [(left.len(), left.extents), (right.len(), right.extents)];
        let overlap = left.extents.bounds.intersection(right.extents.bounds).half_area_or_zero();
        if buffer.len() > len + len / 16
            && !in_halves
            && overlap > self.least_overlap.max(0.1 * extents.bounds.half_area())
        {
            let cost = sides.iter().map(|(len, side)| side.bounds.half_area() * *len as f32).sum();
            if let Some([below, above]) = spatial::split(buffer, len, extents.bounds, cost, &self.soup) {
                sides = [(below, Extents::of(&buffer[..below])), (above, Extents::of(&buffer[below..below + above]))];
            }
        }
        // Each side gets room in proportion, which the right one has to make way for.
        let [(below, left), (above, right)] = sides;
        let gap = ((buffer.len() - below - above) as u64 * below as u64 / (below + above) as u64) as usize;
        buffer.copy_within(below..below + gap.min(above), below + gap.max(above));
        let (early, late) = buffer.split_at_mut(below + gap);
        [
            Share { buffer: early, len: below, first, extents: left },
            Share { buffer: late, len: above, first: first + below + gap, extents: right },
        ]
    }
}
