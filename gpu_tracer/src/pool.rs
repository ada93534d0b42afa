//! Packs small arrays into shared allocations, since each call to the driver's allocator is slow.

use crate::buffer::DeviceBuffer;
use crate::driver::{Driver, Result};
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
    pub fn separate(driver: &dyn Driver, len: usize) -> Result<Self> {
        Ok(Self { slab: Arc::new(DeviceBuffer::uninitialised(driver, len)?), offset: 0, len, padding: None })
    }

    pub fn address(&self) -> u64 {
        self.slab.address() + self.offset as u64
    }
}

#[derive(Default)]
pub struct Pool {
    slab: Weak<DeviceBuffer<u8>>,
    /// The end of the slab's latest block.
    used: usize,
}

impl Pool {
    pub fn allocate(&mut self, driver: &dyn Driver, len: usize) -> Result<Block> {
        if len > MAX_POOLED_BYTES {
            return Block::separate(driver, len);
        }
        let has_room = self.used.next_multiple_of(ALIGNMENT) + len <= SLAB_BYTES;
        let slab = match self.slab.upgrade() {
            Some(slab) if has_room => slab,
            _ => {
                let slab = Arc::new(DeviceBuffer::uninitialised(driver, SLAB_BYTES)?);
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
