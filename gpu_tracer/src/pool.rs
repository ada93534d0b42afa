//! Packs small arrays into shared allocations, since each call to the driver's allocator is slow.

use crate::gpu::allocate;
use cust::error::CudaResult;
use cust::memory::DeviceBuffer;
use std::sync::{Arc, Weak};

/// As the driver aligns its own allocations.
const ALIGNMENT: usize = 256;
const SLAB_BYTES: usize = 1 << 20;
const MAX_POOLED_BYTES: usize = SLAB_BYTES / 8;

/// Uninitialised device memory. A slab is freed with the last of its blocks.
pub struct Block {
    slab: Arc<DeviceBuffer<u8>>,
    offset: usize,
    pub len: usize,
    /// If it follows another block of its slab, the bytes between the two.
    pub padding: Option<usize>,
}

impl Block {
    /// A block in an allocation of its own.
    pub fn separate(len: usize) -> CudaResult<Self> {
        Ok(Self { slab: Arc::new(allocate(len)?), offset: 0, len, padding: None })
    }

    pub fn address(&self) -> u64 {
        self.slab.as_device_ptr().as_raw() + self.offset as u64
    }
}

#[derive(Default)]
pub struct Pool {
    slab: Weak<DeviceBuffer<u8>>,
    /// The end of the slab's latest block.
    used: usize,
}

impl Pool {
    pub fn allocate(&mut self, len: usize) -> CudaResult<Block> {
        if len > MAX_POOLED_BYTES {
            return Block::separate(len);
        }
        let has_room = self.used.next_multiple_of(ALIGNMENT) + len <= SLAB_BYTES;
        let slab = match self.slab.upgrade() {
            Some(slab) if has_room => slab,
            _ => {
                let slab = Arc::new(allocate(SLAB_BYTES)?);
                *self = Self { slab: Arc::downgrade(&slab), used: 0 };
                slab
            }
        };
        let offset = self.used.next_multiple_of(ALIGNMENT);
        let padding = (offset > 0).then(|| offset - self.used);
        self.used = offset + len;
        Ok(Block { slab, offset, len, padding })
    }
}
