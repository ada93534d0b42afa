//! The ways to make a tree or bring it up to date. None depends on the number of threads. Those for triangles give
//! the tree's cost, which grows as refits wear it out.

use super::{LEAF, Node, Triangles, WideBvh};
use crate::compressed::Triangle;
use crate::host::PARALLEL_PRIMITIVES;
use crate::host::aabb::Aabb;
use crate::host::binary::Builder;
use crate::host::binned::{Extents, Reference, Set};
use crate::host::collapse::{CPU_LEAVES, GPU_LEAVES, LEAF_SIZE, LeafCosts, collapse};
use crate::host::lanes::Lanes;
use crate::host::morton::Curve;
use crate::host::topology::{Greedy, NO_PRIMITIVE, Topology};
use crate::{CompressedBvh, Soup};
use rayon::prelude::*;

/// Spatial splits may add one reference for so many triangles.
const DUPLICATES_IN: u32 = 4;
/// As a share of the whole mesh's area: what two children must overlap by for a spatial split to be tried.
const LEAST_OVERLAP: f32 = 5e-6;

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
    /// Binned SAH, collapsed at the least cost: for a mesh that will be refitted.
    pub fn build(&mut self, count: u32, soup: impl Soup) -> f32 {
        self.build_with(&CPU_LEAVES, LEAF_SIZE, 0, count, soup)
    }

    /// The tree that is fastest to trace, which also has spatial splits. A refit undoes their good.
    pub fn build_best(&mut self, count: u32, soup: impl Soup) -> f32 {
        self.build_with(&CPU_LEAVES, LEAF_SIZE, count / DUPLICATES_IN, count, soup)
    }

    /// As `build_best`, with the smaller leaves that suit a GPU.
    pub fn build_compressed(count: u32, soup: impl Soup) -> CompressedBvh<Triangle> {
        let mut tree = Self::default();
        tree.build_with(&GPU_LEAVES, 1, count / DUPLICATES_IN, count, soup);
        tree.compress()
    }

    fn build_with(&mut self, costs: &LeafCosts, leaf_size: usize, room: u32, count: u32, soup: impl Soup) -> f32 {
        if count == 0 {
            return self.adopt(&Topology::default(), soup);
        }
        let reference = |index: u32| Reference::new(index, Lanes::around(soup.corners(index.min(count - 1))));
        let mut references: Vec<_> = all(count + room).map(reference).collect();
        let least_overlap = LEAST_OVERLAP * Extents::of(&references[..count as usize]).bounds.half_area();
        let topology =
            collapse(&Builder { soup, leaf_size, least_overlap }.build(&mut references, count as usize), costs);
        self.reshape(&topology);
        self.fit(|leaf, triangles, areas| {
            let held = topology.leaves[leaf].map(|place| references.get(place as usize));
            triangles.indices = held.map(|reference| reference.map_or(NO_PRIMITIVE, Reference::index));
            triangles.fill(&soup, areas);
            held.iter().flatten().fold(Lanes::EMPTY, |all, reference| all.union(reference.0))
        })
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
        best.build_best(boxes.len() as u32, corners);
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
            found.dedup();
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
