//! Meshes and their BVHs in host memory.

use std::sync::{Arc, OnceLock};
use tandem_bvh::wide::{Triangle4, WideBvh};
use tandem_bvh::{CompressedBvh, CompressibleLeaf, PaddedPoint, PaddedVertices, TriangleSoup, compressed};
use tandem_intrinsics::prefetch;
use tandem_kernels::math::Rgb;
use tandem_kernels::scene::{Triangle, TriangleTangents, Vertex};

#[derive(Clone, Default)]
pub struct MeshData {
    pub triangles: Arc<[Triangle]>,
    pub vertices: Arc<[Vertex]>,
    pub colors: Arc<[Rgb]>,
    pub alphas: Arc<[f32]>,
    pub extra_uvs: Arc<[[f32; 2]]>,
    pub tangents: Arc<[TriangleTangents]>,
    pub bvh: HostBvh<Triangle4>,
    /// Whether the mesh is expected not to change. If so, a GPU gets a BVH built for it rather than a quick conversion.
    pub is_static: bool,
}

impl MeshData {
    pub fn compressed_bvh(&self) -> &CompressedBvh<compressed::Triangle> {
        if !self.is_static {
            return self.bvh.compressed();
        }
        let count = self.triangles.len() as u32;
        let soup = IndexedTriangles(&self.triangles, &self.vertices);
        self.bvh.compressed_or_else(|| WideBvh::build_compressed(count, soup))
    }
}

impl AsRef<WideBvh<Triangle4>> for MeshData {
    #[inline(always)]
    fn as_ref(&self) -> &WideBvh<Triangle4> {
        &self.bvh.wide
    }
}

/// A mesh's triangles and vertices, as input to the BVH builders.
#[derive(Clone, Copy)]
pub struct IndexedTriangles<'a>(pub &'a [Triangle], pub &'a [Vertex]);

impl TriangleSoup for IndexedTriangles<'_> {
    #[inline(always)]
    fn vertices(&self, triangle: u32) -> PaddedVertices {
        let position = |index: u32| padded_position(&self.1[index as usize]);
        let [a, b, c] = self.0[triangle as usize].vertices;
        [position(a), position(b), position(c)]
    }

    #[inline(always)]
    fn prefetch_triangle(&self, triangle: u32) {
        // The index is clamped, since prefetching an unmapped address would cost a page table walk.
        prefetch(self.0.as_ptr().wrapping_add(self.0.len().min(triangle as usize)));
    }

    #[inline(always)]
    fn prefetch_vertices(&self, triangle: u32) {
        for index in self.0[triangle as usize].vertices {
            prefetch(self.1.as_ptr().wrapping_add(index as usize));
        }
    }
}

/// Reads a vertex's position in one SIMD load, which the compiler does not generate from the fields.
#[inline(always)]
pub fn padded_position(vertex: &Vertex) -> PaddedPoint {
    const { assert!(std::mem::offset_of!(Vertex, position) == 0) };
    bytemuck::must_cast_ref::<Vertex, [PaddedPoint; 2]>(vertex)[0]
}

/// A BVH in the CPU's layout, with a copy in the GPU's layout that is made on first use.
#[derive(Clone, Default)]
pub struct HostBvh<L: CompressibleLeaf> {
    wide: WideBvh<L>,
    compressed: OnceLock<CompressedBvh<L::Primitive>>,
}

impl<L: CompressibleLeaf> HostBvh<L> {
    pub fn new(wide: WideBvh<L>) -> Self {
        Self { wide, compressed: OnceLock::new() }
    }

    #[inline(always)]
    pub fn wide(&self) -> &WideBvh<L> {
        &self.wide
    }

    /// Gives mutable access, and discards the compressed copy.
    pub fn edit(&mut self) -> &mut WideBvh<L> {
        self.compressed.take();
        &mut self.wide
    }

    pub fn is_compressed(&self) -> bool {
        self.compressed.get().is_some()
    }

    pub fn compressed(&self) -> &CompressedBvh<L::Primitive> {
        self.compressed_or_else(|| self.wide.compress())
    }

    fn compressed_or_else(&self, build: impl FnOnce() -> CompressedBvh<L::Primitive>) -> &CompressedBvh<L::Primitive> {
        // Build outside the lock: a rayon thread that waits while holding it could steal a task that needs the same
        // BVH.
        self.compressed.get().unwrap_or_else(|| {
            let compressed = build();
            self.compressed.get_or_init(|| compressed)
        })
    }
}
