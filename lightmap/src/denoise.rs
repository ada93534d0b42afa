//! The built-in denoiser: a variance-guided à-trous filter (Schied et al. 2017), over any set of samples that have
//! neighbours.

use crate::grid::Texel;
use nalgebra::Vector4;
use rayon::prelude::*;
use tandem_kernels::math::{Rgb, Vec3, luminance};

/// Luminance edge-stopping `sigma` per iteration, for scattered and for direct light. Taps that differ by this many
/// standard deviations get weight `1/e`. The tap spacing doubles with each iteration.
pub const TOLERANCES: [&[f32]; 2] = [&[5.0, 3.5, 2.5, 1.8, 1.2], &[2.0, 1.5, 1.0, 0.7, 0.5]];

#[derive(Clone, Copy, Default)]
pub struct Signal {
    pub light: Rgb,
    /// Variance of the mean luminance.
    pub variance: f32,
}

#[derive(Clone, Copy)]
pub struct Tap {
    pub index: usize,
    /// Relative to 1 for the centre.
    pub weight: f32,
}

/// The taps of a 3×3 kernel, in pairs that lie opposite each other.
pub type Taps = [[Option<Tap>; 2]; 4];

pub trait Neighbourhood: Sync + Sized {
    fn taps(&self, centre: usize) -> Taps;

    /// The same with taps twice as far apart.
    fn doubled(&self) -> Self;
}

pub fn blur<T>(neighbourhood: &impl Neighbourhood, values: &[T]) -> Vec<T>
where
    T: Copy + Send + Sync + std::ops::Add<Output = T> + std::ops::Mul<f32, Output = T>,
{
    let mean = |centre: usize| {
        let mut sum = values[centre];
        let mut total = 1.0;
        for Tap { index, weight } in neighbourhood.taps(centre).into_iter().flatten().flatten() {
            sum = sum + values[index] * weight;
            total += weight;
        }
        sum * total.recip()
    };
    (0..values.len()).into_par_iter().map(mean).collect()
}

/// `adjacent` has the taps that are one step away.
pub fn denoise<N: Neighbourhood>(adjacent: &N, mut signals: Vec<Signal>, tolerances: &[f32]) -> Vec<Signal> {
    let mut wider: Option<N> = None;
    for (iteration, &tolerance) in tolerances.iter().enumerate() {
        if iteration > 0 {
            wider = Some(wider.as_ref().unwrap_or(adjacent).doubled());
        }
        // A single sample's variance estimate is too noisy, so prefilter it.
        let variances = blur(adjacent, &Vec::from_iter(signals.iter().map(|signal| signal.variance)));
        let neighbourhood = wider.as_ref().unwrap_or(adjacent);
        let filter = |centre| filter_sample(centre, neighbourhood.taps(centre), &signals, &variances, tolerance);
        signals = (0..signals.len()).into_par_iter().map(filter).collect();
    }
    signals
}

fn filter_sample(centre: usize, taps: Taps, signals: &[Signal], variances: &[f32], tolerance: f32) -> Signal {
    let edge_weight = |difference: f32, variance: f32| {
        let distance = difference / (tolerance * variance.sqrt().max(f32::MIN_POSITIVE));
        (-distance * distance).exp()
    };
    let difference = |tap: Tap| luminance(signals[tap.index].light - signals[centre].light);
    let mut sum = signals[centre];
    let mut total = 1.0;
    for pair in taps {
        // The mean of opposite taps is unbiased on a gradient. Judging them one at a time would stop the filter there,
        // and leave terraces.
        let pair_weight = match pair {
            [Some(a), Some(b)] => {
                let variance = variances[centre] + 0.25 * (variances[a.index] + variances[b.index]);
                a.weight.min(b.weight) * edge_weight(0.5 * (difference(a) + difference(b)), variance)
            }
            _ => 0.0,
        };
        for tap in pair.into_iter().flatten() {
            let own_weight = tap.weight * edge_weight(difference(tap), variances[centre] + variances[tap.index]);
            let weight = own_weight.max(pair_weight);
            sum.light += signals[tap.index].light * weight;
            sum.variance += signals[tap.index].variance * weight * weight;
            total += weight;
        }
    }
    Signal { light: sum.light / total, variance: sum.variance / (total * total) }
}

/// Mean light directions. Each of `sums` has the luminance-weighted direction in `xyz` and the luminance in `w`.
pub fn resolve_directions(
    links: &impl Neighbourhood,
    texels: &[Texel],
    mut sums: Vec<Vector4<f32>>,
    is_filtered: bool,
) -> Vec<Vec3> {
    if is_filtered {
        sums = blur(&links.doubled(), &blur(links, &sums));
    }
    let mean = |(sum, texel): (&Vector4<f32>, &Texel)| {
        if sum.w > 0.0 { (sum.xyz() / sum.w).cap_magnitude(1.0) } else { texel.anchor.normal * (2.0 / 3.0) }
    };
    sums.iter().zip(texels).map(mean).collect()
}
