//! CUDA's allocations. Freeing either kind waits for queued work.

use super::context::Context;
use super::error::check;
use crate::driver::{Allocation, Result};
use cust::sys;
use std::ptr::null_mut;
use std::sync::Arc;

pub struct DeviceAllocation {
    address: u64,
    context: Arc<Context>,
}

impl DeviceAllocation {
    pub fn new(context: &Arc<Context>, bytes: usize) -> Result<Self> {
        let _guard = context.make_current();
        let mut address = 0;
        // SAFETY: the result has a place.
        check(unsafe { sys::cuMemAlloc_v2(&raw mut address, bytes) })?;
        Ok(Self { address, context: context.clone() })
    }
}

impl Allocation for DeviceAllocation {
    fn address(&self) -> u64 {
        self.address
    }
}

impl Drop for DeviceAllocation {
    fn drop(&mut self) {
        let _guard = self.context.make_current();
        // SAFETY: it was allocated in this context, and is freed only here.
        unsafe { sys::cuMemFree_v2(self.address) };
    }
}

pub struct PinnedAllocation {
    address: u64,
    context: Arc<Context>,
}

impl PinnedAllocation {
    pub fn new(context: &Arc<Context>, bytes: usize) -> Result<Self> {
        let _guard = context.make_current();
        let mut pointer = null_mut();
        // SAFETY: the result has a place.
        check(unsafe { sys::cuMemAllocHost_v2(&raw mut pointer, bytes) })?;
        Ok(Self { address: pointer as u64, context: context.clone() })
    }
}

impl Allocation for PinnedAllocation {
    fn address(&self) -> u64 {
        self.address
    }
}

impl Drop for PinnedAllocation {
    fn drop(&mut self) {
        let _guard = self.context.make_current();
        // SAFETY: it was allocated in this context, and is freed only here.
        unsafe { sys::cuMemFreeHost(self.address as _) };
    }
}
