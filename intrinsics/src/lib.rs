//! Internal to tandem: the few operations that differ between a CPU and a GPU.
//!
//! `host.rs` and `nvptx.rs` provide the same functions, and `simt.rs` and `ray_query.rs` have the GPU-only ones.
//! Apart from the CPU's BVH traversal, nothing else in the tracer depends on an instruction set.

#![cfg_attr(target_arch = "nvptx64", no_std, allow(internal_features))]
#![cfg_attr(
    target_arch = "nvptx64",
    feature(abi_unadjusted, asm_experimental_arch, core_float_math, link_llvm_intrinsics, stdarch_nvptx)
)]

mod buffer;
mod output_buffer;
#[cfg(target_arch = "nvptx64")]
pub mod ray_query;
#[cfg(target_arch = "nvptx64")]
pub mod simt;
#[cfg_attr(target_arch = "nvptx64", path = "nvptx.rs")]
#[cfg_attr(not(target_arch = "nvptx64"), path = "host.rs")]
mod target;

pub use buffer::Buffer;
pub use output_buffer::OutputBuffer;
pub use target::*;

/// [`byte_as_float`] fills the float's other three bytes with this, which adds [`BYTE_BIAS`] to the value.
pub const FILLER_BYTE: u8 = 0x47;
pub const BYTE_BIAS: f32 = f32::from_le_bytes([FILLER_BYTE, 0, FILLER_BYTE, FILLER_BYTE]);

/// The PTX text of the [`features`] mask. Replacing it with another mask before the driver compiles the PTX specialises
/// the kernels, by dead code elimination.
pub const ALL_FEATURES: &str = "0xffffffff; // features";
