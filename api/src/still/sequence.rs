//! Renders the frames of a [`Still`], one after another.

#[cfg(feature = "formats")]
use super::files::StoredState;
use super::passes::PassNames;
use super::picture::Content;
use super::{Layer, Picture, Still};
use crate::error::{Error, Result};
use crate::monitor::{self, Monitor, Progress, Stage, Work};
use crate::options::Options;
use crate::scene::Scene;
use std::fmt;
use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;
use tandem_renderer::{ImageProgress, OfflineSession, Shot, UnfinishedImage};
#[cfg(feature = "formats")]
use {
    std::path::Path,
    tandem_formats::video::{VideoFormat, VideoSettings, VideoWriter},
    tandem_output::{Guard, Output},
};

/// An iterator that renders one frame of an animation for each call to `next`. See [`Still::sequence`].
///
/// It ends early after an error, or after a picture that was interrupted. Dropping it closes the devices, and puts the
/// scene back to the time that it had.
#[must_use]
pub struct Sequence<'a> {
    scene: &'a mut Scene,
    session: OfflineSession,
    monitor: Monitor,
    layers: Vec<Layer>,
    names: Arc<PassNames>,
    #[cfg(feature = "formats")]
    bits: Option<u32>,
    frames: Range<u32>,
    next_frame: u32,
    /// The scene time of frame 0.
    start_time: f64,
    /// Samples per pixel of the last picture.
    samples: u32,
    /// Whether the memory budget allows for finishing one picture while the next is traced.
    has_room_for_two: bool,
    interruption: Option<Error>,
    #[cfg(feature = "formats")]
    stored: StoredState,
}

/// A picture that has been traced. Any thread may finish it, while its sequence goes on to the next.
pub struct UnfinishedPicture {
    /// Without its pixels, if there is an `image`.
    picture: Picture,
    image: Option<UnfinishedImage>,
}

impl UnfinishedPicture {
    /// Does the post-processing that is left.
    pub fn finish(self) -> Result<Picture> {
        let Some(image) = self.image else { return Ok(self.picture) };
        Ok(Picture { content: Content::Image(image.finish().map_err(Error::device)?.into()), ..self.picture })
    }
}

impl fmt::Debug for UnfinishedPicture {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.debug_tuple("UnfinishedPicture").field(&self.picture).finish()
    }
}

fn work_of(progress: ImageProgress) -> Work {
    Work {
        samples: progress.samples,
        build_time: progress.build_time,
        trace_time: progress.trace_time,
        resumed_time: progress.resumed_time,
        devices: progress.device_stats,
        training_rays: progress.training_rays,
    }
}

impl<'a> Sequence<'a> {
    pub(super) fn new(still: &Still, scene: &'a mut Scene, options: &Options, frames: Range<u32>) -> Result<Self> {
        let monitor = options.monitor.clone();
        let (offline_options, names) = still.resolve(&scene.world, &monitor)?;
        #[cfg(feature = "formats")]
        still.files.validate(&offline_options, &frames)?;

        let notify = options.monitor_notes();
        let devices = options.open_devices(&notify, &notify)?;
        if devices.committer.has_gpu {
            let checked = scene.world.check_memory_for_gpu();
            checked.map_err(|error| Error::invalid(format!("{error}; the CPU alone needs less")))?;
        }
        scene.caster = None;
        let session = OfflineSession::new(devices, &mut scene.world, offline_options).map_err(Error::device)?;
        let [width, height] = session.frame().size();
        let description = format_args!("a picture of {width}x{height}");
        let memory = scene.world.memory_budget();
        memory.check(session.peak_bytes(), description).map_err(Error::invalid)?;
        let has_room_for_two = memory.check(2 * session.peak_bytes(), description).is_ok();

        Ok(Self {
            #[cfg(feature = "formats")]
            stored: StoredState::new(still, scene, &session, &names, &monitor)?,
            start_time: scene.world.time(),
            scene,
            session,
            monitor,
            layers: still.layers.clone(),
            names,
            #[cfg(feature = "formats")]
            bits: still.files.bits,
            next_frame: frames.start,
            frames,
            samples: 0,
            has_room_for_two,
            interruption: None,
        })
    }

    /// Returns the total work on all frames so far, with the samples of the last.
    pub fn work(&self) -> Work {
        Work {
            samples: self.samples,
            build_time: self.session.build_time(),
            trace_time: self.session.trace_time(),
            resumed_time: Duration::ZERO,
            devices: self.session.device_stats().into(),
            training_rays: self.session.training_rays(),
        }
    }

    /// Returns why a frame was left unfinished, if one was: the sequence was cancelled, or has lost its last device.
    pub fn interruption(&self) -> Option<&Error> {
        self.interruption.as_ref()
    }

    /// Renders the frames that are left into one file: `.mp4` or `.webm` through the program `ffmpeg`, which must be on
    /// the `PATH`, or `.gif`. After an [`interruption`](Self::interruption), it has the frames that were finished.
    /// Requires the Cargo feature `formats`.
    ///
    /// ```
    /// # use tandem::*;
    /// # std::env::set_current_dir("..").unwrap();
    /// # let folder = tempfile::tempdir().unwrap();
    /// # let folder = folder.path();
    /// let mut scene = Loader::new().studio(Studio::Soft).turntable(2.0).load("scenes/gallery/data/vase.obj")?;
    /// let still = Still::new(Frame::new([32, 18]).samples(4)).fps(2.0);
    /// still.sequence(&mut scene, Options::new(), 0..4)?.save_video(folder.join("vase.gif"))?;
    /// # Ok::<(), Error>(())
    /// ```
    #[cfg(feature = "formats")]
    pub fn save_video(&mut self, path: impl AsRef<Path>) -> Result<()> {
        let path = path.as_ref();
        let output = Guard::protecting(self.scene.world.input_files()).claim(path, "a video").map_err(Error::file)?;
        let mut video = self.start_video(output)?;
        let mut is_empty = true;
        while let Some(picture) = self.next() {
            match &self.interruption {
                Some(cause) if is_empty => return Err(cause.clone()),
                Some(_) => break,
                None => is_empty = false,
            }
            let rgba =
                picture?.rgba().ok_or_else(|| Error::in_file(path, "the frames are for another kind of file"))?;
            video.add_frame(rgba).map_err(Error::file)?;
        }
        video.finish().map_err(Error::file)
    }

    #[cfg(feature = "formats")]
    pub(crate) fn start_video(&self, output: Output) -> Result<VideoWriter> {
        let not_a_video = || Error::in_file(output.path(), "expected a name that ends in .mp4, .webm or .gif");
        let settings = &self.session.options().settings;
        let video = VideoSettings {
            format: VideoFormat::of(output.path()).ok_or_else(not_a_video)?,
            size: self.session.frame().size(),
            fps: settings.fps(),
            is_transparent: settings.transparent(),
        };
        VideoWriter::start(output, video).map_err(Error::file)
    }

    fn interrupt(&mut self) -> Error {
        self.interruption.insert(monitor::interruption(self.session.device_error())).clone()
    }

    pub(super) fn render_frame(&mut self, number: u32) -> Result<UnfinishedPicture> {
        let fps = self.session.options().settings.fps();
        let time_of = |number: u32| self.start_time + f64::from(number) / fps;
        let next_time = (number + 1 < self.frames.end).then(|| time_of(number + 1));
        let shot = Shot { number, time: time_of(number), next_time };
        let monitor = self.monitor.clone();
        let frames = self.frames.clone();
        let on_progress = |progress: ImageProgress| {
            let fraction = (f64::from(number - frames.start) + progress.fraction) / frames.len() as f64;
            monitor.progress(&Progress { stage: Stage::Tracing, fraction, work: work_of(progress) });
        };
        let world = &mut self.scene.world;

        #[cfg(feature = "formats")]
        if let Some(spec) = &self.stored.part {
            let result = self.session.render_part(world, shot, &spec.extent, &on_progress).map_err(Error::device)?;
            world.check_grid_frames().map_err(Error::file)?;
            let Some(result) = result else { return Err(self.interrupt()) };
            let metadata = spec.metadata(&self.session, shot, &result);
            let part = super::part::Part { metadata, planes: result.planes };
            let picture = self.picture(Content::Part(Box::new(part)), result.progress, 0.0);
            return Ok(UnfinishedPicture { picture, image: None });
        }

        let state = self.session.begin(world, shot).map_err(Error::device)?;
        world.check_grid_frames().map_err(Error::file)?;
        #[cfg(feature = "formats")]
        let state = self.stored.resume(&mut self.session, world, state, &monitor)?;
        let checkpoint = cfg_select! {
            feature = "formats" => { self.stored.checkpoint_writer() }
            _ => { None }
        };
        let result = self.session.render(world, state, checkpoint, &on_progress).map_err(Error::device)?;
        world.check_grid_frames().map_err(Error::file)?;
        self.samples = result.progress.samples;
        let Some(image) = result.image else { return Err(self.interrupt()) };
        if !result.is_finished {
            self.interrupt();
        }
        let has_noise_target = self.session.options().settings.noise.is_some();
        let noisy_fraction = if has_noise_target { result.noisy_fraction } else { 0.0 };
        let picture = self.picture(Content::Image(Box::default()), result.progress, noisy_fraction);
        Ok(UnfinishedPicture { picture, image: Some(image) })
    }

    #[cfg(feature = "formats")]
    pub(crate) fn set_previewer(&mut self, previewer: Box<dyn tandem_renderer::Previewer>) {
        self.session.previewer = Some(previewer);
    }

    /// For a caller that finishes each picture on another thread.
    #[cfg_attr(not(feature = "formats"), expect(dead_code))]
    pub(crate) fn trace_next_overlapped(&mut self) -> Option<Result<UnfinishedPicture>> {
        self.session.may_defer_post_processing = self.has_room_for_two;
        self.trace_next()
    }

    fn trace_next(&mut self) -> Option<Result<UnfinishedPicture>> {
        if self.next_frame >= self.frames.end {
            return None;
        }
        let picture = self.render_frame(self.next_frame);
        let has_ended = picture.is_err() || self.interruption.is_some();
        self.next_frame = if has_ended { self.frames.end } else { self.next_frame + 1 };
        Some(picture)
    }

    fn picture(&mut self, content: Content, progress: ImageProgress, noisy_fraction: f64) -> Picture {
        self.samples = progress.samples;
        Picture {
            size: self.session.frame().size(),
            content,
            layers: self.layers.clone(),
            names: self.names.clone(),
            #[cfg(feature = "formats")]
            bits: self.bits,
            work: work_of(progress),
            noisy_fraction,
            interruption: self.interruption.clone(),
            #[cfg(feature = "formats")]
            input_files: self.scene.world.input_files().clone(),
        }
    }
}

impl Iterator for Sequence<'_> {
    type Item = Result<Picture>;

    fn next(&mut self) -> Option<Result<Picture>> {
        let picture = self.trace_next()?.and_then(UnfinishedPicture::finish);
        if picture.is_err() {
            self.next_frame = self.frames.end;
        }
        Some(picture)
    }
}

impl Drop for Sequence<'_> {
    fn drop(&mut self) {
        if self.scene.world.time() != self.start_time {
            self.scene.world.set_time(self.start_time);
        }
    }
}

impl fmt::Debug for Sequence<'_> {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.debug_struct("Sequence").field("frames_left", &(self.next_frame..self.frames.end)).finish_non_exhaustive()
    }
}
