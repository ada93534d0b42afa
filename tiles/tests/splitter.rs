//! Tests the splitter against simulated tracers.

use std::time::Duration;
use tandem_tiles::{Assignment, Splitter};

/// Simulated tracers that each take `latency + cost of their tiles / speed`, with a relative `jitter`.
struct Simulation {
    splitter: Splitter,
    speeds: Vec<f64>,
    latencies: Vec<f64>,
    costs: Vec<f64>,
    jitter: Vec<f64>,
    rng: fastrand::Rng,
    counts: Vec<u32>,
}

impl Simulation {
    fn new(speeds: &[f64], tiles: usize) -> Self {
        Self {
            splitter: Splitter::new(speeds.len()),
            speeds: speeds.to_vec(),
            latencies: vec![0.0; speeds.len()],
            costs: vec![1.0; tiles],
            jitter: vec![0.0; speeds.len()],
            rng: fastrand::Rng::with_seed(1),
            counts: Vec::new(),
        }
    }

    /// Simulates a frame. Returns its time relative to `total cost / total speed`.
    fn frame(&mut self) -> f64 {
        let assignments = self.splitter.plan(self.costs.len() as u32, 1);
        self.counts = assignments
            .iter()
            .map(|assignment| if let Assignment::Tiles(count) = assignment { *count } else { 0 })
            .collect();
        assert_eq!(self.counts.iter().sum::<u32>() as usize, self.costs.len());
        let mut first = 0;
        let mut longest = 0f64;
        for (tracer, assignment) in
            assignments.into_iter().enumerate().filter(|&(_, assignment)| assignment != Assignment::Tiles(0))
        {
            let count = self.counts[tracer].max(1);
            let cost: f64 = self.costs[first.min(self.costs.len() - 1)..][..count as usize].iter().sum();
            let noise = 1.0 + self.jitter[tracer] * (2.0 * self.rng.f64() - 1.0);
            let time = self.latencies[tracer] + noise * cost / self.speeds[tracer];
            self.splitter.record(tracer, count, 1, Duration::from_secs_f64(time));
            if assignment != Assignment::Probe {
                first += count as usize;
                longest = longest.max(time);
            }
        }
        longest * self.speeds.iter().sum::<f64>() / self.costs.iter().sum::<f64>()
    }

    fn mean_time(&mut self, frames: usize) -> f64 {
        (0..frames).map(|_| self.frame()).sum::<f64>() / frames as f64
    }
}

#[test]
fn every_tracer_is_measured_on_the_first_frame() {
    let mut sim = Simulation::new(&[1.0, 5.0, 9.0], 640);
    sim.frame();
    assert_eq!(sim.counts, [638, 1, 1]);
    assert!(sim.frame() < 1.01);
}

#[test]
fn random_speeds_are_balanced_from_the_second_frame() {
    let mut rng = fastrand::Rng::with_seed(2);
    for _ in 0..100 {
        let speeds: Vec<_> = (0..rng.usize(1..8)).map(|_| 1000f64.powf(rng.f64())).collect();
        let mut sim = Simulation::new(&speeds, rng.usize(1000..9000));
        sim.frame();
        assert!(sim.mean_time(5) < 1.01, "{speeds:?}");
    }
}

/// Speed ratios of up to 1000 to 1, in any order, with latencies of up to a fifth of the fastest tracer's frame time.
fn random_simulation(rng: &mut fastrand::Rng) -> Simulation {
    let speeds: Vec<_> = (0..rng.usize(2..6)).map(|_| 1000f64.powf(rng.f64())).collect();
    let mut sim = Simulation::new(&speeds, rng.usize(900..9000));
    let frame = sim.costs.len() as f64 / speeds.iter().copied().fold(0.0, f64::max);
    sim.latencies = speeds.iter().map(|_| frame * 0.2 * rng.f64().powi(4)).collect();
    sim
}

impl Simulation {
    /// The frame time of one tracer on its own, in the units of `frame`.
    fn time_alone(&self, tracer: usize) -> f64 {
        let cost = self.costs.iter().sum::<f64>();
        let speed = self.speeds.iter().sum::<f64>();
        (self.latencies[tracer] + cost / self.speeds[tracer]) * speed / cost
    }

    /// The frame time of the best possible split, in the units of `frame`.
    fn ideal_time(&self) -> f64 {
        let cost = self.costs.iter().sum::<f64>();
        let done_by = |time: f64| -> f64 {
            self.speeds.iter().zip(&self.latencies).map(|(speed, latency)| speed * (time - latency).max(0.0)).sum()
        };
        let unit = cost / self.speeds.iter().sum::<f64>();
        (1000..).map(|step| f64::from(step) / 1000.0).find(|time| done_by(time * unit) >= cost).unwrap()
    }
}

/// For each of 1000 simulations, the worst and the mean time of frames 11 to 50, relative to the ideal.
fn steady_state_times(rng: &mut fastrand::Rng, cost: impl Fn(f64, &mut fastrand::Rng) -> f64) -> Vec<[f64; 2]> {
    let run = |_| {
        let mut sim = random_simulation(rng);
        let tiles = sim.costs.len();
        sim.costs = (0..tiles).map(|tile| cost(tile as f64 / tiles as f64, rng)).collect();
        sim.mean_time(10);
        let ideal_time = sim.ideal_time();
        let frames = [(); 40].map(|()| sim.frame());
        [frames.into_iter().fold(0.0, f64::max) / ideal_time, frames.iter().sum::<f64>() / 40.0 / ideal_time]
    };
    (0..1000).map(run).collect()
}

#[test]
fn after_ten_frames_every_split_is_within_5_percent_of_ideal() {
    // Tiles cost three times as much at the bottom of the image as at the top.
    let results = steady_state_times(&mut fastrand::Rng::with_seed(3), |height_fraction, _| 0.5 + height_fraction);
    let worst = results.iter().map(|[worst, _]| *worst).fold(0.0, f64::max);
    assert!(worst < 1.05, "{worst}");
}

#[test]
fn with_noisy_tile_costs_the_mean_is_within_5_percent_of_ideal() {
    // A tracer with only a few tiles is late when it gets a costly one, which cannot be predicted.
    let results = steady_state_times(&mut fastrand::Rng::with_seed(3), |height_fraction, rng| {
        (0.5 + height_fraction) * (0.5 + rng.f64())
    });
    assert!(results.iter().all(|[_, mean]| *mean < 1.05));
    assert!(results.iter().filter(|[worst, _]| *worst >= 1.05).count() < results.len() / 100);
}

#[test]
fn once_all_are_timed_no_frame_is_2_percent_slower_than_the_fastest_tracer_alone() {
    let mut rng = fastrand::Rng::with_seed(4);
    for _ in 0..1000 {
        let mut sim = random_simulation(&mut rng);
        let fastest = (0..sim.speeds.len()).min_by(|&a, &b| sim.time_alone(a).total_cmp(&sim.time_alone(b))).unwrap();
        // All but the fastest jitter. Tracer 1 may have too much latency to help; tracer 0, the nearest GPU, never has.
        sim.jitter.fill(0.1);
        sim.jitter[fastest] = 0.0;
        sim.latencies[1] *= if fastest != 1 && rng.bool() { 100.0 } else { 1.0 };
        // If the fastest is first, as the largest GPU is, only the frame that times the others is exempt.
        sim.mean_time(if fastest == 0 { 1 } else { 10 });
        let worst = (0..60).map(|_| sim.frame() / sim.time_alone(fastest)).fold(0.0, f64::max);
        assert!(worst < 1.02, "{worst}: {:?} {:?}", sim.speeds, sim.latencies);
    }
}

#[test]
fn a_thousand_to_one_pair_shares_a_large_image() {
    for (speeds, counts) in [([1000.0, 1.0], [8094, 6]), ([1.0, 1000.0], [6, 8094])] {
        let mut sim = Simulation::new(&speeds, 8100);
        sim.mean_time(3);
        assert_eq!(sim.counts, counts);
    }
}

#[test]
fn a_slow_tracer_idles_until_a_probe_finds_it_faster() {
    let mut sim = Simulation::new(&[1000.0, 1.0], 240);
    sim.frame();
    assert!(sim.mean_time(200) < 1.002);
    assert_eq!(sim.counts, [240, 0]);
    sim.speeds[1] = 1000.0;
    sim.mean_time(20);
    assert_eq!(sim.counts, [120, 120]);
}

#[test]
fn a_tracer_whose_latency_exceeds_the_frame_idles() {
    let mut sim = Simulation::new(&[1000.0, 1000.0], 1000);
    sim.latencies[1] = 3.0;
    sim.mean_time(20);
    assert!(sim.mean_time(1000) < 2.0 * 1.02);
}

#[test]
fn a_sudden_slowdown_costs_one_frame() {
    let mut sim = Simulation::new(&[100.0, 50.0], 3600);
    sim.jitter.fill(0.02);
    sim.mean_time(50);
    sim.speeds[0] = 5.0;
    assert!(sim.frame() > 5.0);
    assert!(sim.frame() < 1.06);
    sim.speeds[0] = 100.0;
    sim.frame();
    assert!(sim.frame() < 1.06);
}

#[test]
fn a_costly_band_at_the_border_settles() {
    for band in [300..500, 600..700, 0..100] {
        let mut sim = Simulation::new(&[1.0, 1.0], 1000);
        sim.costs[band.clone()].fill(50.0);
        sim.mean_time(15);
        assert!(sim.mean_time(50) < 1.05, "{band:?}");
    }
}

#[test]
fn fewer_tiles_than_tracers() {
    for tiles in 1..4 {
        let mut sim = Simulation::new(&[1.0, 2.0, 3.0, 4.0, 5.0], tiles);
        assert!(sim.mean_time(100).is_finite());
    }
}

#[test]
fn a_removed_tracer_leaves_its_tiles_to_the_others() {
    let mut sim = Simulation::new(&[5.0, 1.0, 3.0], 400);
    sim.mean_time(3);
    sim.splitter.remove(0);
    assert_eq!(sim.splitter.plan(400, 1), [100, 300].map(Assignment::Tiles));
}

#[test]
fn a_known_latency_is_planned_for_at_once() {
    for (latency, counts) in [(0.0, [100, 900]), (0.5, [145, 855]), (9.0, [910, 90]), (11.0, [1000, 0])] {
        let mut splitter = Splitter::new(2);
        splitter.set_latency(1, Some(Duration::from_secs_f64(latency)));
        for _ in 0..100 {
            for (tracer, tiles) in [100, 900].into_iter().enumerate() {
                splitter.record(tracer, tiles, 4, Duration::from_secs(1));
            }
        }
        let planned = splitter
            .plan(1000, 4)
            .into_iter()
            .map(|assignment| if let Assignment::Tiles(count) = assignment { count } else { 0 });
        assert!(planned.zip(counts).all(|(actual, expected): (u32, u32)| actual.abs_diff(expected) <= 2), "{latency}");
    }
}

#[test]
fn an_unavailable_tracer_gets_no_tiles() {
    let mut splitter = Splitter::new(2);
    splitter.set_latency(0, None);
    for _ in 0..40 {
        assert_eq!(splitter.plan(9, 1), [0, 9].map(Assignment::Tiles));
    }
}
