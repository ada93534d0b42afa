//! Per-frame render settings, and the division of the image into tiles.

use crate::NONE;
use crate::camera::Camera;
use crate::features::Feature;
use crate::math::*;
use tandem_bvh::Ray;

pub const TILE_SIZE: u32 = 16;
pub const TILE_PIXELS: usize = (TILE_SIZE * TILE_SIZE) as usize;

/// A tile's radiance, summed over a range of samples, in row-major order. Pixels outside the image are zero.
pub type TileSums = [[f32; 3]; TILE_PIXELS];

/// The camera, image size and integrator settings of a render.
#[derive(Clone, Copy, Debug, PartialEq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[repr(C)]
pub struct Frame {
    pub camera: Camera,
    pub width: u32,
    pub height: u32,
    /// Pixel width over height. It is not 1 when the image is rendered small and then stretched.
    pub pixel_aspect: f32,

    /// Max path length, in bounces.
    pub max_bounces: u32,
    /// After this many diffuse reflections, a path only gathers the light that its ray finds.
    pub diffuse_bounces: u32,
    /// How many bounces on glass a path may have that do not count towards `max_bounces`.
    pub glass_bounces: u32,
    /// Max free bounces of a path, at a vertex in a medium. The last one gathers only direct light.
    pub medium_bounces: u32,
    /// Russian roulette survival probability at a non-specular first hit. Lower is faster and noisier, but unbiased.
    pub first_hit_survival: f32,
    pub seed: u32,
    /// The glass material that the [film's centre](Self::film_centre) is inside, or [`NONE`].
    pub medium: u32,
    /// Bit flags: [`Self::MIPMAPS`] and the constants after it.
    pub effects: u32,
    /// With [`Self::BACKGROUND_COLOR`], its radiance.
    pub background: Rgb,
    pub filter: PixelFilter,
    pub mode: Mode,
    /// The pixels that get paths. Depth is traced for all of them.
    pub subset: PixelSubset,
}

/// One of several interleaved sets of pixels, which together cover the image. Motion blur traces each at a time of its own.
#[derive(Clone, Copy, Debug, PartialEq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[repr(C)]
pub struct PixelSubset {
    pub index: u32,
    pub count: u32,
}

impl PixelSubset {
    pub const ALL: Self = Self { index: 0, count: 1 };

    pub fn is_last(self) -> bool {
        self.index + 1 == self.count
    }

    /// Dithers by Roberts's R2 sequence, so that every small area has pixels of each set.
    #[inline(always)]
    pub fn contains(self, [x, y]: [u32; 2]) -> bool {
        let dither = x.wrapping_mul(3_242_174_889).wrapping_add(y.wrapping_mul(2_447_445_414));
        (dither >> 16).wrapping_mul(self.count) >> 16 == self.index
    }
}

/// The integrator: how diffuse surfaces are lit.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[repr(C, u32)]
pub enum Mode {
    /// Path tracing.
    #[default]
    Paths,
    /// Ambient occlusion, with occluders up to this distance.
    Occlusion(f32),
    /// Direct light only, with perfectly smooth glass and metal.
    Whitted,
    /// Direct light, plus indirect light from the [`IrradianceCache`](crate::irradiance_cache::IrradianceCache).
    Cached,
    /// Fills the irradiance cache: each pixel stands for a probe, and its paths start there.
    Probes,
}

/// The pixel reconstruction filter. It is importance sampled, so all samples have the same weight.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[repr(C, u32)]
pub enum PixelFilter {
    #[default]
    Box,
    /// Three pixels wide.
    BlackmanHarris,
    /// Every sample at this offset from the pixel's top left corner: the jitter for temporal upscaling.
    Fixed([f32; 2]),
}

impl PixelFilter {
    /// Maps a uniform sample to an offset from the pixel's top left corner.
    #[inline(always)]
    pub fn sample(self, [u, v]: [f32; 2]) -> [f32; 2] {
        // A fit of the window's inverse CDF, in roots of the tail probability.
        let blackman_harris = |u: f32| {
            let tail = 1.0 - mad(u, 2.0, -1.0).abs();
            let half = sqrt(tail);
            let quarter = sqrt(sqrt(tail));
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

/// What a job renders: radiance or AOVs, as one or more RGB planes.
#[derive(Clone, Copy, Debug, PartialEq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub enum Layer {
    Radiance,
    /// Radiance in two planes, for [`Frame::SPLIT`]. Plane 1 is next-event estimation up to and including the first
    /// diffuse vertex, which has sharp edges and little noise. Plane 0 is the rest.
    Split,
    /// For [`Frame::TEXELS`]: the two planes of `Split` for each of the
    /// [`DIRECTION_BASIS`](crate::texels::DIRECTION_BASIS) vectors.
    Directional,
    /// Depth, and instance index plus one (0 for a miss), from one ray per pixel whatever the sample count.
    Depth,
    /// The G-buffer: a plane for each [`Aov`](crate::path::Aov).
    GBuffer,
}

impl Layer {
    /// The number of [`TileSums`] per tile. They are stored at `tile * planes + plane`.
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

    /// The `Frame::effects` flags that this layer requires.
    pub const fn effects(self) -> u32 {
        match self {
            Self::Split => Frame::SPLIT,
            Self::Directional => Frame::SPLIT | Frame::DIRECTIONAL,
            _ => 0,
        }
    }
}

impl Frame {
    /// An empty frame.
    pub const NONE: Self = Self {
        camera: Camera::NONE,
        width: 0,
        height: 0,
        pixel_aspect: 1.0,

        max_bounces: 0,
        diffuse_bounces: u32::MAX,
        glass_bounces: 0,
        medium_bounces: Self::MAX_MEDIUM_BOUNCES,
        first_hit_survival: 1.0,
        seed: 0,
        medium: NONE,
        effects: 0,
        background: splat(0.0),
        filter: PixelFilter::Box,
        mode: Mode::Paths,
        subset: PixelSubset::ALL,
    };

    /// Enough that glass which traps light by total internal reflection loses under 2% of it. Rough glass is made rougher
    /// inside for the second half of them, so that the light finds its way out in time.
    pub const MAX_GLASS_BOUNCES: u32 = 32;

    /// The highest limit on diffuse bounces that a path can count to. Anything above is no limit.
    pub const MAX_DIFFUSE_BOUNCES: u32 = 255;

    /// Max free bounces of a path, once it scatters in media. It bounds the time that a dense medium takes.
    pub const MAX_MEDIUM_BOUNCES: u32 = 1024;

    /// Textures are read at the mip level that matches the ray cone.
    pub const MIPMAPS: u32 = 1;
    /// Path regularisation: surfaces hit after a diffuse bounce are roughened.
    pub const CAUSTIC_BLUR: u32 = 2;
    /// The camera sees neither the sky nor shadow catchers, not even through clear glass.
    pub const TRANSPARENT: u32 = 4;
    /// Lights at the first hit are chosen by ReSTIR DI, with the scene's
    /// [`RestirBuffers`](crate::light::RestirBuffers).
    pub const RESTIR: u32 = 8;
    /// Required by [`Layer::Split`].
    pub const SPLIT: u32 = 16;
    /// The first few samples are stratified across neighbouring pixels, for an image that will be filtered.
    pub const BLUE_NOISE: u32 = 32;
    /// Lightmap baking: each pixel stands for one of the scene's [`Texels`](crate::texels::Texels), and gets the
    /// radiance that a white diffuse surface would reflect there.
    pub const TEXELS: u32 = 64;
    /// Required by [`Layer::Directional`].
    pub const DIRECTIONAL: u32 = 128;
    /// A bake leaves out all direct light.
    pub const INDIRECT_ONLY: u32 = 256;
    /// A bake leaves out the direct light of point lights, spot lights and suns.
    pub const PUNCTUAL_INDIRECT_ONLY: u32 = 512;
    /// Light transport as in pbrt and Mitsuba: single-scattering microfacets, shading normals as they are, panes that
    /// block shadow rays, and scattering in media that counts as a bounce.
    pub const TEXTBOOK: u32 = 1024;
    /// The camera sees [`Self::background`] in place of the sky, through clear glass too.
    pub const BACKGROUND_COLOR: u32 = 2048;
    /// It sees the sky's blurred image, or its separate background, in the same way.
    pub const BACKGROUND_BLUR: u32 = 4096;
    /// The mask of the effects that change what is behind the subject.
    pub const BACKGROUNDS: u32 = Self::TRANSPARENT | Self::BACKGROUND_COLOR | Self::BACKGROUND_BLUR;
    /// The renderer traces no photons. The kernels do not read this flag.
    pub const NO_PHOTONS: u32 = 8192;
    /// Camera rays do not all start in [`Self::medium`], so each path must find its own.
    pub const FILM_CUTS_MEDIA: u32 = 16_384;
    /// Camera rays are clipped at [`Camera::far`].
    pub const FAR_PLANE: u32 = 32_768;

    pub fn new(camera: Camera, [width, height]: [u32; 2], max_bounces: u32, seed: u64) -> Self {
        let seed = seed as u32 ^ crate::sampler::hash((seed >> 32) as u32);
        Self { camera, width, height, max_bounces, seed, ..Self::NONE }
    }

    #[inline(always)]
    pub fn has(&self, effect: u32) -> bool {
        Feature::FrameOptions.is_on() && self.effects & effect != 0
    }

    /// Whether new paths need [`Path::find_start_media`](crate::path::Path::find_start_media).
    pub fn film_cuts_media(&self) -> bool {
        self.has(Self::FILM_CUTS_MEDIA) && !self.has(Self::TEXELS) && self.mode != Mode::Probes
    }

    /// Ambient occlusion ignores media and subsurface scattering.
    pub fn shows_media(&self) -> bool {
        !matches!(self.mode, Mode::Occlusion(_))
    }

    #[inline(always)]
    pub fn uses_fast_modes(&self) -> bool {
        const FIRST_HIT_EFFECTS: u32 = Frame::RESTIR | Frame::INDIRECT_ONLY | Frame::PUNCTUAL_INDIRECT_ONLY;
        Feature::FastModes.is_on() && (self.has(FIRST_HIT_EFFECTS) || !matches!(self.mode, Mode::Paths))
    }

    /// The mask of kernel features that this frame needs on top of the scene's.
    pub fn features(&self, scene_features: u32) -> u32 {
        let has = |feature: Feature| scene_features & feature.bit() != 0;
        let has_effects = self.effects & !Self::NO_PHOTONS != 0;
        let uses = [
            (Feature::FrameOptions, has_effects || self.filter != PixelFilter::Box || !self.camera.is_plain()),
            (Feature::AdvancedTextures, self.has(Self::MIPMAPS) && has(Feature::Textures)),
            (Feature::FastModes, self.uses_fast_modes()),
            (Feature::Specular, matches!(self.mode, Mode::Whitted)),
            // Caustic blur turns mirrors into principled BSDFs.
            (Feature::Principled, self.has(Self::CAUSTIC_BLUR)),
            (Feature::RoughGlass, self.has(Self::CAUSTIC_BLUR) && has(Feature::Glass)),
        ];
        uses.into_iter().filter(|&(_, is_used)| is_used).map(|(feature, _)| feature.bit()).sum()
    }

    /// A band of rows of a whole image, as a frame of its own.
    pub fn band(&self, rows: core::ops::Range<u32>) -> Self {
        let height = rows.end - rows.start;
        if height == self.height {
            return *self;
        }
        let Camera { film_scale, shift: [shift_x, shift_y], .. } = self.camera;
        let centre = (self.height as f32 - (rows.start + rows.end) as f32) / self.height as f32;
        let camera = Camera {
            film_scale: film_scale * height as f32 / self.height as f32,
            shift: [shift_x, shift_y + centre * film_scale],
            ..self.camera
        };
        Self { camera, height, seed: self.seed ^ crate::sampler::hash(rows.start), ..*self }
    }

    pub fn size(&self) -> [u32; 2] {
        [self.width, self.height]
    }

    pub fn pixel_count(&self) -> usize {
        self.width as usize * self.height as usize
    }

    /// Converts a pixel and an offset within it to film coordinates: from the image centre, in half image heights.
    #[inline(always)]
    fn film_point(&self, [x, y]: [u32; 2], [right, down]: [f32; 2]) -> [f32; 2] {
        let width = self.width as f32;
        let height = self.height as f32;
        let [x, y] = [x as i32, y as i32];
        let scale = div(2.0, height);
        [(x as f32 - 0.5 * width + right) * (scale * self.pixel_aspect), (0.5 * height - y as f32 - down) * scale]
    }

    /// In half image heights.
    #[inline(always)]
    fn half_width(&self) -> f32 {
        div(self.width as f32 * self.pixel_aspect, self.height as f32)
    }

    /// The origin and unit direction of the camera ray through a point of a pixel. `lens` is a sample in the unit square.
    #[inline(always)]
    pub fn camera_ray(&self, pixel: [u32; 2], offset: [f32; 2], lens: [f32; 2]) -> (Vec3, Vec3) {
        self.camera.ray(self.film_point(pixel, offset), self.half_width(), lens)
    }

    /// The origin of the camera ray through the middle of the image.
    #[inline(always)]
    pub fn film_centre(&self) -> Vec3 {
        self.ray_through([0.5 * self.width as f32, 0.5 * self.height as f32]).origin.into()
    }

    /// The ray through an image position, in pixels, and through the centre of the lens.
    #[inline(always)]
    pub fn ray_through(&self, point: [f32; 2]) -> Ray {
        let (origin, direction) = self.camera_ray([0; 2], point, [0.5; 2]);
        Ray { origin: origin.into(), direction: direction.into(), t_max: f32::MAX }
    }

    /// The offset from the camera to what is seen at an image position, times its inverse depth. So the sky needs no
    /// special case.
    #[inline(always)]
    pub fn unproject(&self, point: [f32; 2], inv_depth: f32) -> Vec3 {
        let (origin, direction) = self.camera.line_of_sight(self.film_point([0; 2], point), self.half_width());
        self.camera.axes.apply_transposed(scale_add(origin, inv_depth, direction))
    }

    /// Projects the point at `offset / w` from the camera. Returns its image position in pixels, and its depth times `w`.
    #[inline(always)]
    pub fn project_scaled(&self, offset: Vec3, w: f32) -> ([f32; 2], f32) {
        let ([x, y], depth) = self.camera.project(offset, w, self.half_width());
        let half_height = 0.5 * self.height as f32;
        (
            [mad(x, div(half_height, self.pixel_aspect), 0.5 * self.width as f32), mad(y, -half_height, half_height)],
            depth,
        )
    }

    /// Projects a camera-relative point. Returns its image position in pixels, and its depth.
    #[inline(always)]
    pub fn project(&self, offset: Vec3) -> ([f32; 2], f32) {
        self.project_scaled(offset, 1.0)
    }

    #[inline(always)]
    pub fn tiles_across(&self) -> u32 {
        self.width.div_ceil(TILE_SIZE)
    }

    /// Tiles are numbered in row-major order from the top left.
    pub fn tile_count(&self) -> u32 {
        self.tiles_across() * self.height.div_ceil(TILE_SIZE)
    }

    /// The image coordinates of a tile's pixel, or `None` if it is outside the image.
    #[inline(always)]
    pub fn pixel(&self, tile: u32, index_in_tile: u32) -> Option<[u32; 2]> {
        let columns = self.tiles_across().max(1);
        let x = tile % columns * TILE_SIZE + index_in_tile % TILE_SIZE;
        let y = tile / columns * TILE_SIZE + index_in_tile / TILE_SIZE;
        (x < self.width && y < self.height).then_some([x, y])
    }
}
