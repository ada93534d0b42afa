//! How a kernel's threads map to Vulkan's invocations.

use crate::Warps;
use crate::module::Module;
use crate::ptx::Kernel;
use rspirv::spirv::{Capability, ExecutionMode};

pub const WARP_SIZE: u32 = 32;
/// The kernels work with blocks of any whole number of warps, up to this many threads.
const MAX_WORKGROUP_SIZE: u32 = 128;

#[derive(Clone, Copy)]
pub struct Layout {
    pub workgroup_size: u32,
    pub uses_subgroups: bool,
}

impl Layout {
    /// Chooses the layout, and declares what it needs.
    pub fn new(kernel: &Kernel, warps: Warps, module: &mut Module) -> Self {
        let communicates = kernel.instructions().any(|instruction| matches!(instruction.opcode[0], "vote" | "shfl"));
        let uses_subgroups = communicates && warps == Warps::Subgroups;
        if uses_subgroups {
            module.require(Capability::GroupNonUniformBallot);
            // Without this, lanes that have diverged need not meet again before a vote.
            module.builder.extension("SPV_KHR_subgroup_uniform_control_flow");
            module.execution_mode(ExecutionMode::SubgroupUniformControlFlowKHR, &[]);
        }
        let workgroup_size = if communicates && !uses_subgroups { WARP_SIZE } else { MAX_WORKGROUP_SIZE };
        Self { workgroup_size, uses_subgroups }
    }
}
