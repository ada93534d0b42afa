//! Creates, builds and refits single acceleration structures.

use super::memory::Buffer;
use super::queue::Queue;
use crate::driver::Result;
use ash::vk;
use gpu_allocator::MemoryLocation;
use std::sync::Arc;

/// Builds run together, each in its own scratch memory, until they need this much.
const BATCH_SCRATCH_BYTES: u64 = 64 << 20;

/// What a structure is built from. The fields are device addresses and counts.
#[derive(Clone, Copy)]
pub enum Geometry {
    Triangles { indices: u64, count: u32, vertices: u64, vertex_count: u32, vertex_bytes: u64, deforms: bool },
    Boxes { bounds: u64, count: u32 },
    Instances { records: u64, count: u32 },
}

fn input(device_address: u64) -> vk::DeviceOrHostAddressConstKHR {
    vk::DeviceOrHostAddressConstKHR { device_address }
}

impl Geometry {
    fn count(&self) -> u32 {
        let (Self::Triangles { count, .. } | Self::Boxes { count, .. } | Self::Instances { count, .. }) = self;
        *count
    }

    fn level(&self) -> vk::AccelerationStructureTypeKHR {
        match self {
            Self::Instances { .. } => vk::AccelerationStructureTypeKHR::TOP_LEVEL,
            _ => vk::AccelerationStructureTypeKHR::BOTTOM_LEVEL,
        }
    }

    fn description(&self) -> vk::AccelerationStructureGeometryKHR<'static> {
        use vk::AccelerationStructureGeometryDataKHR as Data;
        let (kind, data) = match *self {
            Self::Triangles { indices, vertices, vertex_count, vertex_bytes, .. } => {
                let triangles = vk::AccelerationStructureGeometryTrianglesDataKHR::default()
                    .vertex_format(vk::Format::R32G32B32_SFLOAT)
                    .vertex_data(input(vertices))
                    .vertex_stride(vertex_bytes)
                    .max_vertex(vertex_count - 1)
                    .index_type(vk::IndexType::UINT32)
                    .index_data(input(indices));
                (vk::GeometryTypeKHR::TRIANGLES, Data { triangles })
            }
            Self::Boxes { bounds, .. } => {
                let aabbs = vk::AccelerationStructureGeometryAabbsDataKHR::default().data(input(bounds));
                (vk::GeometryTypeKHR::AABBS, Data { aabbs: aabbs.stride(size_of::<vk::AabbPositionsKHR>() as u64) })
            }
            Self::Instances { records, .. } => {
                let instances = vk::AccelerationStructureGeometryInstancesDataKHR::default().data(input(records));
                (vk::GeometryTypeKHR::INSTANCES, Data { instances })
            }
        };
        vk::AccelerationStructureGeometryKHR::default().geometry_type(kind).geometry(data)
    }

    fn build_info<'a>(
        &self,
        description: &'a vk::AccelerationStructureGeometryKHR<'a>,
    ) -> vk::AccelerationStructureBuildGeometryInfoKHR<'a> {
        use vk::BuildAccelerationStructureFlagsKHR as Flags;
        let flags = match self {
            Self::Triangles { deforms: true, .. } => Flags::PREFER_FAST_BUILD | Flags::ALLOW_UPDATE,
            _ => Flags::PREFER_FAST_TRACE,
        };
        let info = vk::AccelerationStructureBuildGeometryInfoKHR::default();
        info.ty(self.level()).flags(flags).geometries(std::slice::from_ref(description))
    }
}

pub struct Structure {
    handle: vk::AccelerationStructureKHR,
    pub address: u64,
    scratch_bytes: u64,
    buffer: Buffer,
}

impl Structure {
    /// A structure with room for the geometry. It has yet to be built.
    pub fn new(queue: &Arc<Queue>, geometry: &Geometry) -> Result<Self> {
        let functions = &queue.device.acceleration;
        let mut sizes = vk::AccelerationStructureBuildSizesInfoKHR::default();
        // SAFETY: the structures are valid, and the buffer has the size that the driver asks for.
        unsafe {
            functions.get_acceleration_structure_build_sizes(
                vk::AccelerationStructureBuildTypeKHR::DEVICE,
                &geometry.build_info(&geometry.description()),
                &[geometry.count()],
                &mut sizes,
            );
            let buffer = Buffer::new(queue, sizes.acceleration_structure_size, MemoryLocation::GpuOnly)?;
            let info = vk::AccelerationStructureCreateInfoKHR::default().buffer(buffer.handle).size(buffer.bytes);
            let handle = functions.create_acceleration_structure(&info.ty(geometry.level()), None)?;
            let info = vk::AccelerationStructureDeviceAddressInfoKHR::default().acceleration_structure(handle);
            let address = functions.get_acceleration_structure_device_address(&info);
            let scratch_bytes = sizes.build_scratch_size.max(sizes.update_scratch_size);
            Ok(Self { handle, address, scratch_bytes, buffer })
        }
    }

    /// The geometry must have the counts that it was created for. A refit also needs the same indices as the last
    /// build.
    pub fn build(&self, geometry: Geometry, is_refit: bool) -> Build {
        let alignment = self.buffer.queue.device.capabilities.scratch_alignment;
        Build { handle: self.handle, geometry, is_refit, scratch_bytes: self.scratch_bytes.next_multiple_of(alignment) }
    }
}

impl Drop for Structure {
    fn drop(&mut self) {
        // If this fails, the device is lost and runs nothing any more.
        let _ = self.buffer.queue.synchronize();
        // SAFETY: the queue is idle.
        unsafe { self.buffer.queue.device.acceleration.destroy_acceleration_structure(self.handle, None) };
    }
}

pub struct Build {
    handle: vk::AccelerationStructureKHR,
    geometry: Geometry,
    is_refit: bool,
    scratch_bytes: u64,
}

/// Runs builds that do not depend on each other, and waits for them. `scratch` is replaced if it is too small.
///
/// # Safety
/// Their structures and their inputs must be alive.
pub unsafe fn run_builds(queue: &Arc<Queue>, builds: &[Build], scratch: &mut Option<Buffer>) -> Result<()> {
    let needs = builds.iter().map(|build| build.scratch_bytes);
    let Some(largest) = needs.clone().max() else { return Ok(()) };
    let capacity = needs.sum::<u64>().min(BATCH_SCRATCH_BYTES).max(largest);
    // The alignment that scratch memory needs is at most that of a buffer.
    scratch.take_if(|buffer| buffer.bytes < capacity);
    let scratch = match scratch {
        Some(buffer) => buffer,
        None => scratch.insert(Buffer::new(queue, capacity, MemoryLocation::GpuOnly)?),
    };
    let mut rest = builds;
    while !rest.is_empty() {
        let mut used = 0;
        let fits = |build: &&Build| {
            used += build.scratch_bytes;
            used <= capacity
        };
        let (batch, later) = rest.split_at(rest.iter().take_while(fits).count());
        // SAFETY: guaranteed by the caller, and the batch fits in the scratch buffer.
        unsafe { run_batch(queue, batch, scratch.device_address)? };
        rest = later;
    }
    Ok(())
}

/// # Safety
/// As for [`run_builds`], and there must be scratch memory for all of them at that address.
unsafe fn run_batch(queue: &Queue, builds: &[Build], mut scratch: u64) -> Result<()> {
    let descriptions = Vec::from_iter(builds.iter().map(|build| build.geometry.description()));
    let mut infos = Vec::new();
    let mut ranges = Vec::new();
    for (build, description) in builds.iter().zip(&descriptions) {
        let mut info = (build.geometry.build_info(description))
            .dst_acceleration_structure(build.handle)
            .scratch_data(vk::DeviceOrHostAddressKHR { device_address: scratch });
        if build.is_refit {
            info = info.mode(vk::BuildAccelerationStructureModeKHR::UPDATE).src_acceleration_structure(build.handle);
        }
        infos.push(info);
        ranges.push(vk::AccelerationStructureBuildRangeInfoKHR::default().primitive_count(build.geometry.count()));
        scratch += build.scratch_bytes;
    }
    let ranges = Vec::from_iter(ranges.iter().map(std::slice::from_ref));
    // SAFETY: guaranteed by the caller.
    queue.record(|device, commands| unsafe {
        device.acceleration.cmd_build_acceleration_structures(commands, &infos, &ranges)
    })?;
    queue.synchronize()
}
