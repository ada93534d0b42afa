use std::sync::{Arc, OnceLock};
use tandem_bvh::wide::{Triangle4, WideBvh};
use tandem_bvh::{CompressedBvh, CompressibleLeaf, PaddedPoint, PaddedVertices, TriangleSoup, compressed, prefetch};
use tandem_kernels::math::Rgb;
use tandem_kernels::scene::{Triangle, Vertex};

#[derive(Clone, Default)]
pub struct MeshData {
    pub triangles: Arc<[Triangle]>,
    pub vertices: Arc<[Vertex]>,
    pub colors: Arc<[Rgb]>,
    pub second_uvs: Arc<[[f32; 2]]>,
    pub bvh: HostBvh<Triangle4>,
    /// It is expected to stay as it is, so a GPU gets a tree built for it rather than a quick conversion.
    pub is_static: bool,
}

impl MeshData {
    pub fn compressed_bvh(&self) -> &CompressedBvh<compressed::Triangle> {
        if !self.is_static {
            return self.bvh.compressed();
        }
        let (count, soup) = (self.triangles.len() as u32, IndexedTriangles(&self.triangles, &self.vertices));
        self.bvh.compressed_or_else(|| WideBvh::build_compressed(count, soup))
    }
}

impl AsRef<WideBvh<Triangle4>> for MeshData {
    #[inline(always)]
    fn as_ref(&self) -> &WideBvh<Triangle4> {
        &self.bvh.wide
    }
}

/// A mesh's arrays, for its tree to be built over.
#[derive(Clone, Copy)]
pub struct IndexedTriangles<'a>(pub &'a [Triangle], pub &'a [Vertex]);

impl TriangleSoup for IndexedTriangles<'_> {
    #[inline(always)]
    fn vertices(&self, triangle: u32) -> PaddedVertices {
        let (position, [a, b, c]) =
            (|index: u32| padded_position(&self.1[index as usize]), self.0[triangle as usize].vertices);
        [position(a), position(b), position(c)]
    }

    #[inline(always)]
    fn prefetch_triangle(&self, triangle: u32) {
        // An address that is not mapped would cost a walk of the page tables.
        prefetch(self.0.as_ptr().wrapping_add(self.0.len().min(triangle as usize)));
    }

    #[inline(always)]
    fn prefetch_vertices(&self, triangle: u32) {
        self.0[triangle as usize]
            .vertices
            .into_iter()
            .for_each(|index| prefetch(self.1.as_ptr().wrapping_add(index as usize)));
    }
}

/// In one load, which the compiler will not make of the fields.
#[inline(always)]
pub fn padded_position(vertex: &Vertex) -> PaddedPoint {
    const { assert!(std::mem::offset_of!(Vertex, position) == 0 && align_of::<Vertex>() >= align_of::<PaddedPoint>()) };
    // SAFETY: a vertex is eight floats with no padding, aligned as just asserted, and this reads the first four.
    unsafe { *std::ptr::from_ref(vertex).cast() }
}

/// A tree in the CPU's layout and, once a GPU has asked for it, in theirs.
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
        // Not made under the lock: a rayon thread that waits there could pick up a task that wants the same tree.
        self.compressed.get().unwrap_or_else(|| {
            let compressed = build();
            self.compressed.get_or_init(|| compressed)
        })
    }
}
