use crate::memory::DeviceMemory;
use cust::error::CudaResult;
use std::convert::Infallible;
use std::sync::{Arc, Weak};
use tandem_bvh::CompressedBvh;
use tandem_bvh::compressed::{Forest, Tree};
use tandem_intrinsics::Buffer;
use tandem_kernels::scene::{Aids, Scene};
use tandem_tiles::{AidData, Element, Memory, Slot, Snapshot};

/// The last snapshot, in a GPU's memory.
#[derive(Default)]
pub struct Resident {
    bound: Option<(Weak<Snapshot>, Placed)>,
    memory: DeviceMemory,
    aid_memory: DeviceMemory,
}

/// It points into a [`Resident`], and is for kernels alone, which must end before that one's next `update`.
#[derive(Clone, Copy)]
pub struct Placed {
    pub scene: Scene,
    pub trees: Forest,
    pub features: u32,
}

impl Resident {
    /// Uploads what has changed, to the current context.
    pub fn update(&mut self, snapshot: &Arc<Snapshot>) -> CudaResult<Placed> {
        if let Some((known, placed)) = &self.bound
            && known.as_ptr() == Arc::as_ptr(snapshot)
        {
            return Ok(*placed);
        }
        self.bound = None;
        // SAFETY: by the rule stated on `Placed`.
        let placed = unsafe { place(snapshot, &mut self.memory)? };
        self.memory.sweep();
        self.bound = Some((Arc::downgrade(snapshot), placed));
        Ok(placed)
    }

    /// Likewise. They are for kernels alone, which must end before the next call.
    pub fn update_aids(&mut self, aids: &AidData) -> CudaResult<Aids> {
        // SAFETY: by that rule. The memory of the last ones is kept for the next, which are about as large.
        unsafe { aids.bind(&mut self.aid_memory) }
    }
}

/// # Safety
/// As for [`Snapshot::bind`].
unsafe fn place<M: Memory>(snapshot: &Snapshot, memory: &mut M) -> Result<Placed, M::Error> {
    snapshot.compress_trees();
    let top = snapshot.top.compressed();
    // SAFETY: no slot is named twice, and the caller makes the rest of the promise.
    unsafe {
        let meshes = (snapshot.meshes.iter().enumerate())
            .map(|(index, mesh)| place_tree(1 + index, mesh.compressed_tree(), memory))
            .collect::<Result<_, _>>()?;
        let trees = Forest::new(place_tree(0, top, memory)?, &top.nodes[0], memory.place(("trees", 0), &meshes)?);
        Ok(Placed { scene: snapshot.bind(memory)?, trees, features: snapshot.features() })
    }
}

/// # Safety
/// As for [`Memory::place`].
unsafe fn place_tree<P: Element, M: Memory>(
    index: usize,
    tree: &CompressedBvh<P>,
    memory: &mut M,
) -> Result<Tree<P>, M::Error> {
    // SAFETY: the caller's promise; and the nodes are a `CompressedBvh`'s.
    unsafe {
        Ok(Tree::new(memory.place(("nodes", index), &tree.nodes)?, memory.place(("leaves", index), &tree.primitives)?))
    }
}

/// Counts bytes, and holds nothing.
struct Scales(usize);

impl Memory for Scales {
    type Error = Infallible;

    unsafe fn place<T: Element>(&mut self, _: Slot, values: &Arc<[T]>) -> Result<Buffer<T>, Infallible> {
        const ALLOCATION_STEP: usize = 512;
        self.0 += size_of_val(&**values).next_multiple_of(ALLOCATION_STEP);
        Ok(Buffer::EMPTY)
    }
}

/// That a snapshot takes on a GPU.
pub fn bytes_for(snapshot: &Snapshot) -> usize {
    let mut scales = Scales(0);
    // SAFETY: nothing reads what it gives.
    let Ok(_) = unsafe { place(snapshot, &mut scales) };
    scales.0
}

pub fn bytes_for_aids(aids: &AidData) -> usize {
    let mut scales = Scales(0);
    // SAFETY: nothing reads what it gives.
    let Ok(_) = unsafe { aids.bind(&mut scales) };
    scales.0
}
