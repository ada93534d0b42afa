//! Traces the frames of a sequence, while another thread finishes and saves them.

use super::{FLAG, is_part};
use crate::console::{self, Bar, describe_work};
use crate::flags::Flags;
use crate::signals;
use anyhow::{Context, Result};
use std::ops::Range;
use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::mpsc::{self, Receiver, SyncSender};
use std::thread;
use tandem::{Monitor, Picture, Sequence};
use tandem_api::internal::{self, UnfinishedPicture};
use tandem_formats::video::VideoWriter;
use tandem_output::{Guard, Output, frame_path};

/// Its output files have been checked.
pub struct FrameWriter<'a> {
    pub flags: &'a Flags,
    /// A file, or the pattern of the frames' names.
    pub path: &'a Path,
    /// `None` for a single picture.
    pub frames: Option<Range<u32>>,
    pub guard: Guard,
    pub bar: &'a Bar,
    pub monitor: &'a Monitor,
    pub noise_target: Option<f32>,
    pub has_missed_noise_target: AtomicBool,
}

/// How a run ended, if not in an error.
pub enum Outcome {
    Complete,
    /// It was interrupted. This error says why, and what became of the current picture.
    Incomplete(anyhow::Error),
}

type TracedFrame = (UnfinishedPicture, Output);

impl FrameWriter<'_> {
    pub fn save_frames(&self, sequence: &mut Sequence, video: Option<VideoWriter>) -> Result<Outcome> {
        let is_video = video.is_some();
        // With no queue, at most two pictures are in memory.
        let (sender, receiver) = mpsc::sync_channel(0);
        let save = || match video {
            Some(video) => self.save_video(receiver, video).map(|()| Outcome::Complete),
            None => self.save_pictures(receiver),
        };
        thread::scope(|scope| {
            let save_or_cancel = || save().inspect_err(|_| self.monitor.cancel());
            let writer = thread::Builder::new().name("writer".into()).spawn_scoped(scope, save_or_cancel);
            let writer = writer.context("cannot start a thread")?;
            let traced = self.trace_frames(sequence, is_video, sender);
            match writer.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))? {
                Outcome::Complete => traced,
                incomplete => Ok(incomplete),
            }
        })
    }

    fn trace_frames(
        &self,
        sequence: &mut Sequence,
        is_video: bool,
        writer: SyncSender<TracedFrame>,
    ) -> Result<Outcome> {
        let frames = self.frames.clone().unwrap_or(0..1);
        // In a sequence or a farm's output, a half-rendered picture would be mistaken for a finished one.
        let needs_finished_pictures = frames.len() > 1 || is_video || self.flags.scene_hash.is_some();
        for number in frames.clone() {
            let path =
                if self.frames.is_some() && !is_video { frame_path(self.path, number) } else { self.path.into() };
            let output = self.guard.allow(&path, FLAG)?;
            let Some(picture) = internal::trace_next(sequence) else { break };
            if let Some(cause) = sequence.interruption()
                && (picture.is_err() || needs_finished_pictures)
            {
                let message = if is_part(self.flags) {
                    "a part is saved only if it is whole".into()
                } else if needs_finished_pictures {
                    format!("--frames {number}..{} are left", frames.end)
                } else {
                    "no sample was drawn, so no picture was saved".into()
                };
                return Ok(Outcome::Incomplete(signals::incomplete_error(cause, message)));
            }
            if writer.send((picture?, output)).is_err() {
                break;
            }
        }
        Ok(Outcome::Complete)
    }

    /// Saves as many frames as arrive, unless there are none.
    fn save_video(&self, pictures: Receiver<TracedFrame>, mut video: VideoWriter) -> Result<()> {
        let mut count = 0;
        let mut seconds = 0.0;
        for (picture, _) in pictures {
            let picture = picture.finish()?;
            video.add_frame(picture.rgba().context("the frame has no pixels")?)?;
            count += 1;
            seconds += picture.work().trace_time.as_secs_f64();
            self.warn_of_noise(&picture, self.path);
        }
        if count > 0 {
            video.finish()?;
            let saved = format!("saved {} after {seconds:.1} s: {count} frames", self.path.display());
            self.bar.suspend(|| console::eprint(&saved));
        }
        Ok(())
    }

    fn save_pictures(&self, pictures: Receiver<TracedFrame>) -> Result<Outcome> {
        for (picture, output) in pictures {
            let picture = picture.finish()?;
            let path = output.path();
            internal::write_picture(&picture, &output)?;
            let work = picture.work();
            let seconds = (work.resumed_time + work.trace_time).as_secs_f64();
            let saved = format!("saved {} after {seconds:.1} s: {}", path.display(), describe_work(work, "spp"));
            if let Some(cause) = picture.interruption() {
                return Ok(Outcome::Incomplete(signals::incomplete_error(cause, saved)));
            }
            self.bar.suspend(|| console::eprint(&saved));
            self.warn_of_noise(&picture, path);
        }
        Ok(Outcome::Complete)
    }

    fn warn_of_noise(&self, picture: &Picture, path: &Path) {
        let Some(noise) = self.noise_target else { return };
        if picture.noisy_fraction() == 0.0 {
            return;
        }
        self.has_missed_noise_target.store(true, Relaxed);
        let shot = &self.flags.shot;
        let is_out_of_time = shot.time.is_some() && shot.spp.is_none_or(|spp| picture.work().samples < spp);
        let limit = if is_out_of_time { "--time" } else { "--spp" };
        let percent = (100.0 * picture.noisy_fraction()).ceil().min(100.0);
        let message = format!("stopped short of --noise {noise} in {percent}% of the picture; raise {limit}");
        self.bar.suspend(|| console::warn(format_args!("{}: {message}", path.display())));
    }
}
