//! Internal to tandem: translates the kernels' PTX to SPIR-V for Vulkan 1.2.
//!
//! It knows only the part of PTX that rustc makes of `tandem-kernels`, and refuses the rest. That part has no calls,
//! barriers, generic pointers or doubles. Its global addresses become buffer device addresses.

mod arithmetic;
mod conversion;
mod function;
mod layout;
mod memory;
mod module;
mod ptx;
mod ray_query;
mod registers;
mod warp;

pub use ptx::kernel_names;

use std::ops::Range;
use std::rc::Rc;
use std::thread;

/// The ID of the specialisation constant that holds the mask of features. By default they are all on.
pub const FEATURES_CONSTANT: u32 = 0;
/// The size of the uniform buffer at set 0 and binding 0, which holds a kernel's parameters.
pub const PARAMETER_BYTES: usize = 2048;
/// A launch's workgroups are laid out in rows of this many, since Vulkan may allow only 65,535 on an axis.
pub const WORKGROUPS_PER_ROW: u32 = 1 << 15;
/// spirt recurses as deep as the control flow graph is long.
const STRUCTURIZER_STACK_BYTES: usize = 256 << 20;

/// How the 32 lanes of a warp vote and exchange values.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Warps {
    /// A warp is a subgroup. The pipeline must require full subgroups of 32, and the device must have
    /// `VK_KHR_shader_subgroup_uniform_control_flow`.
    Subgroups,
    /// A warp is a workgroup, whose lanes communicate through shared memory. This works with subgroups of any size.
    Workgroups,
}

/// A compute shader whose entry point has the kernel's name.
pub struct Shader {
    pub words: Vec<u32>,
    /// The bytes of the uniform buffer that each of the kernel's parameters takes.
    pub parameters: Vec<Range<usize>>,
    pub workgroup_size: u32,
    /// Whether the pipeline must require full subgroups of 32.
    pub uses_subgroups: bool,
}

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("there is no kernel `{0}`")]
    NoKernel(String),
    #[error("line {line} of the PTX cannot be translated to SPIR-V: {text}")]
    Unsupported { line: usize, text: String },
    #[error("the SPIR-V cannot be structured: {0}")]
    Structure(#[from] std::io::Error),
}

/// Marks a statement as outside the known part of PTX. The caller adds its line.
#[derive(Debug)]
struct Unsupported;

/// Translates one kernel. Its words must go through [`structurize`] before a driver gets them.
pub fn translate(ptx: &str, name: &str, warps: Warps) -> Result<Shader, Error> {
    function::translate(&ptx::parse(ptx, name)?, warps)
}

/// PTX branches anywhere, while Vulkan needs nested loops and selections. This takes most of the time.
pub fn structurize(words: &[u32]) -> Result<Vec<u32>, Error> {
    let bytes = words.iter().flat_map(|word| word.to_ne_bytes()).collect();
    let work = move || {
        let mut module = spirt::Module::lower_from_spv_bytes(Rc::new(spirt::Context::new()), bytes)?;
        spirt::passes::legalize::structurize_func_cfgs(&mut module);
        Ok(module.lift_to_spv_module_emitter()?.words)
    };
    let thread = thread::Builder::new().name("structurizer".into()).stack_size(STRUCTURIZER_STACK_BYTES).spawn(work)?;
    thread.join().unwrap_or_else(|_| Err(std::io::Error::other("spirt has panicked").into()))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn kernel(body: &str) -> String {
        let registers = ".reg .pred %p<2>;\n.reg .b32 %r<4>;\n.reg .b64 %rd<2>;";
        let parameters = ".param .u32 count,\n.param .align 16 .b8 wave[48]";
        format!(".visible .entry test(\n{parameters}\n)\n{{\n{registers}\n{body}\nret;\n}}\n")
    }

    #[test]
    fn parameters_are_aligned_in_their_buffer() {
        let shader = translate(&kernel("ld.param.b32 %r1, [wave+4];"), "test", Warps::Subgroups).unwrap();
        assert_eq!(shader.parameters, [0..4, 16..64]);
        assert!(!shader.uses_subgroups);
    }

    #[test]
    fn a_kernel_that_votes_has_one_warp_in_a_workgroup_unless_it_has_subgroups() {
        let ptx = kernel("mov.pred %p1, -1;\nvote.sync.ballot.b32 %r1, %p1, -1;");
        let layout = |warps| translate(&ptx, "test", warps).map(|s| (s.workgroup_size, s.uses_subgroups)).unwrap();
        assert_eq!([Warps::Subgroups, Warps::Workgroups].map(layout), [(128, true), (32, false)]);
    }

    #[test]
    fn what_it_does_not_know_is_refused_with_its_line() {
        for statement in [
            "add.f64 %rd1, %rd1, %rd1;",
            "add.sat.s32 %r1, %r2, %r3;",
            "add.s32 %r1, %r2;",
            "add.s32 %r1, %r2, %r3, %r3;",
            "add.s32 %r1, %rd1, %r3;",
            "add.s32 %rd1, %r1, %r3;",
            "mov.u32 %r1, %clock;",
            "ld.b32 %r1, [%rd1];",
            "ld.global.u8 %r1, [%rd1];",
            "ld.param.b32 %r1, [wave+2];",
            "ld.param.b32 %r1, [wave+48];",
            "@%p1 mov.b32 %r1, 0;",
            "vote.sync.ballot.b32 %r1, %p1, 255;",
            "bar.sync 0;",
            "bra.uni $nowhere;",
            "trap;",
            ".reg .f64 %fd<2>;",
            "// vulkan: ray_query.unknown %r1;",
        ] {
            let error = translate(&kernel(statement), "test", Warps::Subgroups).err().map(|error| error.to_string());
            assert_eq!(error, Some(format!("line 9 of the PTX cannot be translated to SPIR-V: {statement}")));
        }
    }
}
