//! Load balancing: divides each frame's tiles among the tracers, using only their times on earlier frames.

use std::time::Duration;

/// A tracer too slow to help is probed again after this many idle frames.
const PROBE_INTERVAL: u32 = 16;
/// Max safety margin for a tracer finishing late, as a fraction of its time.
const MAX_MARGIN: f64 = 0.25;
/// The factor by which a margin shrinks each frame.
const MARGIN_DECAY: f64 = 0.9;
/// Assumed relative deviation of one tile's cost from its neighbours'.
const TILE_COST_DEVIATION: f64 = 0.7;

/// A tracer's work for one frame.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Assignment {
    Tiles(u32),
    /// One tile that is rendered only to time the tracer. The frame does not wait for it.
    Probe,
}

/// The load balancer. It estimates each tracer's rate, and assigns tiles so that all finish together.
pub struct Splitter {
    tracers: Vec<RateEstimate>,
}

#[derive(Clone, Copy, Default)]
struct RateEstimate {
    /// Throughput, in `tiles * samples` per second.
    rate: Option<f64>,
    /// Step size of the rate's update, `rate *= (measured / rate)^gain`.
    gain: f64,
    /// `ln(measured / predicted)` for the last job.
    log_error: f64,
    /// How late the tracer may finish, as a fraction of its time, estimated from recent errors.
    margin: f64,
    idle_frames: u32,
    /// In seconds.
    latency: f64,
    is_unavailable: bool,
}

impl Splitter {
    /// The first tracer should be the one most likely to be fastest: it renders most of the first frame that it can.
    pub fn new(tracers: usize) -> Self {
        Self { tracers: vec![RateEstimate::default(); tracers] }
    }

    /// Removes a tracer. The indices after it shift down by one.
    pub fn remove(&mut self, tracer: usize) {
        self.tracers.remove(tracer);
    }

    /// Discards a tracer's estimate.
    pub fn reset(&mut self, tracer: usize) {
        self.tracers[tracer] = RateEstimate::default();
    }

    /// Sets the latency that is added to each of a tracer's jobs, or `None` while it is unavailable. At least one
    /// tracer must be available.
    pub fn set_latency(&mut self, tracer: usize, latency: Option<Duration>) {
        let estimate = &mut self.tracers[tracer];
        estimate.latency = latency.unwrap_or_default().as_secs_f64();
        estimate.is_unavailable = latency.is_none();
    }

    fn total_rate(&self) -> f64 {
        self.tracers.iter().filter(|tracer| !tracer.is_unavailable).filter_map(|tracer| tracer.rate).sum()
    }

    /// Time for all tracers together to do `work`, in `tiles * samples`, ignoring latency.
    pub fn min_time(&self, work: f64) -> Option<Duration> {
        Duration::try_from_secs_f64(work / self.total_rate()).ok()
    }

    /// A tracer's rate, and its fraction of the total rate.
    pub fn rate_and_fraction(&self, tracer: usize) -> Option<(f64, f64)> {
        self.tracers[tracer].rate.map(|rate| (rate, rate / self.total_rate()))
    }

    /// Each tracer's mean rate over a frame of `work`, after latency: `rate * (1 - latency / frame_time)`. It is 0 for
    /// a tracer that is unavailable or has no rate yet.
    fn effective_rates(&self, work: f64) -> Vec<f64> {
        let rate_of = |tracer: &RateEstimate| if tracer.is_unavailable { 0.0 } else { tracer.rate.unwrap_or(0.0) };
        let mut by_latency = Vec::from_iter(self.tracers.iter().filter(|tracer| rate_of(tracer) > 0.0));
        by_latency.sort_by(|a, b| a.latency.total_cmp(&b.latency));
        let mut time = f64::INFINITY;
        let mut total = 0.0;
        let mut lost_work = 0.0;
        for tracer in by_latency {
            if tracer.latency < time {
                total += rate_of(tracer);
                lost_work += rate_of(tracer) * tracer.latency;
                time = (work + lost_work) / total;
            }
        }
        self.tracers.iter().map(|tracer| rate_of(tracer) * (1.0 - tracer.latency / time).max(1e-9)).collect()
    }

    /// Assigns tiles so that all tracers finish together.
    ///
    /// A tracer with no rate yet gets one tile. A load too small to saturate a tracer underestimates its rate, so its load
    /// grows from below and never delays a frame. The first tracer, if it is local, starts with nearly all tiles instead.
    pub fn plan(&mut self, tiles: u32, samples: u32) -> Vec<Assignment> {
        let mut rates = self.effective_rates(f64::from(tiles) * f64::from(samples));
        let first = &self.tracers[0];
        // A GPU that has been compiling its kernels would need several frames to take over from below.
        if first.rate.is_none() && !first.is_unavailable && first.latency == 0.0 {
            rates.fill(0.0);
        }
        if rates.iter().all(|&rate| rate == 0.0) {
            rates[self.tracers.iter().position(|tracer| !tracer.is_unavailable).unwrap_or(0)] = 1.0;
        }
        let fastest = rates.iter().copied().fold(0.0, f64::max);
        let total = rates.iter().sum::<f64>();
        let mut counts = vec![0; rates.len()];
        let mut remaining = tiles;
        for ((count, rate), tracer) in counts.iter_mut().zip(&mut rates).zip(&self.tracers) {
            *count = u32::from(*rate == 0.0 && remaining > 1 && !tracer.is_unavailable);
            if *rate < fastest {
                // Even if this tracer is late, it must finish before the fastest one would have alone.
                let cost_deviation = TILE_COST_DEVIATION / (f64::from(tiles) * *rate / total).sqrt();
                *rate *= (total / fastest / (1.0 + tracer.margin.max(cost_deviation).min(MAX_MARGIN))).min(1.0);
            }
            remaining -= *count;
        }
        apportion(remaining, &rates, &mut counts);
        let assign = |(tracer, count): (&mut RateEstimate, u32)| {
            tracer.idle_frames = if count == 0 { (tracer.idle_frames + 1) % PROBE_INTERVAL } else { 0 };
            if count == 0 && tracer.idle_frames == 0 && !tracer.is_unavailable {
                Assignment::Probe
            } else {
                Assignment::Tiles(count)
            }
        };
        self.tracers.iter_mut().zip(counts).map(assign).collect()
    }

    /// Updates a tracer's rate from a job's measured time.
    pub fn record(&mut self, tracer: usize, tiles: u32, samples: u32, time: Duration) {
        let measured = f64::from(tiles) * f64::from(samples) / time.as_secs_f64().max(1e-9);
        let estimate = &mut self.tracers[tracer];
        let Some(rate) = estimate.rate else {
            estimate.rate = Some(measured);
            estimate.gain = 1.0;
            estimate.margin = MAX_MARGIN;
            return;
        };
        // Tiles differ in cost, so moving a border changes the measured rates, and full steps could oscillate for ever.
        // Alternating errors reduce the gain; persistent or sudden ones raise it. A tracer that is always later than
        // planned has overhead besides its tiles, so its gain may exceed 1 to cut it back faster.
        let log_error = (measured / rate).ln();
        estimate.gain = if log_error.abs() > 0.3 + 3.0 * estimate.log_error.abs() {
            1.0
        } else if log_error * estimate.log_error < 0.0 {
            (estimate.gain.min(1.0) * 0.5).max(0.05)
        } else {
            (estimate.gain * 1.25).min(if log_error < 0.0 { 3.0 } else { 1.0 })
        };
        estimate.margin = (4.0 * log_error.abs()).max(MARGIN_DECAY * estimate.margin).min(MAX_MARGIN);
        estimate.rate = Some(rate * (estimate.gain * log_error).exp());
        estimate.log_error = log_error;
    }
}

/// Distributes `tiles` among the tracers that have a rate, adding to `counts`, so as to minimise the latest finish
/// time.
fn apportion(tiles: u32, rates: &[f64], counts: &mut [u32]) {
    let total = rates.iter().sum::<f64>();
    let mut remaining = tiles;
    for (count, rate) in counts.iter_mut().zip(rates) {
        let quota = ((f64::from(tiles) * rate / total) as u32).min(remaining);
        *count += quota;
        remaining -= quota;
    }
    for _ in 0..remaining {
        let finish_time = |index: usize| f64::from(counts[index] + 1) / rates[index];
        let soonest = (0..rates.len()).min_by(|&a, &b| finish_time(a).total_cmp(&finish_time(b)));
        counts[soonest.expect("there is a tracer")] += 1;
    }
}
