//! The à-trous wavelet filter of SVGF: Schied et al., "Spatiotemporal Variance-Guided Filtering" (2017). Its
//! edge-stopping weights here need no exponential and are symmetric, so that bright samples are spread rather than
//! lost.

use super::{GBuffer, Image, Moments, NEIGHBOURS, PixelKernel, unrolled};
use crate::math::*;

/// `|d/dx| + |d/dy|` of the inverse depth, per pixel. Each takes the smaller one-sided difference, since the other may
/// cross an edge.
#[inline(always)]
pub(super) fn depth_gradient(gbuffer: &Image, [x, y]: [i32; 2]) -> f32 {
    let centre = gbuffer.get(GBuffer::INV_DEPTH, [x, y]);
    let derivative = |dx: i32, dy: i32| {
        let difference = |sign: i32| (gbuffer.get(GBuffer::INV_DEPTH, [x + sign * dx, y + sign * dy]) - centre).abs();
        min(difference(-1), difference(1))
    };
    derivative(1, 0) + derivative(0, 1)
}

/// The depth and normal edge-stopping function around one pixel.
#[derive(Clone, Copy)]
pub(super) struct EdgeStop {
    normal: Vec3,
    inv_depth: f32,
    inv_tolerance: f32,
}

impl EdgeStop {
    /// For taps about `distance` pixels away.
    #[inline(always)]
    pub fn new(gbuffer: &Image, pixel: [i32; 2], distance: f32) -> Self {
        let inv_depth = gbuffer.get(GBuffer::INV_DEPTH, pixel);
        let inv_tolerance =
            rcp(max(mad(depth_gradient(gbuffer, pixel), 2.0 * (distance + 1.0), 0.02 * inv_depth), 1e-30));
        Self { normal: gbuffer.get_vec3(GBuffer::NORMAL, pixel), inv_depth, inv_tolerance }
    }

    /// `(1 - d^2)^4 * max(n_p . n_q, 0)^32`, where `d` is the difference in inverse depth over its tolerance, at most
    /// 1.
    #[inline(always)]
    pub fn weight(&self, gbuffer: &Image, other: [i32; 2]) -> f32 {
        let depth_error =
            min((gbuffer.get(GBuffer::INV_DEPTH, other) - self.inv_depth).abs() * self.inv_tolerance, 1.0);
        let cos = max(dot(gbuffer.get_vec3(GBuffer::NORMAL, other), self.normal), 0.0);
        let fourth = |x: f32| x * x * (x * x);
        fourth((1.0 - depth_error * depth_error) * fourth(cos * cos)) * gbuffer.in_bounds(other)
    }
}

/// One 3x3 iteration of the à-trous filter. Its input and output are the light (planes 0-2), the sample count and the
/// variance.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Atrous {
    pub light: Image,
    pub gbuffer: Image,
    pub step: i32,
    /// Scales the luminance weight `(s / (s + (l_p - l_q)^2))^2`, where `s = tolerance * (var_p + var_q)`.
    pub tolerance: f32,
}

impl PixelKernel<5> for Atrous {
    #[inline(always)]
    fn pixel(&self, pixel @ [x, y]: [i32; 2]) -> [f32; 5] {
        let centre = self.light.get_vec3(0, pixel);
        let edge_stop = EdgeStop::new(&self.gbuffer, pixel, self.step as f32);
        let centre_luminance = luminance(centre);
        let centre_variance = self.light.get(Moments::VARIANCE, pixel);
        let mut sum = centre;
        let mut variance = centre_variance;
        let mut weight_sum = 1.0;
        unrolled!([dx, dy] in NEIGHBOURS, [0 1 2 3 4 5 6 7] => {
            let other = [x + dx * self.step, y + dy * self.step];
            let (light, tap_variance) = (self.light.get_vec3(0, other), self.light.get(Moments::VARIANCE, other));
            let (difference, allowed_variance) = (luminance(light) - centre_luminance, self.tolerance * (centre_variance + tap_variance));
            let similarity = div(allowed_variance, max(mad(difference, difference, allowed_variance), 1e-30));
            let weight = edge_stop.weight(&self.gbuffer, other) * similarity * similarity * if dx * dy == 0 { 0.7 } else { 0.5 };
            (sum, weight_sum) = (scale_add(light, weight, sum), weight_sum + weight);
            variance = mad(weight * weight, tap_variance, variance);
        });
        let scale = rcp(weight_sum);
        let samples = self.light.get(Moments::SAMPLES, pixel);
        [sum.x * scale, sum.y * scale, sum.z * scale, samples, variance * scale * scale]
    }
}

/// One à-trous iteration over the alpha of shadow catchers, whose pixels have no depth.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct AlphaFilter {
    pub alpha: Image,
    pub gbuffer: Image,
    pub step: i32,
}

impl PixelKernel<1> for AlphaFilter {
    #[inline(always)]
    fn pixel(&self, pixel @ [x, y]: [i32; 2]) -> [f32; 1] {
        let is_background = |position| {
            f32::from(self.gbuffer.get(GBuffer::INV_DEPTH, position) == 0.0) * self.gbuffer.in_bounds(position)
        };
        let mut sum = self.alpha.get(0, pixel);
        let mut weight_sum = 1.0;
        unrolled!([dx, dy] in NEIGHBOURS, [0 1 2 3 4 5 6 7] => {
            let other = [x + dx * self.step, y + dy * self.step];
            let weight = is_background(pixel) * is_background(other) * if dx * dy == 0 { 0.7 } else { 0.5 };
            (sum, weight_sum) = (mad(self.alpha.get(0, other), weight, sum), weight_sum + weight);
        });
        [div(sum, weight_sum)]
    }
}

/// Multiplies illumination by the albedo and adds the emission, which gives radiance again.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Remodulate {
    /// The illumination is `lights[0] + second_weight * lights[1]`.
    pub lights: [Image; 2],
    pub second_weight: f32,
    pub gbuffer: Image,
    /// The unfiltered radiance, which is blended in by `unfiltered_weight`.
    pub color: Image,
    pub unfiltered_weight: f32,
}

impl PixelKernel<3> for Remodulate {
    #[inline(always)]
    fn pixel(&self, pixel: [i32; 2]) -> [f32; 3] {
        let lit = mul(
            scale_add(self.lights[1].get_vec3(0, pixel), self.second_weight, self.lights[0].get_vec3(0, pixel)),
            GBuffer::safe_albedo(&self.gbuffer, pixel),
        );
        lerp(
            lit + self.gbuffer.get_vec3(GBuffer::EMISSION, pixel),
            self.color.get_vec3(0, pixel),
            self.unfiltered_weight,
        )
        .into()
    }
}
