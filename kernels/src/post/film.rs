//! Passes that read the film: radiance, the G-buffer, per-pixel moments with outlier rejection, and albedo
//! demodulation.

use super::{Image, NEIGHBOURS, PixelKernel, StripKernel, unrolled};
use crate::frame::{Layer, TILE_PIXELS, TILE_SIZE};
use crate::math::*;
use tandem_intrinsics::{Buffer, load_read_only};

/// The film's sums for one layer, for all tiles of the image.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct FilmTiles {
    pub sums: *const f32,
    pub tiles_across: u32,
    /// Sample count of each tile. If it is empty, every tile has `samples`.
    pub tile_samples: Buffer<'static, f32>,
    pub samples: f32,
}

// SAFETY: as for an `Image`.
unsafe impl Send for FilmTiles {}
// SAFETY: likewise.
unsafe impl Sync for FilmTiles {}

impl FilmTiles {
    /// Calls `convert` with each pixel's sample count and the sum of each of its `P` planes.
    #[inline(always)]
    fn map_sums<const P: usize, const L: usize, const N: usize>(
        &self,
        [x, y]: [i32; 2],
        convert: impl Fn(f32, [Vec3; P]) -> [f32; N],
    ) -> [[f32; L]; N] {
        let x = x as u32;
        let y = y as u32;
        let mut planes = [[0.0; L]; N];
        let tile = y / TILE_SIZE * self.tiles_across + x / TILE_SIZE;
        let samples = if self.tile_samples.is_empty() { self.samples } else { self.tile_samples.get(tile) };
        let first = tile as usize * P * TILE_PIXELS + (y % TILE_SIZE * TILE_SIZE + x % TILE_SIZE) as usize;
        for lane in 0..L {
            let mut sums = [splat(0.0); P];
            for (plane, sum) in sums.iter_mut().enumerate() {
                // SAFETY: a strip lies within one tile, and the caller of `StripKernel::strip` guarantees that the
                // tiles are valid.
                let read = |channel| unsafe {
                    load_read_only(self.sums.add(3 * (first + plane * TILE_PIXELS + lane) + channel))
                };
                *sum = vec3(read(0), read(1), read(2));
            }
            let values = convert(samples, sums);
            for plane in 0..N {
                planes[plane][lane] = values[plane];
            }
        }
        planes
    }

    /// Like [`Self::map_sums`], with the means.
    #[inline(always)]
    pub(super) fn map_means<const P: usize, const L: usize, const N: usize>(
        &self,
        first: [i32; 2],
        convert: impl Fn(f32, [Vec3; P]) -> [f32; N],
    ) -> [[f32; L]; N] {
        self.map_sums(
            first,
            #[inline(always)]
            |samples, mut planes: [Vec3; P]| {
                // A tile with no samples holds stale sums from an earlier image.
                let scale = if samples > 0.0 { rcp(samples) } else { 0.0 };
                let mean = |sum: f32| clamp(sum * scale, -MAX_VALUE, MAX_VALUE);
                for plane in &mut planes {
                    *plane = vec3(mean(plane.x), mean(plane.y), mean(plane.z));
                }
                convert(samples, planes)
            },
        )
    }
}

/// Means are clamped to this, so that their squares stay finite even after division by the albedo.
const MAX_VALUE: f32 = 1e12;

/// Outputs the mean radiance (planes 0-2) and the sample count (plane 3).
#[derive(Clone, Copy)]
#[repr(C)]
pub struct ReadFilm {
    pub tiles: FilmTiles,
    pub part: RadiancePart,
}

#[derive(Clone, Copy)]
#[repr(u32)]
pub enum RadiancePart {
    /// Reads [`Layer::Radiance`]. The other variants read [`Layer::Split`].
    Unsplit,
    Total,
    Direct,
}

impl ReadFilm {
    #[inline(always)]
    fn indirect_weight(&self) -> f32 {
        if let RadiancePart::Total = self.part { 1.0 } else { 0.0 }
    }

    /// A strip's mean radiance. It divides by the sample count, so that it rounds as the radiance saved to a file does.
    #[inline(always)]
    pub(super) fn radiance<const L: usize>(&self, first: [i32; 2]) -> [[f32; L]; 3] {
        let mean = |sum: Rgb, samples: f32| {
            let channel = |sum: f32| if samples > 0.0 { div(sum, samples) } else { 0.0 };
            [channel(sum.x), channel(sum.y), channel(sum.z)]
        };
        match self.part {
            RadiancePart::Unsplit => self.tiles.map_sums(
                first,
                #[inline(always)]
                |samples, [sum]| mean(sum, samples),
            ),
            _ => self.tiles.map_sums(
                first,
                #[inline(always)]
                |samples, [indirect, direct]| mean(scale_add(indirect, self.indirect_weight(), direct), samples),
            ),
        }
    }
}

impl StripKernel<4> for ReadFilm {
    #[inline(always)]
    unsafe fn strip<const L: usize>(&self, first: [i32; 2]) -> [[f32; L]; 4] {
        let indirect_weight = self.indirect_weight();
        let planes = |mean: Rgb, samples: f32| [mean.x, mean.y, mean.z, samples];
        match self.part {
            RadiancePart::Unsplit => self.tiles.map_means(
                first,
                #[inline(always)]
                |samples, [mean]| planes(mean, samples),
            ),
            _ => self.tiles.map_means(
                first,
                #[inline(always)]
                |samples, [indirect, direct]| planes(scale_add(indirect, indirect_weight, direct), samples),
            ),
        }
    }
}

/// Resolves the film's AOVs into a G-buffer. The associated constants are its plane indices.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct GBuffer(pub FilmTiles);

impl GBuffer {
    pub const NORMAL: usize = 0;
    pub const INV_DEPTH: usize = 3;
    pub const ALBEDO: usize = 4;
    pub const EMISSION: usize = 7;
    pub const MOTION: usize = 10;
    pub const SPECULAR: usize = 13;
    /// The length of the mean normal, before it was normalised. It is under 1 on an edge.
    const NORMAL_LENGTH: usize = 14;
    pub const PLANES: usize = 15;

    /// The albedo for demodulation. It is biased away from zero, since even a black surface reflects some light.
    #[inline(always)]
    pub(super) fn safe_albedo(gbuffer: &Image, pixel: [i32; 2]) -> Rgb {
        gbuffer.get_vec3(Self::ALBEDO, pixel) + splat(0.02)
    }

    #[inline(always)]
    pub(super) fn mean_normal(gbuffer: &Image, pixel: [i32; 2]) -> Vec3 {
        gbuffer.get_vec3(Self::NORMAL, pixel) * gbuffer.get(Self::NORMAL_LENGTH, pixel)
    }

    #[inline(always)]
    pub(super) fn planes(
        mean_normal: Vec3,
        inv_depth: f32,
        albedo: Rgb,
        emission: Rgb,
        motion: Vec3,
        specular: f32,
    ) -> [f32; 15] {
        let length = sqrt(dot(mean_normal, mean_normal));
        let normal = mean_normal * rcp(max(length, 1e-6));
        [
            normal.x, normal.y, normal.z, inv_depth, albedo.x, albedo.y, albedo.z, emission.x, emission.y, emission.z,
            motion.x, motion.y, motion.z, specular, length,
        ]
    }
}

impl StripKernel<15> for GBuffer {
    #[inline(always)]
    unsafe fn strip<const L: usize>(&self, first: [i32; 2]) -> [[f32; L]; 15] {
        self.0.map_means(
            first,
            #[inline(always)]
            |_, planes: [Vec3; Layer::GBuffer.planes() as usize]| {
                let [albedo, normal, emission, motion, geometry, _] = planes;
                Self::planes(normal, geometry.x, albedo, emission, motion, geometry.y)
            },
        )
    }
}

/// Updates each pixel's running mean and variance, and rejects outliers. The samples since the last update count as one
/// batch.
///
/// Outputs the mean radiance (planes 0-2), the sample count, the variance of the mean's luminance (-1 until there are
/// four batches), and the state for the next update.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Moments {
    /// Output of [`ReadFilm`].
    pub film: Image,
    /// This pass's previous output, if any.
    pub previous: Image,
    /// Samples dimmer than this are never outliers. Infinity turns rejection off.
    pub min_outlier: f32,
}

impl Moments {
    pub const PLANES: usize = 10;
    pub const SAMPLES: usize = 3;
    pub const VARIANCE: usize = 4;
    pub(super) const REJECTED: usize = 5;
    const SQUARED_DEVIATIONS: usize = 8;
    const BATCHES: usize = 9;
    /// An outlier is more than this many standard deviations above the pixel's mean.
    const OUTLIER_SIGMAS: f32 = 5.0;
    /// It is also this many times brighter than the brightest neighbour, which spares the edges of lights.
    const OUTLIER_NEIGHBOUR_RATIO: f32 = 2.0;

    #[inline(always)]
    fn update(&self, pixel: [i32; 2], previous: impl Fn(usize) -> f32) -> [f32; 10] {
        let previous_samples = previous(Self::SAMPLES);
        let samples = self.film.get(Self::SAMPLES, pixel);
        let previous_mean = vec3(previous(0), previous(1), previous(2));
        let rejected = vec3(previous(Self::REJECTED), previous(6), previous(7));
        let count = samples - previous_samples;
        let batches = previous(Self::BATCHES);
        let sum = self.film.get_vec3(0, pixel) * samples;
        let batch = scale_add(previous_mean, -previous_samples, sum - rejected) * rcp(max(count, 1.0));

        let mean = luminance(previous_mean);
        let batch_luminance = luminance(batch);
        let mut brightest = 0.0;
        unrolled!([dx, dy] in NEIGHBOURS, [0 1 2 3 4 5 6 7] => {
            let other = [pixel[0] + dx, pixel[1] + dy];
            brightest = max(luminance(self.film.get_vec3(0, other)) * self.film.in_bounds(other), brightest);
        });
        let deviation = sqrt(div(previous(Self::SQUARED_DEVIATIONS), max(batches - 1.0, 1.0) * max(count, 1.0)));
        let expected_max = max(mad(Self::OUTLIER_SIGMAS, deviation, mean), Self::OUTLIER_NEIGHBOUR_RATIO * brightest);
        let threshold = max(expected_max, mean + div(self.min_outlier, max(count, 1.0)));
        // A pixel's first outlier is dropped. Later ones are only clamped, so that recurring light gets through.
        let is_dropped = (batch_luminance > threshold) & (luminance(rejected) == 0.0);
        let accepted = if is_dropped { max(mean, brightest) } else { min(threshold, batch_luminance) };
        let rejected = scale_add(batch, count * div(batch_luminance - accepted, max(batch_luminance, 1e-20)), rejected);

        // West's incremental update of a weighted variance.
        let scale = rcp(max(samples, 1.0));
        let squares = mad(
            (accepted - mean) * (accepted - mean),
            count * previous_samples * scale,
            previous(Self::SQUARED_DEVIATIONS),
        );
        let color = (sum - rejected) * scale;
        let batches = batches + f32::from(count > 0.0);
        let variance = if batches >= 4.0 { div(squares * scale, batches - 1.0) } else { -1.0 };
        [color.x, color.y, color.z, samples, variance, rejected.x, rejected.y, rejected.z, squares, batches]
    }
}

/// Specialises [`Moments`] for the first update or a later one, so that the pixel code has no branch.
#[derive(Clone, Copy)]
struct MomentsVariant<'a, const IS_FIRST: bool>(&'a Moments);

impl<const IS_FIRST: bool> PixelKernel<10> for MomentsVariant<'_, IS_FIRST> {
    #[inline(always)]
    fn pixel(&self, pixel: [i32; 2]) -> [f32; 10] {
        self.0.update(
            pixel,
            #[inline(always)]
            |plane| if IS_FIRST { 0.0 } else { self.0.previous.get(plane, pixel) },
        )
    }
}

impl StripKernel<10> for Moments {
    #[inline(always)]
    unsafe fn strip<const L: usize>(&self, first: [i32; 2]) -> [[f32; L]; 10] {
        // SAFETY: guaranteed by the caller.
        unsafe {
            if self.previous.is_some() {
                MomentsVariant::<false>(self).strip(first)
            } else {
                MomentsVariant::<true>(self).strip(first)
            }
        }
    }
}

/// Divides the albedo out of the radiance, which leaves illumination without texture detail:
///
/// `light = max(weights[0] * (color - emission) + weights[1] * direct, 0) / albedo`
///
/// Outputs that (planes 0-2), the sample count and the variance.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Demodulate {
    /// Outputs of [`Moments`], for all light and for direct light.
    pub color: Image,
    pub direct: Image,
    pub gbuffer: Image,
    /// Weights of all reflected light and of direct light: `[1, -1]` gives the indirect light.
    pub weights: [f32; 2],
}

impl PixelKernel<5> for Demodulate {
    #[inline(always)]
    fn pixel(&self, pixel: [i32; 2]) -> [f32; 5] {
        let Self { color, direct, gbuffer, weights } = self;
        let albedo = GBuffer::safe_albedo(&self.gbuffer, pixel);
        let reflected = color.get_vec3(0, pixel) - gbuffer.get_vec3(GBuffer::EMISSION, pixel);
        let light = vec_max(scale_add(reflected, weights[0], direct.get_vec3(0, pixel) * weights[1]), splat(0.0));
        let [total_variance, direct_variance] =
            [color.get(Moments::VARIANCE, pixel), direct.get(Moments::VARIANCE, pixel)];
        let variance =
            max(mad(total_variance, weights[0], direct_variance * weights[1]), 0.1 * total_variance * weights[0]);
        let variance = if total_variance < 0.0 { -1.0 } else { div(variance, luminance(albedo) * luminance(albedo)) };
        [
            div(light.x, albedo.x),
            div(light.y, albedo.y),
            div(light.z, albedo.z),
            color.get(Moments::SAMPLES, pixel),
            variance,
        ]
    }
}
