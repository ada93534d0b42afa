//! Hard limits on input. `docs/scene-format.md` and `docs/shapes.md` state the same numbers.

use std::ops::RangeInclusive;

/// Max width or height of an image that is rendered or loaded.
pub const IMAGE_SIDE: u32 = 65_535;
pub const IMAGE_PIXELS: u64 = 1 << 28;
pub const SPP: u32 = 1 << 24;
pub const BOUNCES: u32 = 1024;
pub const THREADS: u32 = 4096;
pub const NESTING: usize = 256;
/// Max triangles in one mesh. Also the max emissive triangles in the scene, counted per instance.
pub const TRIANGLES: usize = 100_000_000;
pub const FACE_CORNERS: usize = 16_384;
pub const UV_SETS: usize = 8;
/// Bricks of 8×8×8 voxels in the bounds of a grid, empty ones included: 2,580 voxels cubed.
pub const GRID_BRICKS: usize = 1 << 25;
/// Voxels along one axis of a grid.
pub const GRID_SIDE: i64 = 1 << 20;
/// 32-bit words in a grid.
pub const GRID_WORDS: usize = 1 << 31;
pub const QUAD_CELLS: u32 = 2048;
pub const OCTAVES: u32 = 12;
/// Max scalar operations in a shader graph.
pub const GRAPH_OPERATIONS: usize = 50_000;
pub const PIECES: u32 = 100_000;
/// Max scattered copies and mosaic tiles in a scene, or particles in a node.
pub const INSTANCES: u32 = 4_000_000;
pub const RULES: usize = 256;
/// Max parts of a grammar's shape, summed over all depths.
pub const RULE_PARTS: usize = 20_000;
/// Max primitives in one SDF.
pub const SDF_PRIMITIVES: usize = 1024;
/// Max material bands of a terrain.
pub const BANDS: usize = 1024;
/// Min size of a grammar's smallest piece, relative to the whole shape: about what an `f32` resolves.
pub const MIN_RELATIVE_SIZE: f64 = 1e-6;
pub const TEXT_CHARACTERS: usize = 10_000;
pub const PHOTOS: usize = 10_000;
pub const FILE_BYTES: u64 = 16 << 30;
/// Max magnitude of any number in a scene and of any world coordinate. The triangle test cubes them.
pub const MAGNITUDE: f64 = 1e12;
/// Allowed scale of a shape along any direction, including its ancestors' scales.
pub const SCALE: RangeInclusive<f64> = 1e-9..=1e9;
/// Max factor on a node's texel density in a bake, including its ancestors' factors.
pub const LIGHTMAP_SCALE: f32 = 100.0;
pub const FPS: RangeInclusive<f64> = 0.001..=100_000.0;

pub fn check_image_size([width, height]: [u32; 2]) -> Result<(), String> {
    if width == 0 || height == 0 {
        Err(format!("the size {width}x{height} has no pixels"))
    } else if width.max(height) > IMAGE_SIDE || u64::from(width) * u64::from(height) > IMAGE_PIXELS {
        Err(format!("the size {width}x{height} is past the limit of {IMAGE_SIDE} on a side and {IMAGE_PIXELS} pixels"))
    } else {
        Ok(())
    }
}

/// Whether a number from a file is finite and within [`MAGNITUDE`].
pub fn is_within_limits(value: &f32) -> bool {
    value.abs() <= MAGNITUDE as f32
}
