//! Shares each frame's tiles among the tracers, from nothing but their times on earlier frames.

use std::time::Duration;

/// A tracer whose rate is unknown gets one tile in this many.
const TRIAL_DIVISOR: u32 = 64;
/// A tracer too slow to help sits out at least this many frames before it gets a tile again...
const LEAST_IDLE_FRAMES: f64 = 16.0;
/// ...and long enough that waiting for that tile costs no more than this share of the time.
const PROBE_BUDGET: f64 = 0.01;

pub struct Splitter {
    tracers: Vec<Estimate>,
}

#[derive(Clone, Copy, Default)]
struct Estimate {
    /// Tiles times samples, per second.
    rate: Option<f64>,
    /// How far the rate moves towards a measurement, from 0 to 1.
    gain: f64,
    /// The logarithm of the last measurement over its prediction.
    surprise: f64,
    idle_frames: u32,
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

    /// How many of the tiles each tracer draws, so that all finish together.
    pub fn plan(&mut self, tiles: u32) -> Vec<u32> {
        let mut rates: Vec<_> = self.tracers.iter().map(|tracer| tracer.rate.unwrap_or(0.0)).collect();
        if rates.iter().all(|&rate| rate == 0.0) {
            rates[0] = 1.0;
        }
        let tile_budget = rates.iter().sum::<f64>() / f64::from(tiles);
        let (mut counts, mut left) = (vec![0; rates.len()], tiles);
        for (index, tracer) in self.tracers.iter().enumerate() {
            let overrun = tile_budget / rates[index] - 1.0;
            if rates[index] == 0.0 {
                counts[index] = tiles.div_ceil(TRIAL_DIVISOR).min(left.saturating_sub(1));
            } else if f64::from(tracer.idle_frames) >= LEAST_IDLE_FRAMES.max(overrun / PROBE_BUDGET) && left > 1 {
                (counts[index], rates[index]) = (1, 0.0);
            }
            left -= counts[index];
        }
        apportion(left, &rates, &mut counts);
        for (tracer, &count) in self.tracers.iter_mut().zip(&counts) {
            tracer.idle_frames = if count == 0 { tracer.idle_frames.saturating_add(1) } else { 0 };
        }
        counts
    }

    pub fn record(&mut self, tracer: usize, tiles: u32, samples: u32, time: Duration) {
        let measured = f64::from(tiles) * f64::from(samples) / time.as_secs_f64().max(1e-9);
        let estimate = &mut self.tracers[tracer];
        let Some(rate) = estimate.rate else {
            (estimate.rate, estimate.gain) = (Some(measured), 1.0);
            return;
        };
        // Tiles differ in cost, so moving a border changes the measured rates, and full steps could overshoot for
        // ever. Errors that alternate shorten the step; errors that persist, or come out of the blue, lengthen it.
        let surprise = (measured / rate).ln();
        estimate.gain = if surprise.abs() > 0.3 + 3.0 * estimate.surprise.abs() {
            1.0
        } else if surprise * estimate.surprise < 0.0 {
            (estimate.gain * 0.5).max(0.05)
        } else {
            (estimate.gain * 1.25).min(1.0)
        };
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
