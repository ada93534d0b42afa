//! Fits one cell's distribution over the random numbers of light sampling. It is stored as CDFs, whose inverse keeps those
//! numbers stratified.

use super::histogram::{BINS, BinSums, BinnedSample, Histogram, SIDE};
use std::array::from_fn;

/// Candidates for the share of this distribution in a mixture with the uniform one.
const GUIDED_FRACTIONS: [f32; 4] = [0.0, 0.5, 0.7, 0.85];
/// A smaller gain would not repay the lookups.
const MIN_GAIN: f32 = 0.2;
const BIN_SIZES: [f32; BINS] = [1.0 / BINS as f32; BINS];

fn neighbour(bin: usize, dx: isize, dy: isize) -> usize {
    let moved = |index: usize, step: isize| index.saturating_add_signed(step).min(SIDE - 1);
    moved(bin / SIDE, dy) * SIDE + moved(bin % SIDE, dx)
}

/// The start of each bin, in 256ths. Every bin gets at least one.
fn quantised_cdf(weights: [f32; SIDE]) -> [u8; SIDE] {
    let total: f32 = weights.iter().sum();
    from_fn(|bin| (weights[..bin].iter().sum::<f32>() / total * (256 - SIDE) as f32).round() as u8 + bin as u8)
}

/// Returns the learnt share of the mixture, and its CDFs: the marginal one, and then the conditional ones.
pub fn fit_distribution(sums: &BinSums, samples: &[BinnedSample]) -> (f32, [[u8; SIDE]; 1 + SIDE]) {
    let histogram = Histogram::of(sums, &BIN_SIZES, neighbour);
    let fraction = histogram.best_fraction(samples, GUIDED_FRACTIONS, MIN_GAIN);
    let probability = |bin: usize| fraction * histogram.probability(bin) + (1.0 - fraction) * BIN_SIZES[bin];
    let rows: [[f32; SIDE]; SIDE] = from_fn(|row| from_fn(|column| probability(row * SIDE + column)));
    let marginal = rows.map(|row| row.iter().sum());
    (fraction, from_fn(|index| quantised_cdf(if index == 0 { marginal } else { rows[index - 1] })))
}
