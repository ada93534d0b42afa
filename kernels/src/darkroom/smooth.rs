//! Schied et al., "Spatiotemporal Variance-Guided Filtering" (2017), with weights that need no exponential and that are
//! the same both ways, so that bright samples are spread rather than lost.

use super::{EachPixel, Guides, Image, RING, Tally, unrolled};
use crate::math::*;

/// Of the nearness, from one pixel to the next. The lesser side counts, since the other may be an edge.
#[inline(always)]
pub(super) fn slope(guides: &Image, [x, y]: [i32; 2]) -> f32 {
    let own = guides.at(Guides::NEARNESS, [x, y]);
    let along = |dx: i32, dy: i32| {
        let step = |sign: i32| (guides.at(Guides::NEARNESS, [x + sign * dx, y + sign * dy]) - own).abs();
        min(step(-1), step(1))
    };
    along(1, 0) + along(0, 1)
}

/// Which pixels show the same surface as one.
#[derive(Clone, Copy)]
pub(super) struct Likeness {
    normal: Vec3,
    nearness: f32,
    strictness: f32,
}

impl Likeness {
    /// For pixels about this far away.
    #[inline(always)]
    pub fn of(guides: &Image, pixel: [i32; 2], distance: f32) -> Self {
        let nearness = guides.at(Guides::NEARNESS, pixel);
        let strictness = rcp(max(mad(slope(guides, pixel), 2.0 * (distance + 1.0), 0.02 * nearness), 1e-30));
        Self { normal: guides.triple(Guides::NORMAL, pixel), nearness, strictness }
    }

    /// From 0 to 1.
    #[inline(always)]
    pub fn to(&self, guides: &Image, other: [i32; 2]) -> f32 {
        let apart = min((guides.at(Guides::NEARNESS, other) - self.nearness).abs() * self.strictness, 1.0);
        let facing = max(dot(guides.triple(Guides::NORMAL, other), self.normal), 0.0);
        let fourth = |x: f32| x * x * (x * x);
        fourth((1.0 - apart * apart) * fourth(facing * facing)) * guides.holds(other)
    }
}

/// One step of the à-trous filter over the light, its samples and its variance.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Smooth {
    pub light: Image,
    pub guides: Image,
    pub step: i32,
    /// Pixels that differ by so many standard deviations, squared, have a quarter of the weight.
    pub tolerance: f32,
}

impl EachPixel<5> for Smooth {
    #[inline(always)]
    fn pixel(&self, pixel @ [x, y]: [i32; 2]) -> [f32; 5] {
        let (own, likeness) = (self.light.triple(0, pixel), Likeness::of(&self.guides, pixel, self.step as f32));
        let (brightness, own_variance) = (luminance(own), self.light.at(Tally::VARIANCE, pixel));
        let (mut sum, mut variance, mut total) = (own, own_variance, 1.0);
        unrolled!([dx, dy] in RING, [0 1 2 3 4 5 6 7] => {
            let other = [x + dx * self.step, y + dy * self.step];
            let (light, its_variance) = (self.light.triple(0, other), self.light.at(Tally::VARIANCE, other));
            let (difference, noise) = (luminance(light) - brightness, self.tolerance * (own_variance + its_variance));
            let alike = div(noise, max(mad(difference, difference, noise), 1e-30));
            let weight = likeness.to(&self.guides, other) * alike * alike * if dx * dy == 0 { 0.7 } else { 0.5 };
            (sum, total) = (scale_add(light, weight, sum), total + weight);
            variance = mad(weight * weight, its_variance, variance);
        });
        let (scale, samples) = (rcp(total), self.light.at(Tally::SAMPLES, pixel));
        [sum.x * scale, sum.y * scale, sum.z * scale, samples, variance * scale * scale]
    }
}

/// One step of smoothing the alpha where it is a catcher's shadow, which has no depth.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Matte {
    pub alpha: Image,
    pub guides: Image,
    pub step: i32,
}

impl EachPixel<1> for Matte {
    #[inline(always)]
    fn pixel(&self, pixel @ [x, y]: [i32; 2]) -> [f32; 1] {
        let is_clear = |at| f32::from(self.guides.at(Guides::NEARNESS, at) == 0.0) * self.guides.holds(at);
        let (mut sum, mut total) = (self.alpha.at(0, pixel), 1.0);
        unrolled!([dx, dy] in RING, [0 1 2 3 4 5 6 7] => {
            let other = [x + dx * self.step, y + dy * self.step];
            let weight = is_clear(pixel) * is_clear(other) * if dx * dy == 0 { 0.7 } else { 0.5 };
            (sum, total) = (mad(self.alpha.at(0, other), weight, sum), total + weight);
        });
        [div(sum, total)]
    }
}

/// Makes radiance of light again.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Compose {
    /// Two parts, of which the second is taken times `second`.
    pub lights: [Image; 2],
    pub second: f32,
    pub guides: Image,
    /// What was traced, and its share in the result.
    pub color: Image,
    pub fade: f32,
}

impl EachPixel<3> for Compose {
    #[inline(always)]
    fn pixel(&self, pixel: [i32; 2]) -> [f32; 3] {
        let lit = times(
            scale_add(self.lights[1].triple(0, pixel), self.second, self.lights[0].triple(0, pixel)),
            Guides::tint(&self.guides, pixel),
        );
        blend(lit + self.guides.triple(Guides::EMISSION, pixel), self.color.triple(0, pixel), self.fade).into()
    }
}
