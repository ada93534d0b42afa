//! What is drawn of a scene, and how the picture is cut into tiles.

use crate::camera::Camera;
use crate::math::Rgb;
use crate::scene::Scene;
use tandem_bvh::compressed::Forest;

pub const TILE_SIZE: u32 = 16;
pub const TILE_PIXELS: usize = (TILE_SIZE * TILE_SIZE) as usize;

/// Radiance summed over a range of samples, row by row. Pixels outside the picture hold zero.
pub type TileSums = [[f32; 3]; TILE_PIXELS];

#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Frame {
    pub camera: Camera,
    pub width: u32,
    pub height: u32,
    pub bounces: u32,
    pub seed: u32,
    /// Of the glass that the camera is in.
    pub absorption: Rgb,
}

impl Frame {
    #[inline(always)]
    pub fn tiles_across(&self) -> u32 {
        self.width.div_ceil(TILE_SIZE)
    }

    /// Tiles are numbered in rows from the top left.
    pub fn tile_count(&self) -> u32 {
        self.tiles_across() * self.height.div_ceil(TILE_SIZE)
    }

    /// The column and row of a tile's pixel, if that is within the picture.
    #[inline(always)]
    pub fn pixel(&self, tile: u32, within: u32) -> Option<[u32; 2]> {
        let across = self.tiles_across().max(1);
        let x = tile % across * TILE_SIZE + within % TILE_SIZE;
        let y = tile / across * TILE_SIZE + within / TILE_SIZE;
        (x < self.width && y < self.height).then_some([x, y])
    }
}

/// The argument of the CUDA kernel `trace_tiles`.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Launch {
    pub scene: Scene,
    pub trees: Forest,
    pub frame: Frame,
    pub first_tile: u32,
    pub first_sample: u32,
    pub end_sample: u32,
}

/// Threads in each block of that kernel. It divides [`TILE_PIXELS`], and there is one thread for each pixel.
pub const BLOCK_THREADS: u32 = 128;
