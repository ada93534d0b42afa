//! The light of the frames before: where it now belongs, whether it still holds, and its blend with the new samples.

use super::{EachPixel, Guides, Image, RING, Tally, Work, centre, unrolled};
use crate::frame::Frame;
use crate::math::*;

/// Makes, for each pixel, the old light with its samples and variance; how far the pixel has moved, in shares of the
/// picture; and what [`Pool`] takes.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Reproject {
    pub frame: Frame,
    pub color: Image,
    pub guides: Image,
    /// These have a size of their own. The light is from [`Smooth`](super::Smooth).
    pub past_frame: Frame,
    pub past_guides: Image,
    pub past_light: Image,
}

impl Reproject {
    pub const SHIFT: usize = 5;
    pub const CHANGE: usize = 7;
}

impl EachPixel<10> for Reproject {
    #[inline(always)]
    fn pixel(&self, pixel: [i32; 2]) -> [f32; 10] {
        let (guides, past) = (&self.guides, &self.past_guides);
        let (nearness, normal) = (guides.at(Guides::NEARNESS, pixel), guides.triple(Guides::NORMAL, pixel));
        // All is scaled by the nearness, so that the sky is no special case.
        let moved = self.frame.camera.position - self.past_frame.camera.position + guides.triple(Guides::MOTION, pixel);
        let (point, depth) = self.past_frame.project(scale_add(moved, nearness, self.frame.ray_through(centre(pixel))));
        let expected = div(nearness, depth);
        let tolerance = mad(2.0, super::smooth::slope(guides, pixel), 0.03 * expected);

        let (mut light, mut samples, mut variance, mut total) = (splat(0.0), 0.0, 0.0, 0.0);
        unrolled!((tap, weight) in past.around(point), [0 1 2 3] => {
            let is_near = (past.at(Guides::NEARNESS, tap) - expected).abs() <= tolerance;
            let weight = weight * f32::from(is_near & (dot(past.triple(Guides::NORMAL, tap), normal) > 0.6));
            light = scale_add(self.past_light.triple(0, tap), weight, light);
            samples = mad(self.past_light.at(Tally::SAMPLES, tap), weight, samples);
            variance = mad(self.past_light.at(Tally::VARIANCE, tap), weight, variance);
            total += weight;
        });
        let ([width, height], [own_width, own_height]) = (past.size(), guides.size());
        let [x, y] = [div(point[0], width), div(point[1], height)];
        let is_found = (depth > 0.0) & (min(x, y) >= 0.0) & (max(x, y) <= 1.0) & (total > 0.01);
        let scale = if is_found { rcp(total) } else { 0.0 };
        // Pixels that were larger count for less.
        let samples = samples * scale * min(div(width * height, own_width * own_height), 1.0);
        let (light, variance) = (light * scale, variance * scale);

        let old = luminance(light);
        let change = if is_found { luminance(Guides::light(guides, &self.color, pixel)) - old } else { 0.0 };
        let shift = |to: f32, from: f32| if depth > 0.0 { clamp(to - from, -2.0, 2.0) } else { 2.0 };
        let [shift_x, shift_y] =
            [shift(x, div(centre(pixel)[0], own_width)), shift(y, div(centre(pixel)[1], own_height))];
        let noise = mad(Blend::SMOOTHING * samples, variance, 0.02 * old * old);
        [light.x, light.y, light.z, samples, variance, shift_x, shift_y, change, change * change, noise]
    }
}

/// The mean of nine pixels, this far apart, of: the change in the light, its square, and the variance that noise
/// would give it.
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

/// Makes the light, its samples and its variance.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Blend {
    /// From a [`Tally`].
    pub color: Image,
    pub guides: Image,
    /// From [`Reproject`], if there is a past; and if the scene has changed, its [`Pool`]s over 9, 81 and 729 pixels.
    pub past: Image,
    pub pools: [Image; 3],
    /// That the past may count for.
    pub most_samples: f32,
}

impl Blend {
    /// By about this the first smoothing, which the past has had, divides the variance.
    const SMOOTHING: f32 = 4.0;

    /// The share of the past that holds, by how far beyond chance the light has changed.
    #[inline(always)]
    fn trust(&self, pixel: [i32; 2]) -> f32 {
        let mut score = 0.0;
        unrolled!((pool, count) in [(0, 9.0), (1, 81.0), (2, 729.0)], [0 1 2] => {
            let (change, square, noise) = (self.pools[pool].at(0, pixel), self.pools[pool].at(1, pixel), self.pools[pool].at(2, pixel));
            score = max(div(count * change * change, max(square - change * change + noise, 1e-30)), score);
        });
        let trust = clamp(2.0 - 0.4 * sqrt(score), 0.0, 1.0);
        trust * trust * trust
    }
}

#[derive(Clone, Copy)]
struct Case<'a, const HAS_PAST: bool, const HAS_POOLS: bool>(&'a Blend);

impl<const HAS_PAST: bool, const HAS_POOLS: bool> EachPixel<5> for Case<'_, HAS_PAST, HAS_POOLS> {
    #[inline(always)]
    fn pixel(&self, pixel @ [x, y]: [i32; 2]) -> [f32; 5] {
        let Blend { color, guides, past, most_samples, .. } = self.0;
        let (light, samples) = (Guides::light(guides, color, pixel), color.at(Tally::SAMPLES, pixel));
        let (mut old, mut old_samples, mut old_variance) = (splat(0.0), 0.0, 0.0);
        if HAS_PAST {
            // What a mirror shows does not move quite as the guides say.
            let most = most_samples * mad(-0.75, guides.at(Guides::SPECULAR, pixel), 1.0);
            old_samples = min(past.at(Tally::SAMPLES, pixel), most) * if HAS_POOLS { self.0.trust(pixel) } else { 1.0 };
            (old, old_variance) = (past.triple(0, pixel), Blend::SMOOTHING * past.at(Tally::VARIANCE, pixel));
        }

        // Until a pixel has batches enough, its variance is guessed from its past, or else from its neighbours.
        let (brightness, mut squares, mut total) = (luminance(light), 0.0, 1e-6);
        unrolled!([dx, dy] in RING, [0 1 2 3 4 5 6 7] => {
            let other = [x + dx, y + dy];
            let difference = luminance(Guides::light(guides, color, other)) - brightness;
            (squares, total) = (mad(difference * color.holds(other), difference, squares), total + color.holds(other));
        });
        let (news, tint) = (brightness - luminance(old), luminance(Guides::tint(guides, pixel)));
        let guess = if old_samples >= 2.0 * samples { news * news } else { div(squares, 2.0 * total) };
        let measured = color.at(Tally::VARIANCE, pixel);
        let variance = if measured >= 0.0 { div(measured, tint * tint) } else { guess };

        let share = div(samples, max(samples + old_samples, 1.0));
        let variance = mad(share * share, variance, (1.0 - share) * (1.0 - share) * old_variance);
        let light = blend(old, light, share);
        [light.x, light.y, light.z, samples + old_samples, min(variance, 1e30)]
    }
}

impl Work<5> for Blend {
    #[inline(always)]
    fn strip<const L: usize>(&self, first: [i32; 2]) -> [[f32; L]; 5] {
        match (self.past.is_some(), self.pools[0].is_some()) {
            (false, _) => Case::<false, false>(self).strip(first),
            (true, false) => Case::<true, false>(self).strip(first),
            (true, true) => Case::<true, true>(self).strip(first),
        }
    }
}
