//! A snapshot bound to host memory, for the CPU to trace.

use crate::{Element, GuidingData, IndexedTriangles, JobResourceData, Memory, MeshData, Slot, Snapshot};
use std::any::Any;
use std::convert::Infallible;
use std::sync::Arc;
use tandem_bvh::wide::SceneBvh;
use tandem_bvh::{Hit, TriangleSoup};
use tandem_intrinsics::Buffer;
use tandem_kernels::instance::Shape;
use tandem_kernels::scene::Scene;

/// A scene with at most this many triangles is assumed to stay in the cache.
const PREFETCH_THRESHOLD: usize = 1 << 13;

/// A snapshot, ready for the CPU to trace. Its arrays are shared rather than copied.
pub struct HostScene {
    pub snapshot: Arc<Snapshot>,
    pub guiding: GuidingData,
    /// Points into `_memory`, so no copy of it may outlive `self`.
    pub scene: Scene,
    is_large: bool,
    _memory: HostMemory,
}

impl HostScene {
    pub fn new(snapshot: &Arc<Snapshot>) -> Self {
        Self::with_resources(snapshot, &JobResourceData::default())
    }

    pub fn with_resources(snapshot: &Arc<Snapshot>, resources: &JobResourceData) -> Self {
        let mut memory = HostMemory::default();
        // SAFETY: the scene is stored beside its memory, and is only ever borrowed.
        let (Ok(scene), Ok(bound)) = unsafe { (snapshot.bind(&mut memory), resources.bind(&mut memory)) };
        let is_large = snapshot.meshes.iter().map(|mesh| mesh.triangles.len()).sum::<usize>() > PREFETCH_THRESHOLD;
        Self {
            snapshot: snapshot.clone(),
            is_large,
            scene: Scene { resources: bound, ..scene },
            guiding: resources.guiding.clone(),
            _memory: memory,
        }
    }

    #[inline(always)]
    pub fn scene(&self) -> &Scene {
        &self.scene
    }

    #[inline(always)]
    fn mesh_of(&self, hit: &Hit) -> Option<IndexedTriangles<'_>> {
        let Shape::Mesh(mesh) = self.scene.instances.get(hit.instance).shape else { return None };
        let mesh = &self.snapshot.meshes[mesh as usize];
        Some(IndexedTriangles(&mesh.triangles, &mesh.vertices))
    }

    /// Prefetches the triangles and vertices that shading will read, unless the scene fits in the cache.
    #[inline(always)]
    pub fn prefetch_surfaces(&self, hits: &[Option<Hit>]) {
        if self.is_large {
            let mesh_hits = || hits.iter().flatten().filter_map(|hit| Some((self.mesh_of(hit)?, hit.triangle)));
            for (mesh, triangle) in mesh_hits() {
                mesh.prefetch_triangle(triangle);
            }
            for (mesh, triangle) in mesh_hits() {
                mesh.prefetch_vertices(triangle);
            }
        }
    }

    #[inline(always)]
    pub fn scene_bvh<S>(&self, simd: S) -> SceneBvh<'_, Arc<MeshData>, S> {
        SceneBvh { tlas: self.snapshot.tlas.wide(), blases: &self.snapshot.meshes, simd }
    }
}

/// Binds arrays by sharing them, and keeps them all alive until it is dropped.
#[derive(Default)]
pub struct HostMemory(Vec<Box<dyn Any + Send + Sync>>);

impl Memory for HostMemory {
    type Error = Infallible;

    unsafe fn bind<T: Element>(&mut self, _: Slot, values: &Arc<[T]>) -> Result<Buffer<T>, Infallible> {
        self.0.push(Box::new(values.clone()));
        // SAFETY: the values are shared, hence immutable, and are kept alive for as long as the caller may read them.
        Ok(unsafe { Buffer::new(values.as_ptr(), values.len() as u32) })
    }
}
