//! Scheduling for remote tracers, which can disconnect and rejoin, and whose speed is less predictable.

use super::{DeviceScheduler, Target, WorkItem, Worker};
use crate::error::Error;
use std::ops::Range;
use std::time::{Duration, Instant};
use tandem_tiles::{Availability, Job};

/// When all tracers are remote, the render fails once all have been unreachable for this long.
const OFFLINE_TIMEOUT: Duration = Duration::from_secs(20);
/// It fails sooner if all are unreachable after this many failed dispatches in a row.
const MAX_CONSECUTIVE_FAILURES: u32 = 4;
/// A long job keeps `1 / RESERVE_DIVISOR` of its tiles in reserve, for the workers that finish first.
const RESERVE_DIVISOR: u32 = 4;
/// Tiles from the reserve are worth assigning only if they take at least this long, plus a round trip.
const MIN_ITEM_TIME: Duration = Duration::from_millis(10);
const POLL_INTERVAL: Duration = Duration::from_millis(2);

impl DeviceScheduler {
    pub fn has_remotes(&self) -> bool {
        self.workers.iter().any(|worker| worker.tracer.availability() != Availability::Local)
    }

    /// Announces the job that will follow the next one, with the same tiles and samples, so that servers receive both
    /// at once.
    pub fn announce_next(&mut self, job: &Job) {
        self.next_job = Some(job.clone());
    }

    /// Updates the splitter with each worker's latency and availability, and waits until at least one is available.
    /// Returns false if the job was stopped first.
    pub fn wait_for_any_worker(&mut self, job: &Job) -> Result<bool, Error> {
        let started = Instant::now();
        let skips_integrated_gpus = self.has_cpu() && !self.trial.uses_gpu();
        loop {
            let mut is_any_available = false;
            let mut reasons = Vec::new();
            let mut are_all_warm = true;
            for (index, worker) in self.workers.iter_mut().enumerate() {
                if worker.tracer.availability() != Availability::Local {
                    worker.failure = worker.tracer.prepare(&job.snapshot).err();
                }
                let latency = match worker.tracer.availability() {
                    Availability::Local if skips_integrated_gpus && worker.tracer.competes_with_cpu() => None,
                    Availability::Local => {
                        let is_warm = worker.warm_up(job, &self.notify);
                        are_all_warm &= is_warm;
                        is_warm.then_some(Duration::ZERO)
                    }
                    Availability::Remote { latency } => Some(latency),
                    Availability::Loading => None,
                    Availability::Unavailable(reason) => {
                        reasons.push(format!("{}: {reason}", worker.tracer.name()));
                        None
                    }
                };
                is_any_available |= latency.is_some();
                self.splitter.set_latency(index, latency);
            }
            let can_start = is_any_available && (are_all_warm || !self.waits_for_gpus);
            if can_start || job.stop.is_requested() {
                return Ok(can_start);
            }
            if !self.waits_for_servers
                && reasons.len() == self.workers.len()
                && (started.elapsed() > OFFLINE_TIMEOUT || self.consecutive_failures >= MAX_CONSECUTIVE_FAILURES)
            {
                return Err(Error(reasons.join("; ")));
            }
            std::thread::sleep(Duration::from_millis(5));
        }
    }

    fn min_item_time(&self, worker: usize) -> Duration {
        match self.workers[worker].tracer.availability() {
            Availability::Remote { latency } => MIN_ITEM_TIME + latency,
            _ => MIN_ITEM_TIME,
        }
    }

    /// The trailing tiles to keep in reserve and assign on demand. Empty unless the job is long and has remote workers.
    pub(super) fn reserved_tiles(&self, job: &Job, target: &Target) -> Range<u32> {
        let longest = (0..self.workers.len()).map(|worker| self.min_item_time(worker)).max().unwrap_or_default();
        let time = self.splitter.min_time(job.tiles.len() as f64 * job.samples.len() as f64);
        let is_long = time.is_some_and(|time| time > RESERVE_DIVISOR * longest);
        let has_reserve = is_long && self.workers.len() > 1 && self.has_remotes() && matches!(target, Target::Host(_));
        job.tiles.end - if has_reserve { job.tiles.len() as u32 / RESERVE_DIVISOR } else { 0 }..job.tiles.end
    }

    /// Waits for any work item to finish, and returns its index.
    pub(super) fn wait_for_first(&mut self, items: &[WorkItem], job: &Job) -> usize {
        loop {
            let is_done = |item: &WorkItem| {
                let Worker { tracer, failure, .. } = &mut self.workers[item.worker];
                failure.is_some() || job.stop.is_requested() || tracer.is_done()
            };
            if let Some(index) = items.iter().position(is_done) {
                return index;
            }
            std::thread::sleep(POLL_INTERVAL);
        }
    }

    /// Takes half of the worker's proportional part of the reserve. `None` if the worker is too slow for that to help.
    fn take_from_reserve(&self, worker: usize, job: &Job, reserve: &mut Range<u32>) -> Option<Range<u32>> {
        let (rate, rate_fraction) = self.splitter.rate_and_fraction(worker)?;
        let min_tiles = self.min_item_time(worker).as_secs_f64() * rate / job.samples.len() as f64;
        let fair_tiles = rate_fraction * reserve.len() as f64;
        let count = ((0.5 * fair_tiles).max(min_tiles).ceil() as u32).min(reserve.len() as u32);
        let is_worth_it = count > 0 && (rate_fraction > 0.49 || fair_tiles >= (0.5 * min_tiles).max(1.0));
        if !is_worth_it {
            return None;
        }
        reserve.start += count;
        Some(reserve.start - count..reserve.start)
    }

    /// Sends a server its next tiles early, so that it keeps working while its result is in transit.
    pub(super) fn queue_ahead(&mut self, item: &mut WorkItem, job: &Job, reserve: &mut Range<u32>) {
        if self.workers[item.worker].tracer.availability() != Availability::Local {
            item.queued_tiles = self.take_from_reserve(item.worker, job, reserve);
            let tracer = &mut self.workers[item.worker].tracer;
            if let Some(tiles) = &item.queued_tiles {
                tracer.send_ahead(Job { tiles: tiles.clone(), ..job.clone() });
            }
        }
    }

    /// Starts the next work item of a worker that has just finished one.
    pub(super) fn assign_next(
        &mut self,
        WorkItem { worker, queued_tiles, .. }: WorkItem,
        job: &Job,
        reserve: &mut Range<u32>,
    ) -> Option<WorkItem> {
        let tiles = queued_tiles.or_else(|| self.take_from_reserve(worker, job, reserve))?;
        let Worker { tracer, failure, .. } = &mut self.workers[worker];
        *failure = tracer.start(Job { tiles: tiles.clone(), ..job.clone() }).err();
        let mut item = WorkItem { worker, tiles, queued_tiles: None, is_timed: false };
        self.queue_ahead(&mut item, job, reserve);
        Some(item)
    }
}
