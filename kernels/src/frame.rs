//! What is drawn of a scene, and how the picture is cut into tiles.

use crate::camera::Camera;
use crate::math::{Rgb, div, splat};

pub const TILE_SIZE: u32 = 16;
pub const TILE_PIXELS: usize = (TILE_SIZE * TILE_SIZE) as usize;

/// Radiance summed over a range of samples, row by row. Pixels outside the picture hold zero.
pub type TileSums = [[f32; 3]; TILE_PIXELS];

#[derive(Clone, Copy, Debug, PartialEq)]
#[repr(C)]
pub struct Frame {
    pub camera: Camera,
    pub width: u32,
    pub height: u32,
    /// A pixel's width over its height. A picture that is drawn small and then stretched has other than 1.
    pub pixel_aspect: f32,
    pub bounces: u32,
    /// The share of paths that go on from a first hit that is not specular. Less is quicker and noisier, not darker.
    pub survival: f32,
    pub seed: u32,
    /// Of the glass that the camera is in.
    pub absorption: Rgb,
}

/// What a job draws.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Layer {
    Radiance,
    /// In the first channel, from one ray whatever the samples.
    Depth,
}

impl Frame {
    pub fn new(camera: Camera, [width, height]: [u32; 2], bounces: u32, seed: u64) -> Self {
        let seed = seed as u32 ^ crate::sampler::hash((seed >> 32) as u32);
        Self { camera, width, height, pixel_aspect: 1.0, bounces, survival: 1.0, seed, absorption: splat(0.0) }
    }

    pub fn size(&self) -> [u32; 2] {
        [self.width, self.height]
    }

    pub fn pixel_count(&self) -> usize {
        self.width as usize * self.height as usize
    }

    /// A point within a pixel, from the picture's centre in half heights.
    #[inline(always)]
    pub fn film_point(&self, [x, y]: [u32; 2], [right, down]: [f32; 2]) -> [f32; 2] {
        let (width, height) = (self.width as f32, self.height as f32);
        let [x, y] = [x as i32, y as i32];
        let scale = div(2.0, height);
        [(x as f32 - 0.5 * width + right) * (scale * self.pixel_aspect), (0.5 * height - y as f32 - down) * scale]
    }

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
