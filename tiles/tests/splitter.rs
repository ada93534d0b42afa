//! The splitter, with fake tracers.

use std::time::Duration;
use tandem_tiles::{Share, Splitter};

/// Tracers that take `latency + cost of their tiles / speed`, give or take `jitter`.
struct Rig {
    splitter: Splitter,
    speeds: Vec<f64>,
    latencies: Vec<f64>,
    costs: Vec<f64>,
    jitter: Vec<f64>,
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
            jitter: vec![0.0; speeds.len()],
            random: fastrand::Rng::with_seed(1),
            counts: Vec::new(),
        }
    }

    /// The frame's time, over the best that the speeds allow.
    fn frame(&mut self) -> f64 {
        let shares = self.splitter.plan(self.costs.len() as u32, 1);
        self.counts = shares.iter().map(|share| if let Share::Tiles(count) = share { *count } else { 0 }).collect();
        assert_eq!(self.counts.iter().sum::<u32>() as usize, self.costs.len());
        let (mut first, mut longest) = (0, 0f64);
        for (tracer, share) in shares.into_iter().enumerate().filter(|&(_, share)| share != Share::Tiles(0)) {
            let count = self.counts[tracer].max(1);
            let cost: f64 = self.costs[first.min(self.costs.len() - 1)..][..count as usize].iter().sum();
            let noise = 1.0 + self.jitter[tracer] * (2.0 * self.random.f64() - 1.0);
            let time = self.latencies[tracer] + noise * cost / self.speeds[tracer];
            self.splitter.record(tracer, count, 1, Duration::from_secs_f64(time));
            if share != Share::Probe {
                (first, longest) = (first + count as usize, longest.max(time));
            }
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
    assert_eq!(rig.counts, [638, 1, 1]);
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

/// Speeds up to 1000 to 1, in any order, with latencies of up to a fifth of the fastest one's frame.
fn uneven_rig(random: &mut fastrand::Rng) -> Rig {
    let speeds: Vec<_> = (0..random.usize(2..6)).map(|_| 1000f64.powf(random.f64())).collect();
    let mut rig = Rig::new(&speeds, random.usize(900..9000));
    let frame = rig.costs.len() as f64 / speeds.iter().copied().fold(0.0, f64::max);
    rig.latencies = speeds.iter().map(|_| frame * 0.2 * random.f64().powi(4)).collect();
    rig
}

impl Rig {
    /// As `frame` gives it: the time of a tracer on its own, and of the best split.
    fn alone(&self, tracer: usize) -> f64 {
        let (cost, speed) = (self.costs.iter().sum::<f64>(), self.speeds.iter().sum::<f64>());
        (self.latencies[tracer] + cost / self.speeds[tracer]) * speed / cost
    }

    fn ideal(&self) -> f64 {
        let cost = self.costs.iter().sum::<f64>();
        let done_by = |time: f64| -> f64 {
            self.speeds.iter().zip(&self.latencies).map(|(speed, latency)| speed * (time - latency).max(0.0)).sum()
        };
        let unit = cost / self.speeds.iter().sum::<f64>();
        (1000..).map(|step| f64::from(step) / 1000.0).find(|time| done_by(time * unit) >= cost).unwrap()
    }
}

/// For each of many rigs, the worst frame and the mean of frames 11 to 50, over the ideal.
fn settled(random: &mut fastrand::Rng, cost: impl Fn(f64, &mut fastrand::Rng) -> f64) -> Vec<[f64; 2]> {
    let run = |_| {
        let mut rig = uneven_rig(random);
        let tiles = rig.costs.len();
        rig.costs = (0..tiles).map(|tile| cost(tile as f64 / tiles as f64, random)).collect();
        rig.mean_of(10);
        let (ideal, frames) = (rig.ideal(), [(); 40].map(|()| rig.frame()));
        [frames.into_iter().fold(0.0, f64::max) / ideal, frames.iter().sum::<f64>() / 40.0 / ideal]
    };
    (0..1000).map(run).collect()
}

#[test]
fn after_ten_frames_every_split_is_within_5_percent_of_ideal() {
    // Tiles cost three times as much at the bottom of the picture as at the top.
    let rigs = settled(&mut fastrand::Rng::with_seed(3), |down, _| 0.5 + down);
    let worst = rigs.iter().map(|[worst, _]| *worst).fold(0.0, f64::max);
    assert!(worst < 1.05, "{worst}");
}

#[test]
fn where_neighbouring_tiles_differ_threefold_that_holds_in_the_mean() {
    // A tracer with only a few tiles is late when it is handed a costly one, which nothing could have foretold.
    let rigs = settled(&mut fastrand::Rng::with_seed(3), |down, random| (0.5 + down) * (0.5 + random.f64()));
    assert!(rigs.iter().all(|[_, mean]| *mean < 1.05));
    assert!(rigs.iter().filter(|[worst, _]| *worst >= 1.05).count() < rigs.len() / 100);
}

#[test]
fn once_all_are_timed_no_frame_is_2_percent_slower_than_the_fastest_tracer_alone() {
    let mut random = fastrand::Rng::with_seed(4);
    for _ in 0..1000 {
        let mut rig = uneven_rig(&mut random);
        let fastest = (0..rig.speeds.len()).min_by(|&a, &b| rig.alone(a).total_cmp(&rig.alone(b))).unwrap();
        // The others jitter, and one but the first, which is the nearest GPU, may be too far away to help.
        rig.jitter.fill(0.1);
        rig.jitter[fastest] = 0.0;
        rig.latencies[1] *= if fastest != 1 && random.bool() { 100.0 } else { 1.0 };
        // If it is first, as the largest GPU is, only the frame that times the others is exempt.
        rig.mean_of(if fastest == 0 { 1 } else { 10 });
        let worst = (0..60).map(|_| rig.frame() / rig.alone(fastest)).fold(0.0, f64::max);
        assert!(worst < 1.02, "{worst}: {:?} {:?}", rig.speeds, rig.latencies);
    }
}

#[test]
fn a_thousand_to_one_pair_shares_a_large_picture() {
    for (speeds, counts) in [([1000.0, 1.0], [8094, 6]), ([1.0, 1000.0], [6, 8094])] {
        let mut rig = Rig::new(&speeds, 8100);
        rig.mean_of(3);
        assert_eq!(rig.counts, counts);
    }
}

#[test]
fn a_tracer_that_cannot_help_sits_out_until_a_probe_finds_it_faster() {
    let mut rig = Rig::new(&[1000.0, 1.0], 240);
    rig.frame();
    assert!(rig.mean_of(200) < 1.002);
    assert_eq!(rig.counts, [240, 0]);
    rig.speeds[1] = 1000.0;
    rig.mean_of(20);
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
    rig.jitter.fill(0.02);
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
    assert_eq!(rig.splitter.plan(400, 1), [100, 300].map(Share::Tiles));
}

#[test]
fn a_latency_that_is_known_is_planned_for_at_once() {
    for (latency, counts) in [(0.0, [100, 900]), (0.5, [145, 855]), (9.0, [910, 90]), (11.0, [1000, 0])] {
        let mut splitter = Splitter::new(2);
        splitter.set_latency(1, Some(Duration::from_secs_f64(latency)));
        (0..100).for_each(|_| {
            [100, 900]
                .into_iter()
                .enumerate()
                .for_each(|(it, tiles)| splitter.record(it, tiles, 4, Duration::from_secs(1)))
        });
        let planned =
            splitter.plan(1000, 4).into_iter().map(|share| if let Share::Tiles(count) = share { count } else { 0 });
        assert!(planned.zip(counts).all(|(own, best): (u32, u32)| own.abs_diff(best) <= 2), "{latency}");
    }
}

#[test]
fn a_tracer_that_is_away_gets_nothing() {
    let mut splitter = Splitter::new(2);
    splitter.set_latency(0, None);
    (0..40).for_each(|_| assert_eq!(splitter.plan(9, 1), [0, 9].map(Share::Tiles)));
}
