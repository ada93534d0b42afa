//! The driver trait on CUDA.

mod context;
mod error;
mod event;
mod info;
mod kernel;
mod library;
mod memory;

pub use info::enumerate;

use crate::driver::{Allocation, Driver, Event, Kernel, Result, Stream};
use context::Context;
use cust::sys;
use error::check;
use event::CudaEvent;
use kernel::CudaKernel;
use memory::{DeviceAllocation, PinnedAllocation};
use std::sync::Arc;

struct CudaDriver {
    context: Arc<Context>,
}

impl Driver for CudaDriver {
    fn free_memory(&self) -> Result<usize> {
        let _guard = self.context.make_current();
        Ok(cust::memory::mem_get_info()?.0)
    }

    fn allocate(&self, bytes: usize) -> Result<Box<dyn Allocation>> {
        Ok(Box::new(DeviceAllocation::new(&self.context, bytes)?))
    }

    fn allocate_pinned(&self, bytes: usize) -> Result<Box<dyn Allocation>> {
        Ok(Box::new(PinnedAllocation::new(&self.context, bytes)?))
    }

    fn compile(&self, ptx: &str, name: &str, features: u32) -> Result<Box<dyn Kernel>> {
        Ok(Box::new(CudaKernel::compile(&self.context, ptx, name, features)?))
    }

    unsafe fn zero(&self, address: u64, bytes: usize) -> Result<()> {
        let _guard = self.context.make_current();
        // SAFETY: guaranteed by the caller.
        check(unsafe { sys::cuMemsetD32Async(address, 0, bytes / 4, self.context.stream(Stream::Compute)) })
    }

    unsafe fn upload(&self, stream: Stream, from: *const u8, to: u64, bytes: usize) -> Result<()> {
        let _guard = self.context.make_current();
        // SAFETY: guaranteed by the caller.
        check(unsafe { sys::cuMemcpyHtoDAsync_v2(to, from.cast(), bytes, self.context.stream(stream)) })
    }

    unsafe fn download(&self, stream: Stream, from: u64, to: *mut u8, bytes: usize) -> Result<()> {
        let _guard = self.context.make_current();
        // SAFETY: guaranteed by the caller.
        check(unsafe { sys::cuMemcpyDtoHAsync_v2(to.cast(), from, bytes, self.context.stream(stream)) })
    }

    unsafe fn read(&self, stream: Stream, from: u64, to: &mut [u8]) -> Result<()> {
        // SAFETY: guaranteed by the caller. CUDA stages a copy to pageable memory itself, and it is waited for at once.
        unsafe { self.download(stream, from, to.as_mut_ptr(), to.len())? };
        self.synchronize(stream)
    }

    fn record_event(&self, stream: Stream, is_timed: bool) -> Result<Box<dyn Event>> {
        Ok(Box::new(CudaEvent::record(&self.context, stream, is_timed)?))
    }

    fn order_streams(&self, earlier: Stream, later: Stream) -> Result<()> {
        CudaEvent::record(&self.context, earlier, false)?.block_stream(later)
    }

    fn synchronize(&self, stream: Stream) -> Result<()> {
        let _guard = self.context.make_current();
        // SAFETY: the stream lives as long as the context.
        check(unsafe { sys::cuStreamSynchronize(self.context.stream(stream)) })
    }
}
