//! Internal to tandem: the few operations that differ between a CPU and a GPU.
//!
//! `host.rs` and `nvptx.rs` offer the same functions. Nothing else in the tracer names an instruction set,
//! except for traversal and the entry points.

#![cfg_attr(target_arch = "nvptx64", no_std, feature(asm_experimental_arch, core_float_math, stdarch_nvptx))]

mod buffer;
#[cfg_attr(target_arch = "nvptx64", path = "nvptx.rs")]
#[cfg_attr(not(target_arch = "nvptx64"), path = "host.rs")]
mod target;

pub use buffer::Buffer;
pub use target::*;
