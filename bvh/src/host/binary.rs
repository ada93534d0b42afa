//! A binary tree, for `collapse` to choose the wide nodes from.

use super::binned::{PrimInfo, PrimRef, PrimSet};
use super::topology::Splittable;
use super::{MIN_PARALLEL_PRIMITIVES, needs_median_split, spatial};
use crate::TriangleSoup;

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
    pub min_overlap: f32,
}

/// A subtree's references, and behind them its share of the room for more.
struct BuildRecord<'a> {
    buffer: &'a mut [PrimRef],
    len: usize,
    /// Of the buffer, in the whole.
    first: usize,
    info: PrimInfo,
}

impl<S: TriangleSoup> Builder<S> {
    /// Over the first `len` of the references; spatial splits may use up the rest. Children come before their parent,
    /// left then right, so a subtree is a run that ends in its root.
    pub fn build(&self, buffer: &mut [PrimRef], len: usize) -> Vec<Node> {
        let (info, mut nodes) = (PrimInfo::new(&buffer[..len]), Vec::new());
        self.add(BuildRecord { buffer, len, first: 0, info }, 1, &mut nodes);
        nodes
    }

    fn add(&self, record: BuildRecord, depth: usize, nodes: &mut Vec<Node>) {
        let (half_area, len, first) = (record.info.bounds.half_area(), record.len, record.first as u32);
        if len <= self.leaf_size {
            return nodes.push(Node { half_area, count: len as u32, first, right_len: 0 });
        }
        let [left, right] = self.split(record, depth);
        let middle;
        if len >= MIN_PARALLEL_PRIMITIVES {
            let mut right_nodes = Vec::new();
            rayon::join(|| self.add(left, depth + 1, nodes), || self.add(right, depth + 1, &mut right_nodes));
            middle = nodes.len();
            nodes.extend(right_nodes);
        } else {
            self.add(left, depth + 1, nodes);
            middle = nodes.len();
            self.add(right, depth + 1, nodes);
        }
        let count = nodes[middle - 1].count + nodes[nodes.len() - 1].count;
        nodes.push(Node { half_area, count, first, right_len: (nodes.len() - middle) as u32 });
    }

    fn split<'a>(
        &self,
        BuildRecord { buffer, len, first, info }: BuildRecord<'a>,
        depth: usize,
    ) -> [BuildRecord<'a>; 2] {
        let (at_median, mut left) =
            (needs_median_split(len, depth), PrimSet::with_info(&mut buffer[..len], info, self.leaf_size));
        let right = left.split(at_median);
        let mut sides = [(left.len(), left.info), (right.len(), right.info)];
        let overlap = left.info.bounds.intersection(right.info.bounds).half_area_or_zero();
        if buffer.len() > len + len / 16 && !at_median && overlap > self.min_overlap.max(0.1 * info.bounds.half_area())
        {
            let cost = sides.iter().map(|(len, side)| side.bounds.half_area() * *len as f32).sum();
            if let Some([left_len, right_len]) = spatial::split(buffer, len, info.bounds, cost, &self.soup) {
                sides = [
                    (left_len, PrimInfo::new(&buffer[..left_len])),
                    (right_len, PrimInfo::new(&buffer[left_len..left_len + right_len])),
                ];
            }
        }
        // Each side gets room in proportion, which the right one has to make way for.
        let [(left_len, left), (right_len, right)] = sides;
        let gap =
            ((buffer.len() - left_len - right_len) as u64 * left_len as u64 / (left_len + right_len) as u64) as usize;
        buffer.copy_within(left_len..left_len + gap.min(right_len), left_len + gap.max(right_len));
        let (left_buffer, right_buffer) = buffer.split_at_mut(left_len + gap);
        [
            BuildRecord { buffer: left_buffer, len: left_len, first, info: left },
            BuildRecord { buffer: right_buffer, len: right_len, first: first + left_len + gap, info: right },
        ]
    }
}
