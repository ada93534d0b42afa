//! A sparse voxel grid, stored in the words of a [`Format::Grid`](crate::texture::Format::Grid) texture.
//!
//! The words are a [`GridHeader`], a table with two words for each brick, and the bricks that are not empty. A brick spans
//! 8 voxels along each axis and stores 9, so that trilinear filtering stays inside it. Its entry in the table is the index
//! of its first word, and its majorant. Its voxels are 16-bit fractions of that.

use crate::math::*;
use bytemuck::{Pod, Zeroable};
use tandem_intrinsics::Buffer;

pub const BRICK_SIZE: u32 = 8;
pub const BRICK_SIDE: u32 = BRICK_SIZE + 1;
pub const BRICK_WORDS: u32 = BRICK_SIDE.pow(3).div_ceil(2);
pub const HEADER_WORDS: u32 = size_of::<GridHeader>() as u32 / 4;

/// The kernels read only `bricks`. The rest is for placing the grid in a shape.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct GridHeader {
    /// The number of bricks along each axis. In the table and within a brick, X varies fastest.
    pub bricks: [u32; 3],
    pub max: f32,
    pub mean: f32,
    /// From the grid's own space to voxel coordinates, whose integers are the voxels' centres.
    pub to_voxels: Mat3,
    pub offset: Vec3,
    /// The corners of the box, in the grid's own space, that is fitted into the shape. If they are equal, it is not fitted.
    pub domain: [Vec3; 2],
}

#[derive(Clone, Copy)]
pub(super) struct Grid<'a>(pub Buffer<'a, u32>);

#[derive(Clone, Copy)]
pub(super) struct Brick {
    first_word: u32,
    pub majorant: f32,
}

impl Grid<'_> {
    /// In bricks.
    #[inline(always)]
    pub fn size(self) -> Vec3 {
        vec3(self.0.get(0) as f32, self.0.get(1) as f32, self.0.get(2) as f32)
    }

    /// The brick with this lower corner, in bricks. One that is outside the grid is clamped into it.
    #[inline(always)]
    pub fn brick(self, corner: Vec3) -> Brick {
        let [width, height, depth] = [self.0.get(0), self.0.get(1), self.0.get(2)];
        let row = floor_index(corner.z, depth) * height + floor_index(corner.y, height);
        let entry = HEADER_WORDS + 2 * (row * width + floor_index(corner.x, width));
        Brick { first_word: self.0.get(entry), majorant: f32::from_bits(self.0.get(entry + 1)) }
    }

    /// The filtered value as a fraction of the brick's majorant. `local` is from 0 to 1 within the brick.
    #[inline(always)]
    pub fn fraction_in(self, brick: Brick, local: Vec3) -> f32 {
        let point = local * BRICK_SIZE as f32;
        let [x, y, z] =
            [floor_index(point.x, BRICK_SIZE), floor_index(point.y, BRICK_SIZE), floor_index(point.z, BRICK_SIZE)];
        let weight = |coordinate: f32, index: u32| clamp(coordinate - index as i32 as f32, 0.0, 1.0);
        let voxel = |index: u32| (self.0.get(brick.first_word + index / 2) >> (index % 2 * 16) & 0xffff) as i32 as f32;
        let row = |index: u32| mix(voxel(index), voxel(index + 1), weight(point.x, x));
        let layer = |index: u32| mix(row(index), row(index + BRICK_SIDE), weight(point.y, y));
        let first = (z * BRICK_SIDE + y) * BRICK_SIDE + x;
        mix(layer(first), layer(first + BRICK_SIDE * BRICK_SIDE), weight(point.z, z)) * (1.0 / 65_535.0)
    }
}
