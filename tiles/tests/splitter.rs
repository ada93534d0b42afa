//! The splitter, with fake tracers.

use std::time::Duration;
use tandem_tiles::Splitter;

/// Tracers that take `latency + cost of their tiles / speed`, give or take `jitter`.
struct Rig {
    splitter: Splitter,
    speeds: Vec<f64>,
    latencies: Vec<f64>,
    costs: Vec<f64>,
    jitter: f64,
    random: fastrand::Rng,
    counts: Vec<u32>,
}

impl Rig {
    fn new(speeds: &[f64], tiles: usize) -> Self {
        Self {
            splitter: Splitter::new(speeds.len()),
            speeds: speeds.to_vec(),
            latencies: vec![0.0; speeds.len()],
            costs: vec![1.0; tiles],
            jitter: 0.0,
            random: fastrand::Rng::with_seed(1),
            counts: Vec::new(),
        }
    }

    /// The frame's time, over the best that the speeds allow.
    fn frame(&mut self) -> f64 {
        self.counts = self.splitter.plan(self.costs.len() as u32);
        assert_eq!(self.counts.iter().sum::<u32>() as usize, self.costs.len());
        let (mut first, mut longest) = (0, 0f64);
        for (tracer, &count) in self.counts.iter().enumerate().filter(|&(_, &count)| count > 0) {
            let cost: f64 = self.costs[first..][..count as usize].iter().sum();
            let noise = 1.0 + self.jitter * (2.0 * self.random.f64() - 1.0);
            let time = self.latencies[tracer] + noise * cost / self.speeds[tracer];
            self.splitter.record(tracer, count, 1, Duration::from_secs_f64(time));
            (first, longest) = (first + count as usize, longest.max(time));
        }
        longest * self.speeds.iter().sum::<f64>() / self.costs.iter().sum::<f64>()
    }

    fn mean_of(&mut self, frames: usize) -> f64 {
        (0..frames).map(|_| self.frame()).sum::<f64>() / frames as f64
    }
}

#[test]
fn every_tracer_is_measured_on_the_first_frame() {
    let mut rig = Rig::new(&[1.0, 5.0, 9.0], 640);
    rig.frame();
    assert_eq!(rig.counts, [620, 10, 10]);
    assert!(rig.frame() < 1.01);
}

#[test]
fn random_rigs_are_balanced_from_the_second_frame() {
    let mut random = fastrand::Rng::with_seed(2);
    for _ in 0..100 {
        let speeds: Vec<_> = (0..random.usize(1..8)).map(|_| 1000f64.powf(random.f64())).collect();
        let mut rig = Rig::new(&speeds, random.usize(1000..9000));
        rig.frame();
        assert!(rig.mean_of(5) < 1.01, "{speeds:?}");
    }
}

#[test]
fn a_thousand_to_one_pair_shares_a_large_picture() {
    for (speeds, counts) in [([1000.0, 1.0], [8092, 8]), ([1.0, 1000.0], [8, 8092])] {
        let mut rig = Rig::new(&speeds, 8100);
        rig.mean_of(3);
        assert_eq!(rig.counts, counts);
    }
}

#[test]
fn a_tracer_that_cannot_help_sits_out_until_a_probe_finds_it_faster() {
    let mut rig = Rig::new(&[1000.0, 1.0], 240);
    rig.frame();
    assert!(rig.mean_of(2000) < 1.015);
    assert_eq!(rig.counts, [240, 0]);
    rig.speeds[1] = 1000.0;
    rig.mean_of(400);
    assert_eq!(rig.counts, [120, 120]);
}

#[test]
fn a_tracer_whose_latency_exceeds_the_frame_sits_out() {
    let mut rig = Rig::new(&[1000.0, 1000.0], 1000);
    rig.latencies[1] = 3.0;
    rig.mean_of(20);
    assert!(rig.mean_of(1000) < 2.0 * 1.02);
}

#[test]
fn a_sudden_slowdown_costs_one_frame() {
    let mut rig = Rig::new(&[100.0, 50.0], 3600);
    rig.jitter = 0.02;
    rig.mean_of(50);
    rig.speeds[0] = 5.0;
    assert!(rig.frame() > 5.0);
    assert!(rig.frame() < 1.06);
    rig.speeds[0] = 100.0;
    rig.frame();
    assert!(rig.frame() < 1.06);
}

#[test]
fn a_costly_band_at_the_border_settles() {
    for band in [300..500, 600..700, 0..100] {
        let mut rig = Rig::new(&[1.0, 1.0], 1000);
        rig.costs[band.clone()].fill(50.0);
        rig.mean_of(15);
        assert!(rig.mean_of(50) < 1.05, "{band:?}");
    }
}

#[test]
fn fewer_tiles_than_tracers() {
    for tiles in 1..4 {
        let mut rig = Rig::new(&[1.0, 2.0, 3.0, 4.0, 5.0], tiles);
        assert!(rig.mean_of(100).is_finite());
    }
}

#[test]
fn a_removed_tracer_leaves_its_tiles_to_the_others() {
    let mut rig = Rig::new(&[5.0, 1.0, 3.0], 400);
    rig.mean_of(3);
    rig.splitter.remove(0);
    assert_eq!(rig.splitter.plan(400), [100, 300]);
}
