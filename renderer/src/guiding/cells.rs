//! Cuts positions and normals into cells of about equal weight.

use std::array::from_fn;
use tandem_kernels::guide::{CELL, Key, Split};

/// Normals are split before positions while they vary by more than this along an axis.
const MOST_NORMAL_VARIANCE: f64 = 0.15;
const LEAST_POINTS: usize = 16;
const MOST_DEPTH: u32 = 40;

pub struct Point {
    pub key: Key,
    pub weight: f32,
}

/// The splits of a guide's tree. It has one cell more.
pub fn split(points: &mut [Point], cell_weight: f32) -> Vec<Split> {
    split_below(points, cell_weight, 0)
}

fn split_below(points: &mut [Point], cell_weight: f32, depth: u32) -> Vec<Split> {
    let weight: f32 = points.iter().map(|point| point.weight).sum();
    if weight <= cell_weight || points.len() < LEAST_POINTS || depth == MOST_DEPTH {
        return Vec::new();
    }
    let (axis, at) = widest_axis(points);
    let mut middle = 0;
    for index in 0..points.len() {
        let is_below = points[index].key[axis] < at;
        points.swap(index, middle);
        middle += usize::from(is_below);
    }
    if middle == 0 || middle == points.len() {
        return Vec::new();
    }
    let (below, above) = points.split_at_mut(middle);
    let (below, above) =
        rayon::join(|| split_below(below, cell_weight, depth + 1), || split_below(above, cell_weight, depth + 1));

    let (mut splits, mut cells) = (vec![Split { axis: axis as u32, at, links: [0; 2] }], 0);
    for (side, subtree) in [below, above].into_iter().enumerate() {
        let first = splits.len() as u32;
        let moved = |link: u32| link + if link < CELL { first } else { cells };
        splits[0].links[side] = if subtree.is_empty() { CELL + cells } else { first };
        splits.extend(subtree.iter().map(|split| Split { links: split.links.map(moved), ..*split }));
        cells += subtree.len() as u32 + 1;
    }
    splits
}

/// With the mean along it.
fn widest_axis(points: &[Point]) -> (usize, f32) {
    let (origin, mut sums, mut squares) = (points[0].key, [0.0; 6], [0.0; 6]);
    for point in points {
        for axis in 0..6 {
            let offset = f64::from(point.key[axis] - origin[axis]);
            (sums[axis], squares[axis]) = (sums[axis] + offset, squares[axis] + offset * offset);
        }
    }
    let means = sums.map(|sum| sum / points.len() as f64);
    let variances: [f64; 6] = from_fn(|axis| squares[axis] / points.len() as f64 - means[axis] * means[axis]);
    let widest = |first: usize| (first..first + 3).fold(first, |a, b| if variances[b] > variances[a] { b } else { a });
    let axis = if variances[widest(3)] > MOST_NORMAL_VARIANCE { widest(3) } else { widest(0) };
    (axis, origin[axis] + means[axis] as f32)
}
