//! Enumerates the Vulkan devices, and finds what each can do.

use super::VulkanDriver;
use super::device::Device;
use super::queue::Queue;
use crate::driver::{Result, failed};
use crate::info::{GpuDiscoveryError, GpuInfo, GpuKind, gibibytes};
use ash::{Entry, Instance, amd, ext, khr, nv, vk};
use std::ffi::CStr;
use std::sync::{Arc, LazyLock};
use tandem_tiles::{GpuApi, GpuId, TracerError};

const LIBRARY_NAME: &str = if cfg!(windows) { "vulkan-1.dll" } else { "libvulkan.so.1" };
const WARP_SIZE: u32 = 32;
pub const SUBGROUP_EXTENSIONS: [&CStr; 2] =
    [ext::subgroup_size_control::NAME, khr::shader_subgroup_uniform_control_flow::NAME];
pub const RAY_QUERY_EXTENSIONS: [&CStr; 3] =
    [khr::ray_query::NAME, khr::acceleration_structure::NAME, khr::deferred_host_operations::NAME];

// SAFETY: loading runs the loader's initialisers, as linking to it would.
static LOADER: LazyLock<Option<Entry>> = LazyLock::new(|| unsafe { Entry::load() }.ok());
/// It is never destroyed, since a kernel may still be compiling when the program ends.
static INSTANCE: LazyLock<Result<Instance, vk::Result>> = LazyLock::new(|| {
    let loader = LOADER.as_ref().ok_or(vk::Result::ERROR_INITIALIZATION_FAILED)?;
    let application = vk::ApplicationInfo::default().application_name(c"tandem").api_version(vk::API_VERSION_1_2);
    // SAFETY: the structures are valid.
    unsafe { loader.create_instance(&vk::InstanceCreateInfo::default().application_info(&application), None) }
});

/// What a usable device offers.
#[derive(Clone, Copy)]
pub struct Capabilities {
    pub queue_family: u32,
    pub timestamp_bits: u32,
    pub nanoseconds_per_tick: f32,
    pub multiprocessors: u32,
    /// The largest device-local heap.
    pub heap: usize,
    pub heap_bytes: u64,
    pub has_memory_budget: bool,
    pub max_allocation_bytes: u64,
    /// Whether it can run subgroups of exactly one warp.
    pub has_subgroups: bool,
    pub has_ray_queries: bool,
    pub max_instances: u64,
    pub max_triangles: u64,
    pub scratch_alignment: u64,
    pub pipeline_cache_uuid: [u8; 16],
}

pub fn enumerate() -> Result<Vec<GpuInfo>, GpuDiscoveryError> {
    if LOADER.is_none() {
        return Err(GpuDiscoveryError::NoDriver(GpuApi::Vulkan, LIBRARY_NAME));
    }
    let list = |instance: &'static Instance| {
        // SAFETY: the instance is valid.
        let handles = unsafe { instance.enumerate_physical_devices()? };
        (0..).zip(handles).map(|(ordinal, handle)| PhysicalDevice::new(instance, handle)?.info(ordinal)).collect()
    };
    let gpus: Result<Vec<_>, vk::Result> = INSTANCE.as_ref().map_err(|&error| error).and_then(list);
    match gpus {
        Ok(gpus) if !gpus.is_empty() => Ok(gpus),
        // This is how the loader says that there is no driver, or that no driver finds a device.
        Ok(_) | Err(vk::Result::ERROR_INCOMPATIBLE_DRIVER | vk::Result::ERROR_INITIALIZATION_FAILED) => {
            Err(GpuDiscoveryError::NoGpu(GpuApi::Vulkan))
        }
        Err(error) => Err(GpuDiscoveryError::Driver(failed("starting the Vulkan driver")(error.into()))),
    }
}

struct PhysicalDevice {
    instance: &'static Instance,
    handle: vk::PhysicalDevice,
    properties: vk::PhysicalDeviceProperties,
    extensions: Vec<vk::ExtensionProperties>,
}

impl PhysicalDevice {
    fn new(instance: &'static Instance, handle: vk::PhysicalDevice) -> Result<Self, vk::Result> {
        // SAFETY: the handle is the instance's own.
        unsafe {
            let extensions = instance.enumerate_device_extension_properties(handle)?;
            Ok(Self { instance, handle, properties: instance.get_physical_device_properties(handle), extensions })
        }
    }

    fn has_extensions(&self, names: &[&CStr]) -> bool {
        let has = |&name: &&CStr| self.extensions.iter().any(|other| other.extension_name_as_c_str() == Ok(name));
        names.iter().all(has)
    }

    /// The device must have the version or the extension that defines `T`.
    fn properties<T: vk::ExtendsPhysicalDeviceProperties2 + Default>(&self) -> T {
        let mut result = T::default();
        let mut chain = vk::PhysicalDeviceProperties2::default().push_next(&mut result);
        // SAFETY: the handle and the chain are valid.
        unsafe { self.instance.get_physical_device_properties2(self.handle, &mut chain) };
        result
    }

    /// Like [`Self::properties`].
    fn features<T: vk::ExtendsPhysicalDeviceFeatures2 + Default>(&self) -> T {
        let mut result = T::default();
        let mut chain = vk::PhysicalDeviceFeatures2::default().push_next(&mut result);
        // SAFETY: the handle and the chain are valid.
        unsafe { self.instance.get_physical_device_features2(self.handle, &mut chain) };
        result
    }

    fn kind(&self) -> GpuKind {
        match self.properties.device_type {
            vk::PhysicalDeviceType::INTEGRATED_GPU => GpuKind::Integrated,
            vk::PhysicalDeviceType::CPU => GpuKind::Software,
            _ => GpuKind::Discrete,
        }
    }

    fn info(self, ordinal: u32) -> Result<GpuInfo, vk::Result> {
        let model = self.properties.device_name_as_c_str().unwrap_or_default().to_string_lossy();
        let capabilities = self.capabilities().map_err(|missing| TracerError(format!("{model} lacks {missing}")));
        let describe = |capabilities: Capabilities| {
            let traits = [
                (self.kind() == GpuKind::Integrated, ", integrated"),
                (self.kind() == GpuKind::Software, ", a software driver"),
                (capabilities.has_ray_queries, ", ray queries"),
            ];
            let traits = String::from_iter(traits.iter().filter(|(is_true, _)| *is_true).map(|(_, text)| *text));
            format!("{model}, {}{traits}", gibibytes(capabilities.heap_bytes))
        };
        let Self { instance, handle, properties, .. } = self;
        let has_uuid = properties.api_version >= vk::API_VERSION_1_1;
        Ok(GpuInfo {
            id: GpuId { api: GpuApi::Vulkan, ordinal },
            description: capabilities.clone().map(describe),
            uuid: if has_uuid { self.properties::<vk::PhysicalDeviceIDProperties>().device_uuid } else { [0; 16] },
            driver_version: properties.driver_version,
            kind: self.kind(),
            multiprocessors: capabilities.as_ref().map_or(0, |capabilities| capabilities.multiprocessors),
            open: Box::new(move |tuning| {
                let mut capabilities = capabilities.clone().expect("only a usable device is opened");
                capabilities.has_ray_queries &= !tuning.avoids_ray_queries;
                capabilities.has_subgroups &= !tuning.avoids_subgroups;
                let queue = Arc::new(Queue::new(Device::open(instance, handle, capabilities)?)?);
                Ok(Arc::new(VulkanDriver { queue, device_buffers: Arc::default(), pinned_buffers: Arc::default() }))
            }),
        })
    }

    /// Fails with the name of something that the kernels need.
    fn capabilities(&self) -> Result<Capabilities, &'static str> {
        if self.properties.api_version < vk::API_VERSION_1_2 {
            return Err("Vulkan 1.2");
        }
        // SAFETY: the handle is valid.
        let (features, memory, families) = unsafe {
            (
                self.instance.get_physical_device_features(self.handle),
                self.instance.get_physical_device_memory_properties(self.handle),
                self.instance.get_physical_device_queue_family_properties(self.handle),
            )
        };
        let floats = self.properties::<vk::PhysicalDeviceFloatControlsProperties>();
        let required = [
            (features.shader_int64, "64-bit integers"),
            (self.features::<vk::PhysicalDeviceVulkan12Features>().buffer_device_address, "buffer device addresses"),
            (floats.shader_signed_zero_inf_nan_preserve_float32, "infinities and NaNs"),
        ];
        if let Some((_, name)) = required.into_iter().find(|&(is_supported, _)| is_supported == vk::FALSE) {
            return Err(name);
        }
        // A queue without graphics leaves the desktop responsive.
        let (queue_family, family) = (0..)
            .zip(families)
            .filter(|(_, family)| {
                family.queue_flags.contains(vk::QueueFlags::COMPUTE) && family.timestamp_valid_bits > 0
            })
            .min_by_key(|(_, family)| family.queue_flags.contains(vk::QueueFlags::GRAPHICS))
            .ok_or("a compute queue with timestamps")?;
        let (heap, &vk::MemoryHeap { size: heap_bytes, .. }) = (memory.memory_heaps_as_slice().iter().enumerate())
            .max_by_key(|(_, heap)| (heap.flags.contains(vk::MemoryHeapFlags::DEVICE_LOCAL), heap.size))
            .ok_or("memory")?;
        let has_ray_queries = self.has_ray_queries();
        let structures: vk::PhysicalDeviceAccelerationStructurePropertiesKHR =
            if has_ray_queries { self.properties() } else { Default::default() };
        Ok(Capabilities {
            queue_family,
            timestamp_bits: family.timestamp_valid_bits,
            nanoseconds_per_tick: self.properties.limits.timestamp_period,
            multiprocessors: self.multiprocessors().max(1),
            heap,
            heap_bytes,
            has_memory_budget: self.has_extensions(&[ext::memory_budget::NAME]),
            max_allocation_bytes: self.properties::<vk::PhysicalDeviceVulkan11Properties>().max_memory_allocation_size,
            has_subgroups: self.has_subgroups(),
            has_ray_queries,
            max_instances: structures.max_instance_count,
            max_triangles: structures.max_primitive_count,
            scratch_alignment: structures.min_acceleration_structure_scratch_offset_alignment.into(),
            pipeline_cache_uuid: self.properties.pipeline_cache_uuid,
        })
    }

    fn has_subgroups(&self) -> bool {
        if !self.has_extensions(&SUBGROUP_EXTENSIONS) {
            return false;
        }
        let subgroups = self.properties::<vk::PhysicalDeviceSubgroupProperties>();
        let sizes = self.properties::<vk::PhysicalDeviceSubgroupSizeControlProperties>();
        let control = self.features::<vk::PhysicalDeviceSubgroupSizeControlFeatures>();
        let flow = self.features::<vk::PhysicalDeviceShaderSubgroupUniformControlFlowFeaturesKHR>();
        subgroups.supported_operations.contains(vk::SubgroupFeatureFlags::BALLOT)
            && (sizes.min_subgroup_size..=sizes.max_subgroup_size).contains(&WARP_SIZE)
            && sizes.required_subgroup_size_stages.contains(vk::ShaderStageFlags::COMPUTE)
            && [
                control.subgroup_size_control,
                control.compute_full_subgroups,
                flow.shader_subgroup_uniform_control_flow,
            ] == [vk::TRUE; 3]
    }

    fn has_ray_queries(&self) -> bool {
        self.has_extensions(&RAY_QUERY_EXTENSIONS)
            && self.features::<vk::PhysicalDeviceRayQueryFeaturesKHR>().ray_query == vk::TRUE
            && self.features::<vk::PhysicalDeviceAccelerationStructureFeaturesKHR>().acceleration_structure == vk::TRUE
    }

    /// It sets the size of a wave, which keeps each launch far shorter than the system's watchdog allows.
    fn multiprocessors(&self) -> u32 {
        if self.has_extensions(&[nv::shader_sm_builtins::NAME]) {
            return self.properties::<vk::PhysicalDeviceShaderSMBuiltinsPropertiesNV>().shader_sm_count;
        }
        if self.has_extensions(&[amd::shader_core_properties2::NAME]) {
            return self.properties::<vk::PhysicalDeviceShaderCoreProperties2AMD>().active_compute_unit_count;
        }
        match self.kind() {
            GpuKind::Discrete => 32,
            GpuKind::Integrated => 4,
            GpuKind::Software => 1,
        }
    }
}
