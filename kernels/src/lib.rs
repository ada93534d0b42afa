//! Internal to tandem: light transport, written once and compiled for the host and for NVPTX.
//!
//! Everything here is `#[inline(always)]`, so that it takes on the instruction set of the tile loop that calls it.

#![no_std]
// Indexed loops over lanes are the ones that auto-vectorise.
#![allow(clippy::needless_range_loop)]
#![cfg_attr(target_arch = "nvptx64", feature(abi_ptx))]

pub mod camera;
pub mod distribution;
mod exponential;
pub mod features;
pub mod frame;
#[cfg(target_arch = "nvptx64")]
mod gpu;
pub mod guiding;
mod indexed_enum;
pub mod instance;
pub mod irradiance_cache;
pub mod launch;
pub mod light;
pub mod light_sampling;
pub mod material;
pub mod material_inputs;
pub mod math;
pub mod path;
pub mod photon_map;
pub mod post;
pub mod procedural;
pub mod query;
pub mod random_walk;
pub mod ray_cast;
mod restir;
pub mod sampler;
pub mod scene;
pub mod shader_graph;
pub mod sphere;
pub mod surface;
pub mod texels;
pub mod texture;
mod thin_glass;
pub mod threaded_bvh;
pub mod tonemap;
mod tracking;
pub mod volume;
pub mod warp;

/// The invalid index.
pub const NONE: u32 = u32::MAX;
