//! A GPU's copy of the scene's arrays, updated by uploading only what has changed.

use crate::driver::{Driver, Error, Result};
use crate::gpu::Uploader;
use crate::pool::{Block, Pool};
use std::any::Any;
use std::collections::HashMap;
use std::ops::Range;
use std::sync::Arc;
use tandem_intrinsics::Buffer;
use tandem_tiles::{Element, Memory, Slot};

/// Arrays are compared in blocks of about this size.
const BLOCK_BYTES: usize = 512;
/// Changed ranges less than this far apart are merged: copying the gap takes less time than another call.
const MAX_GAP_BYTES: usize = 32 << 10;
/// So many arrays get allocations of their own, whose bounds a memory checker can see. Further ones are pooled.
const UNPOOLED_ARRAYS: usize = 64;

#[derive(Default)]
pub struct DeviceMemory {
    arrays: HashMap<Slot, DeviceArray>,
    pool: Pool,
}

struct DeviceArray {
    block: Block,
    /// The `Arc<[T]>` that the block holds a copy of.
    host_copy: Box<dyn Any + Send>,
    is_in_use: bool,
}

/// A [`DeviceMemory`] that is being updated.
pub struct Update<'a> {
    memory: &'a mut DeviceMemory,
    uploader: &'a mut Uploader,
}

impl DeviceMemory {
    /// Has `bind` bind arrays, and queues their uploads. Kernels that are queued later see the new values.
    pub fn update<T>(&mut self, uploader: &mut Uploader, bind: impl FnOnce(&mut Update) -> Result<T>) -> Result<T> {
        let bound = bind(&mut Update { memory: self, uploader });
        let flushed = uploader.flush();
        bound.and_then(|bound| flushed.map(|()| bound))
    }

    /// The address of a slot's array, or 0 if that is empty.
    pub fn address(&self, slot: Slot) -> u64 {
        self.arrays.get(&slot).map_or(0, |array| array.block.address())
    }

    /// Frees the slots that were not used since the last call.
    pub fn free_unused(&mut self) {
        self.arrays.retain(|_, array| std::mem::take(&mut array.is_in_use));
    }

    /// Removes and returns the slot's array, or allocates a new one if that is too small or far too large.
    fn take_or_allocate(&mut self, driver: &dyn Driver, slot: Slot, bytes: usize) -> Result<DeviceArray> {
        let had_array = match self.arrays.remove(&slot) {
            Some(array) if (bytes..=4 * bytes).contains(&array.block.len) => return Ok(array),
            old => old.is_some(),
        };
        let block = if had_array {
            // An array that has changed size once is likely to do so again.
            Block::separate(driver, bytes + bytes / 4)?
        } else if self.arrays.len() < UNPOOLED_ARRAYS {
            Block::separate(driver, bytes)?
        } else {
            self.pool.allocate(driver, bytes)?
        };
        Ok(DeviceArray { block, host_copy: Box::new(()), is_in_use: true })
    }
}

impl Memory for Update<'_> {
    type Error = Error;

    unsafe fn bind<T: Element>(&mut self, slot: Slot, values: &Arc<[T]>) -> Result<Buffer<'static, T>> {
        if values.is_empty() {
            return Ok(Buffer::EMPTY);
        }
        let mut array = self.memory.take_or_allocate(&*self.uploader.driver, slot, size_of_val(&**values))?;
        let address = array.block.address();
        let old: &[T] = array.host_copy.downcast_ref::<Arc<[T]>>().map_or(&[], |old| old);
        if !std::ptr::eq(old, &**values) {
            for range in changed_ranges(old, values) {
                let offset = range.start * size_of::<T>();
                let padding = array.block.padding.filter(|_| offset == 0);
                let range = &values[range];
                // SAFETY: the block has room for all of the values. Its slot is not used again before the flush, and
                // freeing memory waits for queued work.
                unsafe {
                    self.uploader.write(address + offset as u64, padding, range.as_ptr().cast(), size_of_val(range))?
                };
            }
            array.host_copy = Box::new(values.clone());
        }
        self.memory.arrays.insert(slot, DeviceArray { is_in_use: true, ..array });
        // SAFETY: the block, which is aligned to 256 bytes, holds the values until the slot is used again.
        Ok(unsafe { Buffer::new(address as *const T, values.len() as u32) })
    }
}

/// The ranges of `new` to upload to a device that holds `old`.
fn changed_ranges<T: PartialEq>(old: &[T], new: &[T]) -> Vec<Range<usize>> {
    let block = BLOCK_BYTES.div_ceil(size_of::<T>());
    let gap = MAX_GAP_BYTES / size_of::<T>();
    let mut ranges: Vec<Range<usize>> = Vec::new();
    let blocks = (0..new.len()).step_by(block).map(|start| start..new.len().min(start + block));
    for changed in blocks.filter(|block| old.get(block.clone()) != Some(&new[block.clone()])) {
        match ranges.last_mut() {
            Some(last) if changed.start - last.end < gap => last.end = changed.end,
            _ => ranges.push(changed),
        }
    }
    ranges
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_changed_or_new_blocks_are_uploaded() {
        let old = vec![0u32; 100_000];
        let mut new = vec![0; 100_010];
        new[130] = 1;
        new[1000] = 1;
        new[50_000] = 1;
        assert_eq!(changed_ranges(&old, &new), [128..1024, 49_920..50_048, 99_968..100_010]);
        assert_eq!(changed_ranges(&new, &new[..777]), []);
    }
}
