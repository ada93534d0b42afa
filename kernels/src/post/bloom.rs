//! A pyramid of ever smaller pictures, which gives the glow and the exposure; and the pixels for a display.

use super::{Image, PixelKernel, StripKernel, centre, unrolled};
use crate::math::*;
use crate::tonemap::ToneMapper;

/// Makes the picture at half its size, rounded up.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Downsample(pub Image);

impl PixelKernel<3> for Downsample {
    #[inline(always)]
    fn pixel(&self, [x, y]: [i32; 2]) -> [f32; 3] {
        const TAPS: [(i32, f32); 4] = [(-1, 0.125), (0, 0.375), (1, 0.375), (2, 0.125)];
        let mut sum = splat(0.0);
        unrolled!((dy, down) in TAPS, [0 1 2 3] => unrolled!((dx, across) in TAPS, [0 1 2 3] => {
            sum = scale_add(self.0.get_vec3(0, self.0.clamp_x([2 * x + dx, 2 * y + dy])), across * down, sum);
        }));
        sum.into()
    }
}

/// Blends a picture with one of half its size.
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

/// Makes one pixel: the stops that bring a small picture to middle grey, going mostly by its middle.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct AutoExposure {
    pub image: Image,
    /// What it made last time, and the share of the way from there that it goes.
    pub previous: Image,
    pub rate: f32,
    /// 1 if the picture is transparent, where its darker pixels are mostly not there; or else 0.
    pub transparency: f32,
}

impl AutoExposure {
    /// Hands `visit` each pixel's luminance and weight.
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
    fn strip<const L: usize>(&self, _: [i32; 2]) -> [[f32; L]; 1] {
        let (mut sum, mut weight_sum, mut log_sum) = (0.0, 0.0, 0.0);
        self.for_each_pixel(|brightness, weight| {
            (sum, weight_sum) = (mad(brightness, weight, sum), weight_sum + weight)
        });
        // Without a floor, a black background would blow out what stands before it.
        let min_luminance = div(0.1 * sum, weight_sum) + 1e-6;
        self.for_each_pixel(|brightness, weight| log_sum = mad(log2(max(brightness, min_luminance)), weight, log_sum));
        let stops = log2(0.18) - div(log_sum, weight_sum);
        [[if self.previous.is_some() { mix(self.previous.get(0, [0; 2]), stops, self.rate) } else { stops }; L]]
    }
}

/// Makes a display's pixels, as the bits of floats. Their top byte is 255 less the alpha.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Tonemap {
    pub color: Image,
    /// If there are any: one plane, of any size; and a [`AutoExposure`]'s pixel.
    pub alpha: Image,
    pub exposure: Image,
    pub tone_mapper: ToneMapper,
}

impl StripKernel<1> for Tonemap {
    #[inline(always)]
    fn strip<const L: usize>(&self, [x, y]: [i32; 2]) -> [[f32; L]; 1] {
        let gain =
            if self.exposure.is_some() { exp(self.exposure.get(0, [0; 2]) * core::f32::consts::LN_2) } else { 1.0 };
        let (mut alphas, mut colors) = ([1.0; L], [[0.0; L]; 3]);
        for (column, alpha) in (x..).zip(&mut alphas).filter(|_| self.alpha.is_some()) {
            let ([u, v], scale) = (centre([column, y]), div(self.alpha.size()[0], self.color.size()[0]));
            *alpha = self.alpha.get(0, self.alpha.clamp_x([(u * scale) as i32, (v * scale) as i32]));
        }
        for (lane, alpha) in alphas.iter_mut().enumerate() {
            // A display's colours are not multiplied by the alpha, so a glow needs some of its own.
            let color = self.color.get_vec3(0, [x + lane as i32, y]) * gain;
            *alpha = max(*alpha, min(max_component(color) * self.tone_mapper.gain, 1.0));
            let color = color * rcp(max(*alpha, 1e-3));
            (colors[0][lane], colors[1][lane], colors[2][lane]) = (color.x, color.y, color.z);
        }
        let (pixels, mut words) = (self.tone_mapper.to_display(colors, [x as u32, y as u32]), [0.0; L]);
        for lane in 0..L {
            words[lane] = f32::from_bits(pixels[lane] | (255 - floor_index(mad(alphas[lane], 255.0, 0.5), 256)) << 24);
        }
        [words]
    }
}
