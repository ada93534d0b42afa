//! The distribution over a cell's bins that minimises the second moment of its samples.

use std::array::from_fn;
use tandem_kernels::guiding;

pub const SIDE: usize = guiding::BINS_PER_SIDE as usize;
pub const BINS: usize = guiding::BINS as usize;
/// Weight of an adjacent bin in the blur kernel.
const BLUR_WEIGHT: f32 = 0.2;

/// A scattered ray or a shadow ray that found light.
#[derive(Clone, Copy)]
pub struct BinnedSample {
    pub bin: u8,
    /// Sampled with pdf `p`, it adds `second_moment / p` to the image's second moment.
    pub second_moment: f32,
    /// Its pdf without guiding.
    pub unguided_pdf: f32,
}

impl BinnedSample {
    /// The part of its second moment that guiding should aim at. A narrow lobe is best left to the BSDF.
    fn guided_moment(&self) -> f32 {
        self.second_moment / self.unguided_pdf.max(1.0)
    }
}

/// For each bin, the sum of the guided moments of all its samples so far.
#[derive(Clone)]
pub struct BinSums([f32; BINS]);

impl Default for BinSums {
    fn default() -> Self {
        Self([0.0; BINS])
    }
}

impl BinSums {
    pub fn add(&mut self, samples: &[BinnedSample]) {
        for sample in samples {
            self.0[usize::from(sample.bin)] += sample.guided_moment();
        }
    }
}

pub struct Histogram<'a> {
    /// The size of each bin, in the measure of the pdfs.
    sizes: &'a [f32; BINS],
    mean_squares: [f32; BINS],
    /// Unnormalised probabilities, and their sum.
    weights: [f32; BINS],
    total: f32,
}

/// Unnormalised pdf `mean_square^(5/8)`. The optimum is `sqrt(mean_square)`; this is a little sharper, since mixing
/// with unguided sampling flattens it.
fn target_pdf(mean_square: f32) -> f32 {
    let root = mean_square.max(0.0).sqrt();
    root * root.sqrt().sqrt()
}

impl<'a> Histogram<'a> {
    /// `neighbour` gives the bin that is some columns and rows away from another.
    pub fn of(sums: &BinSums, sizes: &'a [f32; BINS], neighbour: fn(usize, isize, isize) -> usize) -> Self {
        let sums: [f32; BINS] = from_fn(|bin| sums.0[bin] / sizes[bin]);
        let mean_squares: [f32; BINS] = from_fn(|bin| {
            let taps = [(-1, BLUR_WEIGHT), (0, 1.0), (1, BLUR_WEIGHT)];
            let row =
                |(dy, weight)| weight * taps.map(|(dx, tap)| tap * sums[neighbour(bin, dx, dy)]).iter().sum::<f32>();
            taps.map(row).iter().sum()
        });
        let weights: [f32; BINS] = from_fn(|bin| target_pdf(mean_squares[bin]) * sizes[bin]);
        Self { sizes, mean_squares, weights, total: weights.iter().sum() }
    }

    /// It is 0 for every bin if there were no samples.
    pub fn probability(&self, bin: usize) -> f32 {
        if self.total.is_normal() { self.weights[bin] / self.total } else { 0.0 }
    }

    /// The best of the `candidates` for its share in a mixture with unguided sampling. Each sample, which must be
    /// among the sums, is scored against a
    /// distribution fitted without it (leave-one-out cross-validation). Otherwise the largest would always win.
    /// The first candidate wins unless another lowers the second moment by the fraction `min_gain`.
    pub fn best_fraction<const N: usize>(&self, samples: &[BinnedSample], candidates: [f32; N], min_gain: f32) -> f32 {
        let mut losses = [0.0; N];
        for sample in samples {
            let bin = usize::from(sample.bin);
            let held_out = target_pdf(self.mean_squares[bin] - sample.guided_moment() / self.sizes[bin]);
            let total = self.total - self.weights[bin] + held_out * self.sizes[bin];
            let guided_pdf = held_out / total.max(f32::MIN_POSITIVE);
            for (loss, fraction) in losses.iter_mut().zip(candidates) {
                *loss += sample.second_moment / (sample.unguided_pdf + fraction * (guided_pdf - sample.unguided_pdf));
            }
        }
        losses[0] *= 1.0 - min_gain;
        candidates[(0..N).fold(0, |best, index| if losses[index] < losses[best] { index } else { best })]
    }
}
