use crate::memory::DeviceMemory;
use cust::error::CudaResult;
use std::sync::{Arc, Weak};
use tandem_bvh::CompressedBvh;
use tandem_bvh::compressed::{Forest, Tree};
use tandem_kernels::guide::Guide;
use tandem_kernels::scene::Scene;
use tandem_tiles::{Element, GuideData, Memory, Snapshot};

/// The last snapshot, in a GPU's memory.
#[derive(Default)]
pub struct Resident {
    /// The scene and trees point into `memory`. They are for kernels alone, which must end before the next `update`.
    bound: Option<(Weak<Snapshot>, Scene, Forest)>,
    memory: DeviceMemory,
    guide_memory: DeviceMemory,
}

impl Resident {
    /// Uploads what has changed, to the current context.
    pub fn update(&mut self, snapshot: &Arc<Snapshot>) -> CudaResult<(Scene, Forest)> {
        if let Some((known, scene, trees)) = &self.bound
            && known.as_ptr() == Arc::as_ptr(snapshot)
        {
            return Ok((*scene, *trees));
        }
        self.bound = None;
        snapshot.compress_trees();
        // SAFETY: no slot is named twice, and the buffers are used under the rule stated on `bound`.
        let (scene, trees) = unsafe {
            let meshes = (snapshot.meshes.iter().enumerate())
                .map(|(index, mesh)| self.place_tree(1 + index, mesh.compressed_tree()))
                .collect::<CudaResult<_>>()?;
            let top = self.place_tree(0, snapshot.top.compressed())?;
            (snapshot.bind(&mut self.memory)?, Forest { top, meshes: self.memory.place(("trees", 0), &meshes)? })
        };
        self.memory.sweep();
        self.bound = Some((Arc::downgrade(snapshot), scene, trees));
        Ok((scene, trees))
    }

    /// Likewise. The guide is for kernels alone, which must end before the next call.
    pub fn update_guide(&mut self, guide: &GuideData) -> CudaResult<Guide> {
        // SAFETY: by that rule. The memory of the last guide is kept for the next, which is about as large.
        unsafe { guide.bind(&mut self.guide_memory) }
    }

    /// # Safety
    /// As for [`Memory::place`].
    unsafe fn place_tree<P: Element>(&mut self, index: usize, tree: &CompressedBvh<P>) -> CudaResult<Tree<P>> {
        // SAFETY: the caller's promise; and the nodes are a `CompressedBvh`'s.
        unsafe {
            let nodes = self.memory.place(("nodes", index), &tree.nodes)?;
            Ok(Tree::new(nodes, self.memory.place(("leaves", index), &tree.primitives)?))
        }
    }
}
