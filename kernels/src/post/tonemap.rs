//! The last pass, which turns radiance into display pixels.

use super::{Image, ReadFilm, StripKernel, centre};
use crate::math::*;
use crate::tonemap::{ToneMapper, unpremultiply};

/// Outputs display pixels as the bits of floats: `0xTTRRGGBB`, where `TT = 255 - alpha`.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Tonemap {
    pub input: TonemapInput,
    pub tone_mapper: ToneMapper,
}

#[derive(Clone, Copy)]
#[repr(C, u32)]
pub enum TonemapInput {
    /// The film's own radiance, for an image that needs no other pass.
    Film(ReadFilm),
    Processed(ProcessedImage),
}

/// The results of the earlier passes.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct ProcessedImage {
    /// Premultiplied by alpha.
    pub color: Image,
    /// Optional: a single plane, of any size.
    pub alpha: Image,
    /// Optional: the output of [`super::AutoExposure`].
    pub exposure: Image,
}

impl ProcessedImage {
    /// A strip's colours, with auto-exposure applied and straight alpha, and their alphas. `display_gain` is the tone
    /// mapper's exposure.
    #[inline(always)]
    fn read<const L: usize>(&self, [x, y]: [i32; 2], display_gain: f32) -> ([[f32; L]; 3], [f32; L]) {
        let gain =
            if self.exposure.is_some() { exp(self.exposure.get(0, [0; 2]) * core::f32::consts::LN_2) } else { 1.0 };
        let mut alphas = [1.0; L];
        let mut colors = [[0.0; L]; 3];
        if self.alpha.is_some() {
            for (column, alpha) in (x..).zip(&mut alphas) {
                let [u, v] = centre([column, y]);
                let scale = div(self.alpha.size()[0], self.color.size()[0]);
                *alpha = self.alpha.get(0, self.alpha.clamp_x([(u * scale) as i32, (v * scale) as i32]));
            }
        }
        for (lane, alpha) in alphas.iter_mut().enumerate() {
            let color = self.color.get_vec3(0, [x + lane as i32, y]) * gain;
            let (color, straight_alpha) = unpremultiply(color, *alpha, display_gain);
            *alpha = straight_alpha;
            colors[0][lane] = color.x;
            colors[1][lane] = color.y;
            colors[2][lane] = color.z;
        }
        (colors, alphas)
    }
}

impl StripKernel<1> for Tonemap {
    #[inline(always)]
    unsafe fn strip<const L: usize>(&self, [x, y]: [i32; 2]) -> [[f32; L]; 1] {
        let (colors, alphas) = match &self.input {
            TonemapInput::Film(film) => (film.radiance([x, y]), [1.0; L]),
            TonemapInput::Processed(image) => image.read([x, y], self.tone_mapper.gain),
        };
        let pixels = self.tone_mapper.to_display(colors, [x as u32, y as u32]);
        let mut words = [0.0; L];
        for lane in 0..L {
            words[lane] = f32::from_bits(pixels[lane] | (255 - floor_index(mad(alphas[lane], 255.0, 0.5), 256)) << 24);
        }
        [words]
    }
}
