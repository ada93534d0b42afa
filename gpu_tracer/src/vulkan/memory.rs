//! Buffers, and finding the one that an address is in.

use super::device::Device;
use super::queue::Queue;
use crate::driver::{Allocation, Error, Result};
use crate::info::gibibytes;
use ash::vk;
use gpu_allocator::MemoryLocation;
use gpu_allocator::vulkan::{self, AllocationCreateDesc, AllocationScheme};
use std::collections::BTreeMap;
use std::ops::Deref;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

const ALIGNMENT: u64 = 256;

/// A buffer with its memory. Its owner must [free](Self::free) it.
#[derive(Default)]
pub struct RawBuffer {
    pub handle: vk::Buffer,
    pub device_address: u64,
    pub bytes: u64,
    memory: vulkan::Allocation,
}

impl RawBuffer {
    pub fn new(device: &Device, bytes: u64, location: MemoryLocation) -> Result<Self> {
        let mut buffer = Self { bytes, ..Self::default() };
        if let Err(error) = buffer.create(device, location) {
            // SAFETY: it has never been used.
            unsafe { buffer.free(device) };
            return Err(error);
        }
        Ok(buffer)
    }

    fn create(&mut self, device: &Device, location: MemoryLocation) -> Result<()> {
        use vk::BufferUsageFlags as Usage;
        if self.bytes > device.capabilities.max_allocation_bytes {
            return Err(Error::Other(format!("the device cannot allocate {} in one piece", gibibytes(self.bytes))));
        }
        let mut usage = Usage::TRANSFER_SRC
            | Usage::TRANSFER_DST
            | Usage::STORAGE_BUFFER
            | Usage::UNIFORM_BUFFER
            | Usage::SHADER_DEVICE_ADDRESS;
        if device.capabilities.has_ray_queries {
            usage |=
                Usage::ACCELERATION_STRUCTURE_BUILD_INPUT_READ_ONLY_KHR | Usage::ACCELERATION_STRUCTURE_STORAGE_KHR;
        }
        // SAFETY: the structures are valid, and the memory is allocated for this buffer's requirements.
        unsafe {
            self.handle = device.create_buffer(&vk::BufferCreateInfo::default().size(self.bytes).usage(usage), None)?;
            let requirements = device.get_buffer_memory_requirements(self.handle);
            self.memory = device.allocator().allocate(&AllocationCreateDesc {
                name: "",
                requirements: requirements.alignment(requirements.alignment.max(ALIGNMENT)),
                location,
                linear: true,
                allocation_scheme: AllocationScheme::GpuAllocatorManaged,
            })?;
            device.bind_buffer_memory(self.handle, self.memory.memory(), self.memory.offset())?;
            self.device_address =
                device.get_buffer_device_address(&vk::BufferDeviceAddressInfo::default().buffer(self.handle));
        }
        Ok(())
    }

    /// The buffer must not be in `GpuOnly` memory.
    pub fn host_pointer(&self) -> *mut u8 {
        self.memory.mapped_ptr().expect("the allocator maps host-visible memory").as_ptr().cast()
    }

    /// # Safety
    /// No queued work may use it.
    pub unsafe fn free(&mut self, device: &Device) {
        let Self { handle, memory, .. } = std::mem::take(self);
        // SAFETY: guaranteed by the caller.
        unsafe { device.destroy_buffer(handle, None) };
        // This fails only for memory of another allocator.
        let _ = device.allocator().free(memory);
    }
}

/// A buffer that waits for queued work when it is dropped.
pub struct Buffer {
    raw: RawBuffer,
    pub queue: Arc<Queue>,
}

impl Buffer {
    pub fn new(queue: &Arc<Queue>, bytes: u64, location: MemoryLocation) -> Result<Self> {
        Ok(Self { raw: RawBuffer::new(&queue.device, bytes.max(1), location)?, queue: queue.clone() })
    }

    /// A copy of the values, in host-visible memory.
    pub fn with_values<T: Copy>(queue: &Arc<Queue>, values: &[T]) -> Result<Self> {
        let buffer = Self::new(queue, size_of_val(values) as u64, MemoryLocation::CpuToGpu)?;
        // SAFETY: the buffer has room, and nothing uses it yet.
        unsafe { buffer.host_pointer().copy_from_nonoverlapping(values.as_ptr().cast(), size_of_val(values)) };
        Ok(buffer)
    }
}

impl Deref for Buffer {
    type Target = RawBuffer;

    fn deref(&self) -> &RawBuffer {
        &self.raw
    }
}

impl Drop for Buffer {
    fn drop(&mut self) {
        // If this fails, the device is lost and runs nothing any more.
        let _ = self.queue.synchronize();
        // SAFETY: the queue is idle.
        unsafe { self.raw.free(&self.queue.device) };
    }
}

/// Buffers by their first address. The tracer knows only addresses, while Vulkan's copies take buffers.
#[derive(Default)]
pub struct Registry(Mutex<BTreeMap<u64, vk::Buffer>>);

struct Registered {
    address: u64,
    registry: Arc<Registry>,
    _buffer: Buffer,
}

impl Registry {
    fn buffers(&self) -> MutexGuard<'_, BTreeMap<u64, vk::Buffer>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// The buffer stays registered until the result is dropped.
    pub fn register(self: &Arc<Self>, address: u64, buffer: Buffer) -> Box<dyn Allocation> {
        self.buffers().insert(address, buffer.handle);
        Box::new(Registered { address, registry: self.clone(), _buffer: buffer })
    }

    /// The buffer that the address must be in, and the offset there.
    pub fn find(&self, address: u64) -> (vk::Buffer, u64) {
        let buffers = self.buffers();
        let (start, &buffer) = buffers.range(..=address).next_back().expect("the address is in a buffer");
        (buffer, address - start)
    }
}

impl Allocation for Registered {
    fn address(&self) -> u64 {
        self.address
    }
}

impl Drop for Registered {
    fn drop(&mut self) {
        self.registry.buffers().remove(&self.address);
    }
}
