//! A picture at full size, which gets its samples in passes over all tiles.

use super::{ADAPTATION, Live, Pace, Task};
use crate::change::Change;
use crate::darkroom::{self, Continuity, Round};
use crate::guiding::Learner;
use crate::{Error, subject};
use std::ops::Range;
use std::time::{Duration, Instant};
use tandem_kernels::frame::Frame;
use tandem_tiles::{CacheData, Job};

/// However large the budget, so that a still view answers at once.
const LONGEST_SLICE: Duration = Duration::from_millis(40);
/// A frame with so many samples is worth a guide of its own. One with fewer is likely to be one of a game's.
const POSTER_SAMPLES: u32 = 32;
/// Under a budget, the darkroom makes a picture when the samples have grown by this share, or after so much work.
const GROWTH: f32 = 1.25;
const LONGEST_UNSHOWN: Duration = Duration::from_secs(2);

#[derive(Default)]
pub struct Still {
    pass: Range<u32>,
    next_tile: u32,
    /// Of this pass so far, of those since the film was last copied, and of all.
    pass_time: Duration,
    uncopied_time: Duration,
    time: Duration,
    /// Seconds for each path in the last slice, which may be in a costlier part of the picture than most.
    local_cost: f64,
    learner: Option<Learner>,
    cache: CacheData,
    /// Added to the seed.
    shuffle: u32,
    /// The samples that the darkroom has taken in; and those that it has last shown, and when.
    tallied: u32,
    shown: (u32, Duration),
}

impl Still {
    pub fn go_back_to(&mut self, samples: u32) {
        (self.pass, self.next_tile, self.tallied, self.shown) = (0..samples, 0, 0, Default::default());
    }

    fn has_all_samples(&self, pace: &Pace) -> bool {
        let is_late = self.pass.end > 0 && pace.most_time.is_some_and(|most| self.time >= most);
        self.next_tile == 0 && (self.pass.end >= pace.most_samples || is_late)
    }
}

impl Live {
    pub(super) fn refine(&mut self, task: &Task) -> Result<(), Error> {
        let (pace, frame) = (&task.request.pace, &task.request.frame);
        let mut still = self.still.take().map_or_else(|| self.start_still(task), Ok)?;
        let has_developed = self.catch_up(task, &mut still)?;
        let is_out_of_time = has_developed && pace.budget.is_some();
        if !is_out_of_time && !still.has_all_samples(pace) && self.learn(&mut still, task) {
            self.trace_slice(task, &mut still)?;
            if still.next_tile == 0 && still.uncopied_time >= self.copy_interval {
                still.uncopied_time = Duration::ZERO;
                self.film.keep_copy(&mut self.crew, frame, still.pass.end)?;
            }
            self.catch_up(task, &mut still)?;
        }
        self.picture.samples = if still.next_tile == 0 { still.pass.end } else { still.pass.start };
        let is_shown = !darkroom::is_needed(&task.request.treatment) || still.shown.0 == still.pass.end;
        self.picture.is_finished = still.has_all_samples(pace) && is_shown && !self.film.is_busy();
        self.still = Some(still);
        Ok(())
    }

    fn start_still(&mut self, task: &Task) -> Result<Still, Error> {
        self.start_picture(task, &task.job.frame, task.request.pace.budget.is_some())?;
        if !task.is_new {
            // The quick picture of this very view is its past.
            self.change = self.trace.advance(&task.job.snapshot);
        }
        // Frames that build on each other need new noise.
        let builds = task.request.treatment.denoises || task.request.frame.has(Frame::RESAMPLING);
        Ok(Still { shuffle: if builds && task.is_new { self.views } else { 0 }, ..Still::default() })
    }

    fn trace_slice(&mut self, task: &Task, still: &mut Still) -> Result<(), Error> {
        let (pace, mut job) = (&task.request.pace, task.job.clone());
        let (pixels, tile_count, before) =
            (job.frame.pixel_count() as f64, job.frame.tile_count(), self.picture.times.busy());
        let affordable = pace
            .budget
            .map(|time| time.min(LONGEST_SLICE))
            .map(|time| self.budget.paths_within(time).unwrap_or(0.0).min(time.as_secs_f64() / still.local_cost));
        job.frame.seed = job.frame.seed.wrapping_add(still.shuffle);
        if still.next_tile == 0 {
            let count = pace.samples.unwrap_or((affordable.unwrap_or(0.0) / pixels) as u32).max(1);
            still.pass = still.pass.end..pace.most_samples.min(still.pass.end.saturating_add(count));
            job.samples = still.pass.clone();
            self.start_pass(task, &mut job)?;
            still.cache = job.aids.cache.clone();
        }
        let paths_in_tile = pixels / f64::from(tile_count) * still.pass.len() as f64;
        let tiles = affordable
            .map_or(tile_count, |paths| (paths / paths_in_tile) as u32)
            .clamp(1, tile_count - still.next_tile);
        job.aids.guide = still.learner.as_ref().map(Learner::guide).cloned().unwrap_or_default();
        job.aids.cache = still.cache.clone();
        self.trace(task, Job { tiles: still.next_tile..still.next_tile + tiles, samples: still.pass.clone(), ..job })?;

        let time = self.picture.times.busy() - before + self.picture.times.upload;
        still.local_cost = time.as_secs_f64() / (f64::from(tiles) * paths_in_tile);
        (still.time, still.pass_time) = (still.time + time, still.pass_time + time);
        still.next_tile = (still.next_tile + tiles) % tile_count;
        if still.next_tile == 0 {
            still.uncopied_time += still.pass_time;
            let time = std::mem::take(&mut still.pass_time);
            // Without the darkroom's share it would say too little of a moving frame, which then would be late.
            let time = if task.request.treatment.denoises { 2 * time } else { time };
            self.budget.record(pixels * still.pass.len() as f64, time);
        }
        Ok(())
    }

    /// Has the darkroom work on a pass that has ended, and says whether there was any such work.
    fn catch_up(&mut self, Task { request, job, is_new, .. }: &Task, still: &mut Still) -> Result<bool, Error> {
        let (pace, treatment, samples) = (&request.pace, &request.treatment, still.pass.end);
        let time = pace.budget.map_or(Duration::MAX, |time| time.min(LONGEST_SLICE) / 2);
        if self.film.is_busy() {
            return self.develop(None, time).map(|()| true);
        }
        if !darkroom::is_needed(treatment) || still.next_tile > 0 || still.tallied == samples {
            return Ok(false);
        }
        let is_last = still.has_all_samples(pace);
        let is_due = samples as f32 >= GROWTH * still.shown.0 as f32 || still.time > still.shown.1 + LONGEST_UNSHOWN;
        let is_shown = is_last || is_due || pace.budget.is_none();
        (still.tallied, still.shown) = (samples, if is_shown { (samples, still.time) } else { still.shown });
        let Change { memory, is_any, .. } = self.change;
        let continuity = Continuity {
            size: job.frame.size(),
            memory: memory * pace.samples.unwrap_or(1) as f32,
            has_scene_changed: is_any,
        };
        let adaptation = if is_last && !is_new {
            1.0
        } else if pace.budget.is_some() {
            4.0 * ADAPTATION
        } else {
            ADAPTATION
        };
        let round = Round {
            is_direct_exact: subject::is_direct_exact(job),
            treatment,
            frame: request.frame,
            samples,
            continuity: Some(continuity),
            adaptation,
        };
        self.develop(Some((&round, is_shown)), time).map(|()| true)
    }

    /// Works on a guide, if one is due. Says whether there is time left to draw.
    fn learn(&mut self, still: &mut Still, Task { job, request, .. }: &Task) -> bool {
        let pace = &request.pace;
        if still.learner.is_none() && still.next_tile == 0 && pace.is_guided {
            // A view that has stayed so long is likely to stay a few times as long.
            let whole_frame =
                pace.samples.filter(|&samples| pace.budget.is_none() && samples >= POSTER_SAMPLES).unwrap_or(0);
            let coming = still.pass.end.saturating_mul(3).max(whole_frame).min(pace.most_samples - still.pass.end);
            still.learner = Learner::worth_starting(&job.frame, coming);
        }
        let Some(learner) = still.learner.as_mut().filter(|learner| !learner.is_done()) else { return true };
        let (started, slice) = (Instant::now(), pace.budget.map_or(Duration::MAX, |time| time.min(LONGEST_SLICE) / 2));
        learner.learn(&self.hands, &job.snapshot, || job.stop.is_requested() || started.elapsed() > slice);
        self.picture.times.trace += started.elapsed();
        still.time += started.elapsed();
        pace.budget.is_none()
    }
}
