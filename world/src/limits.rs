//! What is refused outright. `docs/scene-format.md` and `docs/shapes.md` state the same numbers.

use std::ops::RangeInclusive;

/// Of a picture that is drawn or read.
pub const IMAGE_SIDE: u32 = 65_535;
pub const IMAGE_PIXELS: u64 = 1 << 28;
pub const SPP: u32 = 1 << 24;
pub const BOUNCES: u32 = 1024;
pub const THREADS: u32 = 4096;
pub const NESTING: usize = 256;
/// In one mesh; and glowing ones in the whole scene, counted for each instance.
pub const TRIANGLES: usize = 100_000_000;
pub const FACE_CORNERS: usize = 16_384;
pub const QUAD_CELLS: u32 = 2048;
pub const OCTAVES: u32 = 12;
pub const PIECES: u32 = 100_000;
/// Scattered copies and tiles in a scene, or particles in a node.
pub const INSTANCES: u32 = 4_000_000;
pub const RULES: usize = 256;
/// Of a rule's shape, over all depths; of a blend; and of a landscape.
pub const RULE_PARTS: usize = 20_000;
pub const SDF_PRIMITIVES: usize = 1024;
pub const BANDS: usize = 1024;
/// Of a rule's smallest piece to the whole, which is about what a float resolves.
pub const MIN_RELATIVE_SIZE: f64 = 1e-6;
pub const TEXT_CHARACTERS: usize = 10_000;
pub const PHOTOS: usize = 10_000;
pub const FILE_BYTES: u64 = 16 << 30;
/// Of any number in a scene, and of any coordinate in the world. The triangle test cubes them.
pub const MAGNITUDE: f64 = 1e12;
/// Of how far a shape is stretched along any direction, with its parents' scales.
pub const SCALE: RangeInclusive<f64> = 1e-9..=1e9;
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

/// For a shape with this map to the world and these bounds there.
#[inline]
pub(crate) fn is_within_magnitude(to_world: &crate::Affine, bounds: &tandem_bvh::Aabb) -> bool {
    let is_near = to_world.position.iter().all(|coordinate| coordinate.abs() <= 2.0 * MAGNITUDE);
    is_near
        && if bounds.is_empty() { to_world.position.amax() } else { bounds.max_abs_coordinate().into() } <= MAGNITUDE
}
