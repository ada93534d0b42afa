//! Builds a binary SAH BVH, with optional spatial splits, for `collapse` to turn into a wide one.

use super::binned::{PrimInfo, PrimRef, PrimSet};
use super::topology::Splittable;
use super::{MIN_PARALLEL_PRIMITIVES, needs_median_split, spatial};
use crate::TriangleSoup;

#[derive(Clone, Copy)]
pub struct Node {
    pub half_area: f32,
    /// Number of primitive references in the subtree.
    pub count: u32,
    /// In a leaf, the index of its first reference.
    pub first: u32,
    /// Number of nodes in the right subtree; 0 in a leaf.
    pub right_len: u32,
}

pub struct Builder<S> {
    pub soup: S,
    /// A node with at most this many references is not split.
    pub leaf_size: usize,
    /// A spatial split is tried only if the children overlap by more than this half area.
    pub min_overlap: f32,
}

/// A subtree's references, followed by its spare room for spatial splits.
struct BuildRecord<'a> {
    buffer: &'a mut [PrimRef],
    len: usize,
    /// Offset of `buffer` in the whole array of references.
    first: usize,
    info: PrimInfo,
}

impl<S: TriangleSoup> Builder<S> {
    /// Builds over the first `len` references; spatial splits may use up the rest of `buffer`. Nodes are in post-order,
    /// so a subtree is a contiguous range that ends in its root.
    pub fn build(&self, buffer: &mut [PrimRef], len: usize) -> Vec<Node> {
        let info = PrimInfo::new(&buffer[..len]);
        let mut nodes = Vec::new();
        self.add(BuildRecord { buffer, len, first: 0, info }, 1, &mut nodes);
        nodes
    }

    fn add(&self, record: BuildRecord, depth: usize, nodes: &mut Vec<Node>) {
        let half_area = record.info.bounds.half_area();
        let len = record.len;
        let first = record.first as u32;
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
        let at_median = needs_median_split(len, depth);
        let mut left = PrimSet::with_info(&mut buffer[..len], info, self.leaf_size);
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
        // Divide the spare room in proportion to the sides' sizes, and move the right side past the left one's part.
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
