use crate::Memory;
use std::sync::Arc;
use tandem_kernels::guide::{Cell, Guide, Split};

/// The host's copy of a `Guide`. Every link in it must be in range. The default guides nothing.
#[derive(Clone, Default)]
pub struct GuideData {
    pub splits: Arc<[Split]>,
    pub cells: Arc<[Cell]>,
    pub lotteries: Arc<[u32]>,
}

impl GuideData {
    /// # Safety
    /// The guide must be read only by that device, and only until `memory` is dropped or has another guide bound.
    pub unsafe fn bind<M: Memory>(&self, memory: &mut M) -> Result<Guide, M::Error> {
        // SAFETY: no slot is named twice, and the caller makes the rest of the promise that `place` needs.
        unsafe {
            Ok(Guide {
                splits: memory.place(("guide splits", 0), &self.splits)?,
                cells: memory.place(("guide cells", 0), &self.cells)?,
                lotteries: memory.place(("guide lotteries", 0), &self.lotteries)?,
            })
        }
    }
}
