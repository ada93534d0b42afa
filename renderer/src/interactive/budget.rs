//! Frame-time controller: picks the resolution, sample count and path survival of a frame from recent frame times.

use std::collections::VecDeque;
use std::time::Duration;

/// Max divisor of the width and height.
const MAX_DOWNSCALE: f64 = 6.0;
/// The same, for a frame with a detail G-buffer.
const MAX_DETAILED_DOWNSCALE: f64 = 10.0;
/// Rough cost of that G-buffer and of upscaling it, for each path.
const DETAIL_COST: f64 = 0.8;
/// Min probability that a path continues past its first hit.
const MIN_SURVIVAL: f64 = 0.125;
/// Rough fraction of a path's cost that its first hit takes. The cost estimate absorbs the error.
const FIRST_HIT_COST: f64 = 0.3;
/// Fraction of the frame time to plan for.
const TARGET_UTILIZATION: f64 = 0.95;
/// Number of recent frames in the cost estimate.
const HISTORY_FRAMES: usize = 12;
/// Widths are quantised to powers of this ratio, so that the resolution does not change on every frame.
const WIDTH_STEP: f64 = 1.05;

/// Quality settings for a frame whose view has changed.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct FramePlan {
    pub size: [u32; 2],
    pub samples: u32,
    /// Probability that a path continues past its first hit, as in `Frame`.
    pub survival: f32,
    /// Whether surfaces are also traced at twice `size`.
    pub has_detail: bool,
}

/// What a [`FramePlan`] must keep to.
#[derive(Clone, Copy)]
pub struct FrameLimits {
    /// Fixes the sample count.
    pub samples: Option<u32>,
    pub max_samples: u32,
    /// From this divisor of the width and height on, a frame has a detail G-buffer.
    pub min_detail_divisor: f64,
}

impl FramePlan {
    /// Cost of the frame, in units of one full-length path.
    pub fn work(&self) -> f64 {
        let path_cost = FIRST_HIT_COST + (1.0 - FIRST_HIT_COST) * f64::from(self.survival);
        f64::from(self.size[0]) * f64::from(self.size[1]) * (f64::from(self.samples) * path_cost + self.detail_cost())
    }

    fn max_divisor(&self) -> f64 {
        if self.has_detail { MAX_DETAILED_DOWNSCALE } else { MAX_DOWNSCALE }
    }

    fn detail_cost(&self) -> f64 {
        if self.has_detail { DETAIL_COST } else { 0.0 }
    }
}

#[derive(Default)]
pub struct FrameBudget {
    /// Seconds per path of recent frames, newest first.
    costs: VecDeque<f64>,
}

impl FrameBudget {
    pub fn record(&mut self, paths: f64, time: Duration) {
        self.costs.push_front(time.as_secs_f64().max(1e-9) / paths);
        self.costs.truncate(HISTORY_FRAMES);
    }

    /// Doubles the cost estimate, since the next view is unrelated to the last and may well be slower.
    pub fn on_camera_cut(&mut self) {
        self.costs.extend(self.cost().map(|cost| 2.0 * cost));
        self.costs.rotate_right(self.costs.len().min(1));
    }

    /// Seconds per path: the larger of the newest cost and the second highest. A slow frame thus counts at once, but an
    /// isolated stall is forgotten one frame later.
    fn cost(&self) -> Option<f64> {
        let mut sorted = Vec::from_iter(self.costs.iter().copied());
        sorted.sort_by(|a, b| b.total_cmp(a));
        Some(self.costs.front()?.max(sorted[sorted.len().min(2) - 1]))
    }

    /// Number of paths that fit in `time`, or `None` before the first measurement.
    pub fn paths_within(&self, time: Duration) -> Option<f64> {
        self.cost().map(|cost| TARGET_UTILIZATION * time.as_secs_f64() / cost)
    }

    /// Fits a frame into `time`. Reduces the sample count first, unless `limits` fix it; then the resolution; and last the
    /// fraction of paths that continue past their first hit.
    pub fn plan(&self, time: Duration, full_size: [u32; 2], limits: FrameLimits) -> FramePlan {
        let FrameLimits { samples, max_samples, min_detail_divisor } = limits;
        let min_samples = samples.unwrap_or(1).min(max_samples);
        let mut plan = FramePlan { size: full_size, samples: min_samples, survival: 1.0, has_detail: false };
        let paths = self.paths_within(time);
        if let Some(affordable @ 1.0..) = paths.map(|paths| paths / plan.work()) {
            return FramePlan { samples: samples.unwrap_or(affordable as u32).min(max_samples), ..plan };
        }
        let divisor_for = |plan: FramePlan| {
            let max_divisor = plan.max_divisor();
            let divisor = paths.map(|paths| WIDTH_STEP.powf((0.5 * (plan.work() / paths).log(WIDTH_STEP)).ceil()));
            divisor.map_or(max_divisor, |divisor| divisor.min(max_divisor))
        };
        plan.has_detail = divisor_for(plan) >= min_detail_divisor;
        let divisor = divisor_for(plan);
        plan.size = full_size.map(|side| (f64::from(side) / divisor).ceil() as u32);
        if let Some(paths) = paths
            && divisor == plan.max_divisor()
        {
            let pixels = f64::from(plan.size[0]) * f64::from(plan.size[1]);
            let path_cost = (paths / pixels - plan.detail_cost()) / f64::from(plan.samples);
            plan.survival = ((path_cost - FIRST_HIT_COST) / (1.0 - FIRST_HIT_COST)).clamp(MIN_SURVIVAL, 1.0) as f32;
        }
        plan
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const FRAME_TIME: Duration = Duration::from_millis(30);
    const LIMITS: FrameLimits = FrameLimits { samples: None, max_samples: 1000, min_detail_divisor: f64::INFINITY };

    /// Simulates a frame on a machine that traces `paths_in_budget` paths per budget. Returns the plan and the fraction
    /// of the budget used.
    fn run_frame(budget: &mut FrameBudget, paths_in_budget: f64) -> (FramePlan, f64) {
        let plan = budget.plan(FRAME_TIME, [1200, 600], LIMITS);
        let load = 0.03 + plan.work() / paths_in_budget;
        budget.record(plan.work(), FRAME_TIME.mul_f64(load));
        (plan, load)
    }

    fn steady_state(paths_in_budget: f64) -> (FramePlan, f64) {
        let mut budget = FrameBudget::default();
        (0..60).map(|_| run_frame(&mut budget, paths_in_budget)).last().unwrap()
    }

    #[test]
    fn reduces_samples_then_resolution_then_bounces() {
        let plans = [1e7, 1e6, 2e5, 1.5e4].map(steady_state);
        assert!(plans.iter().all(|(_, load)| (0.7..1.0).contains(load)), "{plans:?}");
        let [fast, even, slow, slower] = plans.map(|(plan, _)| (plan.samples, plan.size[0], plan.survival));
        assert_eq!((fast, even, slow), ((12, 1200, 1.0), (1, 1200, 1.0), (1, 578, 1.0)));
        assert!(slower.1 == 200 && (0.4..0.7).contains(&slower.2));
        let smallest = FramePlan { size: [200, 100], samples: 1, survival: MIN_SURVIVAL as f32, has_detail: false };
        assert_eq!(steady_state(10.0).0, smallest);
    }

    #[test]
    fn a_small_frame_makes_room_for_its_detail() {
        for (paths, has_detail) in [(4e5, false), (1e5, true), (1.2e4, true)] {
            let mut budget = FrameBudget::default();
            budget.record(paths, FRAME_TIME);
            let plan = budget.plan(FRAME_TIME, [1200, 600], FrameLimits { min_detail_divisor: 2.0, ..LIMITS });
            assert!(plan.has_detail == has_detail && (0.8..1.0).contains(&(plan.work() / paths)), "{plan:?}");
        }
    }

    #[test]
    fn a_slowdown_costs_one_frame_and_a_stall_is_forgotten() {
        let mut budget = FrameBudget::default();
        let mut run = |frames, speed| Vec::from_iter((0..frames).map(|_| run_frame(&mut budget, speed).1));
        run(40, 4e5);
        assert_eq!(run(20, 1e5).iter().filter(|&&load| load > 1.05).count(), 1);
        run(40, 4e5);
        run(1, 2e4);
        assert!(run(2, 4e5)[1] > 0.5);
    }

    #[test]
    fn a_machine_whose_speed_jitters_is_seldom_late() {
        let mut budget = FrameBudget::default();
        let mut rng = fastrand::Rng::with_seed(1);
        let late = (0..2000).filter(|_| run_frame(&mut budget, 2e5 * (0.7 + 0.6 * rng.f64())).1 > 1.2).count();
        assert!(late < 40, "{late}");
    }

    #[test]
    fn a_cut_halves_the_next_frame_and_fixed_samples_stay() {
        let mut budget = FrameBudget::default();
        budget.on_camera_cut();
        budget.record(1e5, FRAME_TIME);
        let before = budget.plan(FRAME_TIME, [1200, 600], FrameLimits { samples: Some(2), ..LIMITS });
        budget.on_camera_cut();
        assert!((budget.paths_within(FRAME_TIME).unwrap() / (TARGET_UTILIZATION * 5e4) - 1.0).abs() < 1e-9);
        assert!(before.samples == 2 && (8e4..1e5).contains(&before.work()));
    }
}
