//! Prepares the next image of a sequence while a GPU traces this one: its commit, its first photon map and its guiding
//! field.
//!
//! That runs on a thread of its own. The devices stay with the rendering thread, which traces the training paths between
//! its own batches.

use super::batches::BatchKind;
use super::session::commit_at;
use super::{ImageProgress, ImageState, OfflineSession, Shot};
use crate::pipeline::Preparation;
use crate::setup;
use std::sync::mpsc;
use std::thread;
use tandem_kernels::frame::Frame;
use tandem_tiles::{Job, StopToken};
use tandem_world::World;

impl OfflineSession {
    /// The next image, if it can be prepared during this one. With motion blur or bands this image needs the world for
    /// itself, and with a time limit the amount of training is not known yet.
    pub(super) fn shot_to_prepare(&self, state: &ImageState) -> Option<Shot> {
        let time = state.shot.next_time?;
        let is_possible =
            self.shutter_duration() == 0.0 && self.bands().count() == 1 && self.options().time_limit.is_none();
        // Light groups have guiding fields and photon maps of their own.
        let is_possible = is_possible && self.render.compositing.light_groups.is_empty();
        let is_wanted = self.committer.has_gpu && self.prepared.is_none() && self.device_error().is_none();
        (is_wanted && is_possible).then_some(Shot { number: state.shot.number + 1, time, next_time: None })
    }

    /// Traces the rest of the image, and leaves the preparation of `next` for [`Self::begin`].
    pub(super) fn trace_while_preparing(
        &mut self,
        world: &mut World,
        state: &mut ImageState,
        next: Shot,
        on_progress: &dyn Fn(ImageProgress),
    ) {
        let (snapshot, frame) = self.commit_at(world, state.shot.time);
        let committer = self.committer.clone();
        let context = self.render.pipeline.host_context().clone();
        let post_settings = self.post_settings().clone();
        let next_frame = self.frame_of(next);
        let settings = self.options().settings.clone();
        let stop = self.options().stop.clone();
        let is_abandoned = StopToken::default();
        let (job_sender, jobs) = mpsc::channel::<Job>();
        let (recording_sender, recordings) = mpsc::channel();

        let prepare = {
            let (stop, is_abandoned) = (&stop, &is_abandoned);
            move || {
                let (snapshot, Frame { camera, .. }) = commit_at(world, &committer, next_frame, next.time);
                let frame = setup::frame_for_tracing(&snapshot, Frame { camera, ..next_frame }, &post_settings);
                let mut record = |job: &Job| job_sender.send(job.clone()).ok().and_then(|()| recordings.recv().ok()?);
                let is_stopped = || stop.is_requested() || is_abandoned.is_requested();
                Preparation::new(&context, &snapshot, &frame, &settings, &mut record, is_stopped)
            }
        };
        thread::scope(|scope| {
            // If no thread can be started, the next image prepares itself.
            let thread = thread::Builder::new().name("look-ahead".into()).spawn_scoped(scope, prepare);
            // Moved here so that a panic drops it, which lets that thread end.
            let recording_sender = recording_sender;
            let serve = |session: &mut Self, job: Job| {
                let recording = session.render.pipeline.record_paths(&job, || stop.is_requested());
                let _ = recording_sender.send(recording);
            };
            while let Some(count) = self.next_batch(state)
                && self.trace_batch(state, &snapshot, frame, count, BatchKind::Interruptible)
            {
                self.report_progress(state, on_progress);
                while let Ok(job) = jobs.try_recv() {
                    serve(self, job);
                }
            }
            if self.device_error().is_some() {
                is_abandoned.request();
            }
            for job in jobs {
                serve(self, job);
            }
            let joined =
                thread.ok().map(|thread| thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)));
            self.prepared = joined.map(|preparation| (next, preparation));
        });
    }
}
