//! Temporal accumulation: reprojects the previous frames' light, tests whether it is still valid, and blends it with
//! the new samples. Indirect and direct light have separate histories.

use super::NEIGHBOURS;
use super::atrous::{depth_gradient, normal_distance};
use super::{GBuffer, Image, Moments, PixelKernel, StripKernel, centre, unrolled};
use crate::frame::Frame;
use crate::math::*;

/// Reprojects the history with bilinear taps, rejecting those with a different depth or normal.
///
/// Outputs the screen-space motion as a fraction of the image size (planes 0-1). Then, for indirect and for direct
/// light: the history's colour, sample count and per-sample variance.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Reproject {
    pub frame: Frame,
    pub gbuffer: Image,
    /// The previous frame may have another size. `histories` are outputs of [`TemporalAccumulate`]; the direct one is
    /// optional.
    pub previous_frame: Frame,
    pub previous_gbuffer: Image,
    pub histories: [Image; 2],
}

impl Reproject {
    pub const MOTION: usize = 0;
    pub const PARTS: [usize; 2] = [2, 7];
    /// History is rejected where the cosine between the normals is below this.
    const MIN_NORMAL_COS: f32 = 0.6;
}

/// With `IS_PLAIN`, both frames have a [plain](crate::camera::Camera::is_plain) camera.
#[derive(Clone, Copy)]
struct ReprojectVariant<'a, const HAS_DIRECT: bool, const IS_PLAIN: bool>(&'a Reproject);

impl<const HAS_DIRECT: bool, const IS_PLAIN: bool> PixelKernel<12> for ReprojectVariant<'_, HAS_DIRECT, IS_PLAIN> {
    #[inline(always)]
    fn pixel(&self, pixel: [i32; 2]) -> [f32; 12] {
        let Reproject { frame, gbuffer, previous_frame, previous_gbuffer: previous, histories } = self.0;
        let specialise =
            |frame: &Frame| Frame { camera: if IS_PLAIN { frame.camera.as_plain() } else { frame.camera }, ..*frame };
        let frame = specialise(frame);
        let previous_frame = specialise(previous_frame);
        let inv_depth = gbuffer.get(GBuffer::INV_DEPTH, pixel);
        let normal = gbuffer.get_vec3(GBuffer::NORMAL, pixel);

        let displacement =
            frame.camera.position - previous_frame.camera.position + gbuffer.get_vec3(GBuffer::MOTION, pixel);
        let offset = scale_add(displacement, inv_depth, frame.unproject(centre(pixel), inv_depth));
        let (point, depth) = previous_frame.project_scaled(offset, inv_depth);
        let expected_inv_depth = div(inv_depth, depth);
        let tolerance = mad(2.0, depth_gradient(gbuffer, pixel), 0.03 * expected_inv_depth);

        let mut sums = [[0.0; 5]; 2];
        let mut weight_sum = 0.0;
        unrolled!((tap, weight) in previous.bilinear_taps(point), [0 1 2 3] => {
            let is_same_depth = (previous.get(GBuffer::INV_DEPTH, tap) - expected_inv_depth).abs() <= tolerance;
            let normal_weight = max(1.0 - normal_distance(previous.get_vec3(GBuffer::NORMAL, tap), normal) - Reproject::MIN_NORMAL_COS, 0.0);
            let weight = weight * normal_weight * normal_weight * f32::from(is_same_depth);
            unrolled!((to, plane) in [(0, 0), (1, 1), (2, 2), (3, Moments::SAMPLES), (4, TemporalAccumulate::SAMPLE_VARIANCE)], [0 1 2 3 4] => {
                sums[0][to] = mad(histories[0].get(plane, tap), weight, sums[0][to]);
                sums[1][to] = if HAS_DIRECT { mad(histories[1].get(plane, tap), weight, sums[1][to]) } else { 0.0 };
            });
            weight_sum += weight;
        });
        let [width, height] = previous.size();
        let [current_width, current_height] = gbuffer.size();
        let [x, y] = [div(point[0], width), div(point[1], height)];
        let has_history = (depth > 0.0) & (min(x, y) >= 0.0) & (max(x, y) <= 1.0) & (weight_sum > 2e-4);
        // History from a lower resolution counts for fewer samples.
        let scale = if has_history { rcp(weight_sum) } else { 0.0 };
        let area_ratio = min(div(width * height, current_width * current_height), 1.0);
        let normalized = |[red, green, blue, samples, sample_variance]: [f32; 5]| {
            [red * scale, green * scale, blue * scale, samples * scale * area_ratio, sample_variance * scale]
        };
        let [a, b, c, d, e] = normalized(sums[0]);
        let [f, g, h, i, j] = normalized(sums[1]);
        let motion = |to: f32, from: f32| if depth > 0.0 { clamp(to - from, -2.0, 2.0) } else { 2.0 };
        let [x, y] =
            [motion(x, div(centre(pixel)[0], current_width)), motion(y, div(centre(pixel)[1], current_height))];
        [x, y, a, b, c, d, e, f, g, h, i, j]
    }
}

impl StripKernel<12> for Reproject {
    #[inline(always)]
    unsafe fn strip<const L: usize>(&self, first: [i32; 2]) -> [[f32; L]; 12] {
        // SAFETY: guaranteed by the caller.
        unsafe {
            match (self.histories[1].is_some(), self.frame.camera.is_plain() && self.previous_frame.camera.is_plain()) {
                (true, true) => ReprojectVariant::<true, true>(self).strip(first),
                (false, true) => ReprojectVariant::<false, true>(self).strip(first),
                (true, false) => ReprojectVariant::<true, false>(self).strip(first),
                (false, false) => ReprojectVariant::<false, false>(self).strip(first),
            }
        }
    }
}

/// Estimates a pixel's variance from its neighbours, along the direction in which it differs least from them, so that
/// edges do not count as noise.
#[inline(always)]
fn spatial_variance(light: &Image, [x, y]: [i32; 2]) -> f32 {
    let luminance_at = |dx: i32, dy: i32| luminance(light.get_vec3(0, [x + dx, y + dy]));
    let deviation =
        |dx: i32, dy: i32| (luminance_at(0, 0) - 0.5 * (luminance_at(dx, dy) + luminance_at(-dx, -dy))).abs();
    let [a, b, c, d] = [deviation(1, 0), deviation(0, 1), deviation(1, 1), deviation(1, -1)];
    // The smallest alone would underestimate the noise of a pixel whose neighbours have all found the light.
    2.0 * min(min(a, b), min(c, d)) * (0.25 * (a + b + c + d))
}

/// Outputs the change in luminance since the history, the variance that noise alone would give that change, and the
/// variance of one new sample.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct TemporalGradient {
    /// Output of [`Demodulate`](super::Demodulate).
    pub light: Image,
    /// The matching planes of [`Reproject`], if there is a history.
    pub history: Image,
}

#[derive(Clone, Copy)]
struct GradientVariant<'a, const HAS_HISTORY: bool>(&'a TemporalGradient);

impl<const HAS_HISTORY: bool> PixelKernel<3> for GradientVariant<'_, HAS_HISTORY> {
    #[inline(always)]
    fn pixel(&self, pixel: [i32; 2]) -> [f32; 3] {
        let TemporalGradient { light, history } = self.0;
        let samples = light.get(Moments::SAMPLES, pixel);
        let measured = light.get(Moments::VARIANCE, pixel);
        let variance = if measured >= 0.0 { measured } else { spatial_variance(light, pixel) };
        if !HAS_HISTORY {
            return [0.0, variance, variance * samples];
        }
        let old = luminance(history.get_vec3(0, pixel));
        let has_history = history.get(Moments::SAMPLES, pixel) > 0.0;
        let gradient = if has_history { luminance(light.get_vec3(0, pixel)) - old } else { 0.0 };
        [
            gradient,
            variance + mad(0.01 * old, old, div(history.get(Moments::VARIANCE, pixel), max(samples, 1.0))),
            variance * samples,
        ]
    }
}

impl StripKernel<3> for TemporalGradient {
    #[inline(always)]
    unsafe fn strip<const L: usize>(&self, first: [i32; 2]) -> [[f32; L]; 3] {
        // SAFETY: guaranteed by the caller.
        unsafe {
            if self.history.is_some() {
                GradientVariant::<true>(self).strip(first)
            } else {
                GradientVariant::<false>(self).strip(first)
            }
        }
    }
}

/// A 3x3 box filter over a [`TemporalGradient`], with taps `step` pixels apart.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct PoolGradient {
    pub gradient: Image,
    pub step: i32,
}

impl PixelKernel<3> for PoolGradient {
    #[inline(always)]
    fn pixel(&self, [x, y]: [i32; 2]) -> [f32; 3] {
        let mut sum = self.gradient.get_vec3(0, [x, y]);
        let mut weight_sum = 1.0;
        unrolled!([dx, dy] in NEIGHBOURS, [0 1 2 3 4 5 6 7] => {
            let other = [x + dx * self.step, y + dy * self.step];
            sum = scale_add(self.gradient.get_vec3(0, other), self.gradient.in_bounds(other), sum);
            weight_sum += self.gradient.in_bounds(other);
        });
        (sum * rcp(weight_sum)).into()
    }
}

/// Blends the new samples with the history, weighted by their sample counts. Outputs the light (planes 0-2), its sample
/// count, its variance, and the per-sample variance.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct TemporalAccumulate {
    /// `light` and `history` are as for [`TemporalGradient`].
    pub light: Image,
    pub history: Image,
    pub gbuffer: Image,
    /// The [`TemporalGradient`], then its [`PoolGradient`]s over larger and larger areas.
    pub pools: [Image; 4],
    /// The number of pixels in each pool, or 0 to ignore it.
    pub counts: [f32; 4],
    /// Cap on the history's sample count.
    pub max_samples: f32,
}

impl TemporalAccumulate {
    const SAMPLE_VARIANCE: usize = 5;

    /// The fraction of the history to keep, `clamp(2 - 0.4 z, 0, 1)^3`. `z = |gradient| * sqrt(count / variance)` is
    /// the change in standard errors, taken from the pool where it is largest.
    #[inline(always)]
    fn confidence(&self, pixel: [i32; 2]) -> f32 {
        let mut z2 = 0.0;
        unrolled!(pool in [0, 1, 2, 3], [0 1 2 3] => {
            let (gradient, variance) = (self.pools[pool].get(0, pixel), self.pools[if pool == 0 { 1 } else { pool }].get(1, pixel));
            z2 = max(div(self.counts[pool] * gradient * gradient, max(variance, 1e-30)), z2);
        });
        let confidence = clamp(2.0 - 0.4 * sqrt(z2), 0.0, 1.0);
        confidence * confidence * confidence
    }
}

#[derive(Clone, Copy)]
struct AccumulateVariant<'a, const HAS_HISTORY: bool>(&'a TemporalAccumulate);

impl<const HAS_HISTORY: bool> PixelKernel<6> for AccumulateVariant<'_, HAS_HISTORY> {
    #[inline(always)]
    fn pixel(&self, pixel: [i32; 2]) -> [f32; 6] {
        let TemporalAccumulate { light, gbuffer, history, pools, max_samples, .. } = self.0;
        let samples = light.get(Moments::SAMPLES, pixel);
        let mut old = splat(0.0);
        let mut old_samples = 0.0;
        let mut old_variance = 0.0;
        let mut history_samples = 0.0;
        if HAS_HISTORY {
            // Reflections do not quite follow the motion vectors, so specular pixels keep a shorter history.
            let limit = max_samples * mad(-0.75, gbuffer.get(GBuffer::SPECULAR, pixel), 1.0);
            history_samples = min(history.get(Moments::SAMPLES, pixel), limit);
            old_samples = history_samples * self.0.confidence(pixel);
            old = history.get_vec3(0, pixel);
            old_variance = history.get(Moments::VARIANCE, pixel);
        }
        let total_samples = max(samples + old_samples, 1.0);
        let new = lerp(old, light.get_vec3(0, pixel), div(samples, total_samples));
        let sample_variance = pools[1].get(2, pixel);
        let sample_variance =
            min(mix(old_variance, sample_variance, div(samples, max(samples + history_samples, 1.0))), 1e30);
        // Each bilinear reprojection also averages neighbours, so the variance falls faster than `1 / samples`.
        [
            new.x,
            new.y,
            new.z,
            total_samples,
            div(sample_variance, mad(0.05 * old_samples, old_samples, total_samples)),
            sample_variance,
        ]
    }
}

impl StripKernel<6> for TemporalAccumulate {
    #[inline(always)]
    unsafe fn strip<const L: usize>(&self, first: [i32; 2]) -> [[f32; L]; 6] {
        // SAFETY: guaranteed by the caller.
        unsafe {
            if self.history.is_some() {
                AccumulateVariant::<true>(self).strip(first)
            } else {
                AccumulateVariant::<false>(self).strip(first)
            }
        }
    }
}
