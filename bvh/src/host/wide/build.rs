//! Entry points for building and refitting a BVH. No result depends on the number of threads. Those for triangles
//! return the BVH's relative SAH cost, which grows as refits degrade it.

use super::{LEAF, Triangle4, WideBvh};
use crate::compressed::Triangle;
use crate::host::MIN_PARALLEL_PRIMITIVES;
use crate::host::aabb::Aabb;
use crate::host::binary::Builder;
use crate::host::binned::{PrimInfo, PrimRef, PrimSet};
use crate::host::collapse::{CPU_LEAF_COSTS, GPU_LEAF_COSTS, LEAF_SIZE, LeafCosts, collapse};
use crate::host::morton::MortonOrder;
use crate::host::simd_aabb::SimdAabb;
use crate::host::topology::{Greedy, NO_PRIMITIVE, Topology};
use crate::{CompressedBvh, TriangleSoup};
use rayon::prelude::*;

/// Spatial splits may add one reference per this many triangles.
const TRIANGLES_PER_DUPLICATE: u32 = 4;
/// Min overlap of two children for a spatial split to be tried, as a fraction of the area of the mesh's bounds.
const MIN_OVERLAP: f32 = 5e-6;

impl<L: Copy + Default> WideBvh<L> {
    /// Copies the links, reusing the allocations. Bounds and leaves are left for `fit`.
    fn set_topology<const N: usize>(&mut self, topology: &Topology<N>) {
        self.root = (!topology.leaves.is_empty()).then_some(if topology.nodes.is_empty() { LEAF } else { 0 });
        self.bounds = Aabb::EMPTY;
        resize(&mut self.leaves, topology.leaves.len());
        resize(&mut self.nodes, topology.nodes.len());
        for (node, links) in self.nodes.iter_mut().zip(&topology.nodes) {
            node.links = *links;
        }
    }
}

/// Resizes with an exact first allocation, since most BVHs never change size.
fn resize<T: Copy + Default>(values: &mut Vec<T>, len: usize) {
    if values.is_empty() {
        values.reserve_exact(len);
    }
    values.resize(len, T::default());
    values.shrink_to(4 * len);
}

/// Builds a topology by binned SAH, skipping empty boxes.
pub fn build_topology(boxes: &[Aabb]) -> Topology<1> {
    let non_empty = (0..).zip(boxes).filter(|(_, bounds)| !bounds.is_empty());
    let mut references = Vec::with_capacity(boxes.len());
    references.extend(non_empty.map(|(index, &bounds)| PrimRef::new(index, bounds.into())));
    if references.is_empty() { Topology::default() } else { Topology::build(Greedy(PrimSet::new(&mut references))) }
}

impl WideBvh<u32> {
    pub fn build_tlas(boxes: &[Aabb]) -> Self {
        let topology = build_topology(boxes);
        let mut bvh = Self::default();
        bvh.set_topology(&topology);
        bvh.fit(|leaf, instance, _| {
            [*instance] = topology.leaves[leaf];
            boxes[*instance as usize].into()
        });
        bvh
    }
}

impl WideBvh<Triangle4> {
    /// Builds by binned SAH with an optimal collapse. It makes no spatial splits, so it suits a mesh that will be
    /// refitted.
    pub fn build(&mut self, count: u32, soup: impl TriangleSoup) -> f32 {
        self.build_with(&CPU_LEAF_COSTS, LEAF_SIZE, 0, count, soup)
    }

    /// Builds with spatial splits, which gives the fastest traversal. A refit loses their benefit.
    pub fn build_sbvh(&mut self, count: u32, soup: impl TriangleSoup) -> f32 {
        self.build_with(&CPU_LEAF_COSTS, LEAF_SIZE, count / TRIANGLES_PER_DUPLICATE, count, soup)
    }

    /// As `build_sbvh`, with the smaller leaves that suit a GPU.
    pub fn build_compressed(count: u32, soup: impl TriangleSoup) -> CompressedBvh<Triangle> {
        let mut bvh = Self::default();
        bvh.build_with(&GPU_LEAF_COSTS, 1, count / TRIANGLES_PER_DUPLICATE, count, soup);
        bvh.compress()
    }

    fn build_with(
        &mut self,
        costs: &LeafCosts,
        leaf_size: usize,
        max_duplicates: u32,
        count: u32,
        soup: impl TriangleSoup,
    ) -> f32 {
        if count == 0 {
            return self.fit_topology(&Topology::default(), soup);
        }
        let reference = |index: u32| PrimRef::new(index, SimdAabb::from_triangle(soup.vertices(index.min(count - 1))));
        let mut references: Vec<_> = par_indices(count + max_duplicates).map(reference).collect();
        let min_overlap = MIN_OVERLAP * PrimInfo::new(&references[..count as usize]).bounds.half_area();
        let topology =
            collapse(&Builder { soup, leaf_size, min_overlap }.build(&mut references, count as usize), costs);
        self.set_topology(&topology);
        self.fit(|leaf, triangles, areas| {
            let leaf_references = topology.leaves[leaf].map(|index| references.get(index as usize));
            triangles.indices = leaf_references.map(|reference| reference.map_or(NO_PRIMITIVE, PrimRef::index));
            triangles.load(&soup, areas);
            leaf_references.iter().flatten().fold(SimdAabb::EMPTY, |bounds, reference| bounds.union(reference.0))
        })
    }

    /// Builds in Morton order, the fastest way. `bounds` must enclose all vertices.
    pub fn build_lbvh(&mut self, count: u32, bounds: Aabb, soup: impl TriangleSoup) -> f32 {
        let order = MortonOrder::new(count, bounds.into(), |index| {
            SimdAabb::from_triangle(soup.vertices(index)).doubled_centre() * 0.5
        });
        self.fit_topology(
            &if count == 0 { Topology::default() } else { Topology::build(Greedy(order.full_range())) },
            soup,
        )
    }

    /// Updates the bounds after the triangles have moved, keeping the topology.
    pub fn refit(&mut self, soup: impl TriangleSoup) -> f32 {
        self.fit(
            #[inline(always)]
            move |_, triangles, areas| triangles.load(&soup, areas),
        )
    }

    fn fit_topology(&mut self, topology: &Topology<LEAF_SIZE>, soup: impl TriangleSoup) -> f32 {
        self.set_topology(topology);
        self.fit(
            #[inline(always)]
            move |leaf, triangles, areas| {
                if let (Some(far), Some(near)) = (topology.leaves.get(leaf + 12), topology.leaves.get(leaf + 6)) {
                    soup.prefetch_triangle(far[0]);
                    soup.prefetch_triangle(far[2]);
                    soup.prefetch_vertices(near[0]);
                }
                triangles.indices = topology.leaves[leaf];
                triangles.load(&soup, areas)
            },
        )
    }
}

fn par_indices(count: u32) -> impl IndexedParallelIterator<Item = u32> {
    (0..count).into_par_iter().with_min_len(MIN_PARALLEL_PRIMITIVES)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::MAX_DEPTH;
    use crate::host::wide::Node;
    use std::array::from_fn;

    fn depth<L>(bvh: &WideBvh<L>, link: u32) -> usize {
        let children = bvh.nodes.get(link as usize).map_or(&[][..], Node::children);
        1 + children.iter().map(|&child| depth(bvh, child)).max().unwrap_or(0)
    }

    /// The depth and the primitive order that each builder produces.
    fn build_all(boxes: &[Aabb]) -> [(usize, Vec<u32>); 3] {
        let vertices = |index: u32| {
            let Aabb { min: [a, b, c], max: [x, y, z] } = boxes[index as usize];
            [[a, b, c, 0.0], [x, y, z, 0.0], [a, y, c, 0.0]].map(Into::into)
        };
        let mut sbvh = WideBvh::default();
        let mut lbvh = WideBvh::default();
        let tlas = WideBvh::build_tlas(boxes);
        sbvh.build_sbvh(boxes.len() as u32, vertices);
        lbvh.build_lbvh(boxes.len() as u32, tlas.bounds(), vertices);
        let [sbvh, lbvh] = [sbvh, lbvh].map(|bvh| {
            let indices = bvh.leaves.iter().flat_map(|leaf| leaf.indices).filter(|&index| index != NO_PRIMITIVE);
            (depth(&bvh, 0), indices.collect())
        });
        [sbvh, lbvh, (depth(&tlas, 0), tlas.leaves)]
    }

    #[test]
    fn exponentially_shrinking_boxes_respect_the_depth_limit() {
        let shrinking = |index: usize| {
            let corner = from_fn(|axis| f32::from(axis == index % 3) * 1e11 * 0.5f32.powi(index as i32 / 30));
            Aabb::from_points([corner, corner.map(|x| 1.5 * x + 1e-20)])
        };
        for (depth, mut indices) in build_all(&(0..3000).map(shrinking).collect::<Vec<_>>()) {
            indices.sort_unstable();
            indices.dedup();
            assert!(depth <= MAX_DEPTH && indices.into_iter().eq(0..3000), "depth {depth}");
        }
    }

    #[test]
    fn builds_do_not_depend_on_the_thread_count() {
        let mut rng = fastrand::Rng::with_seed(1);
        let boxes: Vec<_> =
            (0..40_000).map(|_| Aabb::from_points([from_fn(|_| rng.f32())]).expanded(0.01 * rng.f32())).collect();
        let with_threads = |threads| {
            rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap().install(|| build_all(&boxes))
        };
        assert!(with_threads(1) == with_threads(5));
    }
}
