//! Variance-guided à-trous filter on texels (Schied et al. 2017). It crosses neither chart borders nor walls.

use crate::grid::{Texel, TexelGrid};
use crate::raster::NEIGHBOUR_OFFSETS;
use rayon::prelude::*;
use tandem_kernels::math::{Rgb, Vec3, luminance};

/// Tap spacing of each iteration, in texels.
const STEPS: [i32; 4] = [1, 2, 4, 8];
/// Luminance edge-stopping `sigma` per iteration, for scattered and for direct light. Texels that differ by this many
/// standard deviations get weight `1/e`.
pub const TOLERANCES: [[f32; 4]; 2] = [[6.0, 4.0, 2.5, 1.2], [2.0, 1.5, 1.0, 0.5]];
/// Normal edge-stopping weight: `dot(n1, n2)^NORMAL_EXPONENT`.
const NORMAL_EXPONENT: i32 = 12;

#[derive(Clone, Copy, Default)]
pub struct Signal {
    pub light: Rgb,
    /// Variance of the mean luminance.
    pub variance: f32,
}

/// The reachable neighbours `step` texels away, with weights relative to 1 for the centre.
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
        // A single texel's variance estimate is too noisy, so prefilter it.
        let variances = blur(grid, 1, |index| signals[index].variance);
        let filter = |(centre, texel): (usize, &Texel)| {
            let mut sum = signals[centre];
            let mut total = 1.0;
            for (index, weight) in taps(grid, texel, step) {
                // The weights are symmetric, so that the filter moves energy instead of losing it.
                let deviation = (variances[centre] + variances[index]).sqrt().max(f32::MIN_POSITIVE);
                let distance = luminance(signals[index].light - signals[centre].light) / (tolerance * deviation);
                let weight = weight * (-distance * distance).exp();
                sum.light += signals[index].light * weight;
                sum.variance += signals[index].variance * weight * weight;
                total += weight;
            }
            Signal { light: sum.light / total, variance: sum.variance / (total * total) }
        };
        signals = grid.texels.par_iter().enumerate().map(filter).collect();
    }
    signals
}

/// Mean light directions. Each of `sums` has the luminance-weighted direction in `xyz` and the luminance in `w`.
pub fn resolve_directions(grid: &TexelGrid, mut sums: Vec<nalgebra::Vector4<f32>>, is_filtered: bool) -> Vec<Vec3> {
    for &step in &STEPS[..if is_filtered { 2 } else { 0 }] {
        sums = blur(grid, step, |index| sums[index]);
    }
    let mean = |(sum, texel): (&nalgebra::Vector4<f32>, &Texel)| {
        if sum.w > 0.0 { (sum.xyz() / sum.w).cap_magnitude(1.0) } else { texel.anchor.normal * (2.0 / 3.0) }
    };
    sums.iter().zip(&grid.texels).map(mean).collect()
}
