//! Blurs the G-buffer where the image is out of focus. It is noisy there, and a denoiser would keep that noise as detail.

use super::{GBuffer, Image, NEIGHBOURS, PixelKernel, unrolled};
use crate::math::*;

/// Outputs the smallest circle of confusion among each 3x3 pixels, as a radius in pixels.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct DefocusRadius {
    pub gbuffer: Image,
    /// As for [`Defocus`](super::Defocus).
    pub inv_focus_distance: f32,
    pub coc_scale: f32,
}

impl PixelKernel<1> for DefocusRadius {
    #[inline(always)]
    fn pixel(&self, pixel @ [x, y]: [i32; 2]) -> [f32; 1] {
        let defocus = |tap| (self.gbuffer.get(GBuffer::INV_DEPTH, tap) - self.inv_focus_distance).abs();
        let mut smallest = defocus(pixel);
        unrolled!([dx, dy] in NEIGHBOURS, [0 1 2 3 4 5 6 7] => {
            let tap = [x + dx, y + dy];
            smallest = if self.gbuffer.in_bounds(tap) > 0.0 { min(smallest, defocus(tap)) } else { smallest };
        });
        [smallest * self.coc_scale]
    }
}

/// One à-trous iteration over a [`GBuffer`], among the pixels whose circle of confusion is well over `step`.
///
/// With a `step` of 1 it also turns their emission into albedo, so that it is denoised like reflected light.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct BlurFeatures {
    pub gbuffer: Image,
    /// Output of [`DefocusRadius`].
    pub radius: Image,
    pub step: i32,
    /// The radius at which blurring starts. It is complete at twice that.
    pub min_radius: f32,
}

impl BlurFeatures {
    #[inline(always)]
    fn amount(&self, pixel: [i32; 2]) -> f32 {
        clamp(div(self.radius.get(0, pixel), self.min_radius) - 1.0, 0.0, 1.0)
    }

    /// The fraction of the emission that becomes albedo.
    #[inline(always)]
    fn converted(&self, pixel: [i32; 2]) -> f32 {
        if self.step == 1 { self.amount(pixel) } else { 0.0 }
    }

    /// The albedo, the normal and the inverse depth.
    #[inline(always)]
    fn features(&self, pixel: [i32; 2]) -> (Rgb, Vec3, f32) {
        let emission = vec_min(self.gbuffer.get_vec3(GBuffer::EMISSION, pixel), splat(1.0));
        (
            scale_add(emission, self.converted(pixel), self.gbuffer.get_vec3(GBuffer::ALBEDO, pixel)),
            GBuffer::mean_normal(&self.gbuffer, pixel),
            self.gbuffer.get(GBuffer::INV_DEPTH, pixel),
        )
    }
}

impl PixelKernel<15> for BlurFeatures {
    #[inline(always)]
    fn pixel(&self, pixel @ [x, y]: [i32; 2]) -> [f32; 15] {
        let centre = self.features(pixel);
        let (mut albedo, mut normal, mut inv_depth) = centre;
        unrolled!([dx, dy] in NEIGHBOURS, [0 1 2 3 4 5 6 7] => {
            let other = [x + dx * self.step, y + dy * self.step];
            let kernel = if dx * dy == 0 { 0.125 } else { 0.0625 };
            let weight = kernel * min(self.amount(pixel), self.amount(other)) * self.gbuffer.in_bounds(other);
            let tap = self.features(other);
            albedo = scale_add(tap.0 - centre.0, weight, albedo);
            normal = scale_add(tap.1 - centre.1, weight, normal);
            inv_depth = mad(tap.2 - centre.2, weight, inv_depth);
        });
        GBuffer::planes(
            normal,
            inv_depth,
            albedo,
            self.gbuffer.get_vec3(GBuffer::EMISSION, pixel) * (1.0 - self.converted(pixel)),
            self.gbuffer.get_vec3(GBuffer::MOTION, pixel),
            self.gbuffer.get(GBuffer::SPECULAR, pixel),
        )
    }
}
