//! Shares each frame's tiles among the tracers, from nothing but their times on earlier frames.

use std::time::Duration;

/// A tracer too slow to help is probed after it has sat out this many frames.
const IDLE_FRAMES: u32 = 16;
/// The most by which a tracer is taken to be late, as a share of its time, and how much of that a frame later.
const MOST_DOUBT: f64 = 0.25;
const LASTING_DOUBT: f64 = 0.9;
/// By how much a tile's cost may differ from its neighbours'.
const TILE_DOUBT: f64 = 0.7;

/// What a tracer is to do in a frame.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Share {
    Tiles(u32),
    /// One tile that is only timed. The frame does not wait for it.
    Probe,
}

pub struct Splitter {
    tracers: Vec<Estimate>,
}

#[derive(Clone, Copy, Default)]
struct Estimate {
    /// Tiles times samples, per second.
    rate: Option<f64>,
    /// How far the rate moves towards a measurement, where 1 is all the way.
    gain: f64,
    /// The logarithm of the last measurement over its prediction.
    surprise: f64,
    /// How late it may be, going by its last surprises.
    doubt: f64,
    idle_frames: u32,
    /// In seconds.
    latency: f64,
    is_away: bool,
}

impl Splitter {
    /// The first tracer should be the one most likely to be fastest: it draws most of the first frame.
    pub fn new(tracers: usize) -> Self {
        Self { tracers: vec![Estimate::default(); tracers] }
    }

    /// Forgets a tracer. Those after it move down by one.
    pub fn remove(&mut self, tracer: usize) {
        self.tracers.remove(tracer);
    }

    /// Forgets what a tracer can do.
    pub fn reset(&mut self, tracer: usize) {
        self.tracers[tracer] = Estimate::default();
    }

    /// What each of its jobs takes besides its time; or `None` while it can have none. At least one must be able to.
    pub fn set_latency(&mut self, tracer: usize, latency: Option<Duration>) {
        let estimate = &mut self.tracers[tracer];
        (estimate.latency, estimate.is_away) = (latency.unwrap_or_default().as_secs_f64(), latency.is_none());
    }

    fn total_rate(&self) -> f64 {
        self.tracers.iter().filter(|tracer| !tracer.is_away).filter_map(|tracer| tracer.rate).sum()
    }

    /// For so many tiles times samples, with no latency.
    pub fn least_time(&self, work: f64) -> Option<Duration> {
        Duration::try_from_secs_f64(work / self.total_rate()).ok()
    }

    /// Its rate, and its share of all rates.
    pub fn speed_of(&self, tracer: usize) -> Option<(f64, f64)> {
        self.tracers[tracer].rate.map(|rate| (rate, rate / self.total_rate()))
    }

    /// Over a whole frame of so much work, part of which each loses to its latency. It is 0 where there is none.
    fn net_rates(&self, work: f64) -> Vec<f64> {
        let rate_of = |tracer: &Estimate| tracer.rate.filter(|_| !tracer.is_away).unwrap_or(0.0);
        let mut nearest_first = Vec::from_iter(self.tracers.iter().filter(|tracer| rate_of(tracer) > 0.0));
        nearest_first.sort_by(|a, b| a.latency.total_cmp(&b.latency));
        let (mut time, mut total, mut lost) = (f64::INFINITY, 0.0, 0.0);
        for tracer in nearest_first {
            if tracer.latency < time {
                (total, lost) = (total + rate_of(tracer), lost + rate_of(tracer) * tracer.latency);
                time = (work + lost) / total;
            }
        }
        self.tracers.iter().map(|tracer| rate_of(tracer) * (1.0 - tracer.latency / time).max(1e-9)).collect()
    }

    /// Shares the tiles so that all finish together. A tracer with no rate yet gets one tile. That understates what it
    /// can do, as does any share too small to fill it, so its share grows from below and never holds up a frame.
    pub fn plan(&mut self, tiles: u32, samples: u32) -> Vec<Share> {
        let mut rates = self.net_rates(f64::from(tiles) * f64::from(samples));
        if rates.iter().all(|&rate| rate == 0.0) {
            rates[self.tracers.iter().position(|tracer| !tracer.is_away).unwrap_or(0)] = 1.0;
        }
        let (fastest, total) = (rates.iter().copied().fold(0.0, f64::max), rates.iter().sum::<f64>());
        let (mut counts, mut left) = (vec![0; rates.len()], tiles);
        for ((count, rate), tracer) in counts.iter_mut().zip(&mut rates).zip(&self.tracers) {
            *count = u32::from(*rate == 0.0 && left > 1 && !tracer.is_away);
            if *rate < fastest {
                // Even if it is late, it is to be done before the fastest would be alone.
                let unevenness = TILE_DOUBT / (f64::from(tiles) * *rate / total).sqrt();
                *rate *= (total / fastest / (1.0 + tracer.doubt.max(unevenness).min(MOST_DOUBT))).min(1.0);
            }
            left -= *count;
        }
        apportion(left, &rates, &mut counts);
        let share = |(tracer, count): (&mut Estimate, u32)| {
            tracer.idle_frames = if count == 0 { (tracer.idle_frames + 1) % IDLE_FRAMES } else { 0 };
            if count == 0 && tracer.idle_frames == 0 && !tracer.is_away { Share::Probe } else { Share::Tiles(count) }
        };
        self.tracers.iter_mut().zip(counts).map(share).collect()
    }

    pub fn record(&mut self, tracer: usize, tiles: u32, samples: u32, time: Duration) {
        let measured = f64::from(tiles) * f64::from(samples) / time.as_secs_f64().max(1e-9);
        let estimate = &mut self.tracers[tracer];
        let Some(rate) = estimate.rate else {
            (estimate.rate, estimate.gain, estimate.doubt) = (Some(measured), 1.0, MOST_DOUBT);
            return;
        };
        // Tiles differ in cost, so moving a border changes the measured rates, and full steps could overshoot for
        // ever. Errors that alternate shorten the step; errors that persist, or come out of the blue, lengthen it.
        // One that is always later than planned spends its time on something other than tiles, and is cut back faster.
        let surprise = (measured / rate).ln();
        estimate.gain = if surprise.abs() > 0.3 + 3.0 * estimate.surprise.abs() {
            1.0
        } else if surprise * estimate.surprise < 0.0 {
            (estimate.gain.min(1.0) * 0.5).max(0.05)
        } else {
            (estimate.gain * 1.25).min(if surprise < 0.0 { 3.0 } else { 1.0 })
        };
        estimate.doubt = (4.0 * surprise.abs()).max(LASTING_DOUBT * estimate.doubt).min(MOST_DOUBT);
        (estimate.rate, estimate.surprise) = (Some(rate * (estimate.gain * surprise).exp()), surprise);
    }
}

/// Adds `tiles` to the counts of those with a rate, so that the last of them finishes as early as can be.
fn apportion(tiles: u32, rates: &[f64], counts: &mut [u32]) {
    let (total, mut left) = (rates.iter().sum::<f64>(), tiles);
    for (count, rate) in counts.iter_mut().zip(rates) {
        let share = ((f64::from(tiles) * rate / total) as u32).min(left);
        *count += share;
        left -= share;
    }
    for _ in 0..left {
        let finish = |index: usize| f64::from(counts[index] + 1) / rates[index];
        let soonest = (0..rates.len()).min_by(|&a, &b| finish(a).total_cmp(&finish(b)));
        counts[soonest.expect("there is a tracer")] += 1;
    }
}
