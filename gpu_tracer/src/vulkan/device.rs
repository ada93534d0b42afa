//! A logical device, and its memory allocator.

use super::info::{Capabilities, RAY_QUERY_EXTENSIONS, SUBGROUP_EXTENSIONS};
use crate::driver::Result;
use ash::{Instance, ext, khr, vk};
use gpu_allocator::AllocationSizes;
use gpu_allocator::vulkan::{Allocator, AllocatorCreateDesc};
use std::ops::Deref;
use std::sync::{Mutex, MutexGuard, PoisonError};

/// Smaller buffers share allocations of this size, since a device may allow only 4,096 allocations.
const MEMORY_BLOCK_BYTES: u64 = 32 << 20;

pub struct Device {
    allocator: Mutex<Allocator>,
    /// Its functions may be called only if the device has ray queries.
    pub acceleration: khr::acceleration_structure::Device,
    pub capabilities: Capabilities,
    instance: &'static Instance,
    physical_device: vk::PhysicalDevice,
    /// Must be dropped last.
    handle: Handle,
}

struct Handle(ash::Device);

impl Drop for Handle {
    fn drop(&mut self) {
        // SAFETY: all of the device's objects keep it alive, so none is left.
        unsafe { self.0.destroy_device(None) };
    }
}

impl Device {
    pub fn open(
        instance: &'static Instance,
        physical_device: vk::PhysicalDevice,
        capabilities: Capabilities,
    ) -> Result<Self> {
        let handle = create_device(instance, physical_device, &capabilities)?;
        let allocator = Allocator::new(&AllocatorCreateDesc {
            instance: instance.clone(),
            device: handle.0.clone(),
            physical_device,
            debug_settings: Default::default(),
            buffer_device_address: true,
            allocation_sizes: AllocationSizes::new(MEMORY_BLOCK_BYTES, MEMORY_BLOCK_BYTES),
        })?;
        let acceleration = khr::acceleration_structure::Device::new(instance, &handle.0);
        Ok(Self { allocator: Mutex::new(allocator), acceleration, capabilities, instance, physical_device, handle })
    }

    pub fn allocator(&self) -> MutexGuard<'_, Allocator> {
        self.allocator.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// In bytes. Without a budget from the driver, it ignores what other programs use.
    pub fn free_memory(&self) -> u64 {
        let Capabilities { heap, heap_bytes, has_memory_budget, .. } = self.capabilities;
        if !has_memory_budget {
            return heap_bytes.saturating_sub(self.allocator().capacity());
        }
        let mut budget = vk::PhysicalDeviceMemoryBudgetPropertiesEXT::default();
        let mut chain = vk::PhysicalDeviceMemoryProperties2::default().push_next(&mut budget);
        // SAFETY: the handle and the chain are valid.
        unsafe { self.instance.get_physical_device_memory_properties2(self.physical_device, &mut chain) };
        budget.heap_budget[heap].saturating_sub(budget.heap_usage[heap])
    }
}

impl Deref for Device {
    type Target = ash::Device;

    fn deref(&self) -> &ash::Device {
        &self.handle.0
    }
}

fn create_device(instance: &Instance, physical_device: vk::PhysicalDevice, has: &Capabilities) -> Result<Handle> {
    let queues = [vk::DeviceQueueCreateInfo::default().queue_family_index(has.queue_family).queue_priorities(&[0.5])];
    let basic = vk::PhysicalDeviceFeatures::default().shader_int64(true);
    let mut core = vk::PhysicalDeviceVulkan12Features::default().buffer_device_address(true).timeline_semaphore(true);
    let mut sizes = vk::PhysicalDeviceSubgroupSizeControlFeatures::default()
        .subgroup_size_control(true)
        .compute_full_subgroups(true);
    let mut flow = vk::PhysicalDeviceShaderSubgroupUniformControlFlowFeaturesKHR::default()
        .shader_subgroup_uniform_control_flow(true);
    let mut queries = vk::PhysicalDeviceRayQueryFeaturesKHR::default().ray_query(true);
    let mut structures = vk::PhysicalDeviceAccelerationStructureFeaturesKHR::default().acceleration_structure(true);

    let mut info =
        vk::DeviceCreateInfo::default().queue_create_infos(&queues).enabled_features(&basic).push_next(&mut core);
    let mut extensions = Vec::from_iter(has.has_memory_budget.then_some(ext::memory_budget::NAME));
    if has.has_subgroups {
        extensions.extend(SUBGROUP_EXTENSIONS);
        info = info.push_next(&mut sizes).push_next(&mut flow);
    }
    if has.has_ray_queries {
        extensions.extend(RAY_QUERY_EXTENSIONS);
        info = info.push_next(&mut queries).push_next(&mut structures);
    }
    let names = Vec::from_iter(extensions.iter().map(|name| name.as_ptr()));
    // SAFETY: the device has all that is enabled here.
    Ok(Handle(unsafe { instance.create_device(physical_device, &info.enabled_extension_names(&names), None)? }))
}
