use crate::{AidData, Element, GuideData, Indexed, Memory, MeshData, Slot, Snapshot};
use std::any::Any;
use std::convert::Infallible;
use std::sync::Arc;
use tandem_bvh::wide::Forest;
use tandem_bvh::{Hit, Soup};
use tandem_intrinsics::Buffer;
use tandem_kernels::instance::Shape;
use tandem_kernels::scene::Scene;

const CACHED_TRIANGLES: usize = 1 << 13;

/// A snapshot, ready for the CPU to trace. Its arrays are shared rather than copied.
pub struct HostScene {
    pub snapshot: Arc<Snapshot>,
    pub guide: GuideData,
    /// Points into `_memory`, so no copy of it may outlive `self`.
    pub scene: Scene,
    is_large: bool,
    _memory: HostMemory,
}

impl HostScene {
    pub fn new(snapshot: &Arc<Snapshot>) -> Self {
        Self::aided(snapshot, &AidData::default())
    }

    pub fn aided(snapshot: &Arc<Snapshot>, aids: &AidData) -> Self {
        let mut memory = HostMemory::default();
        // SAFETY: the scene is kept beside the memory, and is only borrowed.
        let (Ok(scene), Ok(bound)) = unsafe { (snapshot.bind(&mut memory), aids.bind(&mut memory)) };
        let is_large = snapshot.meshes.iter().map(|mesh| mesh.triangles.len()).sum::<usize>() > CACHED_TRIANGLES;
        Self {
            snapshot: snapshot.clone(),
            is_large,
            scene: Scene { aids: bound, ..scene },
            guide: aids.guide.clone(),
            _memory: memory,
        }
    }

    #[inline(always)]
    fn mesh_of(&self, hit: &Hit) -> Option<Indexed<'_>> {
        let Shape::Mesh(mesh) = self.scene.instances.get(hit.instance).shape else { return None };
        let mesh = &self.snapshot.meshes[mesh as usize];
        Some(Indexed(&mesh.triangles, &mesh.vertices))
    }

    /// Starts to fetch what shading will read, unless the scene is small enough to be in the cache.
    #[inline(always)]
    pub fn prefetch_surfaces(&self, hits: &[Option<Hit>]) {
        if self.is_large {
            let on_meshes = || hits.iter().flatten().filter_map(|hit| Some((self.mesh_of(hit)?, hit.triangle)));
            on_meshes().for_each(|(mesh, triangle)| mesh.prefetch_triangle(triangle));
            on_meshes().for_each(|(mesh, triangle)| mesh.prefetch_corners(triangle));
        }
    }

    #[inline(always)]
    pub fn trees<S>(&self, simd: S) -> Forest<'_, Arc<MeshData>, S> {
        Forest { top: self.snapshot.top.wide(), meshes: &self.snapshot.meshes, simd }
    }
}

/// Shares the arrays, and keeps them all until it is dropped.
#[derive(Default)]
pub struct HostMemory(Vec<Box<dyn Any + Send + Sync>>);

impl Memory for HostMemory {
    type Error = Infallible;

    unsafe fn place<T: Element>(&mut self, _: Slot, values: &Arc<[T]>) -> Result<Buffer<T>, Infallible> {
        self.0.push(Box::new(values.clone()));
        // SAFETY: the values are shared, so constant, and kept for as long as the caller may read them.
        Ok(unsafe { Buffer::new(values.as_ptr(), values.len() as u32) })
    }
}
