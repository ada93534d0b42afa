//! The ways to make a tree or bring it up to date. None depends on the number of threads. Those for triangles give
//! the tree's cost, which grows as refits wear it out.

use super::{LEAF, Node, Triangles, WideBvh};
use crate::compressed::Triangle;
use crate::host::aabb::Aabb;
use crate::host::binned::{Reference, Set};
use crate::host::collapse::{CPU_LEAVES, GPU_LEAVES, LEAF_SIZE, LeafCosts, collapse};
use crate::host::lanes::Lanes;
use crate::host::morton::Curve;
use crate::host::topology::{Greedy, Topology};
use crate::host::{PARALLEL_PRIMITIVES, binary};
use crate::{CompressedBvh, Soup};
use rayon::prelude::*;

impl<L: Copy + Default> WideBvh<L> {
    /// Takes on the links, in the memory that it has. All else is left for `fit`.
    fn reshape<const N: usize>(&mut self, topology: &Topology<N>) {
        self.root = (!topology.leaves.is_empty()).then_some(if topology.nodes.is_empty() { LEAF } else { 0 });
        self.bounds = Aabb::EMPTY;
        resize(&mut self.leaves, topology.leaves.len());
        resize(&mut self.nodes, topology.nodes.len());
        self.nodes.iter_mut().zip(&topology.nodes).for_each(|(node, links): (&mut Node, _)| node.links = *links);
    }
}

/// The first size is exact, since most trees keep it.
fn resize<T: Copy + Default>(values: &mut Vec<T>, len: usize) {
    if values.is_empty() {
        values.reserve_exact(len);
    }
    values.resize(len, T::default());
    values.shrink_to(4 * len);
}

/// By binned SAH, over the boxes that are not empty.
pub fn cluster(boxes: &[Aabb]) -> Topology<1> {
    let present = (0..).zip(boxes).filter(|(_, bounds)| !bounds.is_empty());
    let mut references = Vec::with_capacity(boxes.len());
    references.extend(present.map(|(index, &bounds)| Reference::new(index, bounds.into())));
    if references.is_empty() { Topology::default() } else { Topology::of(Greedy(Set::new(&mut references))) }
}

impl WideBvh<u32> {
    pub fn over_instances(boxes: &[Aabb]) -> Self {
        let (topology, mut tree) = (cluster(boxes), Self::default());
        tree.reshape(&topology);
        tree.fit(|leaf, instance, _| {
            [*instance] = topology.leaves[leaf];
            boxes[*instance as usize].into()
        });
        tree
    }
}

impl WideBvh<Triangles> {
    /// The tree that is fastest to trace: binned SAH down to single triangles, collapsed at the least cost.
    pub fn build(&mut self, count: u32, soup: impl Soup) -> f32 {
        self.build_with(&CPU_LEAVES, count, soup)
    }

    /// As `build`, with the smaller leaves that suit a GPU.
    pub fn build_compressed(count: u32, soup: impl Soup) -> CompressedBvh<Triangle> {
        let mut tree = Self::default();
        tree.build_with(&GPU_LEAVES, count, soup);
        tree.compress()
    }

    fn build_with(&mut self, leaves: &LeafCosts, count: u32, soup: impl Soup) -> f32 {
        let reference = |index| Reference::new(index, Lanes::around(soup.corners(index)));
        let mut references: Vec<_> = all(count).map(reference).collect();
        let topology = if count == 0 { Topology::default() } else { collapse(&binary::build(&mut references), leaves) };
        drop(references);
        self.adopt(&topology, soup)
    }

    /// The tree that is fastest to build. `bounds` is around all corners.
    pub fn rebuild(&mut self, count: u32, bounds: Aabb, soup: impl Soup) -> f32 {
        let curve = Curve::new(count, bounds.into(), |index| Lanes::around(soup.corners(index)).doubled_centre() * 0.5);
        self.adopt(&if count == 0 { Topology::default() } else { Topology::of(Greedy(curve.whole())) }, soup)
    }

    /// Follows triangles that have moved, and keeps the tree's shape.
    pub fn refit(&mut self, soup: impl Soup) -> f32 {
        self.fit(
            #[inline(always)]
            move |_, triangles, areas| triangles.fill(&soup, areas),
        )
    }

    fn adopt(&mut self, topology: &Topology<LEAF_SIZE>, soup: impl Soup) -> f32 {
        self.reshape(topology);
        self.fit(
            #[inline(always)]
            move |leaf, triangles, areas| {
                if let (Some(far), Some(near)) = (topology.leaves.get(leaf + 12), topology.leaves.get(leaf + 6)) {
                    soup.prefetch_triangle(far[0]);
                    soup.prefetch_triangle(far[2]);
                    soup.prefetch_corners(near[0]);
                }
                triangles.indices = topology.leaves[leaf];
                triangles.fill(&soup, areas)
            },
        )
    }
}

fn all(count: u32) -> impl IndexedParallelIterator<Item = u32> {
    (0..count).into_par_iter().with_min_len(PARALLEL_PRIMITIVES)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::MAX_DEPTH;
    use crate::host::topology::NO_PRIMITIVE;
    use std::array::from_fn;

    fn depth<L>(tree: &WideBvh<L>, link: u32) -> usize {
        let below = tree.nodes.get(link as usize).map_or(&[][..], Node::children);
        1 + below.iter().map(|&child| depth(tree, child)).max().unwrap_or(0)
    }

    /// The depth and the order of the primitives, from each builder.
    fn built(boxes: &[Aabb]) -> [(usize, Vec<u32>); 3] {
        let corners = |index: u32| {
            let Aabb { min: [a, b, c], max: [x, y, z] } = boxes[index as usize];
            [[a, b, c, 0.0], [x, y, z, 0.0], [a, y, c, 0.0]].map(Into::into)
        };
        let (mut best, mut quick, top) = (WideBvh::default(), WideBvh::default(), WideBvh::over_instances(boxes));
        best.build(boxes.len() as u32, corners);
        quick.rebuild(boxes.len() as u32, top.bounds(), corners);
        let [best, quick] = [best, quick].map(|tree| {
            let indices = tree.leaves.iter().flat_map(|leaf| leaf.indices).filter(|&index| index != NO_PRIMITIVE);
            (depth(&tree, 0), indices.collect())
        });
        [best, quick, (depth(&top, 0), top.leaves)]
    }

    #[test]
    fn boxes_that_tempt_a_deep_tree_stay_within_the_depth_limit() {
        let shrinking = |index: usize| {
            let corner = from_fn(|axis| f32::from(axis == index % 3) * 1e11 * 0.5f32.powi(index as i32 / 30));
            Aabb::around([corner, corner.map(|x| 1.5 * x + 1e-20)])
        };
        for (depth, mut found) in built(&(0..3000).map(shrinking).collect::<Vec<_>>()) {
            found.sort_unstable();
            assert!(depth <= MAX_DEPTH && found.into_iter().eq(0..3000), "depth {depth}");
        }
    }

    #[test]
    fn no_tree_depends_on_the_thread_count() {
        let mut random = fastrand::Rng::with_seed(1);
        let boxes: Vec<_> =
            (0..40_000).map(|_| Aabb::around([from_fn(|_| random.f32())]).grown(0.01 * random.f32())).collect();
        let on =
            |threads| rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap().install(|| built(&boxes));
        assert!(on(1) == on(5));
    }
}
