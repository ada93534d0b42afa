//! The shutter times of motion blur.

/// The shutter interval is divided into time slices, each of which needs its own snapshot. Slices get more than one
/// sample only when there can still be at least this many.
const TARGET_SLICES: u32 = 256;
const MAX_SAMPLES_PER_SLICE: u32 = 64;

/// Assigns each sample a time in the shutter interval, stratified into equal time slices.
pub struct Shutter {
    /// How long the shutter is open, in seconds.
    pub duration: f64,
    slice_count: u64,
    samples_per_slice: u32,
    /// The step between successive slices: coprime to `slice_count` and near `slice_count / φ`, so that a render that
    /// stops early still covers the interval evenly.
    stride: u64,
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
        Self { duration, slice_count, samples_per_slice, stride: (golden..=slice_count).find(is_coprime).unwrap_or(1) }
    }

    /// Returns a sample's time after the shutter opens.
    pub fn time_of(&self, sample: u32) -> f64 {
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
            times.extend((0..samples).map(|sample| shutter.time_of(sample)));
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
