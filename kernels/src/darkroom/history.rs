//! The light of the frames before: where it now belongs, whether it still holds, and its blend with the new samples.
//! The indirect and the direct light each have their own.

use super::RING;
use super::smooth::slope;
use super::{EachPixel, Guides, Image, Tally, Work, centre, unrolled};
use crate::frame::Frame;
use crate::math::*;

/// Makes, for each pixel: how far it has moved, in shares of the picture; and for each part of the light,
/// the old light with its samples and the variance of one of those.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Reproject {
    pub frame: Frame,
    pub guides: Image,
    /// These have a size of their own. The lights are from [`Blend`]; there may be no direct one.
    pub past_frame: Frame,
    pub past_guides: Image,
    pub past_lights: [Image; 2],
}

impl Reproject {
    pub const SHIFT: usize = 0;
    pub const PARTS: [usize; 2] = [2, 7];
    /// The cosine between two normals at which a surface is no longer the same.
    const LEAST_FACING: f32 = 0.6;
}

#[derive(Clone, Copy)]
struct ReprojectCase<'a, const HAS_DIRECT: bool>(&'a Reproject);

impl<const HAS_DIRECT: bool> EachPixel<12> for ReprojectCase<'_, HAS_DIRECT> {
    #[inline(always)]
    fn pixel(&self, pixel: [i32; 2]) -> [f32; 12] {
        let Reproject { frame, guides, past_frame, past_guides: past, past_lights } = self.0;
        let (nearness, normal) = (guides.at(Guides::NEARNESS, pixel), guides.triple(Guides::NORMAL, pixel));
        // All is scaled by the nearness, so that the sky is no special case.
        let moved = frame.camera.position - past_frame.camera.position + guides.triple(Guides::MOTION, pixel);
        let (point, depth) = past_frame.project(scale_add(moved, nearness, frame.ray_through(centre(pixel))));
        let expected = div(nearness, depth);
        let tolerance = mad(2.0, slope(guides, pixel), 0.03 * expected);

        let (mut sums, mut total) = ([[0.0; 5]; 2], 0.0);
        unrolled!((tap, weight) in past.around(point), [0 1 2 3] => {
            let is_near = (past.at(Guides::NEARNESS, tap) - expected).abs() <= tolerance;
            let facing = max(dot(past.triple(Guides::NORMAL, tap), normal) - Reproject::LEAST_FACING, 0.0);
            let weight = weight * facing * facing * f32::from(is_near);
            unrolled!((to, plane) in [(0, 0), (1, 1), (2, 2), (3, Tally::SAMPLES), (4, Blend::NOISE)], [0 1 2 3 4] => {
                sums[0][to] = mad(past_lights[0].at(plane, tap), weight, sums[0][to]);
                sums[1][to] = if HAS_DIRECT { mad(past_lights[1].at(plane, tap), weight, sums[1][to]) } else { 0.0 };
            });
            total += weight;
        });
        let ([width, height], [own_width, own_height]) = (past.size(), guides.size());
        let [x, y] = [div(point[0], width), div(point[1], height)];
        let is_found = (depth > 0.0) & (min(x, y) >= 0.0) & (max(x, y) <= 1.0) & (total > 2e-4);
        // Pixels that were larger count for less.
        let (scale, worth) =
            (if is_found { rcp(total) } else { 0.0 }, min(div(width * height, own_width * own_height), 1.0));
        let part = |[red, green, blue, samples, noise]: [f32; 5]| {
            [red * scale, green * scale, blue * scale, samples * scale * worth, noise * scale]
        };
        let ([a, b, c, d, e], [f, g, h, i, j]) = (part(sums[0]), part(sums[1]));
        let shift = |to: f32, from: f32| if depth > 0.0 { clamp(to - from, -2.0, 2.0) } else { 2.0 };
        let [x, y] = [shift(x, div(centre(pixel)[0], own_width)), shift(y, div(centre(pixel)[1], own_height))];
        [x, y, a, b, c, d, e, f, g, h, i, j]
    }
}

impl Work<12> for Reproject {
    #[inline(always)]
    fn strip<const L: usize>(&self, first: [i32; 2]) -> [[f32; L]; 12] {
        if self.past_lights[1].is_some() {
            ReprojectCase::<true>(self).strip(first)
        } else {
            ReprojectCase::<false>(self).strip(first)
        }
    }
}

/// The variance of a pixel, going by its neighbours in the direction in which they differ least. So an edge is no noise.
#[inline(always)]
fn roughness(light: &Image, [x, y]: [i32; 2]) -> f32 {
    let at = |dx: i32, dy: i32| luminance(light.triple(0, [x + dx, y + dy]));
    let along = |dx: i32, dy: i32| (at(0, 0) - 0.5 * (at(dx, dy) + at(-dx, -dy))).abs();
    let least = min(min(along(1, 0), along(0, 1)), min(along(1, 1), along(1, -1)));
    2.0 * least * least
}

/// Makes the change in the light, the variance that noise would give that, and the variance of a new sample.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Change {
    /// From [`Demodulate`](super::Demodulate); and that part from [`Reproject`], if there is a past.
    pub light: Image,
    pub past: Image,
}

#[derive(Clone, Copy)]
struct ChangeCase<'a, const HAS_PAST: bool>(&'a Change);

impl<const HAS_PAST: bool> EachPixel<3> for ChangeCase<'_, HAS_PAST> {
    #[inline(always)]
    fn pixel(&self, pixel: [i32; 2]) -> [f32; 3] {
        let Change { light, past } = self.0;
        let (samples, measured) = (light.at(Tally::SAMPLES, pixel), light.at(Tally::VARIANCE, pixel));
        let variance = if measured >= 0.0 { measured } else { roughness(light, pixel) };
        if !HAS_PAST {
            return [0.0, variance, variance * samples];
        }
        let (old, is_found) = (luminance(past.triple(0, pixel)), past.at(Tally::SAMPLES, pixel) > 0.0);
        let change = if is_found { luminance(light.triple(0, pixel)) - old } else { 0.0 };
        [
            change,
            variance + mad(0.01 * old, old, div(past.at(Tally::VARIANCE, pixel), max(samples, 1.0))),
            variance * samples,
        ]
    }
}

impl Work<3> for Change {
    #[inline(always)]
    fn strip<const L: usize>(&self, first: [i32; 2]) -> [[f32; L]; 3] {
        if self.past.is_some() { ChangeCase::<true>(self).strip(first) } else { ChangeCase::<false>(self).strip(first) }
    }
}

/// The mean of nine pixels of a [`Change`], this far apart.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Pool {
    pub change: Image,
    pub step: i32,
}

impl EachPixel<3> for Pool {
    #[inline(always)]
    fn pixel(&self, [x, y]: [i32; 2]) -> [f32; 3] {
        let (mut sum, mut total) = (self.change.triple(0, [x, y]), 1.0);
        unrolled!([dx, dy] in RING, [0 1 2 3 4 5 6 7] => {
            let other = [x + dx * self.step, y + dy * self.step];
            sum = scale_add(self.change.triple(0, other), self.change.holds(other), sum);
            total += self.change.holds(other);
        });
        (sum * rcp(total)).into()
    }
}

/// Makes the light, its samples, its variance, and that of one sample.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Blend {
    /// As for the [`Change`].
    pub light: Image,
    pub past: Image,
    pub guides: Image,
    /// That, and its [`Pool`]s over ever more pixels; and how many each has, or 0 for one that is to be ignored.
    pub pools: [Image; 4],
    pub counts: [f32; 4],
    /// That the past may count for.
    pub most_samples: f32,
}

impl Blend {
    const NOISE: usize = 5;

    /// The share of the past that holds, by how far beyond chance the light has changed.
    #[inline(always)]
    fn trust(&self, pixel: [i32; 2]) -> f32 {
        let mut score = 0.0;
        unrolled!(pool in [0, 1, 2, 3], [0 1 2 3] => {
            let (change, noise) = (self.pools[pool].at(0, pixel), self.pools[if pool == 0 { 1 } else { pool }].at(1, pixel));
            score = max(div(self.counts[pool] * change * change, max(noise, 1e-30)), score);
        });
        let trust = clamp(2.0 - 0.4 * sqrt(score), 0.0, 1.0);
        trust * trust * trust
    }
}

#[derive(Clone, Copy)]
struct BlendCase<'a, const HAS_PAST: bool>(&'a Blend);

impl<const HAS_PAST: bool> EachPixel<6> for BlendCase<'_, HAS_PAST> {
    #[inline(always)]
    fn pixel(&self, pixel: [i32; 2]) -> [f32; 6] {
        let Blend { light, guides, past, pools, most_samples, .. } = self.0;
        let (samples, mut old, mut old_samples, mut old_noise, mut known) =
            (light.at(Tally::SAMPLES, pixel), splat(0.0), 0.0, 0.0, 0.0);
        if HAS_PAST {
            // What a mirror shows does not move quite as the guides say.
            let most = most_samples * mad(-0.75, guides.at(Guides::SPECULAR, pixel), 1.0);
            known = min(past.at(Tally::SAMPLES, pixel), most);
            old_samples = known * self.0.trust(pixel);
            (old, old_noise) = (past.triple(0, pixel), past.at(Tally::VARIANCE, pixel));
        }
        let total = max(samples + old_samples, 1.0);
        let (new, noise) = (blend(old, light.triple(0, pixel), div(samples, total)), pools[1].at(2, pixel));
        let noise = min(mix(old_noise, noise, div(samples, max(samples + known, 1.0))), 1e30);
        // Each move has averaged neighbours as well.
        [new.x, new.y, new.z, total, div(noise, mad(0.05 * old_samples, old_samples, total)), noise]
    }
}

impl Work<6> for Blend {
    #[inline(always)]
    fn strip<const L: usize>(&self, first: [i32; 2]) -> [[f32; L]; 6] {
        if self.past.is_some() { BlendCase::<true>(self).strip(first) } else { BlendCase::<false>(self).strip(first) }
    }
}
