use cust::error::{CudaError, CudaResult};
use cust::memory::{DeviceBuffer, memcpy_htod};
use rayon::prelude::*;
use std::sync::Arc;
use tandem_bvh::CompressedBvh;
use tandem_bvh::compressed::{Forest, Tree};
use tandem_intrinsics::Buffer;
use tandem_kernels::scene::Scene;
use tandem_tiles::{Memory, MeshData, Snapshot};

/// A snapshot in a GPU's memory, with its trees compressed.
pub struct Resident {
    pub snapshot: Arc<Snapshot>,
    /// These two point into `_memory`. They are for kernels alone, which must end before `self` is dropped.
    pub scene: Scene,
    pub trees: Forest,
    _memory: DeviceMemory,
}

impl Resident {
    /// Uploads to the current context.
    pub fn new(snapshot: &Arc<Snapshot>) -> CudaResult<Self> {
        let compress =
            |mesh: &Arc<MeshData>| CompressedBvh::over_triangles(&mesh.tree, |triangle| mesh.corners(triangle));
        let meshes: Vec<_> = snapshot.meshes.par_iter().map(compress).collect();
        let mut memory = DeviceMemory::default();
        // SAFETY: the buffers are kept beside the memory, under the rule stated on the fields.
        unsafe {
            let meshes = meshes.into_iter().map(|mesh| memory.place_tree(mesh)).collect::<CudaResult<_>>()?;
            let top = memory.place_tree(CompressedBvh::over_instances(&snapshot.top))?;
            let trees = Forest { top, meshes: memory.place(meshes)? };
            Ok(Self { snapshot: snapshot.clone(), scene: snapshot.bind(&mut memory)?, trees, _memory: memory })
        }
    }
}

#[derive(Default)]
struct DeviceMemory(Vec<DeviceBuffer<u8>>);

impl DeviceMemory {
    /// # Safety
    /// As for [`Memory::place`].
    unsafe fn place_tree<P: Copy + Send + Sync + 'static>(&mut self, tree: CompressedBvh<P>) -> CudaResult<Tree<P>> {
        // SAFETY: the caller's promise; and the nodes are a `CompressedBvh`'s.
        unsafe { Ok(Tree::new(self.place(tree.nodes.into())?, self.place(tree.primitives.into())?)) }
    }
}

impl Memory for DeviceMemory {
    type Error = CudaError;

    unsafe fn place<T: Copy + Send + Sync + 'static>(&mut self, values: Arc<[T]>) -> CudaResult<Buffer<T>> {
        if values.is_empty() {
            return Ok(Buffer::EMPTY);
        }
        let bytes = size_of_val(&*values);
        // SAFETY: the copy fills the allocation, which CUDA aligns to 256 bytes, and nothing writes it afterwards.
        unsafe {
            let allocation = DeviceBuffer::<u8>::uninitialized(bytes)?;
            let address = allocation.as_device_ptr().as_raw();
            self.0.push(allocation);
            memcpy_htod(address, values.as_ptr().cast(), bytes)?;
            Ok(Buffer::new(address as *const T, values.len() as u32))
        }
    }
}
