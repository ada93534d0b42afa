//! The shutter times of motion blur.

use tandem_kernels::frame::PixelSubset;

/// The shutter interval is divided into time slices, each of which needs its own snapshot. Slices get more than one
/// sample only when there can still be at least this many.
const TARGET_SLICES: u32 = 256;
const MAX_SAMPLES_PER_SLICE: u32 = 64;
/// With fewer times than this, a moving object would show as separate copies. So each sample's pixels are then divided
/// into subsets, which are traced at different times.
const MIN_TIMES: u32 = 48;
const MAX_SUBSETS: u32 = 16;
/// A render that may stop early has this many subsets, for as many of its first samples.
const EARLY_SUBSETS: u32 = 8;

/// Assigns each sample a time in the shutter interval, stratified into equal time slices.
pub struct Shutter {
    /// How long the shutter is open, in seconds.
    pub duration: f64,
    slice_count: u64,
    samples_per_slice: u32,
    /// The step between successive slices: coprime to `slice_count` and near `slice_count / φ`, so that a render that
    /// stops early still covers the interval evenly.
    stride: u64,
    may_stop_early: bool,
}

impl Shutter {
    /// Set `may_stop_early` if the render is likely to end before it reaches `samples`.
    pub fn new(duration: f64, samples: u32, may_stop_early: bool) -> Self {
        let samples_per_slice = match duration {
            0.0 => u32::MAX,
            _ if may_stop_early => 1,
            _ => (samples / TARGET_SLICES).clamp(1, MAX_SAMPLES_PER_SLICE),
        };
        let slice_count = u64::from(samples.div_ceil(samples_per_slice));
        let is_coprime = |&stride: &u64| {
            let (mut a, mut b) = (stride, slice_count);
            while b > 0 {
                (a, b) = (b, a % b);
            }
            a == 1
        };
        let golden = (slice_count as f64 / std::f64::consts::GOLDEN_RATIO).round() as u64;
        Self {
            duration,
            slice_count,
            samples_per_slice,
            stride: (golden..=slice_count).find(is_coprime).unwrap_or(1),
            may_stop_early,
        }
    }

    /// The sets of pixels that a sample is traced for, one after another.
    pub fn subsets(&self, sample: u32) -> impl Iterator<Item = PixelSubset> + use<> {
        let count = if self.duration == 0.0 {
            1
        } else if self.may_stop_early {
            if sample < EARLY_SUBSETS { EARLY_SUBSETS } else { 1 }
        } else {
            u64::from(MIN_TIMES).div_ceil(self.slice_count).min(MAX_SUBSETS.into()) as u32
        };
        (0..count).map(move |index| PixelSubset { index, count })
    }

    /// Whether any sample has more than one subset.
    pub fn has_subsets(&self) -> bool {
        self.subsets(0).count() > 1
    }

    /// Returns the time after the shutter opens at which a subset of the pixels gets a sample.
    pub fn time_of(&self, sample: u32, PixelSubset { index, count }: PixelSubset) -> f64 {
        let offset = (f64::from(index) + 0.5) / f64::from(count) - 0.5;
        // The subsets fill the gap between slices. Without knowing how many there will be, they must span the interval.
        let span = if self.may_stop_early { self.duration } else { self.duration / self.slice_count as f64 };
        let time = self.time_of_slice(sample) + offset * span;
        if count > 1 { time.rem_euclid(self.duration) } else { time }
    }

    /// The time of a sample's first subset.
    pub fn first_time_of(&self, sample: u32) -> f64 {
        self.time_of(sample, self.subsets(sample).next().unwrap_or(PixelSubset::ALL))
    }

    /// The middle of a sample's slice.
    pub fn time_of_slice(&self, sample: u32) -> f64 {
        let slice = u64::from(sample / self.samples_per_slice) * self.stride % self.slice_count;
        self.duration * (slice as f64 + 0.5) / self.slice_count as f64
    }

    /// Returns the number of samples left in this sample's slice, including itself.
    pub fn samples_left_in_slice(&self, sample: u32) -> u32 {
        self.samples_per_slice - sample % self.samples_per_slice
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_shutter_takes_one_slice_from_each_stratum() {
        for samples in (1..300).chain([1000, 4096]) {
            let shutter = Shutter::new(2.0, samples, false);
            let mut times = Vec::new();
            for sample in 0..samples {
                times.extend(shutter.subsets(sample).map(|subset| shutter.time_of(sample, subset)));
            }
            assert!(times.len() >= MAX_SUBSETS as usize);
            times.dedup();
            times.sort_by(f64::total_cmp);
            assert!(
                (0..)
                    .zip(&times)
                    .all(|(index, time)| (time * times.len() as f64 / 2.0 - f64::from(index) - 0.5).abs() < 1e-9)
            );
        }
    }
}
