//! An à-trous filter that is guided by each texel's variance (Schied et al. 2017), and crosses no chart's edge and no wall.

use crate::grid::{NEIGHBOUR_OFFSETS, Texel, TexelGrid};
use rayon::prelude::*;
use tandem_kernels::math::{Rgb, Vec3, luminance};

/// Between the taps of each pass, in texels.
const STEPS: [i32; 4] = [1, 2, 4, 8];
/// In each pass, texels that differ by so many deviations count for 1/e: for scattered light, and for direct light.
pub const TOLERANCES: [[f32; 4]; 2] = [[6.0, 4.0, 2.5, 1.2], [2.0, 1.5, 1.0, 0.5]];
/// The power of the cosine between normals.
const NORMAL_EXPONENT: i32 = 12;

#[derive(Clone, Copy, Default)]
pub struct Signal {
    pub light: Rgb,
    /// Of its luminance.
    pub variance: f32,
}

/// The neighbours so many texels away, and their weights beside 1 for the texel itself.
fn taps<'a>(grid: &'a TexelGrid, texel: &'a Texel, step: i32) -> impl Iterator<Item = (usize, f32)> + 'a {
    NEIGHBOUR_OFFSETS.into_iter().filter_map(move |[x, y]| {
        let index = grid.connected_neighbour(texel, [x * step, y * step])?;
        let normal_weight = grid.texels[index].anchor.normal.dot(&texel.anchor.normal).max(0.0).powi(NORMAL_EXPONENT);
        Some((index, normal_weight * if x * y == 0 { 0.5 } else { 0.25 }))
    })
}

fn blur<T>(grid: &TexelGrid, step: i32, value: impl Fn(usize) -> T + Sync) -> Vec<T>
where
    T: Send + std::ops::Add<Output = T> + std::ops::Mul<f32, Output = T>,
{
    let mean = |(centre, texel)| {
        let add = |(sum, total): (T, f32), (index, weight)| (sum + value(index) * weight, total + weight);
        let (sum, total) = taps(grid, texel, step).fold((value(centre), 1.0), add);
        sum * total.recip()
    };
    grid.texels.par_iter().enumerate().map(mean).collect()
}

pub fn denoise(grid: &TexelGrid, mut signals: Vec<Signal>, tolerances: [f32; 4]) -> Vec<Signal> {
    for (step, tolerance) in STEPS.into_iter().zip(tolerances) {
        // One texel's own variance is too noisy to go by.
        let variances = blur(grid, 1, |index| signals[index].variance);
        let filter = |(centre, texel): (usize, &Texel)| {
            let (mut sum, mut total) = (signals[centre], 1.0);
            for (index, weight) in taps(grid, texel, step) {
                // The weights are the same both ways, so that light is only moved.
                let deviation = (variances[centre] + variances[index]).sqrt().max(f32::MIN_POSITIVE);
                let distance = luminance(signals[index].light - signals[centre].light) / (tolerance * deviation);
                let weight = weight * (-distance * distance).exp();
                sum.light += signals[index].light * weight;
                (sum.variance, total) = (sum.variance + signals[index].variance * weight * weight, total + weight);
            }
            Signal { light: sum.light / total, variance: sum.variance / (total * total) }
        };
        signals = grid.texels.par_iter().enumerate().map(filter).collect();
    }
    signals
}

/// The mean directions, from each texel's sum of them by luminance, and its luminance.
pub fn resolve_directions(grid: &TexelGrid, mut sums: Vec<nalgebra::Vector4<f32>>, is_filtered: bool) -> Vec<Vec3> {
    for &step in &STEPS[..if is_filtered { 2 } else { 0 }] {
        sums = blur(grid, step, |index| sums[index]);
    }
    let mean = |(sum, texel): (&nalgebra::Vector4<f32>, &Texel)| {
        if sum.w > 0.0 { (sum.xyz() / sum.w).cap_magnitude(1.0) } else { texel.anchor.normal * (2.0 / 3.0) }
    };
    sums.iter().zip(&grid.texels).map(mean).collect()
}
