//! A pyramid of ever smaller pictures, which gives the glow and the exposure; and the pixels for a display.

use super::{EachPixel, Image, Work, centre, unrolled};
use crate::math::*;
use crate::tone::Tone;

/// Makes the picture at half its size, rounded up.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Shrink(pub Image);

impl EachPixel<3> for Shrink {
    #[inline(always)]
    fn pixel(&self, [x, y]: [i32; 2]) -> [f32; 3] {
        const TAPS: [(i32, f32); 4] = [(-1, 0.125), (0, 0.375), (1, 0.375), (2, 0.125)];
        let mut sum = splat(0.0);
        unrolled!((dy, down) in TAPS, [0 1 2 3] => unrolled!((dx, across) in TAPS, [0 1 2 3] => {
            sum = scale_add(self.0.triple(0, self.0.nearest([2 * x + dx, 2 * y + dy])), across * down, sum);
        }));
        sum.into()
    }
}

/// Blends a picture with one of half its size.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Grow {
    pub own: Image,
    pub smaller: Image,
    pub share: f32,
}

impl EachPixel<3> for Grow {
    #[inline(always)]
    fn pixel(&self, pixel: [i32; 2]) -> [f32; 3] {
        let [x, y] = centre(pixel);
        blend(self.own.triple(0, pixel), self.smaller.bilinear([0.5 * x, 0.5 * y]), self.share).into()
    }
}

/// Makes one pixel: the stops that bring a small picture to middle grey, going mostly by its middle.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Meter {
    pub small: Image,
    /// What it made last time, and the share of the way from there that it goes.
    pub last: Image,
    pub rate: f32,
    /// 1 if the picture is transparent, where its darker pixels are mostly not there; or else 0.
    pub emptiness: f32,
}

impl Meter {
    /// Hands `visit` each pixel's luminance and weight.
    #[inline(always)]
    fn each(&self, mut visit: impl FnMut(f32, f32)) {
        let [width, height] = self.small.size();
        for y in 0..self.small.height as i32 {
            for x in 0..self.small.width as i32 {
                let [u, v] = [div(centre([x, y])[0], width) - 0.5, div(centre([x, y])[1], height) - 0.5];
                let brightness = luminance(self.small.triple(0, [x, y]));
                visit(brightness, (1.0 - 1.5 * mad(u, u, v * v)) * mix(1.0, brightness + 1e-12, self.emptiness));
            }
        }
    }
}

impl Work<1> for Meter {
    #[inline(always)]
    fn strip<const L: usize>(&self, _: [i32; 2]) -> [[f32; L]; 1] {
        let (mut sum, mut total, mut weighed) = (0.0, 0.0, 0.0);
        self.each(|brightness, weight| (sum, total) = (mad(brightness, weight, sum), total + weight));
        // Without a floor, a black background would blow out what stands before it.
        let darkest = div(0.1 * sum, total) + 1e-6;
        self.each(|brightness, weight| weighed = mad(log2(max(brightness, darkest)), weight, weighed));
        let stops = log2(0.18) - div(weighed, total);
        [[if self.last.is_some() { mix(self.last.at(0, [0; 2]), stops, self.rate) } else { stops }; L]]
    }
}

/// Makes a display's pixels, as the bits of floats. Their top byte is 255 less the alpha.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Printing {
    pub color: Image,
    /// If there are any: one plane, of any size; and a [`Meter`]'s pixel.
    pub alpha: Image,
    pub meter: Image,
    pub tone: Tone,
}

impl Work<1> for Printing {
    #[inline(always)]
    fn strip<const L: usize>(&self, [x, y]: [i32; 2]) -> [[f32; L]; 1] {
        let gain = if self.meter.is_some() { exp(self.meter.at(0, [0; 2]) * core::f32::consts::LN_2) } else { 1.0 };
        let (mut alphas, mut colors) = ([1.0; L], [[0.0; L]; 3]);
        for (column, alpha) in (x..).zip(&mut alphas).filter(|_| self.alpha.is_some()) {
            let ([u, v], zoom) = (centre([column, y]), div(self.alpha.size()[0], self.color.size()[0]));
            *alpha = self.alpha.at(0, self.alpha.nearest([(u * zoom) as i32, (v * zoom) as i32]));
        }
        for (lane, alpha) in alphas.iter_mut().enumerate() {
            // A display's colours are not multiplied by the alpha, so a glow needs some of its own.
            let color = self.color.triple(0, [x + lane as i32, y]) * gain;
            *alpha = max(*alpha, min(largest(color) * self.tone.gain, 1.0));
            let color = color * rcp(max(*alpha, 1e-3));
            (colors[0][lane], colors[1][lane], colors[2][lane]) = (color.x, color.y, color.z);
        }
        let (pixels, mut words) = (self.tone.show(colors, [x as u32, y as u32]), [0.0; L]);
        for lane in 0..L {
            words[lane] = f32::from_bits(pixels[lane] | (255 - whole_below(mad(alphas[lane], 255.0, 0.5), 256)) << 24);
        }
        [words]
    }
}
