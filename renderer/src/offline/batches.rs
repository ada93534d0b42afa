//! Decides on each batch of an offline image's samples, and traces it.

use super::session::commit_at;
use super::{ImageState, OfflineSession};
use std::sync::Arc;
use std::thread;
use std::time::{Duration, Instant};
use tandem_kernels::frame::{Frame, PixelSubset};
use tandem_tiles::{Snapshot, StopToken};
use tandem_world::World;

/// An image of up to this many pixels still gets its first samples after a stop request.
const MAX_QUICK_PIXELS: usize = 1 << 21;

/// Whether a batch of samples may be left half done.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum BatchKind {
    Interruptible,
    /// A checkpoint must hold complete batches, rendered with a fully trained guiding field.
    Atomic,
}

impl OfflineSession {
    /// Traces one batch of samples, while another thread commits the scene for the next batch. Returns `false` if no
    /// samples are left, the render was stopped, or the last device was lost.
    pub(super) fn add_batch(&mut self, world: &mut World, state: &mut ImageState, kind: BatchKind) -> bool {
        let Some(count) = self.next_batch(state) else { return false };
        let first_sample = state.sample_range.start + self.render.samples();
        let mut subsets = self.shutter.subsets(first_sample).peekable();
        while let Some(subset) = subsets.next() {
            let time = state.shot.time + self.shutter.time_of(first_sample, subset);
            let next_time = match subsets.peek() {
                Some(&next) => Some(state.shot.time + self.shutter.time_of(first_sample, next)),
                None => self.time_of_next_batch(state, first_sample + count),
            };
            self.render.image.subset = subset;
            // A sample that only some subsets have would darken the others.
            let kind = if subset == PixelSubset::ALL { kind } else { BatchKind::Atomic };
            if !self.trace_at(world, state, time, next_time.filter(|&next_time| next_time != time), count, kind) {
                return false;
            }
        }
        true
    }

    fn trace_at(
        &mut self,
        world: &mut World,
        state: &mut ImageState,
        time: f64,
        next_time: Option<f64>,
        count: u32,
        kind: BatchKind,
    ) -> bool {
        let started = Instant::now();
        let (snapshot, full_frame) = self.commit_at(world, time);
        self.build_time += started.elapsed();

        let committer = self.committer.clone();
        thread::scope(|scope| {
            if let Some(next_time) = next_time {
                // If no thread can be started, the next batch commits for itself.
                let commit = move || commit_at(world, &committer, full_frame, next_time);
                let _ = thread::Builder::new().spawn_scoped(scope, commit);
            }
            self.trace_batch(state, &snapshot, full_frame, count, kind)
        })
    }

    /// The samples per pixel of the next batch, unless there is to be none.
    pub(super) fn next_batch(&self, state: &ImageState) -> Option<u32> {
        let first_sample = state.sample_range.start + self.render.samples();
        let count = self
            .samples_left(state)
            .min(self.shutter.samples_left_in_slice(first_sample))
            .min(self.options.batch_samples.unwrap_or(self.render.next_batch_samples()));
        let ignores_stop = first_sample == 0 && self.options.finishes_first_sample;
        let is_stopped = self.options.stop.is_requested() && !ignores_stop;
        (count > 0 && self.device_error.is_none() && !is_stopped).then_some(count)
    }

    /// Returns false if the last device was lost, or the render was stopped before it was ready.
    pub(super) fn trace_batch(
        &mut self,
        state: &mut ImageState,
        snapshot: &Arc<Snapshot>,
        full_frame: Frame,
        count: u32,
        kind: BatchKind,
    ) -> bool {
        let band_frame = full_frame.band(self.bands.traced_rows(state.position.band));
        let started = Instant::now();
        let stop = match kind {
            BatchKind::Interruptible => self.options.stop.clone(),
            BatchKind::Atomic => StopToken::default(),
        };
        // Such a batch cannot be stopped, so the wait for a GPU's compiler comes before it.
        let is_first = self.trace_time.is_zero() || self.render.is_blank();
        if kind == BatchKind::Atomic && self.committer.has_gpu && is_first {
            let is_ready = self.render.wait_for_devices(snapshot, band_frame.camera, &self.options.stop);
            if !matches!(is_ready, Ok(true)) {
                self.device_error = is_ready.err();
                return false;
            }
        }
        self.train_guiding(snapshot, &band_frame, state, &stop);
        // Interrupting the training still yields an image, if one sample per pixel is quick to render.
        let is_quick = stop.is_requested() && band_frame.pixel_count() <= MAX_QUICK_PIXELS;
        let must_finish = self.render.samples() == 0 && (is_quick || self.options.finishes_first_sample);
        let stop = if must_finish { StopToken::default() } else { stop };

        let camera = band_frame.camera;
        let samples_before = self.render.samples();
        let result = match kind {
            BatchKind::Interruptible => self.render.add_samples(snapshot, camera, count, &stop).map(drop),
            BatchKind::Atomic => self.render.add_samples_atomically(snapshot, camera, count),
        };
        self.device_error = result.err();
        state.position.elapsed += started.elapsed();
        self.trace_time += started.elapsed();
        self.refund_lost_time(state, samples_before);
        self.device_error.is_none()
    }

    /// The scene time of the batch that starts at `sample`, which after the last sample is the next image's first.
    fn time_of_next_batch(&self, state: &ImageState, sample: u32) -> Option<f64> {
        if sample < state.sample_range.end {
            return Some(state.shot.time + self.shutter.first_time_of(sample));
        }
        if !self.is_last_band(state) {
            return None;
        }
        Some(state.shot.next_time? + self.shutter.first_time_of(state.sample_range.start))
    }

    /// Trains path guiding, if that is due.
    fn train_guiding(&mut self, snapshot: &Arc<Snapshot>, band_frame: &Frame, state: &ImageState, stop: &StopToken) {
        let limit = self.band_time_limit(state);
        // With a time limit, the total is unknown until the first samples have been timed.
        let is_too_early = limit.is_some() && self.render.samples() == 0;
        // The guiding field is valid for one instant, so motion blur rules it out.
        if !self.options.settings.guiding() || self.shutter.duration > 0.0 || is_too_early {
            return;
        }
        let expected_samples =
            if limit.is_some() { self.samples_left(state) } else { state.position.target_spp.unwrap_or(self.spp()) };
        let started = Instant::now();
        let is_late = || limit.is_some_and(|limit| started.elapsed() > limit / 4);
        self.render.train_guiding(snapshot, band_frame.camera, expected_samples, || stop.is_requested() || is_late());
    }

    fn band_time_limit(&self, state: &ImageState) -> Option<Duration> {
        if state.position.target_spp.is_some() {
            return None;
        }
        self.options.time_limit.map(|time| time / self.bands.count())
    }

    /// Samples left for this band. With a time limit, they are estimated from its time so far.
    pub(super) fn samples_left(&self, state: &ImageState) -> u32 {
        if self.render.is_converged() {
            return 0;
        }
        let done = self.render.samples();
        let left = state.position.target_spp.unwrap_or(state.sample_range.len() as u32).saturating_sub(done);
        match self.band_time_limit(state) {
            Some(limit) if done > 0 => {
                let elapsed = state.position.elapsed;
                let affordable = limit.saturating_sub(elapsed).div_duration_f64(elapsed) * f64::from(done);
                left.min(affordable.round() as u32)
            }
            _ => left,
        }
    }
}
