//! Builds the guiding field's k-d tree over position and normal, with cells of about equal weight.

use std::array::from_fn;
use tandem_kernels::guiding::{GuidingKey, KdNode, LEAF_FLAG};

/// A node splits on its normals instead of its positions while their variance along some axis exceeds this.
const MAX_NORMAL_VARIANCE: f64 = 0.15;
const MIN_POINTS: usize = 16;
const MAX_DEPTH: u32 = 40;

pub struct Point {
    pub key: GuidingKey,
    pub weight: f32,
}

/// Returns the interior nodes of the k-d tree, which has one more cell than it has splits.
pub fn build(points: &mut [Point], max_cell_weight: f32) -> Vec<KdNode> {
    build_subtree(points, max_cell_weight, 0)
}

fn build_subtree(points: &mut [Point], max_cell_weight: f32, depth: u32) -> Vec<KdNode> {
    let weight: f32 = points.iter().map(|point| point.weight).sum();
    if weight <= max_cell_weight || points.len() < MIN_POINTS || depth == MAX_DEPTH {
        return Vec::new();
    }
    let (axis, threshold) = choose_split(points);
    let mut middle = 0;
    for index in 0..points.len() {
        let is_below = points[index].key[axis] < threshold;
        points.swap(index, middle);
        middle += usize::from(is_below);
    }
    if middle == 0 || middle == points.len() {
        return Vec::new();
    }
    let (below, above) = points.split_at_mut(middle);
    let (below, above) = rayon::join(
        || build_subtree(below, max_cell_weight, depth + 1),
        || build_subtree(above, max_cell_weight, depth + 1),
    );

    let mut splits = vec![KdNode { axis: axis as u32, position: threshold, children: [0; 2] }];
    let mut cells = 0;
    for (side, subtree) in [below, above].into_iter().enumerate() {
        let first = splits.len() as u32;
        let rebase = |link: u32| link + if link < LEAF_FLAG { first } else { cells };
        splits[0].children[side] = if subtree.is_empty() { LEAF_FLAG + cells } else { first };
        splits.extend(subtree.iter().map(|split| KdNode { children: split.children.map(rebase), ..*split }));
        cells += subtree.len() as u32 + 1;
    }
    splits
}

/// The axis of greatest variance, and the mean along it.
fn choose_split(points: &[Point]) -> (usize, f32) {
    let origin = points[0].key;
    let mut sums = [0.0; 6];
    let mut squares = [0.0; 6];
    for point in points {
        for axis in 0..6 {
            let offset = f64::from(point.key[axis] - origin[axis]);
            sums[axis] += offset;
            squares[axis] += offset * offset;
        }
    }
    let means = sums.map(|sum| sum / points.len() as f64);
    let variances: [f64; 6] = from_fn(|axis| squares[axis] / points.len() as f64 - means[axis] * means[axis]);
    let widest = |first: usize| (first..first + 3).fold(first, |a, b| if variances[b] > variances[a] { b } else { a });
    let axis = if variances[widest(3)] > MAX_NORMAL_VARIANCE { widest(3) } else { widest(0) };
    (axis, origin[axis] + means[axis] as f32)
}
