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

/// `1 - cos` of the angle between two normals. Unlike a dot product, it is also 0 between two pixels of sky.
#[inline(always)]
pub(super) fn normal_distance(a: Vec3, b: Vec3) -> f32 {
    0.5 * dot(a - b, a - b)
}

/// How much two pixels' surfaces may differ for a filter to mix their light.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct EdgeTolerance {
    /// The reciprocal of the [`normal_distance`] at which the weight reaches 0.
    pub normal_sharpness: f32,
    /// The same for the difference in inverse depth: this multiple of what the surface's slope accounts for, plus this
    /// fraction of the inverse depth.
    pub depth_slope: f32,
    pub depth_fraction: f32,
}

impl EdgeTolerance {
    pub const STRICT: Self = Self { normal_sharpness: 7.0, depth_slope: 2.0, depth_fraction: 0.02 };
}

/// The depth and normal edge-stopping function around one pixel.
#[derive(Clone, Copy)]
pub(super) struct EdgeStop {
    normal: Vec3,
    inv_depth: f32,
    inv_tolerance: f32,
    normal_sharpness: f32,
}

impl EdgeStop {
    /// For taps about `distance` pixels away.
    #[inline(always)]
    pub fn new(gbuffer: &Image, pixel: [i32; 2], distance: f32, tolerance: EdgeTolerance) -> Self {
        let inv_depth = gbuffer.get(GBuffer::INV_DEPTH, pixel);
        let slope = depth_gradient(gbuffer, pixel) * tolerance.depth_slope;
        Self {
            normal: gbuffer.get_vec3(GBuffer::NORMAL, pixel),
            inv_depth,
            inv_tolerance: rcp(max(mad(slope, distance + 1.0, tolerance.depth_fraction * inv_depth), 1e-30)),
            normal_sharpness: tolerance.normal_sharpness,
        }
    }

    /// `((1 - d^2) (1 - n))^4`, where `d` and `n` are the differences in inverse depth and in normal over their
    /// tolerances, at most 1.
    #[inline(always)]
    pub fn weight(&self, gbuffer: &Image, other: [i32; 2]) -> f32 {
        let depth_error =
            min((gbuffer.get(GBuffer::INV_DEPTH, other) - self.inv_depth).abs() * self.inv_tolerance, 1.0);
        let normal_error =
            min(normal_distance(gbuffer.get_vec3(GBuffer::NORMAL, other), self.normal) * self.normal_sharpness, 1.0);
        let weight = (1.0 - depth_error * depth_error) * (1.0 - normal_error);
        weight * weight * (weight * weight) * gbuffer.in_bounds(other)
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
    /// Multiplies that by `1 + short_history_tolerance / samples^2`, since a few samples tell little of their variance.
    pub short_history_tolerance: f32,
    pub edges: EdgeTolerance,
    /// The weights of a tap beside the centre and of a diagonal one, relative to 1 for the centre.
    pub kernel: [f32; 2],
}

impl PixelKernel<5> for Atrous {
    #[inline(always)]
    fn pixel(&self, pixel @ [x, y]: [i32; 2]) -> [f32; 5] {
        let centre = self.light.get_vec3(0, pixel);
        let edge_stop = EdgeStop::new(&self.gbuffer, pixel, self.step as f32, self.edges);
        let samples = self.light.get(Moments::SAMPLES, pixel);
        let tolerance = self.tolerance * (1.0 + div(self.short_history_tolerance, max(samples * samples, 1.0)));
        let centre_luminance = luminance(centre);
        let centre_variance = self.light.get(Moments::VARIANCE, pixel);
        let mut sum = centre;
        let mut variance = centre_variance;
        let mut weight_sum = 1.0;
        unrolled!([dx, dy] in NEIGHBOURS, [0 1 2 3 4 5 6 7] => {
            let other = [x + dx * self.step, y + dy * self.step];
            let (light, tap_variance) = (self.light.get_vec3(0, other), self.light.get(Moments::VARIANCE, other));
            let (difference, allowed_variance) = (luminance(light) - centre_luminance, tolerance * (centre_variance + tap_variance));
            let similarity = div(allowed_variance, max(mad(difference, difference, allowed_variance), 1e-30));
            let weight = edge_stop.weight(&self.gbuffer, other) * similarity * similarity * self.kernel[usize::from(dx * dy != 0)];
            (sum, weight_sum) = (scale_add(light, weight, sum), weight_sum + weight);
            variance = mad(weight * weight, tap_variance, variance);
        });
        let scale = rcp(weight_sum);
        [sum.x * scale, sum.y * scale, sum.z * scale, samples, variance * scale * scale]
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
