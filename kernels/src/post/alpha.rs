//! The alpha of a transparent image: the opacity of its objects, plus the shadows on its shadow catchers.
//!
//! A shadow is the ratio of occluded to unoccluded light. The two are filtered separately (Heitz et al., "Combining
//! Analytic Direct Illumination and Stochastic Shadows", 2018), and apart from the catcher's coverage of the pixel. So a
//! pixel that an object partly covers gets its neighbours' shadow, and keeps its own anti-aliasing.

use super::{FilmTiles, Image, NEIGHBOURS, PixelKernel, StripKernel, centre, unrolled};
use crate::frame::Layer;
use crate::math::*;

const OCCLUDED: usize = 0;
const UNOCCLUDED: usize = 1;
/// The number of samples that have hit a catcher.
const SAMPLES: usize = 2;
const CATCHER_COVERAGE: usize = 3;
const OPACITY: usize = 4;

/// Resolves the five planes above from the film's AOVs.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Coverage(pub FilmTiles);

impl StripKernel<5> for Coverage {
    #[inline(always)]
    unsafe fn strip<const L: usize>(&self, first: [i32; 2]) -> [[f32; L]; 5] {
        self.0.map_means(
            first,
            #[inline(always)]
            |samples, [.., geometry, shadow]: [Vec3; Layer::GBuffer.planes() as usize]| {
                [shadow.z, shadow.y, shadow.x * samples, shadow.x, geometry.z]
            },
        )
    }
}

#[inline(always)]
fn shadow_at(shadow: &Image, pixel: [i32; 2]) -> f32 {
    clamp(div(shadow.get(OCCLUDED, pixel), max(shadow.get(UNOCCLUDED, pixel), 1e-20)), 0.0, 1.0)
}

/// One à-trous iteration over the first three planes of [`Coverage`]. It stops where the shadow changes by more than
/// its noise, whose variance is about `s (1 - s) / samples`.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct ShadowFilter {
    pub shadow: Image,
    pub step: i32,
    /// As for [`Atrous`](super::Atrous).
    pub tolerance: f32,
}

impl PixelKernel<3> for ShadowFilter {
    #[inline(always)]
    fn pixel(&self, pixel @ [x, y]: [i32; 2]) -> [f32; 3] {
        let inv_samples = |tap| rcp(max(self.shadow.get(SAMPLES, tap), 1e-3));
        let centre = shadow_at(&self.shadow, pixel);
        let mut sum = self.shadow.get_vec3(0, pixel);
        let mut weight_sum = 1.0;
        let mut squared_weights = sum[SAMPLES];
        unrolled!([dx, dy] in NEIGHBOURS, [0 1 2 3 4 5 6 7] => {
            let other = [x + dx * self.step, y + dy * self.step];
            let shadow = shadow_at(&self.shadow, other);
            let mean = 0.5 * (centre + shadow);
            let allowed_variance = self.tolerance * mean * (1.0 - mean) * (inv_samples(pixel) + inv_samples(other)) + 1e-12;
            let similarity = div(allowed_variance, mad(shadow - centre, shadow - centre, allowed_variance));
            let weight = similarity * similarity * self.shadow.in_bounds(other) * if dx * dy == 0 { 0.7 } else { 0.5 };
            sum = scale_add(self.shadow.get_vec3(0, other), weight, sum);
            weight_sum += weight;
            squared_weights = mad(weight * weight, self.shadow.get(SAMPLES, other), squared_weights);
        });
        // Kish's effective sample size.
        let samples = div(sum[SAMPLES] * sum[SAMPLES], max(squared_weights, 1e-20));
        [div(sum[OCCLUDED], weight_sum), div(sum[UNOCCLUDED], weight_sum), samples]
    }
}

/// Outputs alpha.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct ResolveAlpha {
    pub coverage: Image,
    /// `coverage` again, or a [`ShadowFilter`] of it.
    pub shadow: Image,
    pub shadow_strength: f32,
    /// Shadows fade out over this fraction of the whole image's width and height, towards each edge.
    pub shadow_fade: f32,
    /// Where this image lies in the whole one, if it is a band: its top and its height, as fractions of that one's height.
    pub band_top: f32,
    pub band_height: f32,
}

impl PixelKernel<1> for ResolveAlpha {
    #[inline(always)]
    fn pixel(&self, pixel: [i32; 2]) -> [f32; 1] {
        let fade = |position: f32| {
            let t = clamp(div(min(position, 1.0 - position), max(self.shadow_fade, 1e-9)), 0.0, 1.0);
            t * t * (3.0 - 2.0 * t)
        };
        let [x, y] = centre(pixel);
        let [width, height] = self.coverage.size();
        let shadow = min(self.shadow_strength * shadow_at(&self.shadow, pixel), 1.0)
            * fade(div(x, width))
            * fade(mad(div(y, height), self.band_height, self.band_top));
        [clamp(mad(self.coverage.get(CATCHER_COVERAGE, pixel), shadow, self.coverage.get(OPACITY, pixel)), 0.0, 1.0)]
    }
}
