//! The driver trait on Vulkan 1.2. The kernels are the same PTX, translated by `tandem-spirv`.
//!
//! There is one queue, with a barrier between any two commands. So both streams are one, and nothing overlaps on the
//! GPU.

mod acceleration;
mod cache;
mod device;
mod error;
mod hardware_bvh;
mod info;
mod memory;
mod pipeline;
mod queue;

pub use info::enumerate;

use crate::driver::{Allocation, Driver, Event, HardwareBvh, Kernel, Result, Stream};
use ash::vk;
use gpu_allocator::MemoryLocation;
use hardware_bvh::SceneStructures;
use memory::{Buffer, Registry};
use pipeline::Pipeline;
use queue::{Queue, TimelineEvent};
use std::sync::Arc;

/// [`Driver::read`] copies at most so much at a time.
const STAGING_BYTES: usize = 32 << 20;

struct VulkanDriver {
    queue: Arc<Queue>,
    device_buffers: Arc<Registry>,
    pinned_buffers: Arc<Registry>,
}

impl VulkanDriver {
    /// # Safety
    /// Each side is a buffer and an offset, which must have room for the bytes.
    unsafe fn copy(&self, from: (vk::Buffer, u64), to: (vk::Buffer, u64), bytes: usize) -> Result<()> {
        let region = vk::BufferCopy { src_offset: from.1, dst_offset: to.1, size: bytes as u64 };
        // SAFETY: guaranteed by the caller.
        self.queue.record(|device, commands| unsafe { device.cmd_copy_buffer(commands, from.0, to.0, &[region]) })
    }
}

impl Driver for VulkanDriver {
    fn free_memory(&self) -> Result<usize> {
        Ok(self.queue.device.free_memory() as usize)
    }

    fn allocate(&self, bytes: usize) -> Result<Box<dyn Allocation>> {
        let buffer = Buffer::new(&self.queue, bytes as u64, MemoryLocation::GpuOnly)?;
        Ok(self.device_buffers.register(buffer.device_address, buffer))
    }

    fn allocate_pinned(&self, bytes: usize) -> Result<Box<dyn Allocation>> {
        // The host also reads it, so it must be cached.
        let buffer = Buffer::new(&self.queue, bytes as u64, MemoryLocation::GpuToCpu)?;
        Ok(self.pinned_buffers.register(buffer.host_pointer() as u64, buffer))
    }

    fn compile(&self, ptx: &str, name: &str, features: u32) -> Result<Box<dyn Kernel>> {
        Ok(Box::new(Pipeline::compile(&self.queue, ptx, name, features)?))
    }

    unsafe fn zero(&self, address: u64, bytes: usize) -> Result<()> {
        let (buffer, offset) = self.device_buffers.find(address);
        // SAFETY: guaranteed by the caller.
        self.queue
            .record(|device, commands| unsafe { device.cmd_fill_buffer(commands, buffer, offset, bytes as u64, 0) })
    }

    unsafe fn upload(&self, _: Stream, from: *const u8, to: u64, bytes: usize) -> Result<()> {
        // SAFETY: guaranteed by the caller.
        unsafe { self.copy(self.pinned_buffers.find(from as u64), self.device_buffers.find(to), bytes) }
    }

    unsafe fn download(&self, _: Stream, from: u64, to: *mut u8, bytes: usize) -> Result<()> {
        // SAFETY: guaranteed by the caller.
        unsafe { self.copy(self.device_buffers.find(from), self.pinned_buffers.find(to as u64), bytes) }
    }

    unsafe fn read(&self, _: Stream, from: u64, to: &mut [u8]) -> Result<()> {
        let staging = Buffer::new(&self.queue, to.len().min(STAGING_BYTES) as u64, MemoryLocation::GpuToCpu)?;
        for (address, part) in (from..).step_by(STAGING_BYTES).zip(to.chunks_mut(STAGING_BYTES)) {
            // SAFETY: the caller guarantees the source. The staging buffer has room, and is read after the copy.
            unsafe {
                self.copy(self.device_buffers.find(address), (staging.handle, 0), part.len())?;
                self.queue.synchronize()?;
                part.as_mut_ptr().copy_from_nonoverlapping(staging.host_pointer(), part.len());
            }
        }
        Ok(())
    }

    fn record_event(&self, _: Stream, is_timed: bool) -> Result<Box<dyn Event>> {
        Ok(Box::new(TimelineEvent::record(&self.queue, is_timed)?))
    }

    fn order_streams(&self, _: Stream, _: Stream) -> Result<()> {
        Ok(())
    }

    fn synchronize(&self, _: Stream) -> Result<()> {
        self.queue.synchronize()
    }

    fn new_hardware_bvh(&self) -> Option<Box<dyn HardwareBvh>> {
        self.queue.device.capabilities.has_ray_queries.then(|| Box::new(SceneStructures::new(&self.queue)) as _)
    }
}
