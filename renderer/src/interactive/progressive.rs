//! A picture at full size, which gets its samples in passes over all tiles.

use super::{ADAPTATION_RATE, FramePacing, FrameTask, InteractiveRender};
use crate::change::SceneChange;
use crate::guiding::GuidingTrainer;
use crate::post::{self, PostInputs, TemporalSettings};
use crate::{Error, frame_setup};
use std::ops::Range;
use std::time::{Duration, Instant};
use tandem_kernels::frame::Frame;
use tandem_tiles::{IrradianceCacheData, Job};

/// However large the budget, so that a still view answers at once.
const MAX_SLICE_TIME: Duration = Duration::from_millis(40);
/// A frame with so many samples is worth a guide of its own. One with fewer is likely to be one of a game's.
const MIN_GUIDED_FRAME_SAMPLES: u32 = 32;
/// Under a budget, the darkroom makes a picture when the samples have grown by this share, or after so much work.
const DISPLAY_SAMPLE_RATIO: f32 = 1.25;
const MAX_DISPLAY_INTERVAL: Duration = Duration::from_secs(2);

#[derive(Default)]
pub struct Progressive {
    pass: Range<u32>,
    next_tile: u32,
    /// Of this pass so far, of those since the film was last copied, and of all.
    pass_time: Duration,
    time_since_backup: Duration,
    total_time: Duration,
    /// Seconds for each path in the last slice, which may be in a costlier part of the picture than most.
    slice_cost: f64,
    trainer: Option<GuidingTrainer>,
    cache: IrradianceCacheData,
    /// Added to the seed.
    seed_offset: u32,
    /// The samples that the darkroom has taken in; and those that it has last shown, and when.
    processed_samples: u32,
    last_display: (u32, Duration),
}

impl Progressive {
    pub fn rewind_to(&mut self, samples: u32) {
        (self.pass, self.next_tile, self.processed_samples, self.last_display) = (0..samples, 0, 0, Default::default());
    }

    fn has_all_samples(&self, pacing: &FramePacing) -> bool {
        let is_late = self.pass.end > 0 && pacing.max_time.is_some_and(|limit| self.total_time >= limit);
        self.next_tile == 0 && (self.pass.end >= pacing.max_samples || is_late)
    }
}

impl InteractiveRender {
    pub(super) fn refine(&mut self, task: &FrameTask) -> Result<(), Error> {
        let (pacing, frame) = (&task.request.pacing, &task.request.frame);
        let mut state = self.progressive.take().map_or_else(|| self.start_progressive(task), Ok)?;
        let has_post_processed = self.advance_post(task, &mut state)?;
        let is_out_of_time = has_post_processed && pacing.budget.is_some();
        if !is_out_of_time && !state.has_all_samples(pacing) && self.train_guiding(&mut state, task) {
            self.trace_slice(task, &mut state)?;
            if state.next_tile == 0 && state.time_since_backup >= self.backup_interval {
                state.time_since_backup = Duration::ZERO;
                self.film.back_up(&mut self.scheduler, frame, state.pass.end)?;
            }
            self.advance_post(task, &mut state)?;
        }
        self.image.samples = if state.next_tile == 0 { state.pass.end } else { state.pass.start };
        let is_shown = !post::is_needed(&task.request.post_settings) || state.last_display.0 == state.pass.end;
        self.image.is_finished = state.has_all_samples(pacing) && is_shown && !self.film.is_busy();
        self.progressive = Some(state);
        Ok(())
    }

    fn start_progressive(&mut self, task: &FrameTask) -> Result<Progressive, Error> {
        self.start_image(task, &task.job.frame, task.request.pacing.budget.is_some())?;
        if !task.is_new {
            // The quick picture of this very view is its past.
            self.change = self.change_tracker.update(&task.job.snapshot);
        }
        // Frames that build on each other need new noise.
        let is_temporal = task.request.post_settings.denoise || task.request.frame.has(Frame::RESTIR);
        Ok(Progressive {
            seed_offset: if is_temporal && task.is_new { self.view_count } else { 0 },
            ..Progressive::default()
        })
    }

    fn trace_slice(&mut self, task: &FrameTask, state: &mut Progressive) -> Result<(), Error> {
        let (pacing, mut job) = (&task.request.pacing, task.job.clone());
        let (pixels, tile_count, time_before) =
            (job.frame.pixel_count() as f64, job.frame.tile_count(), self.image.times.serial_time());
        let affordable_paths = pacing
            .budget
            .map(|time| time.min(MAX_SLICE_TIME))
            .map(|time| self.budget.paths_within(time).unwrap_or(0.0).min(time.as_secs_f64() / state.slice_cost));
        job.frame.seed = job.frame.seed.wrapping_add(state.seed_offset);
        if state.next_tile == 0 {
            let count = pacing.samples.unwrap_or((affordable_paths.unwrap_or(0.0) / pixels) as u32).max(1);
            state.pass = state.pass.end..pacing.max_samples.min(state.pass.end.saturating_add(count));
            job.samples = state.pass.clone();
            self.start_pass(task, &mut job)?;
            state.cache = job.resources.irradiance_cache.clone();
        }
        let paths_per_tile = pixels / f64::from(tile_count) * state.pass.len() as f64;
        let tiles = affordable_paths
            .map_or(tile_count, |paths| (paths / paths_per_tile) as u32)
            .clamp(1, tile_count - state.next_tile);
        job.resources.guiding = state.trainer.as_ref().map(GuidingTrainer::field).cloned().unwrap_or_default();
        job.resources.irradiance_cache = state.cache.clone();
        self.trace_tiles(
            task,
            Job { tiles: state.next_tile..state.next_tile + tiles, samples: state.pass.clone(), ..job },
        )?;

        let time = self.image.times.serial_time() - time_before + self.image.times.upload;
        state.slice_cost = time.as_secs_f64() / (f64::from(tiles) * paths_per_tile);
        (state.total_time, state.pass_time) = (state.total_time + time, state.pass_time + time);
        state.next_tile = (state.next_tile + tiles) % tile_count;
        if state.next_tile == 0 {
            state.time_since_backup += state.pass_time;
            let time = std::mem::take(&mut state.pass_time);
            // Without the darkroom's share it would say too little of a moving frame, which then would be late.
            let time = if task.request.post_settings.denoise { 2 * time } else { time };
            self.budget.record(pixels * state.pass.len() as f64, time);
        }
        Ok(())
    }

    /// Has the darkroom work on a pass that has ended, and says whether there was any such work.
    fn advance_post(
        &mut self,
        FrameTask { request, job, is_new, .. }: &FrameTask,
        state: &mut Progressive,
    ) -> Result<bool, Error> {
        let (pacing, post_settings, samples) = (&request.pacing, &request.post_settings, state.pass.end);
        let time = pacing.budget.map_or(Duration::MAX, |time| time.min(MAX_SLICE_TIME) / 2);
        if self.film.is_busy() {
            return self.post_process(None, time).map(|()| true);
        }
        if !post::is_needed(post_settings) || state.next_tile > 0 || state.processed_samples == samples {
            return Ok(false);
        }
        let is_last = state.has_all_samples(pacing);
        let is_due = samples as f32 >= DISPLAY_SAMPLE_RATIO * state.last_display.0 as f32
            || state.total_time > state.last_display.1 + MAX_DISPLAY_INTERVAL;
        let is_shown = is_last || is_due || pacing.budget.is_none();
        (state.processed_samples, state.last_display) =
            (samples, if is_shown { (samples, state.total_time) } else { state.last_display });
        let SceneChange { history_frames, has_changed, .. } = self.change;
        let temporal = TemporalSettings {
            output_size: job.frame.size(),
            max_history_samples: history_frames * pacing.samples.unwrap_or(1) as f32,
            has_scene_changed: has_changed,
        };
        let adaptation_rate = if is_last && !is_new {
            1.0
        } else if pacing.budget.is_some() {
            4.0 * ADAPTATION_RATE
        } else {
            ADAPTATION_RATE
        };
        let inputs = PostInputs {
            is_direct_noise_free: frame_setup::is_direct_noise_free(job),
            settings: post_settings,
            frame: request.frame,
            samples,
            temporal: Some(temporal),
            adaptation_rate,
        };
        self.post_process(Some((&inputs, is_shown)), time).map(|()| true)
    }

    /// Works on a guide, if one is due. Says whether there is time left to draw.
    fn train_guiding(&mut self, state: &mut Progressive, FrameTask { job, request, .. }: &FrameTask) -> bool {
        let pacing = &request.pacing;
        if state.trainer.is_none() && state.next_tile == 0 && pacing.is_guided {
            // A view that has stayed so long is likely to stay a few times as long.
            let frame_samples = pacing
                .samples
                .filter(|&samples| pacing.budget.is_none() && samples >= MIN_GUIDED_FRAME_SAMPLES)
                .unwrap_or(0);
            let expected_samples =
                state.pass.end.saturating_mul(3).max(frame_samples).min(pacing.max_samples - state.pass.end);
            state.trainer = GuidingTrainer::new_if_worthwhile(&job.frame, expected_samples);
        }
        let Some(trainer) = state.trainer.as_mut().filter(|trainer| !trainer.is_done()) else { return true };
        let (started, slice) =
            (Instant::now(), pacing.budget.map_or(Duration::MAX, |time| time.min(MAX_SLICE_TIME) / 2));
        trainer.train(&self.context, &job.snapshot, || job.stop.is_requested() || started.elapsed() > slice);
        self.image.times.trace += started.elapsed();
        state.total_time += started.elapsed();
        pacing.budget.is_none()
    }
}
