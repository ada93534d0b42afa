//! Frame time statistics, over the frames in which the view or the scene moved.

use serde_json::{Value, json};
use std::time::Duration;
use tandem_renderer::DisplayImage;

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

impl Timings {
    pub fn record(&mut self, interval: Duration, image: &DisplayImage) {
        self.0.push(Timing { interval, size: image.size, samples: image.samples, survival: image.survival });
    }

    fn percentile<T: PartialOrd + Default>(&self, percent: usize, value: impl Fn(&Timing) -> T) -> T {
        let mut values: Vec<_> = self.0.iter().map(value).collect();
        values.sort_by(|a, b| a.partial_cmp(b).unwrap_or(std::cmp::Ordering::Equal));
        values.into_iter().nth((percent * self.0.len()).div_ceil(100).saturating_sub(1)).unwrap_or_default()
    }

    pub fn to_json(&self, budget: Option<Duration>) -> Value {
        let milliseconds = |percent| 1e3 * self.percentile(percent, |frame| frame.interval).as_secs_f64();
        let on_time = |budget: Duration| {
            self.0.iter().filter(|frame| frame.interval <= budget.mul_f64(LATE_FACTOR)).count() as f64
                / self.0.len() as f64
        };
        json!({
            "frames": self.0.len(),
            "frame_ms": {"p50": milliseconds(50), "p95": milliseconds(95), "p99": milliseconds(99), "max": milliseconds(100)},
            "on_time": budget.map(on_time),
            "size": self.percentile(50, |frame| frame.size),
            "spp": self.percentile(50, |frame| frame.samples),
            "survival": (1e3 * f64::from(self.percentile(50, |frame| frame.survival))).round() / 1e3,
        })
    }
}
