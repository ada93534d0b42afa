//! One kernel, as a compute pipeline.

use super::cache::CacheFile;
use super::device::Device;
use super::queue::Queue;
use crate::driver::{Error, Grid, Kernel, Result};
use ash::vk;
use bytemuck::{cast_slice, pod_collect_to_vec};
use std::ffi::{CStr, CString, c_void};
use std::ops::Range;
use std::sync::Arc;
use tandem_spirv::{FEATURES_CONSTANT, Shader, WORKGROUPS_PER_ROW, Warps};

/// Vulkan does not tell a pipeline's occupancy. This is what CUDA gives the traversal kernels.
const RESIDENT_THREADS_PER_MULTIPROCESSOR: u32 = 1024;

pub struct Pipeline {
    handle: vk::Pipeline,
    parameters: Vec<Range<usize>>,
    workgroup_size: u32,
    queue: Arc<Queue>,
}

impl Pipeline {
    pub fn compile(queue: &Arc<Queue>, ptx: &str, name: &str, features: u32) -> Result<Self> {
        let warps = if queue.device.capabilities.has_subgroups { Warps::Subgroups } else { Warps::Workgroups };
        let shader = translate(ptx, name, warps).map_err(|error| Error::Other(error.to_string()))?;
        let entry_point = CString::new(name).expect("the PTX has this name");
        let handle = create_through_cache(queue, &shader, &entry_point, features)?;
        Ok(Self { handle, parameters: shader.parameters, workgroup_size: shader.workgroup_size, queue: queue.clone() })
    }
}

fn translate(ptx: &str, name: &str, warps: Warps) -> Result<Shader, tandem_spirv::Error> {
    let shader = tandem_spirv::translate(ptx, name, warps)?;
    let file = CacheFile::new("spirv", &[cast_slice(&shader.words)]);
    if let Some(bytes) = file.read() {
        return Ok(Shader { words: pod_collect_to_vec(&bytes), ..shader });
    }
    let words = tandem_spirv::structurize(&shader.words)?;
    file.write(cast_slice(&words));
    Ok(Shader { words, ..shader })
}

fn create_through_cache(queue: &Queue, shader: &Shader, entry_point: &CStr, features: u32) -> Result<vk::Pipeline> {
    let device = &queue.device;
    let inputs: [&[u8]; 3] =
        [&device.capabilities.pipeline_cache_uuid, cast_slice(&shader.words), &features.to_le_bytes()];
    let file = CacheFile::new("pipeline", &inputs);
    let saved = file.read();
    let info = vk::PipelineCacheCreateInfo::default().initial_data(saved.as_deref().unwrap_or_default());
    // SAFETY: the data is empty, or what this driver once returned. A pipeline does not need its cache any more.
    unsafe {
        let cache = device.create_pipeline_cache(&info, None)?;
        let pipeline = create(device, queue.pipeline_layout, cache, shader, entry_point, features);
        if let (None, Ok(_), Ok(data)) = (saved, &pipeline, device.get_pipeline_cache_data(cache)) {
            file.write(&data);
        }
        device.destroy_pipeline_cache(cache, None);
        pipeline
    }
}

fn create(
    device: &Device,
    layout: vk::PipelineLayout,
    cache: vk::PipelineCache,
    shader: &Shader,
    entry_point: &CStr,
    features: u32,
) -> Result<vk::Pipeline> {
    // SAFETY: the translator makes valid SPIR-V.
    let module =
        unsafe { device.create_shader_module(&vk::ShaderModuleCreateInfo::default().code(&shader.words), None)? };
    let mask = features.to_ne_bytes();
    let constants = [vk::SpecializationMapEntry { constant_id: FEATURES_CONSTANT, offset: 0, size: mask.len() }];
    let specialisation = vk::SpecializationInfo::default().map_entries(&constants).data(&mask);
    let mut one_warp = vk::PipelineShaderStageRequiredSubgroupSizeCreateInfo::default().required_subgroup_size(32);
    let mut stage = vk::PipelineShaderStageCreateInfo::default()
        .stage(vk::ShaderStageFlags::COMPUTE)
        .module(module)
        .name(entry_point)
        .specialization_info(&specialisation);
    if shader.uses_subgroups {
        stage = stage.flags(vk::PipelineShaderStageCreateFlags::REQUIRE_FULL_SUBGROUPS).push_next(&mut one_warp);
    }
    let info = vk::ComputePipelineCreateInfo::default()
        .flags(vk::PipelineCreateFlags::DISPATCH_BASE)
        .stage(stage)
        .layout(layout);
    // SAFETY: the structures are valid, and a pipeline does not need its module any more.
    unsafe {
        let pipelines = device.create_compute_pipelines(cache, &[info], None);
        device.destroy_shader_module(module, None);
        Ok(pipelines.map_err(|(_, error)| error)?[0])
    }
}

impl Kernel for Pipeline {
    unsafe fn launch(&self, grid: Grid, arguments: &[*mut c_void]) -> Result<()> {
        assert_eq!(arguments.len(), self.parameters.len());
        let resident = self.queue.device.capabilities.multiprocessors * RESIDENT_THREADS_PER_MULTIPROCESSOR;
        let workgroups = match grid {
            Grid::Exactly(threads) => threads / self.workgroup_size,
            Grid::Resident(threads) => threads.min(resident).div_ceil(self.workgroup_size),
        };
        let full_rows = workgroups / WORKGROUPS_PER_ROW;
        let last_row = workgroups % WORKGROUPS_PER_ROW;
        // SAFETY: the caller guarantees the arguments, and the translator that they fit in the buffer.
        self.queue.record_dispatch(|device, commands, parameters| unsafe {
            for (bytes, argument) in self.parameters.iter().zip(arguments) {
                parameters.add(bytes.start).copy_from_nonoverlapping(argument.cast(), bytes.len());
            }
            device.cmd_bind_pipeline(commands, vk::PipelineBindPoint::COMPUTE, self.handle);
            if full_rows > 0 {
                device.cmd_dispatch(commands, WORKGROUPS_PER_ROW, full_rows, 1);
            }
            if last_row > 0 {
                device.cmd_dispatch_base(commands, 0, full_rows, 0, last_row, 1, 1);
            }
        })
    }
}

impl Drop for Pipeline {
    fn drop(&mut self) {
        // If this fails, the device is lost and runs nothing any more.
        let _ = self.queue.synchronize();
        // SAFETY: the queue is idle.
        unsafe { self.queue.device.destroy_pipeline(self.handle, None) };
    }
}
