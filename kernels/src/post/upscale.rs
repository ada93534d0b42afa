//! Temporal anti-aliasing and upscaling (TAAU). Each frame is rendered with a different subpixel jitter, and
//! accumulated into a larger, reprojected history. See Yang, Liu and Salvi, "A Survey of Temporal Antialiasing
//! Techniques" (2020).

use super::atrous::normal_distance;
use super::{GBuffer, Image, NEIGHBOURS, PixelKernel, Reproject, StripKernel, centre, unrolled};
use crate::math::*;

/// Like [`Remodulate`](super::Remodulate), but at the higher resolution of `detail`. The illumination is interpolated
/// from the pixels that show the same surface: Kopf et al., "Joint Bilateral Upsampling" (2007).
#[derive(Clone, Copy)]
#[repr(C)]
pub struct UpsampleLight {
    /// The illumination is their sum.
    pub lights: [Image; 2],
    pub gbuffer: Image,
    /// A G-buffer of [`Self::SCALE`] times the size.
    pub detail: Image,
}

impl UpsampleLight {
    pub const SCALE: u32 = 2;
}

impl StripKernel<3> for UpsampleLight {
    #[inline(always)]
    unsafe fn strip<const L: usize>(&self, [x, y]: [i32; 2]) -> [[f32; L]; 3] {
        let mut sums = [[0.0; L]; 3];
        let mut weight_sums = [0.0; L];
        // Each pixel lies a quarter of a source pixel from one centre, and three quarters from the next.
        unrolled!((dx, dy, bilinear) in [(0, 0, 9.0), (1, 0, 3.0), (0, 1, 3.0), (1, 1, 1.0)], [0 1 2 3] => {
            for lane in 0..L {
                let pixel = [x + lane as i32, y];
                let source = |coordinate: i32, step: i32| (coordinate >> 1) + step * (2 * (coordinate & 1) - 1);
                let tap = self.gbuffer.clamp_x([source(pixel[0], dx), source(y, dy)]);
                let inv_depth = self.detail.get(GBuffer::INV_DEPTH, pixel);
                let depth_error = div((self.gbuffer.get(GBuffer::INV_DEPTH, tap) - inv_depth).abs(), max(inv_depth, 1e-20));
                let normal_error =
                    normal_distance(self.gbuffer.get_vec3(GBuffer::NORMAL, tap), self.detail.get_vec3(GBuffer::NORMAL, pixel));
                let error = 1.0 + 20.0 * min(depth_error, 4.0) + 10.0 * normal_error;
                let weight = div(bilinear, error * error);
                let light = self.lights[0].get_vec3(0, tap) + self.lights[1].get_vec3(0, tap);
                for channel in 0..3 {
                    sums[channel][lane] = mad(light[channel], weight, sums[channel][lane]);
                }
                weight_sums[lane] += weight;
            }
        });
        for lane in 0..L {
            let pixel = [x + lane as i32, y];
            let albedo = GBuffer::safe_albedo(&self.detail, pixel) * rcp(weight_sums[lane]);
            for channel in 0..3 {
                let emission = self.detail.get(GBuffer::EMISSION + channel, pixel);
                sums[channel][lane] = mad(sums[channel][lane], albedo[channel], emission);
            }
        }
        sums
    }
}

/// Outputs the min (planes 0-2) and max (3-5) colour of each 3x3 neighbourhood, for clamping the history.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct ColorBounds(pub Image);

impl PixelKernel<6> for ColorBounds {
    #[inline(always)]
    fn pixel(&self, pixel @ [x, y]: [i32; 2]) -> [f32; 6] {
        let centre_color = self.0.get_vec3(0, pixel);
        let mut low = centre_color;
        let mut high = centre_color;
        unrolled!([dx, dy] in NEIGHBOURS, [0 1 2 3 4 5 6 7] => {
            let other = [x + dx, y + dy];
            let color = select(self.0.in_bounds(other) > 0.0, self.0.get_vec3(0, other), centre_color);
            (low, high) = (vec_min(low, color), vec_max(high, color));
        });
        [low.x, low.y, low.z, high.x, high.y, high.z]
    }
}

/// Outputs the motion vector of the closest surface in each 3x3 neighbourhood, so that silhouettes move with their object.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct ClosestMotion {
    pub gbuffer: Image,
    /// Output of [`Reproject`].
    pub reprojected: Image,
}

impl PixelKernel<2> for ClosestMotion {
    #[inline(always)]
    fn pixel(&self, pixel @ [x, y]: [i32; 2]) -> [f32; 2] {
        let motion = |position| {
            let component = |axis| self.reprojected.get(Reproject::MOTION + axis, position);
            vec3(component(0), component(1), self.gbuffer.get(GBuffer::INV_DEPTH, position))
        };
        let mut closest = motion(pixel);
        unrolled!([dx, dy] in NEIGHBOURS, [0 1 2 3 4 5 6 7] => {
            let other = [x + dx, y + dy];
            let (is_inside, tap_motion) = (self.gbuffer.in_bounds(other) > 0.0, motion(other));
            closest = select(is_inside & (tap_motion.z > 1.05 * closest.z), tap_motion, closest);
        });
        [closest.x, closest.y]
    }
}

/// Blends the new frame into the clamped history. The output has `size`, which may differ from that of the inputs.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct TemporalUpscale {
    pub size: [f32; 2],
    pub color: Image,
    /// The subpixel position at which `color` was sampled.
    pub jitter: [f32; 2],
    /// The weight of the new samples, relative to 1 for the history.
    pub weight: f32,
    /// The reciprocal of the luminance at which a colour's weight is halved.
    pub compression: f32,
    /// Optional: this pass's previous output, of any size, the [`ColorBounds`] of `color`, and a [`ClosestMotion`] of any
    /// size.
    pub history: Image,
    pub bounds: Image,
    pub motion: Image,
}

impl TemporalUpscale {
    /// Bright colours get less weight, so that the blend is nearly one of displayed values (Karis, "High Quality Temporal
    /// Supersampling", 2014). Otherwise each sample of a bright edge would show as a dot.
    #[inline(always)]
    fn tone_weight(&self, color: Rgb) -> f32 {
        rcp(mad(luminance(color), self.compression, 1.0))
    }

    /// Samples the history with a Catmull-Rom filter (without its corner taps). Unlike a bilinear one, it does not blur
    /// more with each frame.
    #[inline(always)]
    fn catmull_rom_history(&self, point: [f32; 2]) -> Rgb {
        let ([x, y], [fx, fy]) = self.history.bilinear_cell(point);
        let spline = |t: f32| {
            let before = -0.5 * t * (1.0 - t) * (1.0 - t);
            let after = -0.5 * t * t * (1.0 - t);
            [before, 1.0 - t - 2.0 * before + after, t - 2.0 * after + before, after]
        };
        let weights_x = spline(fx);
        let weights_y = spline(fy);
        let mut sum = splat(0.0);
        let mut weight_sum = 0.0;
        const TAPS: [[usize; 2]; 12] =
            [[1, 0], [2, 0], [0, 1], [1, 1], [2, 1], [3, 1], [0, 2], [1, 2], [2, 2], [3, 2], [1, 3], [2, 3]];
        unrolled!([column, row] in TAPS, [0 1 2 3 4 5 6 7 8 9 10 11] => {
            let (tap, weight) = (self.history.clamp_x([x + column as i32 - 1, y + row as i32 - 1]), weights_x[column] * weights_y[row]);
            (sum, weight_sum) = (scale_add(self.history.get_vec3(0, tap), weight, sum), weight_sum + weight);
        });
        sum * rcp(weight_sum)
    }
}

/// `HISTORY_FILTER` is 0 for no history, 1 for bilinear and 2 for Catmull-Rom.
#[derive(Clone, Copy)]
struct UpscaleVariant<'a, const HISTORY_FILTER: u32>(&'a TemporalUpscale);

impl<const HISTORY_FILTER: u32> PixelKernel<3> for UpscaleVariant<'_, HISTORY_FILTER> {
    #[inline(always)]
    fn pixel(&self, pixel: [i32; 2]) -> [f32; 3] {
        let TemporalUpscale { size: [width, height], color, jitter, weight, history, bounds, motion, .. } = self.0;
        let [u, v] = [div(centre(pixel)[0], *width), div(centre(pixel)[1], *height)];
        let [x, y] = [u * color.size()[0], v * color.size()[1]];
        let scale = div(*width, color.size()[0]);
        let mut bilinear = splat(0.0);
        let mut bilinear_sum = 0.0;
        let mut weighted_sum = splat(0.0);
        let mut weight_sum = 0.0;
        unrolled!((tap, bilinear_weight) in color.bilinear_taps([x + 0.5 - jitter[0], y + 0.5 - jitter[1]]), [0 1 2 3] => {
            let (sample, dx, dy) = (color.get_vec3(0, tap), tap[0] as f32 + jitter[0] - x, tap[1] as f32 + jitter[1] - y);
            let sample_weight = max(1.0 - mad(dx, dx, dy * dy) * scale * scale, 0.0);
            let sample_weight = mad(sample_weight * sample_weight, sample_weight * sample_weight, 0.1 * bilinear_weight);
            let tone_weight = self.0.tone_weight(sample);
            bilinear = scale_add(sample, bilinear_weight * tone_weight, bilinear);
            bilinear_sum = mad(bilinear_weight, tone_weight, bilinear_sum);
            weighted_sum = scale_add(sample, sample_weight * tone_weight, weighted_sum);
            weight_sum = mad(sample_weight, tone_weight, weight_sum);
        });
        let bilinear = bilinear * rcp(bilinear_sum);
        if HISTORY_FILTER == 0 {
            return bilinear.into();
        }
        let source_pixel = [floor_index(x, color.width) as i32, floor_index(y, color.height) as i32];
        let motion_pixel = [
            floor_index(u * motion.size()[0], motion.width) as i32,
            floor_index(v * motion.size()[1], motion.height) as i32,
        ];
        let [u, v] = [u + motion.get(0, motion_pixel), v + motion.get(1, motion_pixel)];
        let point = [u * history.size()[0], v * history.size()[1]];
        let old = if HISTORY_FILTER == 2 { self.0.catmull_rom_history(point) } else { history.bilinear(point) };
        let old = vec_min(vec_max(old, bounds.get_vec3(0, source_pixel)), bounds.get_vec3(3, source_pixel));
        let old_weight = self.0.tone_weight(old);
        let blended = scale_add(weighted_sum, *weight, old * old_weight) * rcp(mad(weight_sum, *weight, old_weight));
        select((min(u, v) >= 0.0) & (max(u, v) <= 1.0), blended, bilinear).into()
    }
}

impl StripKernel<3> for TemporalUpscale {
    #[inline(always)]
    unsafe fn strip<const L: usize>(&self, first: [i32; 2]) -> [[f32; L]; 3] {
        // Above 1.5x upscaling, bilinear blur is too fine to be worth the cost of Catmull-Rom.
        // SAFETY: guaranteed by the caller.
        unsafe {
            match (self.history.is_some(), self.size[0] > 1.5 * self.color.size()[0]) {
                (false, _) => UpscaleVariant::<0>(self).strip(first),
                (true, true) => UpscaleVariant::<1>(self).strip(first),
                (true, false) => UpscaleVariant::<2>(self).strip(first),
            }
        }
    }
}
