//! Internal to tandem: light transport, written once and compiled for the host and for NVPTX.
//!
//! Everything here is `#[inline(always)]`, so that it takes on the instruction set of the tile loop that calls it.

#![no_std]
// Lanes are indexed, since it is such loops that become vector instructions.
#![allow(clippy::needless_range_loop)]
#![cfg_attr(target_arch = "nvptx64", feature(abi_ptx))]

pub mod cache;
pub mod camera;
#[cfg(target_arch = "nvptx64")]
mod cuda;
pub mod darkroom;
pub mod distribution;
mod dressing;
pub mod features;
pub mod figure;
pub mod frame;
pub mod guide;
pub mod instance;
pub mod launch;
pub mod light;
pub mod material;
pub mod math;
mod panes;
pub mod path;
pub mod probe;
pub mod query;
pub mod sampler;
pub mod scene;
pub mod sphere;
pub mod surface;
pub mod texels;
pub mod texture;
pub mod tone;
mod warp;

/// In place of an index, where there is nothing to refer to.
pub const NONE: u32 = u32::MAX;
