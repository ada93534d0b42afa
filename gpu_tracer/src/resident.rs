use crate::memory::DeviceMemory;
use cust::error::CudaResult;
use std::convert::Infallible;
use std::sync::{Arc, Weak};
use tandem_bvh::CompressedBvh;
use tandem_bvh::compressed::{BvhView, SceneBvh};
use tandem_intrinsics::Buffer;
use tandem_kernels::scene::{JobResources, Scene};
use tandem_tiles::{Element, JobResourceData, Memory, Slot, Snapshot};

/// The last snapshot, in a GPU's memory.
#[derive(Default)]
pub struct ResidentScene {
    bound: Option<(Weak<Snapshot>, DeviceScene)>,
    memory: DeviceMemory,
    resource_memory: DeviceMemory,
}

/// It points into a [`ResidentScene`], and is for kernels alone, which must end before that one's next `update`.
#[derive(Clone, Copy)]
pub struct DeviceScene {
    pub scene: Scene,
    pub bvh: SceneBvh,
    pub features: u32,
}

impl ResidentScene {
    /// Uploads what has changed, to the current context.
    pub fn update(&mut self, snapshot: &Arc<Snapshot>) -> CudaResult<DeviceScene> {
        if let Some((current, device_scene)) = &self.bound
            && current.as_ptr() == Arc::as_ptr(snapshot)
        {
            return Ok(*device_scene);
        }
        self.bound = None;
        // SAFETY: by the rule stated on `DeviceScene`.
        let device_scene = unsafe { bind_scene(snapshot, &mut self.memory)? };
        self.memory.free_unused();
        self.bound = Some((Arc::downgrade(snapshot), device_scene));
        Ok(device_scene)
    }

    /// Likewise. They are for kernels alone, which must end before the next call.
    pub fn update_resources(&mut self, resources: &JobResourceData) -> CudaResult<JobResources> {
        // SAFETY: by that rule. The memory of the last ones is kept for the next, which are about as large.
        unsafe { resources.bind(&mut self.resource_memory) }
    }
}

/// # Safety
/// As for [`Snapshot::bind`].
unsafe fn bind_scene<M: Memory>(snapshot: &Snapshot, memory: &mut M) -> Result<DeviceScene, M::Error> {
    snapshot.compress_bvhs();
    let tlas = snapshot.tlas.compressed();
    // SAFETY: no slot is named twice, and the caller makes the rest of the promise.
    unsafe {
        let blases = (snapshot.meshes.iter().enumerate())
            .map(|(index, mesh)| bind_bvh(1 + index, mesh.compressed_bvh(), memory))
            .collect::<Result<_, _>>()?;
        let bvh = SceneBvh::new(bind_bvh(0, tlas, memory)?, &tlas.nodes[0], memory.bind(("trees", 0), &blases)?);
        Ok(DeviceScene { scene: snapshot.bind(memory)?, bvh, features: snapshot.features() })
    }
}

/// # Safety
/// As for [`Memory::place`].
unsafe fn bind_bvh<P: Element, M: Memory>(
    index: usize,
    bvh: &CompressedBvh<P>,
    memory: &mut M,
) -> Result<BvhView<P>, M::Error> {
    // SAFETY: the caller's promise; and the nodes are a `CompressedBvh`'s.
    unsafe {
        Ok(BvhView::new(memory.bind(("nodes", index), &bvh.nodes)?, memory.bind(("leaves", index), &bvh.primitives)?))
    }
}

/// Counts bytes, and holds nothing.
struct ByteCounter(usize);

impl Memory for ByteCounter {
    type Error = Infallible;

    unsafe fn bind<T: Element>(&mut self, _: Slot, values: &Arc<[T]>) -> Result<Buffer<T>, Infallible> {
        const ALLOCATION_GRANULARITY: usize = 512;
        self.0 += size_of_val(&**values).next_multiple_of(ALLOCATION_GRANULARITY);
        Ok(Buffer::EMPTY)
    }
}

/// That a snapshot takes on a GPU.
pub fn scene_bytes(snapshot: &Snapshot) -> usize {
    let mut counter = ByteCounter(0);
    // SAFETY: nothing reads what it gives.
    let Ok(_) = unsafe { bind_scene(snapshot, &mut counter) };
    counter.0
}

pub fn resource_bytes(resources: &JobResourceData) -> usize {
    let mut counter = ByteCounter(0);
    // SAFETY: nothing reads what it gives.
    let Ok(_) = unsafe { resources.bind(&mut counter) };
    counter.0
}
