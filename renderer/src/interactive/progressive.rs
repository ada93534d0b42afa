//! Progressive refinement of a static view at full resolution, in passes over all tiles.

use super::background_denoiser::BackgroundDenoiser;
use super::{ADAPTATION_RATE, FramePacing, FrameTask, InitialPixels, InteractiveRender, PostResult};
use crate::error::Error;
use crate::post::{Denoiser, PostInputs, TemporalSettings};
use crate::setup::{self, SceneChange};
use std::ops::Range;
use std::time::{Duration, Instant};
use tandem_kernels::frame::Frame;

/// Cap on a time slice whatever the budget, so that a static view responds at once to a change.
const MAX_SLICE_TIME: Duration = Duration::from_millis(40);
/// The time slice if it can be interrupted. Every slice ends with threads waiting for each other, and on a busy machine
/// that takes longer than a short slice's work.
const INTERRUPTIBLE_SLICE_TIME: Duration = Duration::from_millis(400);
/// Passes grow to this many samples, even if that takes several slices. With one, a tile's waves of paths are half empty.
const EFFICIENT_PASS_SAMPLES: u32 = 4;
/// A single frame with this many samples is worth training path guiding for. One with fewer is probably a game's.
const MIN_GUIDED_FRAME_SAMPLES: u32 = 32;
/// With a frame budget, a post-processed image is displayed once the sample count has grown by this factor.
const DISPLAY_SAMPLE_RATIO: f32 = 1.25;
/// One is also displayed after this much render time.
const MAX_DISPLAY_INTERVAL: Duration = Duration::from_secs(2);

#[derive(Default)]
pub struct Progressive {
    /// Sample range of the current pass.
    pass: Range<u32>,
    next_tile: u32,
    /// Render time of the current pass so far.
    pass_time: Duration,
    time_since_backup: Duration,
    total_time: Duration,
    /// Seconds per path in the last slice, which may lie in a costlier region of the image than the average.
    slice_cost: f64,
    seed_offset: u32,
    /// Sample count when the post-processor last updated its moments.
    processed_samples: u32,
    /// Sample count of the last displayed image.
    displayed_samples: u32,
    /// `total_time` when that image was displayed.
    displayed_at: Duration,
    denoiser: Option<BackgroundDenoiser>,
}

impl Progressive {
    pub(super) fn is_at_start(&self) -> bool {
        self.pass.end == 0
    }

    pub fn rewind_to(&mut self, samples: u32) {
        self.pass = 0..samples;
        self.next_tile = 0;
        self.processed_samples = 0;
        self.displayed_samples = 0;
        self.displayed_at = Duration::ZERO;
        self.denoiser = None;
    }

    fn has_all_samples(&self, pacing: &FramePacing) -> bool {
        let is_late = self.pass.end > 0 && pacing.max_time.is_some_and(|limit| self.total_time >= limit);
        self.next_tile == 0 && (self.pass.end >= pacing.max_samples || is_late)
    }
}

impl InteractiveRender {
    /// Does one frame's work on a static view: pending post-processing, guiding training, or a slice of tiles.
    pub(super) fn refine(&mut self, task: &FrameTask) -> Result<(), Error> {
        let pacing = &task.request.pacing;
        let frame = &task.request.frame;
        let mut state = self.progressive.take().map_or_else(|| self.start_progressive(task), Ok)?;
        let has_post_processed = self.advance_post(task, &mut state)?;
        let is_out_of_time = has_post_processed && pacing.budget.is_some();
        if !is_out_of_time && !state.has_all_samples(pacing) && self.train_guiding(&mut state, task) {
            self.trace_slice(task, &mut state)?;
            if task.job.stop.is_requested() {
                return Ok(());
            }
            if state.next_tile == 0 && state.time_since_backup >= self.backup_interval {
                state.time_since_backup = Duration::ZERO;
                self.pipeline.back_up(frame, state.pass.end)?;
            }
            self.advance_post(task, &mut state)?;
        }
        self.image.samples = if state.next_tile == 0 { state.pass.end } else { state.pass.start };
        let is_shown = !task.request.post_settings.needs_passes() || state.displayed_samples == state.pass.end;
        let is_denoised = state.denoiser.as_ref().is_none_or(|denoiser| denoiser.is_done_with(state.pass.end));
        self.image.is_finished =
            state.has_all_samples(pacing) && is_shown && is_denoised && !self.pipeline.has_queued_passes();
        self.progressive = Some(state);
        Ok(())
    }

    fn start_progressive(&mut self, task: &FrameTask) -> Result<Progressive, Error> {
        let initial = if task.request.pacing.budget.is_some() { InitialPixels::Resized } else { InitialPixels::Zeroed };
        self.start_image(task, &task.job.frame, initial)?;
        if !task.is_new {
            // The history is the preview of this same view.
            self.change = self.change_tracker.update(&task.job.snapshot);
        }
        // Temporal reuse needs different random numbers on each frame.
        let is_temporal = task.request.post_settings.denoise || task.request.frame.has(Frame::RESTIR);
        let threads = self.pipeline.host_context().pool.current_num_threads();
        let denoiser = self.still_denoiser.clone().filter(|_| task.request.post_settings.denoise);
        Ok(Progressive {
            denoiser: denoiser.map(|denoiser| BackgroundDenoiser::new(denoiser, threads)),
            seed_offset: if is_temporal && task.is_new { self.view_count } else { 0 },
            ..Progressive::default()
        })
    }

    /// Renders as many tiles of the current pass as fit in one time slice.
    fn trace_slice(&mut self, task: &FrameTask, state: &mut Progressive) -> Result<(), Error> {
        let pacing = &task.request.pacing;
        let mut job = task.job.clone();
        let pixels = job.frame.pixel_count() as f64;
        let tile_count = job.frame.tile_count();
        let time_before = self.image.times.serial_time();
        // Only the CPU can stop in the middle of a job.
        let scheduler = &self.pipeline.scheduler;
        let is_interruptible = pacing.is_interruptible && scheduler.has_cpu() && scheduler.device_count() == 1;
        let affordable_paths = pacing
            .budget
            .map(|time| if is_interruptible { INTERRUPTIBLE_SLICE_TIME } else { time.min(MAX_SLICE_TIME) })
            .map(|time| self.budget.paths_within(time).unwrap_or(0.0).min(time.as_secs_f64() / state.slice_cost));
        job.frame.seed = job.frame.seed.wrapping_add(state.seed_offset);
        if state.next_tile == 0 {
            let affordable = affordable_paths.map_or(0, |paths| (paths / pixels) as u32);
            let efficient = if pacing.budget.is_some() { (state.pass.end / 4).min(EFFICIENT_PASS_SAMPLES) } else { 0 };
            let count = pacing.samples.unwrap_or(affordable.max(efficient)).max(1);
            state.pass = state.pass.end..pacing.max_samples.min(state.pass.end.saturating_add(count));
            if pacing.budget.is_some() {
                // A pass that spanned several photon maps would build them all again for each slice.
                state.pass.end = state.pass.end.min(self.pipeline.end_of_photon_map(&job, state.pass.start));
            }
            self.attach_restir(task, &mut job);
        }
        let paths_per_tile = pixels / f64::from(tile_count) * state.pass.len() as f64;
        let tiles = affordable_paths
            .map_or(tile_count, |paths| (paths / paths_per_tile) as u32)
            .clamp(1, tile_count - state.next_tile);
        job.tiles = state.next_tile..state.next_tile + tiles;
        job.samples = state.pass.clone();
        self.trace_tiles(task, &job)?;
        if job.stop.is_requested() {
            // Its time says nothing about the cost of a frame.
            return Ok(());
        }

        let time = self.image.times.serial_time() - time_before + self.image.times.upload;
        state.slice_cost = time.as_secs_f64() / (f64::from(tiles) * paths_per_tile);
        state.total_time += time;
        state.pass_time += time;
        state.next_tile = (state.next_tile + tiles) % tile_count;
        if state.next_tile == 0 {
            state.time_since_backup += state.pass_time;
            let time = std::mem::take(&mut state.pass_time);
            // Allow for the denoiser's cost, or the next moving frame would be underestimated and late.
            let time = if task.request.post_settings.denoise { 2 * time } else { time };
            self.budget.record(pixels * state.pass.len() as f64, time);
        }
        Ok(())
    }

    /// Post-processes a completed pass, or continues doing so. Returns whether there was any such work.
    fn advance_post(&mut self, task: &FrameTask, state: &mut Progressive) -> Result<bool, Error> {
        let pacing = &task.request.pacing;
        let samples = state.pass.end;
        let time = pacing.budget.map_or(Duration::MAX, |time| time.min(MAX_SLICE_TIME) / 2);
        if self.pipeline.has_queued_passes() {
            return self.run_post(time).map(|()| true);
        }
        if !task.request.post_settings.needs_passes() || state.next_tile > 0 {
            return Ok(false);
        }
        let is_last = state.has_all_samples(pacing);
        let inputs = self.post_inputs(task, samples, is_last);
        if state.processed_samples == samples {
            return self.advance_denoiser(state, &inputs, is_last, time);
        }
        let is_due = samples as f32 >= DISPLAY_SAMPLE_RATIO * state.displayed_samples as f32
            || state.total_time > state.displayed_at + MAX_DISPLAY_INTERVAL;
        let is_shown = is_last || is_due || pacing.budget.is_none();
        state.processed_samples = samples;
        if is_shown {
            state.displayed_samples = samples;
            state.displayed_at = state.total_time;
        }
        let is_replaced = state.denoiser.as_ref().is_some_and(BackgroundDenoiser::has_taken_over);
        self.enqueue_post(
            &inputs,
            if is_shown && !is_replaced { PostResult::Displayed } else { PostResult::MomentsOnly },
        )?;
        self.run_post(time)?;
        Ok(true)
    }

    /// Shows the background denoiser's result, or starts its next run. Returns whether it did either.
    fn advance_denoiser(
        &mut self,
        state: &mut Progressive,
        inputs: &PostInputs,
        is_last: bool,
        time: Duration,
    ) -> Result<bool, Error> {
        let Some(denoiser) = &mut state.denoiser else { return Ok(false) };
        // With nothing left to trace, the caller would ask again at once.
        if let Some(pixels) = denoiser.receive(if is_last { time } else { Duration::ZERO })? {
            self.pending_images = self.pipeline.enqueue_image(inputs, Denoiser::Finished(pixels))?;
            return self.run_post(time).map(|()| true);
        }
        if !denoiser.is_due(inputs.samples, is_last) {
            return Ok(false);
        }
        match self.pipeline.export_for_denoiser(inputs, denoiser.take_latest())? {
            Some(noisy) => denoiser.start(noisy, inputs.samples)?,
            // The built-in denoiser has faded out before the first run, or the film is lost.
            None => state.denoiser = None,
        }
        Ok(true)
    }

    fn post_inputs<'a>(
        &self,
        FrameTask { request, job, is_new, .. }: &FrameTask<'a>,
        samples: u32,
        is_last: bool,
    ) -> PostInputs<'a> {
        let pacing = &request.pacing;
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
        PostInputs {
            is_direct_noise_free: setup::is_direct_noise_free(&job.snapshot, &job.frame),
            settings: &request.post_settings,
            frame: request.frame,
            samples,
            temporal: Some(temporal),
            adaptation_rate,
            band: None,
            history: None,
        }
    }

    /// Trains path guiding, if that is due. Returns whether there is time left to render.
    fn train_guiding(&mut self, state: &mut Progressive, FrameTask { job, request, .. }: &FrameTask) -> bool {
        let pacing = &request.pacing;
        if state.next_tile == 0 && pacing.is_guided {
            // A view that has been static for this long is likely to stay so a few times as long.
            let frame_samples = pacing
                .samples
                .filter(|&samples| pacing.budget.is_none() && samples >= MIN_GUIDED_FRAME_SAMPLES)
                .unwrap_or(0);
            let expected_samples = state
                .pass
                .end
                .saturating_mul(3)
                .max(frame_samples)
                .min(pacing.max_samples.saturating_sub(state.pass.end));
            self.pipeline.plan_guiding(&job.snapshot, &job.frame, &job.resources.texels, expected_samples);
        }
        if !self.pipeline.needs_training() {
            return true;
        }
        let started = Instant::now();
        let slice = pacing.budget.map_or(Duration::MAX, |time| time.min(MAX_SLICE_TIME) / 2);
        self.pipeline.train_guiding(&job.snapshot, || job.stop.is_requested() || started.elapsed() > slice);
        self.image.times.trace += started.elapsed();
        state.total_time += started.elapsed();
        pacing.budget.is_none()
    }
}
