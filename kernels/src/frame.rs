//! What is drawn of a scene, and how the picture is cut into tiles.

use crate::NONE;
use crate::camera::Camera;
use crate::features::Feature;
use crate::math::*;

pub const TILE_SIZE: u32 = 16;
pub const TILE_PIXELS: usize = (TILE_SIZE * TILE_SIZE) as usize;

/// Radiance summed over a range of samples, row by row. Pixels outside the picture hold zero.
pub type TileSums = [[f32; 3]; TILE_PIXELS];

#[derive(Clone, Copy, Debug, PartialEq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[repr(C)]
pub struct Frame {
    pub camera: Camera,
    pub width: u32,
    pub height: u32,
    /// A pixel's width over its height. A picture that is drawn small and then stretched has other than 1.
    pub pixel_aspect: f32,
    /// How far its middle is above the camera's axis, in half heights. A band of a larger picture has other than 0.
    pub shift_y: f32,
    pub max_bounces: u32,
    /// The share of paths that go on from a first hit that is not specular. Less is quicker and noisier, not darker.
    pub first_hit_survival: f32,
    pub seed: u32,
    /// The material of the glass that the camera is in, or [`NONE`].
    pub medium: u32,
    /// Those of its constants that are asked for.
    pub effects: u32,
    pub filter: PixelFilter,
    pub mode: Mode,
}

/// How the light at a matte surface is found.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[repr(C, u32)]
pub enum Mode {
    #[default]
    Paths,
    /// White light from all round, which only what is within this distance holds back.
    Occlusion(f32),
    /// Direct light alone. Glass and metal are smooth.
    Whitted,
    /// Direct light, and the rest from the [`IrradianceCache`](crate::cache::Cache).
    Cached,
    /// Not a picture: the paths of each pixel start at one of the cache's points, and find its light.
    Probes,
}

/// How a pixel's samples are spread. All have the same weight.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[repr(C, u32)]
pub enum PixelFilter {
    #[default]
    Box,
    /// Three pixels wide.
    BlackmanHarris,
    /// All at this point of the pixel, from its top left, which a frame that is to be scaled up needs.
    Fixed([f32; 2]),
}

impl PixelFilter {
    /// From two uniform numbers to a point of the pixel.
    #[inline(always)]
    pub fn sample(self, [u, v]: [f32; 2]) -> [f32; 2] {
        // A fit of the inverse of the window's integral, in roots of the distance from its end.
        let blackman_harris = |u: f32| {
            let tail = 1.0 - mad(u, 2.0, -1.0).abs();
            let (half, quarter) = (sqrt(tail), sqrt(sqrt(tail)));
            let terms = mad(-0.488_48, tail, mad(1.088_34, half, mad(-2.523_91, quarter, 0.462_23 * sqrt(quarter))));
            0.5 + (terms + 1.461_82).copysign(u - 0.5)
        };
        match self {
            Self::BlackmanHarris if Feature::FrameOptions.is_on() => [blackman_harris(u), blackman_harris(v)],
            Self::Fixed(point) if Feature::FrameOptions.is_on() => point,
            _ => [u, v],
        }
    }
}

/// What a job draws.
#[derive(Clone, Copy, Debug, PartialEq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub enum Layer {
    Radiance,
    /// The radiance in two planes, for a frame with [`Frame::SPLIT`]. The second is what the shadow rays bring up to a
    /// path's first matte surface, which has sharp edges and little noise; the first is the rest.
    Split,
    /// For [`Frame::TEXELS`]: those two planes for each of the [`DIRECTION_BASIS`](crate::texels::CORNERS).
    Directional,
    /// From one ray whatever the samples: the depth, and one more than the index of the instance, or 0.
    Depth,
    /// Each [`Plane`](crate::path::Plane).
    GBuffer,
}

impl Layer {
    /// The [`TileSums`] that it has for each tile. They are numbered by tile, and then by plane.
    pub const fn planes(self) -> u32 {
        match self {
            Self::Radiance | Self::Depth => 1,
            Self::Split => 2,
            Self::GBuffer => 6,
            Self::Directional => 8,
        }
    }

    pub fn is_radiance(self) -> bool {
        matches!(self, Self::Radiance | Self::Split | Self::Directional)
    }

    /// Those of a frame's that go with it.
    pub const fn effects(self) -> u32 {
        match self {
            Self::Split => Frame::SPLIT,
            Self::Directional => Frame::SPLIT | Frame::DIRECTIONAL,
            _ => 0,
        }
    }
}

impl Frame {
    /// Of no pixels.
    pub const NONE: Self = Self {
        camera: Camera {
            position: splat(0.0),
            axes: Mat3([splat(0.0); 3]),
            tan_half_fov: 1.0,
            lens_radius: 0.0,
            focus_distance: 1.0,
        },
        width: 0,
        height: 0,
        pixel_aspect: 1.0,
        shift_y: 0.0,
        max_bounces: 0,
        first_hit_survival: 1.0,
        seed: 0,
        medium: NONE,
        effects: 0,
        filter: PixelFilter::Box,
        mode: Mode::Paths,
    };

    /// Textures are read at the level that suits a ray's width.
    pub const MIPMAPS: u32 = 1;
    /// What a path meets after a matte bounce is made rough.
    pub const CAUSTIC_BLUR: u32 = 2;
    /// The camera sees neither the sky nor a shadow catcher.
    pub const TRANSPARENT: u32 = 4;
    /// The first hit's light is picked with the help of the scene's [`RestirBuffers`](crate::light::Reuse).
    pub const RESTIR: u32 = 8;
    /// Goes with [`Layer::Split`].
    pub const SPLIT: u32 = 16;
    /// The first few samples are stratified among neighbours, for a picture that is going to be smoothed.
    pub const BLUE_NOISE: u32 = 32;
    /// Not a picture: each pixel is one of the scene's [`Texels`](crate::texels::Texels), and shows what white reflects there.
    pub const TEXELS: u32 = 64;
    /// Goes with [`Layer::Directional`].
    pub const DIRECTIONAL: u32 = 128;
    /// A texel gets only light that has bounced; or, of points, spots and suns, only such light.
    pub const INDIRECT_ONLY: u32 = 256;
    pub const PUNCTUAL_INDIRECT_ONLY: u32 = 512;

    pub fn new(camera: Camera, [width, height]: [u32; 2], max_bounces: u32, seed: u64) -> Self {
        let seed = seed as u32 ^ crate::sampler::hash((seed >> 32) as u32);
        Self { camera, width, height, max_bounces, seed, ..Self::NONE }
    }

    #[inline(always)]
    pub fn has(&self, effect: u32) -> bool {
        Feature::FrameOptions.is_on() && self.effects & effect != 0
    }

    #[inline(always)]
    pub fn uses_fast_modes(&self) -> bool {
        const FIRST_HIT_EFFECTS: u32 = Frame::RESTIR | Frame::INDIRECT_ONLY | Frame::PUNCTUAL_INDIRECT_ONLY;
        Feature::FastModes.is_on() && (self.has(FIRST_HIT_EFFECTS) || !matches!(self.mode, Mode::Paths))
    }

    /// The bits of those that it needs beyond the scene's.
    pub fn features(&self, scene_features: u32) -> u32 {
        let has = |feature: Feature| scene_features & feature.bit() != 0;
        let uses = [
            (Feature::FrameOptions, self.effects != 0 || self.filter != PixelFilter::Box),
            (Feature::AdvancedTextures, self.has(Self::MIPMAPS) && has(Feature::Textures)),
            (Feature::FastModes, self.uses_fast_modes()),
            // A mirror that is blurred becomes one.
            (Feature::Principled, self.has(Self::CAUSTIC_BLUR)),
        ];
        uses.into_iter().filter(|&(_, is_used)| is_used).map(|(feature, _)| feature.bit()).sum()
    }

    /// Some rows of a whole picture, as a picture of their own.
    pub fn band(&self, rows: core::ops::Range<u32>) -> Self {
        let height = rows.end - rows.start;
        if height == self.height {
            return *self;
        }
        let camera =
            Camera { tan_half_fov: self.camera.tan_half_fov * height as f32 / self.height as f32, ..self.camera };
        let shift_y = (self.height as f32 - (rows.start + rows.end) as f32) / height as f32;
        Self { camera, height, shift_y, seed: self.seed ^ crate::sampler::hash(rows.start), ..*self }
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
        [
            (x as f32 - 0.5 * width + right) * (scale * self.pixel_aspect),
            mad(0.5 * height - y as f32 - down, scale, self.shift_y),
        ]
    }

    /// From the camera through a point, in pixels, to a depth of 1.
    #[inline(always)]
    pub fn direction_through(&self, point: [f32; 2]) -> Vec3 {
        let ([right, up], scale) = (self.film_point([0; 2], point), self.camera.tan_half_fov);
        self.camera.axes.apply_transposed(vec3(right * scale, up * scale, 1.0))
    }

    /// Where in the picture, in pixels, something is that lies this far from the camera; and its depth.
    #[inline(always)]
    pub fn project(&self, offset: Vec3) -> ([f32; 2], f32) {
        let (view, width, height) = (self.camera.axes.apply(offset), self.width as f32, self.height as f32);
        let scale = div(0.5 * height, self.camera.tan_half_fov * view.z);
        (
            [
                mad(view.x, div(scale, self.pixel_aspect), 0.5 * width),
                mad(view.y, -scale, 0.5 * height * (1.0 + self.shift_y)),
            ],
            view.z,
        )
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
    pub fn pixel(&self, tile: u32, index_in_tile: u32) -> Option<[u32; 2]> {
        let columns = self.tiles_across().max(1);
        let x = tile % columns * TILE_SIZE + index_in_tile % TILE_SIZE;
        let y = tile / columns * TILE_SIZE + index_in_tile / TILE_SIZE;
        (x < self.width && y < self.height).then_some([x, y])
    }
}
