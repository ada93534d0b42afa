//! An à-trous filter that is guided by each texel's variance (Schied et al. 2017), and crosses no chart's edge and no wall.

use crate::grid::{AROUND, Grid, Texel};
use rayon::prelude::*;
use tandem_kernels::math::{Rgb, Vec3, luminance};

/// Between the taps of each pass, in texels.
const STEPS: [i32; 4] = [1, 2, 4, 8];
/// In each pass, texels that differ by so many deviations count for 1/e: for scattered light, and for direct light.
pub const TOLERANCES: [[f32; 4]; 2] = [[6.0, 4.0, 2.5, 1.2], [2.0, 1.5, 1.0, 0.5]];
/// The power of the cosine between normals.
const SHARPNESS: i32 = 12;

#[derive(Clone, Copy, Default)]
pub struct Signal {
    pub light: Rgb,
    /// Of its luminance.
    pub variance: f32,
}

/// The neighbours so many texels away, and their weights beside 1 for the texel itself.
fn taps<'a>(grid: &'a Grid, texel: &'a Texel, step: i32) -> impl Iterator<Item = (usize, f32)> + 'a {
    AROUND.into_iter().filter_map(move |[x, y]| {
        let number = grid.reach(texel, [x * step, y * step])?;
        let facing = grid.texels[number].anchor.normal.dot(&texel.anchor.normal).max(0.0).powi(SHARPNESS);
        Some((number, facing * if x * y == 0 { 0.5 } else { 0.25 }))
    })
}

fn blur<T>(grid: &Grid, step: i32, value: impl Fn(usize) -> T + Sync) -> Vec<T>
where
    T: Send + std::ops::Add<Output = T> + std::ops::Mul<f32, Output = T>,
{
    let mean = |(own, texel)| {
        let add = |(sum, total): (T, f32), (number, weight)| (sum + value(number) * weight, total + weight);
        let (sum, total) = taps(grid, texel, step).fold((value(own), 1.0), add);
        sum * total.recip()
    };
    grid.texels.par_iter().enumerate().map(mean).collect()
}

pub fn denoise(grid: &Grid, mut signals: Vec<Signal>, tolerances: [f32; 4]) -> Vec<Signal> {
    for (step, tolerance) in STEPS.into_iter().zip(tolerances) {
        // One texel's own variance is too noisy to go by.
        let variances = blur(grid, 1, |number| signals[number].variance);
        let filter = |(own, texel): (usize, &Texel)| {
            let (mut sum, mut total) = (signals[own], 1.0);
            for (number, weight) in taps(grid, texel, step) {
                // The weights are the same both ways, so that light is only moved.
                let deviation = (variances[own] + variances[number]).sqrt().max(f32::MIN_POSITIVE);
                let gap = luminance(signals[number].light - signals[own].light) / (tolerance * deviation);
                let weight = weight * (-gap * gap).exp();
                sum.light += signals[number].light * weight;
                (sum.variance, total) = (sum.variance + signals[number].variance * weight * weight, total + weight);
            }
            Signal { light: sum.light / total, variance: sum.variance / (total * total) }
        };
        signals = grid.texels.par_iter().enumerate().map(filter).collect();
    }
    signals
}

/// The mean directions, from each texel's sum of them by luminance, and its luminance.
pub fn directions(grid: &Grid, mut sums: Vec<nalgebra::Vector4<f32>>, smooths: bool) -> Vec<Vec3> {
    for &step in &STEPS[..if smooths { 2 } else { 0 }] {
        sums = blur(grid, step, |number| sums[number]);
    }
    let mean = |(sum, texel): (&nalgebra::Vector4<f32>, &Texel)| {
        if sum.w > 0.0 { (sum.xyz() / sum.w).cap_magnitude(1.0) } else { texel.anchor.normal * (2.0 / 3.0) }
    };
    sums.iter().zip(&grid.texels).map(mean).collect()
}
