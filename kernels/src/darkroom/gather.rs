//! From the film's tiles to images, and each pixel's running statistics.

use super::{EachPixel, Image, RING, Work, unrolled};
use crate::frame::{Layer, TILE_PIXELS, TILE_SIZE};
use crate::math::*;
use tandem_intrinsics::{Buffer, load_read_only};

/// A layer's sums, for all tiles of the picture.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Tiles {
    pub sums: *const f32,
    pub across: u32,
    /// Of each tile, or if that is empty, of all.
    pub counts: Buffer<f32>,
    pub samples: f32,
}

// SAFETY: as for an `Image`.
unsafe impl Send for Tiles {}
// SAFETY: likewise.
unsafe impl Sync for Tiles {}

impl Tiles {
    /// Hands `convert` each pixel's samples, and the means of its planes.
    #[inline(always)]
    fn strip<const P: usize, const L: usize, const N: usize>(
        &self,
        [x, y]: [i32; 2],
        convert: impl Fn(f32, [Vec3; P]) -> [f32; N],
    ) -> [[f32; L]; N] {
        let (x, y, mut planes) = (x as u32, y as u32, [[0.0; L]; N]);
        let tile = y / TILE_SIZE * self.across + x / TILE_SIZE;
        let samples = if self.counts.is_empty() { self.samples } else { self.counts.get(tile) };
        let first = tile as usize * P * TILE_PIXELS + (y % TILE_SIZE * TILE_SIZE + x % TILE_SIZE) as usize;
        // Where there are none, the sums are left over from another picture.
        let scale = if samples > 0.0 { rcp(samples) } else { 0.0 };
        for lane in 0..L {
            let mut means = [splat(0.0); P];
            for (plane, mean) in means.iter_mut().enumerate() {
                // SAFETY: a strip lies within a tile, and whoever runs the pass has vouched for the tiles.
                let read =
                    |part| unsafe { load_read_only(self.sums.add(3 * (first + plane * TILE_PIXELS + lane) + part)) };
                let tame = |part| clamp(read(part) * scale, -MOST, MOST);
                *mean = vec3(tame(0), tame(1), tame(2));
            }
            let values = convert(samples, means);
            for plane in 0..N {
                planes[plane][lane] = values[plane];
            }
        }
        planes
    }
}

/// Of a mean, so that squares stay finite even after a division by the albedo.
const MOST: f32 = 1e12;

/// Makes the mean radiance, and the number of samples.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Gather {
    pub tiles: Tiles,
    pub part: Part,
}

#[derive(Clone, Copy)]
#[repr(u32)]
pub enum Part {
    /// Of [`Layer::Radiance`]; the others are of [`Layer::Split`].
    Plain,
    Whole,
    Direct,
}

impl Work<4> for Gather {
    #[inline(always)]
    fn strip<const L: usize>(&self, first: [i32; 2]) -> [[f32; L]; 4] {
        let share = if let Part::Whole = self.part { 1.0 } else { 0.0 };
        let planes = |mean: Rgb, samples: f32| [mean.x, mean.y, mean.z, samples];
        match self.part {
            Part::Plain => self.tiles.strip(
                first,
                #[inline(always)]
                |samples, [mean]| planes(mean, samples),
            ),
            _ => self.tiles.strip(
                first,
                #[inline(always)]
                |samples, [rest, direct]| planes(scale_add(rest, share, direct), samples),
            ),
        }
    }
}

/// Makes the planes that its constants name, from [`Layer::Surfaces`].
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Guides(pub Tiles);

impl Guides {
    pub const NORMAL: usize = 0;
    pub const NEARNESS: usize = 3;
    pub const ALBEDO: usize = 4;
    pub const EMISSION: usize = 7;
    pub const MOTION: usize = 10;
    pub const SPECULAR: usize = 13;
    pub const ALPHA: usize = 14;

    /// Never black, since a surface that is reflects something all the same.
    #[inline(always)]
    pub(super) fn tint(guides: &Image, pixel: [i32; 2]) -> Rgb {
        guides.triple(Self::ALBEDO, pixel) + splat(0.01)
    }
}

impl Work<15> for Guides {
    #[inline(always)]
    fn strip<const L: usize>(&self, first: [i32; 2]) -> [[f32; L]; 15] {
        self.0.strip(
            first,
            #[inline(always)]
            |_, planes: [Vec3; Layer::Surfaces.planes() as usize]| {
                let [albedo, normal, emission, motion, shape, shadow] = planes;
                let normal = normal * rsqrt(max(dot(normal, normal), 1e-12));
                let alpha = mad(shadow.x, div(shadow.z, max(shadow.y, 1e-20)), shape.z);
                let alpha = min(alpha, 1.0);
                [
                    normal.x, normal.y, normal.z, shape.x, albedo.x, albedo.y, albedo.z, emission.x, emission.y,
                    emission.z, motion.x, motion.y, motion.z, shape.y, alpha,
                ]
            },
        )
    }
}

/// Takes the samples since the last tally as one batch. It makes the mean radiance, the samples, the variance of the
/// mean's luminance or -1, and what it needs next time.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Tally {
    /// From [`Gather`], and from the last tally if there was one.
    pub gathered: Image,
    pub last: Image,
    /// No sample that is dimmer is an outlier. If it is infinite, none is.
    pub least_outlier: f32,
}

impl Tally {
    pub const PLANES: usize = 10;
    pub const SAMPLES: usize = 3;
    pub const VARIANCE: usize = 4;
    const REJECTED: usize = 5;
    const SQUARES: usize = 8;
    const BATCHES: usize = 9;
    /// In standard deviations; and times the brightest neighbour, which spares the rim of a lamp.
    const DEVIATIONS: f32 = 5.0;
    const OVER_NEIGHBOURS: f32 = 2.0;

    #[inline(always)]
    fn with(&self, pixel: [i32; 2], last: impl Fn(usize) -> f32) -> [f32; 10] {
        let (before, samples) = (last(Self::SAMPLES), self.gathered.at(Self::SAMPLES, pixel));
        let (kept, rejected) = (vec3(last(0), last(1), last(2)), vec3(last(Self::REJECTED), last(6), last(7)));
        let (count, batches, sum) = (samples - before, last(Self::BATCHES), self.gathered.triple(0, pixel) * samples);
        let batch = scale_add(kept, -before, sum - rejected) * rcp(max(count, 1.0));

        let (mean, brightness, mut brightest) = (luminance(kept), luminance(batch), 0.0);
        unrolled!([dx, dy] in RING, [0 1 2 3 4 5 6 7] => {
            let other = [pixel[0] + dx, pixel[1] + dy];
            brightest = max(luminance(self.gathered.triple(0, other)) * self.gathered.holds(other), brightest);
        });
        let deviation = sqrt(div(last(Self::SQUARES), max(batches - 1.0, 1.0) * max(count, 1.0)));
        let usual = max(mad(Self::DEVIATIONS, deviation, mean), Self::OVER_NEIGHBOURS * brightest);
        let most = max(usual, mean + div(self.least_outlier, max(count, 1.0)));
        // A pixel's first outlier is dropped. Later ones are only dimmed, so light that keeps coming gets through.
        let is_dropped = (brightness > most) & (luminance(rejected) == 0.0);
        let shown = if is_dropped { max(mean, brightest) } else { min(most, brightness) };
        let rejected = scale_add(batch, count * div(brightness - shown, max(brightness, 1e-20)), rejected);

        // West's update of a weighted variance.
        let scale = rcp(max(samples, 1.0));
        let squares = mad((shown - mean) * (shown - mean), count * before * scale, last(Self::SQUARES));
        let (color, batches) = ((sum - rejected) * scale, batches + f32::from(count > 0.0));
        let variance = if batches >= 4.0 { div(squares * scale, batches - 1.0) } else { -1.0 };
        [color.x, color.y, color.z, samples, variance, rejected.x, rejected.y, rejected.z, squares, batches]
    }
}

/// The first tally, and a later one, so that neither has a branch.
#[derive(Clone, Copy)]
struct Case<'a, const IS_FIRST: bool>(&'a Tally);

impl<const IS_FIRST: bool> EachPixel<10> for Case<'_, IS_FIRST> {
    #[inline(always)]
    fn pixel(&self, pixel: [i32; 2]) -> [f32; 10] {
        self.0.with(
            pixel,
            #[inline(always)]
            |plane| if IS_FIRST { 0.0 } else { self.0.last.at(plane, pixel) },
        )
    }
}

impl Work<10> for Tally {
    #[inline(always)]
    fn strip<const L: usize>(&self, first: [i32; 2]) -> [[f32; L]; 10] {
        if self.last.is_some() { Case::<false>(self).strip(first) } else { Case::<true>(self).strip(first) }
    }
}

/// Makes what falls on a surface, which is smooth where its texture is not, with the samples and the variance.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Demodulate {
    /// From a [`Tally`], as is the next.
    pub color: Image,
    pub direct: Image,
    pub guides: Image,
    /// Of the reflected light, and of the direct light.
    pub shares: [f32; 2],
}

impl EachPixel<5> for Demodulate {
    #[inline(always)]
    fn pixel(&self, pixel: [i32; 2]) -> [f32; 5] {
        let (Self { color, direct, guides, shares }, tint) = (self, Guides::tint(&self.guides, pixel));
        let reflected = color.triple(0, pixel) - guides.triple(Guides::EMISSION, pixel);
        let part = greater(scale_add(reflected, shares[0], direct.triple(0, pixel) * shares[1]), splat(0.0));
        let [whole, of_direct] = [color.at(Tally::VARIANCE, pixel), direct.at(Tally::VARIANCE, pixel)];
        let variance = max(mad(whole, shares[0], of_direct * shares[1]), 0.1 * whole * shares[0]);
        let variance = if whole < 0.0 { -1.0 } else { div(variance, luminance(tint) * luminance(tint)) };
        [div(part.x, tint.x), div(part.y, tint.y), div(part.z, tint.z), color.at(Tally::SAMPLES, pixel), variance]
    }
}
