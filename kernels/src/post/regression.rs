//! Restores the anti-aliasing of a filtered image, by first-order regression on the G-buffer: Bitterli et al.,
//! "Nonlinearly Weighted First-order Regression for Denoising Monte Carlo Renderings" (2016).
//!
//! A pixel on an edge resembles neither side, so an edge-stopping filter leaves it noisy. But its mean normal and depth
//! mix the two sides in the same proportion as its light does, so a linear fit to its neighbours predicts that light.

use super::{GBuffer, Image, Moments, StripKernel};
use crate::math::*;

/// The window is `2 * RADIUS + 1` pixels wide.
const RADIUS: i32 = 2;
/// A constant, the normal's three components, and the depth.
const FEATURES: usize = 5;
/// The normal equations have a column for each feature, and then one for each colour channel.
const COLUMNS: usize = FEATURES + 3;
const MIN_VARIANCE: f32 = 1e-16;

/// Outputs the illumination that the fit predicts for `detail` (planes 0-2) and for `gbuffer` (planes 3-5).
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Regression {
    /// Outputs of [`Atrous`](super::Atrous), whose sum is the illumination.
    pub lights: [Image; 2],
    /// The G-buffer of the light's own samples.
    pub gbuffer: Image,
    /// The same view's G-buffer from more samples, or else `gbuffer` again.
    pub detail: Image,
    /// Tikhonov regularisation of the slopes, relative to the sum of the weights.
    pub ridge: f32,
    /// A neighbour's weight falls with its squared difference in luminance, relative to
    /// `noise_tolerance * variance + edge_tolerance * |feature difference|^2 * luminance^2`.
    pub noise_tolerance: f32,
    pub edge_tolerance: f32,
}

/// The weighted least-squares system of each of `L` pixels. Of its symmetric part, only the lower triangle is used.
struct NormalEquations<const L: usize>([[[f32; L]; COLUMNS]; FEATURES]);

impl<const L: usize> NormalEquations<L> {
    /// Adds a tap, whose `values` are its features and then its colour.
    #[inline(always)]
    fn add(&mut self, values: &[[f32; L]; COLUMNS], weights: &[f32; L]) {
        for row in 0..FEATURES {
            for column in 0..COLUMNS {
                if column <= row || column >= FEATURES {
                    for lane in 0..L {
                        let sum = &mut self.0[row][column][lane];
                        *sum = mad(weights[lane] * values[row][lane], values[column][lane], *sum);
                    }
                }
            }
        }
    }

    /// Gaussian elimination, which leaves each feature's coefficients in the colour columns of its row.
    #[inline(always)]
    fn solve(&mut self, ridge: f32) {
        let rows = &mut self.0;
        for row in 1..FEATURES {
            for lane in 0..L {
                rows[row][row][lane] = mad(ridge, rows[0][0][lane], rows[row][row][lane]);
            }
        }
        for pivot in (1..FEATURES).rev() {
            for row in 0..pivot {
                for column in 0..COLUMNS {
                    if column <= row || column >= FEATURES {
                        for lane in 0..L {
                            let factor = div(rows[pivot][row][lane], rows[pivot][pivot][lane]);
                            rows[row][column][lane] -= factor * rows[pivot][column][lane];
                        }
                    }
                }
            }
        }
        for row in 0..FEATURES {
            for column in FEATURES..COLUMNS {
                for lane in 0..L {
                    let mut rest = rows[row][column][lane];
                    for known in 0..row {
                        rest -= rows[row][known][lane] * rows[known][column][lane];
                    }
                    rows[row][column][lane] = div(rest, rows[row][row][lane]);
                }
            }
        }
    }
}

impl Regression {
    /// The illumination, and the variance of its luminance.
    #[inline(always)]
    fn light(&self, pixel: [i32; 2]) -> (Rgb, f32) {
        let [indirect, direct] = &self.lights;
        let variance = |light: &Image| max(light.get(Moments::VARIANCE, pixel), MIN_VARIANCE);
        (indirect.get_vec3(0, pixel) + direct.get_vec3(0, pixel), variance(indirect) + variance(direct))
    }

    /// The features of `tap` in `gbuffer`, relative to those of `pixel` in `detail`.
    #[inline(always)]
    fn features(&self, pixel: [i32; 2], tap: [i32; 2]) -> [f32; FEATURES] {
        let normal = GBuffer::mean_normal(&self.gbuffer, tap) - GBuffer::mean_normal(&self.detail, pixel);
        let centre_depth = self.detail.get(GBuffer::INV_DEPTH, pixel);
        let tap_depth = self.gbuffer.get(GBuffer::INV_DEPTH, tap);
        let depth = div(tap_depth - centre_depth, max(tap_depth.abs() + centre_depth.abs(), 1e-30));
        [1.0, normal.x, normal.y, normal.z, depth]
    }

    /// A tap's features, its colour, and its weight apart from its distance.
    #[inline(always)]
    fn tap(&self, pixel: [i32; 2], tap: [i32; 2]) -> ([f32; COLUMNS], f32) {
        let [one, x, y, z, depth] = self.features(pixel, tap);
        let (centre, centre_variance) = self.light(pixel);
        let (light, variance) = self.light(tap);
        let difference = luminance(light - centre);
        let brightness = luminance(light + centre);
        let feature_distance = mad(x, x, mad(y, y, mad(z, z, depth * depth)));
        let allowed = self.noise_tolerance * (centre_variance + variance)
            + self.edge_tolerance * feature_distance * brightness * brightness;
        let similarity = div(allowed, mad(difference, difference, allowed));
        let reliability = div(centre_variance, mad(0.5, centre_variance, variance));
        let weight = if self.gbuffer.in_bounds(tap) > 0.0 { similarity * similarity * reliability } else { 0.0 };
        ([one, x, y, z, depth, light.x, light.y, light.z], weight)
    }
}

impl StripKernel<6> for Regression {
    #[inline(always)]
    unsafe fn strip<const L: usize>(&self, [x, y]: [i32; 2]) -> [[f32; L]; 6] {
        let mut equations = NormalEquations([[[0.0; L]; COLUMNS]; FEATURES]);
        for dy in -RADIUS..RADIUS + 1 {
            for dx in -RADIUS..RADIUS + 1 {
                let falloff = 1.0 - 0.1 * (dx * dx + dy * dy) as f32;
                let mut values = [[0.0; L]; COLUMNS];
                let mut weights = [0.0; L];
                for lane in 0..L {
                    let pixel = [x + lane as i32, y];
                    let (tap, weight) = self.tap(pixel, [pixel[0] + dx, y + dy]);
                    for column in 0..COLUMNS {
                        values[column][lane] = tap[column];
                    }
                    weights[lane] = weight * falloff * falloff;
                }
                equations.add(&values, &weights);
            }
        }
        equations.solve(self.ridge);

        let mut planes = [[0.0; L]; 6];
        for lane in 0..L {
            let pixel = [x + lane as i32, y];
            let features = self.features(pixel, pixel);
            for channel in 0..3 {
                let coefficient = |feature: usize| equations.0[feature][FEATURES + channel][lane];
                let mut prediction = 0.0;
                for feature in 0..FEATURES {
                    prediction = mad(coefficient(feature), features[feature], prediction);
                }
                planes[channel][lane] = max(coefficient(0), 0.0);
                planes[3 + channel][lane] = max(prediction, 0.0);
            }
        }
        planes
    }
}
