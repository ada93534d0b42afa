//! The image pyramid, from which bloom and auto-exposure are computed.

use super::{Image, PixelKernel, StripKernel, centre, unrolled};
use crate::math::*;

/// Halves the image size, rounding up, with a `[1 3 3 1] / 8` filter.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Downsample(pub Image);

impl PixelKernel<3> for Downsample {
    #[inline(always)]
    fn pixel(&self, [x, y]: [i32; 2]) -> [f32; 3] {
        const TAPS: [(i32, f32); 4] = [(-1, 0.125), (0, 0.375), (1, 0.375), (2, 0.125)];
        let mut sum = splat(0.0);
        unrolled!((dy, weight_y) in TAPS, [0 1 2 3] => unrolled!((dx, weight_x) in TAPS, [0 1 2 3] => {
            sum = scale_add(self.0.get_vec3(0, self.0.clamp_x([2 * x + dx, 2 * y + dy])), weight_x * weight_y, sum);
        }));
        sum.into()
    }
}

/// Blends an image with the bilinearly upsampled next level of the pyramid.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Upsample {
    pub fine: Image,
    pub coarse: Image,
    pub coarse_weight: f32,
}

impl PixelKernel<3> for Upsample {
    #[inline(always)]
    fn pixel(&self, pixel: [i32; 2]) -> [f32; 3] {
        let [x, y] = centre(pixel);
        lerp(self.fine.get_vec3(0, pixel), self.coarse.bilinear([0.5 * x, 0.5 * y]), self.coarse_weight).into()
    }
}

/// Outputs a single pixel: the exposure, in stops, that maps the centre-weighted log-average luminance of a small image
/// to middle grey.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct AutoExposure {
    pub image: Image,
    /// This pass's previous output, if any.
    pub previous: Image,
    /// The fraction of the way from the previous exposure to the new one to move in this frame.
    pub rate: f32,
    /// 1 if the background is transparent, or else 0. Dark pixels are then mostly empty, so pixels are also weighted by
    /// luminance.
    pub transparency: f32,
}

impl AutoExposure {
    /// Calls `visit` with each pixel's luminance and metering weight.
    #[inline(always)]
    fn for_each_pixel(&self, mut visit: impl FnMut(f32, f32)) {
        let [width, height] = self.image.size();
        for y in 0..self.image.height as i32 {
            for x in 0..self.image.width as i32 {
                let [u, v] = [div(centre([x, y])[0], width) - 0.5, div(centre([x, y])[1], height) - 0.5];
                let brightness = luminance(self.image.get_vec3(0, [x, y]));
                visit(brightness, (1.0 - 1.5 * mad(u, u, v * v)) * mix(1.0, brightness + 1e-12, self.transparency));
            }
        }
    }
}

impl StripKernel<1> for AutoExposure {
    #[inline(always)]
    unsafe fn strip<const L: usize>(&self, _: [i32; 2]) -> [[f32; L]; 1] {
        let mut sum = 0.0;
        let mut weight_sum = 0.0;
        let mut log_sum = 0.0;
        self.for_each_pixel(|brightness, weight| {
            sum = mad(brightness, weight, sum);
            weight_sum += weight;
        });
        // Without a floor, a black background would overexpose the foreground.
        let min_luminance = div(0.1 * sum, weight_sum) + 1e-6;
        self.for_each_pixel(|brightness, weight| log_sum = mad(log2(max(brightness, min_luminance)), weight, log_sum));
        let stops = log2(0.18) - div(log_sum, weight_sum);
        [[if self.previous.is_some() { mix(self.previous.get(0, [0; 2]), stops, self.rate) } else { stops }; L]]
    }
}
