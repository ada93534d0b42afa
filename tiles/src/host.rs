use crate::{Element, Memory, MeshData, Slot, Snapshot};
use std::any::Any;
use std::convert::Infallible;
use std::sync::Arc;
use tandem_bvh::wide::Forest;
use tandem_intrinsics::Buffer;
use tandem_kernels::scene::Scene;

/// A snapshot, ready for the CPU to trace. Its arrays are shared rather than copied.
pub struct HostScene {
    pub snapshot: Arc<Snapshot>,
    /// Points into `_memory`, so no copy of it may outlive `self`.
    pub scene: Scene,
    _memory: HostMemory,
}

impl HostScene {
    pub fn new(snapshot: &Arc<Snapshot>) -> Self {
        let mut memory = HostMemory::default();
        // SAFETY: the scene is kept beside the memory, and is only borrowed.
        let Ok(scene) = unsafe { snapshot.bind(&mut memory) };
        Self { snapshot: snapshot.clone(), scene, _memory: memory }
    }

    #[inline(always)]
    pub fn trees<S>(&self, simd: S) -> Forest<'_, Arc<MeshData>, S> {
        Forest { top: self.snapshot.top.wide(), meshes: &self.snapshot.meshes, simd }
    }
}

#[derive(Default)]
struct HostMemory(Vec<Box<dyn Any + Send + Sync>>);

impl Memory for HostMemory {
    type Error = Infallible;

    unsafe fn place<T: Element>(&mut self, _: Slot, values: &Arc<[T]>) -> Result<Buffer<T>, Infallible> {
        self.0.push(Box::new(values.clone()));
        // SAFETY: the values are shared, so constant, and kept for as long as the caller may read them.
        Ok(unsafe { Buffer::new(values.as_ptr(), values.len() as u32) })
    }
}
