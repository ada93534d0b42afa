//! Frame time statistics, over the frames in which the view or the scene moved.

use super::DisplayImage;
use std::time::Duration;

/// A frame is late if it takes longer than this multiple of the budget.
const LATE_FACTOR: f64 = 1.2;

#[derive(Default)]
pub struct Timings(Vec<Timing>);

struct Timing {
    /// The time since the previous frame was shown.
    interval: Duration,
    size: [u32; 2],
    samples: u32,
    /// The fraction of paths that continued past their first hit.
    survival: f32,
}

/// Percentiles of the recorded frames. All are zero if there are none.
pub struct TimingsSummary {
    pub frames: usize,
    pub median_interval: Duration,
    pub p95_interval: Duration,
    pub p99_interval: Duration,
    pub max_interval: Duration,
    /// The fraction of frames that were not late, if there was a budget.
    pub on_time: Option<f64>,
    pub median_size: [u32; 2],
    pub median_samples: u32,
    pub median_survival: f32,
}

impl Timings {
    pub fn record(&mut self, interval: Duration, image: &DisplayImage) {
        self.0.push(Timing { interval, size: image.size, samples: image.samples, survival: image.survival });
    }

    fn percentile<T: PartialOrd + Default>(&self, percent: usize, value: impl Fn(&Timing) -> T) -> T {
        let mut values: Vec<_> = self.0.iter().map(value).collect();
        values.sort_by(|a, b| a.partial_cmp(b).unwrap_or(std::cmp::Ordering::Equal));
        values.into_iter().nth((percent * self.0.len()).div_ceil(100).saturating_sub(1)).unwrap_or_default()
    }

    pub fn summary(&self, budget: Option<Duration>) -> TimingsSummary {
        let interval = |percent| self.percentile(percent, |frame| frame.interval);
        let on_time = |budget: Duration| {
            let count = self.0.iter().filter(|frame| frame.interval <= budget.mul_f64(LATE_FACTOR)).count();
            count as f64 / self.0.len() as f64
        };
        TimingsSummary {
            frames: self.0.len(),
            median_interval: interval(50),
            p95_interval: interval(95),
            p99_interval: interval(99),
            max_interval: interval(100),
            on_time: budget.map(on_time),
            median_size: self.percentile(50, |frame| frame.size),
            median_samples: self.percentile(50, |frame| frame.samples),
            median_survival: self.percentile(50, |frame| frame.survival),
        }
    }
}
