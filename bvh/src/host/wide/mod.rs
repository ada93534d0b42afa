//! The CPU's BVH: nodes of eight float boxes and leaves of four triangles, each tested in one SIMD step.

#[cfg(target_arch = "x86_64")]
mod avx;
#[cfg(target_arch = "x86_64")]
mod avx_vector;
mod build;
mod fit;
mod frustum;
mod interleaved;
mod intersect;
mod packet;
mod ray_packet;
mod simd;
mod single;
mod vector;

#[cfg(target_arch = "x86_64")]
pub use avx::{Avx2, Avx512};
pub use build::build_topology;
pub use intersect::{BoxRay, LeafRay};
pub use packet::set_bits;
pub use ray_packet::{PACKET_SIZE, may_be_coherent};
pub use simd::{Portable, Simd};

use super::aabb::Aabb;
use super::topology::{LEAF, NO_PRIMITIVE, UNUSED_SLOT, WIDTH};
use crate::{Hit, InstanceEntry, Intersector, Ray, TriangleVertices};
use std::array::from_fn;

#[derive(Clone, Copy, Default)]
#[repr(C, align(32))]
pub struct Node {
    /// Low X, high X, low Y, high Y, low Z, high Z. An unused slot's box is inverted.
    planes: [[f32; WIDTH]; 6],
    links: [u32; WIDTH],
}

impl Node {
    /// The links of the slots in use.
    #[inline]
    pub fn children(&self) -> &[u32] {
        &self.links[..1 + self.links[1..].iter().filter(|&&link| link != UNUSED_SLOT).count()]
    }

    #[inline(always)]
    pub fn bounds(&self, slot: usize) -> Aabb {
        let [low_x, high_x, low_y, high_y, low_z, high_z] = &self.planes;
        Aabb { min: [low_x[slot], low_y[slot], low_z[slot]], max: [high_x[slot], high_y[slot], high_z[slot]] }
    }
}

/// A leaf of up to four triangles. Unused lanes come last, and hold a degenerate triangle that nothing hits.
#[derive(Clone, Copy, Default)]
#[repr(C, align(32))]
pub struct Triangle4 {
    /// Indexed by axis, vertex and lane.
    coordinates: [[[f32; 4]; 3]; 3],
    indices: [u32; 4],
}

impl Triangle4 {
    #[inline]
    pub(super) fn len(&self) -> usize {
        self.indices.iter().filter(|&&index| index != NO_PRIMITIVE).count()
    }

    #[inline(always)]
    pub(super) fn triangle(&self, lane: usize) -> (u32, TriangleVertices) {
        (self.indices[lane], from_fn(|vertex| from_fn(|axis| self.coordinates[axis][vertex][lane])))
    }
}

/// An 8-wide BVH, laid out as its `Topology`. Every link is in range, and the depth is at most [`crate::MAX_DEPTH`].
#[derive(Clone)]
pub struct WideBvh<L> {
    pub(super) root: Option<u32>,
    pub(super) nodes: Vec<Node>,
    pub(super) leaves: Vec<L>,
    bounds: Aabb,
}

impl<L> Default for WideBvh<L> {
    fn default() -> Self {
        Self { root: None, nodes: Vec::new(), leaves: Vec::new(), bounds: Aabb::EMPTY }
    }
}

impl<L> WideBvh<L> {
    pub fn bounds(&self) -> Aabb {
        self.bounds
    }

    /// The root link, the nodes and the leaves.
    pub fn parts(&self) -> (Option<u32>, &[Node], &[L]) {
        (self.root, &self.nodes, &self.leaves)
    }
}

/// The TLAS, a BLAS per mesh, and the instruction set to traverse them with.
pub struct SceneBvh<'a, M, S> {
    pub tlas: &'a WideBvh<u32>,
    pub blases: &'a [M],
    pub simd: S,
}

/// The intersector for a scene of one opaque, untransformed mesh, as in the traversal benchmarks.
#[derive(Clone, Copy)]
pub struct SingleMesh;

impl Intersector for SingleMesh {
    #[inline(always)]
    fn enter_instance(&self, _: u32, ray: &Ray) -> InstanceEntry {
        InstanceEntry::Mesh(0, *ray)
    }

    #[inline(always)]
    fn accepts_hit(&self, _: &Hit) -> bool {
        true
    }
}
