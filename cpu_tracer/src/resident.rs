use rayon::prelude::*;
use std::any::Any;
use std::convert::Infallible;
use std::sync::Arc;
use tandem_bvh::wide::{Forest, Triangles, WideBvh};
use tandem_intrinsics::Buffer;
use tandem_kernels::scene::Scene;
use tandem_tiles::{Memory, MeshData, Snapshot};

/// A snapshot, ready for the CPU: its arrays shared rather than copied, and its trees 8 wide.
pub struct Resident {
    pub snapshot: Arc<Snapshot>,
    /// Points into `_memory`, so no copy of it may outlive `self`.
    pub scene: Scene,
    top: WideBvh<u32>,
    meshes: Vec<WideBvh<Triangles>>,
    _memory: HostMemory,
}

impl Resident {
    pub fn new(snapshot: &Arc<Snapshot>) -> Self {
        let collapse = |mesh: &Arc<MeshData>| WideBvh::over_triangles(&mesh.tree, |triangle| mesh.corners(triangle));
        let meshes = snapshot.meshes.par_iter().map(collapse).collect();
        let mut memory = HostMemory::default();
        // SAFETY: the scene is kept beside the memory, and tile loops only borrow it.
        let Ok(scene) = unsafe { snapshot.bind(&mut memory) };
        Self { snapshot: snapshot.clone(), scene, top: WideBvh::over_instances(&snapshot.top), meshes, _memory: memory }
    }

    #[inline(always)]
    pub fn trees<S>(&self, simd: S) -> Forest<'_, S> {
        Forest { top: &self.top, meshes: &self.meshes, simd }
    }
}

#[derive(Default)]
struct HostMemory(Vec<Box<dyn Any + Send + Sync>>);

impl Memory for HostMemory {
    type Error = Infallible;

    unsafe fn place<T: Copy + Send + Sync + 'static>(&mut self, values: Arc<[T]>) -> Result<Buffer<T>, Infallible> {
        // SAFETY: the values are shared, so constant, and kept for as long as the caller may read them.
        let buffer = unsafe { Buffer::new(values.as_ptr(), values.len() as u32) };
        self.0.push(Box::new(values));
        Ok(buffer)
    }
}
