//! Builds a [threaded BVH](tandem_kernels::threaded_bvh) over spheres, by splitting their centres at the middle of the
//! longest axis. That is quick enough to do for every photon map.

use tandem_bvh::Aabb;
use tandem_kernels::math::{Vec3, splat};
use tandem_kernels::threaded_bvh::ThreadedNode;

/// Subtrees with more items than this are built in parallel.
const MIN_PARALLEL_ITEMS: usize = 4096;
/// Below this depth, splits halve the item count, which bounds the recursion.
const MAX_MIDPOINT_DEPTH: u32 = 96;

pub struct ThreadedBvh {
    /// Until [`Self::fit`] is called, they bound only the centres.
    pub nodes: Vec<ThreadedNode>,
    /// For each of the leaves' items, the index of its centre.
    pub order: Vec<u32>,
}

#[derive(Clone, Copy)]
struct Item {
    centre: [f32; 3],
    index: u32,
}

impl ThreadedBvh {
    /// The centres must be finite.
    pub fn over_centres(centres: impl Iterator<Item = Vec3>, max_leaf_items: usize) -> Self {
        assert!((1..=ThreadedNode::MAX_LEAF_ITEMS as usize).contains(&max_leaf_items));
        let mut items = Vec::from_iter(centres.zip(0..).map(|(centre, index)| Item { centre: centre.into(), index }));
        let mut nodes = Vec::new();
        if !items.is_empty() {
            build(&mut items, 0, 0, max_leaf_items, &mut nodes);
        }
        Self { nodes, order: items.iter().map(|item| item.index).collect() }
    }

    /// The children of an inner node.
    pub fn children(&self, node: usize) -> [usize; 2] {
        [node + 1, node + 1 + self.nodes[node + 1].subtree_size() as usize]
    }

    /// Makes the nodes bound each item's sphere, which `sphere` gives as a centre and a radius.
    pub fn fit(&mut self, sphere: impl Fn(usize) -> (Vec3, f32)) {
        self.fit_boxes(|item| {
            let (centre, radius) = sphere(item);
            [centre - splat(radius), centre + splat(radius)]
        });
    }

    pub fn fit_boxes(&mut self, corners: impl Fn(usize) -> [Vec3; 2]) {
        for index in (0..self.nodes.len()).rev() {
            let mut min = splat(f32::INFINITY);
            let mut max = splat(f32::NEG_INFINITY);
            let mut include = |low: Vec3, high: Vec3| {
                min = min.inf(&low);
                max = max.sup(&high);
            };
            for item in self.nodes[index].items() {
                let [low, high] = corners(item as usize);
                include(low, high);
            }
            if !self.nodes[index].is_leaf() {
                for child in self.children(index) {
                    include(self.nodes[child].min, self.nodes[child].max);
                }
            }
            self.nodes[index] = ThreadedNode { min, max, ..self.nodes[index] };
        }
    }
}

/// Moves the items below `position` on `axis` to the front, and returns their number.
fn partition(items: &mut [Item], axis: usize, position: f32) -> usize {
    let mut below = 0;
    for index in 0..items.len() {
        // Swapping always, rather than only when needed, avoids an unpredictable branch.
        items.swap(index, below);
        below += usize::from(items[below].centre[axis] < position);
    }
    below
}

/// Appends the subtree over `items`, the first of which is item number `first`.
fn build(items: &mut [Item], first: usize, depth: u32, max_leaf_items: usize, nodes: &mut Vec<ThreadedNode>) {
    let bounds = Aabb::from_points(items.iter().map(|item| item.centre));
    let root = nodes.len();
    nodes.push(ThreadedNode { min: bounds.min.into(), max: bounds.max.into(), link: 0, max_brightness: 1.0 });
    let count = items.len();
    if count <= max_leaf_items {
        nodes[root].link = ThreadedNode::leaf_link(first as u32, count as u32);
        return;
    }

    let axis = Vec3::from(bounds.extent()).imax();
    let mut middle = partition(items, axis, bounds.centre()[axis]);
    if middle == 0 || middle == count || depth > MAX_MIDPOINT_DEPTH {
        middle = count / 2;
    }
    let (left, right) = items.split_at_mut(middle);
    if count > MIN_PARALLEL_ITEMS {
        let mut right_nodes = Vec::new();
        rayon::join(
            || build(left, first, depth + 1, max_leaf_items, nodes),
            || build(right, first + middle, depth + 1, max_leaf_items, &mut right_nodes),
        );
        nodes.append(&mut right_nodes);
    } else {
        build(left, first, depth + 1, max_leaf_items, nodes);
        build(right, first + middle, depth + 1, max_leaf_items, nodes);
    }
    nodes[root].link = ThreadedNode::inner_link((nodes.len() - root) as u32);
}

#[cfg(test)]
mod tests {
    use super::*;
    use tandem_intrinsics::Buffer;
    use tandem_kernels::sampler::{hash, to_unit_float};
    use tandem_kernels::threaded_bvh::for_each_item;

    #[test]
    fn a_point_query_finds_every_sphere_that_holds_the_point() {
        let point = |seed: u32| Vec3::from_fn(|axis, _| to_unit_float(hash(3 * seed + axis as u32)).powi(3));
        for count in [0, 1, 9, 6000] {
            // Many centres coincide, which no midpoint separates.
            let spheres = Vec::from_iter((0..count).map(|index| (point(index.max(100)), 0.1 * point(index + 9999).x)));
            let mut bvh = ThreadedBvh::over_centres(spheres.iter().map(|sphere| sphere.0), 4);
            let order = bvh.order.clone();
            bvh.fit(|item| spheres[order[item] as usize]);
            for query in (90..150).map(point) {
                let holds = |&index: &u32| (spheres[index as usize].0 - query).norm() < spheres[index as usize].1;
                let mut found = Vec::new();
                for_each_item(
                    Buffer::from_slice(&bvh.nodes),
                    |node| node.contains(query),
                    |item| found.push(order[item as usize]),
                );
                found.retain(holds);
                found.sort_unstable();
                assert_eq!(found, Vec::from_iter((0..count).filter(holds)));
            }
        }
    }
}
