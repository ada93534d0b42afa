//! Sample splatting, after Bikker's Brigade poster (2010). Each sample is spread over a disc that grows with its
//! defocus, and with how improbable its path was, estimated from how much brighter it is than its neighbours.

use super::atrous::{EdgeStop, EdgeTolerance};
use super::{GBuffer, Image, Moments, StripKernel};
use crate::math::*;
use core::array::from_fn;

/// Splat radius, in pixels, of a single sample that is as bright as its neighbours.
const BASE_RADIUS: f32 = 3.0;
/// Max splat radius in pixels, not counting defocus.
const MAX_RADIUS: i32 = 7;

/// Calls `visit` with the offset and distance of every `stride`-th pixel in a disc of `radius` strides.
#[inline(always)]
fn for_each_in_disc(radius: i32, stride: i32, mut visit: impl FnMut([i32; 2], f32)) {
    let mut dy = -radius;
    while dy <= radius {
        let half_width = sqrt((radius * radius + radius - dy * dy) as f32) as i32;
        let mut dx = -half_width;
        while dx <= half_width {
            visit([dx * stride, dy * stride], stride as f32 * sqrt((dx * dx + dy * dy) as f32));
            dx += 1;
        }
        dy += 1;
    }
}

/// The splat kernel `max(1 - (distance / radius)^2, 0)`, or 0 between different surfaces. It is symmetric in the two
/// pixels.
#[inline(always)]
fn splat_weight(gbuffer: &Image, [from, to]: [[i32; 2]; 2], radius: f32, distance: f32) -> f32 {
    let [from_inv_depth, to_inv_depth] = [gbuffer.get(GBuffer::INV_DEPTH, from), gbuffer.get(GBuffer::INV_DEPTH, to)];
    let is_same_depth =
        (from_inv_depth - to_inv_depth).abs() <= 0.01 * (distance + 2.0) * (from_inv_depth + to_inv_depth);
    let is_same_surface =
        is_same_depth & (dot(gbuffer.get_vec3(GBuffer::NORMAL, from), gbuffer.get_vec3(GBuffer::NORMAL, to)) > 0.8);
    max(1.0 - div(distance * distance, radius * radius), 0.0) * f32::from(is_same_surface | (distance == 0.0))
}

/// Outputs each pixel's light divided by the sum of its splat's weights (planes 0-2), and the splat's radius (plane 3):
///
/// `radius = BASE_RADIUS * sqrt(max(luminance / local mean, 1) / sqrt(samples))`
#[derive(Clone, Copy)]
#[repr(C)]
pub struct SplatSetup {
    /// Output of [`Demodulate`](super::Demodulate).
    pub light: Image,
    pub gbuffer: Image,
}

impl StripKernel<4> for SplatSetup {
    #[inline(always)]
    unsafe fn strip<const L: usize>(&self, [x, y]: [i32; 2]) -> [[f32; L]; 4] {
        let gbuffer = &self.gbuffer;
        let pixel = |lane: usize| [x + lane as i32, y];
        let edge_stops: [_; L] = from_fn(
            #[inline(always)]
            |lane| EdgeStop::new(gbuffer, pixel(lane), 3.0, EdgeTolerance::STRICT),
        );
        let mut sums = [0.0; L];
        let mut weight_sums = [1e-9; L];
        let mut planes = [[0.0; L]; 4];
        for_each_in_disc(
            3,
            1,
            #[inline(always)]
            |[dx, dy], _| {
                for lane in 0..L {
                    let other = [pixel(lane)[0] + dx, y + dy];
                    let weight = edge_stops[lane].weight(gbuffer, other);
                    sums[lane] = mad(luminance(self.light.get_vec3(0, other)), weight, sums[lane]);
                    weight_sums[lane] += weight;
                }
            },
        );
        let radii: [f32; L] = from_fn(
            #[inline(always)]
            |lane| {
                let relative_luminance =
                    div(luminance(self.light.get_vec3(0, pixel(lane))) * weight_sums[lane], max(sums[lane], 1e-30));
                let samples = max(self.light.get(Moments::SAMPLES, pixel(lane)), 1.0);
                clamp(BASE_RADIUS * sqrt(div(max(relative_luminance, 1.0), sqrt(samples))), 1.0, MAX_RADIUS as f32)
            },
        );
        let mut areas = [1e-9; L];
        for_each_in_disc(
            MAX_RADIUS,
            1,
            #[inline(always)]
            |[dx, dy], distance| {
                for lane in 0..L {
                    let other = [pixel(lane)[0] + dx, y + dy];
                    areas[lane] = mad(
                        splat_weight(gbuffer, [pixel(lane), other], radii[lane], distance),
                        gbuffer.in_bounds(other),
                        areas[lane],
                    );
                }
            },
        );
        for lane in 0..L {
            let light = self.light.get_vec3(0, pixel(lane)) * rcp(areas[lane]);
            planes[0][lane] = light.x;
            planes[1][lane] = light.y;
            planes[2][lane] = light.z;
            planes[3][lane] = radii[lane];
        }
        planes
    }
}

/// Sums the splats that cover each pixel. This conserves energy.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Splat {
    /// Output of [`SplatSetup`].
    pub splats: Image,
    pub gbuffer: Image,
}

impl StripKernel<3> for Splat {
    #[inline(always)]
    unsafe fn strip<const L: usize>(&self, [x, y]: [i32; 2]) -> [[f32; L]; 3] {
        let [mut red, mut green, mut blue] = [[0.0; L]; 3];
        for_each_in_disc(
            MAX_RADIUS,
            1,
            #[inline(always)]
            |[dx, dy], distance| {
                for lane in 0..L {
                    let pixel = [x + lane as i32, y];
                    let other = [x + lane as i32 + dx, y + dy];
                    let weight =
                        splat_weight(&self.gbuffer, [other, pixel], max(self.splats.get(3, other), 1.0), distance);
                    let light = self.splats.get_vec3(0, other) * (weight * self.splats.in_bounds(other));
                    red[lane] += light.x;
                    green[lane] += light.y;
                    blue[lane] += light.z;
                }
            },
        );
        [red, green, blue]
    }
}

/// Depth of field as a post-process, for an image rendered with a pinhole camera.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Defocus {
    pub color: Image,
    pub gbuffer: Image,
    pub inv_focus_distance: f32,
    /// The circle of confusion's radius in pixels is `coc_scale * |1 / depth - inv_focus_distance|`.
    pub coc_scale: f32,
}

impl Defocus {
    /// Max radius of the circle of confusion, in pixels.
    const MAX_COC: f32 = 96.0;
    /// Above this radius, the disc is sampled only every few pixels.
    const MAX_DENSE_COC: f32 = 16.0;

    #[inline(always)]
    fn circle_of_confusion(&self, pixel: [i32; 2], max_radius: f32) -> f32 {
        clamp(
            (self.gbuffer.get(GBuffer::INV_DEPTH, pixel) - self.inv_focus_distance).abs() * self.coc_scale,
            0.5,
            max_radius,
        )
    }
}

impl StripKernel<3> for Defocus {
    #[inline(always)]
    unsafe fn strip<const L: usize>(&self, [x, y]: [i32; 2]) -> [[f32; L]; 3] {
        // Behind the focal plane, the blur is largest at infinity. In front of it, the blur is clamped to 1.5 times
        // that.
        let max_radius = clamp(1.5 * self.inv_focus_distance * self.coc_scale, 1.0, Self::MAX_COC);
        let stride = floor(max_radius * (1.0 / Self::MAX_DENSE_COC)) + 1.0;
        let [mut red, mut green, mut blue, mut weight_sums] = [[0.0; L]; 4];
        for_each_in_disc(
            div(max_radius, stride) as i32 + 1,
            stride as i32,
            #[inline(always)]
            |[dx, dy], distance| {
                for lane in 0..L {
                    let pixel = [x + lane as i32, y];
                    let other = [x + lane as i32 + dx, y + dy];
                    let is_behind =
                        self.gbuffer.get(GBuffer::INV_DEPTH, other) < self.gbuffer.get(GBuffer::INV_DEPTH, pixel);
                    // The background bleeds over the foreground only as far as the foreground is itself blurred.
                    let centre_radius = self.circle_of_confusion(pixel, max_radius);
                    let radius = self.circle_of_confusion(other, max_radius);
                    let radius = if is_behind { min(radius, 2.0 * centre_radius - 0.5) } else { radius };
                    let coverage = clamp(radius + 0.5 - distance, 0.0, 1.0) * self.color.in_bounds(other);
                    let weight = div(coverage, max(radius * radius, stride * stride * (1.0 / 3.0)));
                    let light = self.color.get_vec3(0, other) * weight;
                    red[lane] += light.x;
                    green[lane] += light.y;
                    blue[lane] += light.z;
                    weight_sums[lane] += weight;
                }
            },
        );
        let mean = |sums: [f32; L]| {
            from_fn(
                #[inline(always)]
                |lane| div(sums[lane], max(weight_sums[lane], 1e-30)),
            )
        };
        [mean(red), mean(green), mean(blue)]
    }
}
