//! Renders a picture or an animation to files, on a background thread.

use crate::new_files::unused_screenshot;
use crate::options::Setup;
use anyhow::{Context, Result, anyhow, ensure};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering::Relaxed};
use std::thread::{self, JoinHandle};
use std::time::Duration;
use tandem_api::{ErrorKind, Layer, Monitor, Picture, Sequence, Still, internal};
use tandem_formats::video::VideoFormat;
use tandem_output::{Guard, Output, claim_frames, console, frame_path, resolve};
use tandem_renderer::DeviceChoice;
use tandem_world::settings::Settings;
use tandem_world::{View, limits};

const PURPOSE: &str = "a render";
const PROGRESS_STEPS: f64 = 1000.0;

#[derive(Clone, Copy)]
pub enum Limit {
    Samples(u32),
    Time(Duration),
}

/// What the user asks for.
#[derive(Clone)]
pub struct RenderRequest {
    pub size: [u32; 2],
    /// For each picture.
    pub limit: Limit,
    pub denoise: bool,
    pub layers: Vec<Layer>,
    /// The number of frames from time 0, or `None` for one picture at the current time.
    pub frame_count: Option<u32>,
    /// Without one, it gets a screenshot's name.
    pub file: Option<PathBuf>,
    pub may_replace: bool,
}

/// What the window shows.
pub struct RenderSource {
    pub text: String,
    pub path: PathBuf,
    pub setup: Setup,
    pub devices: DeviceChoice,
    /// `None` for the scene's camera.
    pub view: Option<View>,
    pub time: f64,
    /// Bytes held by the window's copy of the scene.
    pub memory_in_use: u64,
    pub guard: Guard,
}

pub struct BackgroundRender {
    thread: JoinHandle<Result<String>>,
    progress: Arc<AtomicU32>,
    is_discarded: Arc<AtomicBool>,
    monitor: Monitor,
}

struct Job {
    request: RenderRequest,
    source: RenderSource,
    monitor: Monitor,
    is_discarded: Arc<AtomicBool>,
}

impl RenderRequest {
    fn has_numbered_files(&self, file: &Path) -> bool {
        self.frame_count.is_some() && VideoFormat::of(file).is_none()
    }

    /// Whether the file, or the first frame's, is there already.
    pub fn would_replace(&self) -> bool {
        self.file
            .as_ref()
            .is_some_and(|file| if self.has_numbered_files(file) { frame_path(file, 0) } else { file.clone() }.exists())
    }

    fn check(&self, guard: &mut Guard) -> Result<()> {
        limits::check_image_size(self.size).map_err(anyhow::Error::msg)?;
        let Some(file) = &self.file else { return Ok(()) };
        ensure!(self.may_replace || !self.would_replace(), "{} is there already", file.display());
        match self.frame_count.filter(|_| self.has_numbered_files(file)) {
            Some(count) => claim_frames(guard, file, 0..count, &[], PURPOSE)?,
            None => drop(guard.claim(file, PURPOSE)?),
        }
        Ok(())
    }
}

impl Job {
    fn output(&self, file: &Path) -> Result<Output> {
        let output = self.source.guard.allow(file, PURPOSE)?;
        Ok(if self.request.may_replace { output } else { output.only_if_new() })
    }

    /// Loads the scene afresh, renders it and saves it. Returns a message for the user.
    fn run(self) -> Result<String> {
        let Self { request, source, .. } = &self;
        let setup = &source.setup;
        let loader = internal::with_memory_in_use(setup.loader.clone(), source.memory_in_use);
        let mut scene = loader.parse(&source.text, &source.path)?;
        scene.set_time(if request.frame_count.is_some() { 0.0 } else { source.time })?;
        if let Some(view) = source.view {
            internal::world_mut(&mut scene).set_view(view);
        }

        let settings = Settings { size: Some(request.size), denoise: Some(request.denoise), ..setup.settings.clone() };
        let frame = internal::frame(settings).seed(setup.seed);
        let still = match request.limit {
            Limit::Samples(samples) => Still::new(frame.samples(samples)),
            Limit::Time(limit) => Still::new(frame).time(limit),
        };
        let still = still.layers(&request.layers).for_file(request.file.as_deref().unwrap_or("snapshot.png".as_ref()));
        let options = setup.options_for(&source.devices).monitor(&self.monitor);
        match (request.frame_count, &request.file) {
            (Some(count), Some(file)) => self.save_frames(&mut still.sequence(&mut scene, options, 0..count)?, file),
            _ => self.save_picture(&internal::finishing_first_sample(still).render(&mut scene, options)?),
        }
    }

    fn save_picture(&self, picture: &Picture) -> Result<String> {
        if self.is_discarded.load(Relaxed) {
            return Ok("the render is cancelled".into());
        }
        let output = self.request.file.as_ref().map_or_else(unused_screenshot, |file| self.output(file))?;
        internal::write_picture(picture, &output)?;
        let saved = format!("saved {}", resolve(output.path()).display());
        Ok(describe_end(saved, picture.interruption(), "with fewer samples than were asked for"))
    }

    fn save_frames(&self, sequence: &mut Sequence, file: &Path) -> Result<String> {
        let start_video = |_| anyhow::Ok(internal::start_video(sequence, self.output(file)?)?);
        let mut video = VideoFormat::of(file).map(start_video).transpose()?;
        let mut count = 0;
        while let Some(picture) = sequence.next()
            && sequence.interruption().is_none()
        {
            match &mut video {
                Some(video) => video.add_frame(picture?.rgba().context("the frame has no pixels")?)?,
                None => internal::write_picture(&picture?, &self.output(&frame_path(file, count))?)?,
            }
            count += 1;
        }
        if count == 0 || (video.is_some() && self.is_discarded.load(Relaxed)) {
            return Ok("the render is cancelled".into());
        }
        if let Some(video) = video {
            video.finish()?;
        }
        let saved = format!("saved {count} frames as {}", resolve(file).display());
        Ok(describe_end(saved, sequence.interruption(), "and stopped before the rest"))
    }
}

fn describe_end(saved: String, interruption: Option<&tandem_api::Error>, consequence: &str) -> String {
    match interruption {
        None => saved,
        Some(cause) if cause.kind() == ErrorKind::Stopped => format!("{saved}, {consequence}"),
        Some(cause) => format!("{cause}; {saved}, {consequence}"),
    }
}

impl BackgroundRender {
    pub fn start(request: RenderRequest, mut source: RenderSource) -> Result<Self> {
        request.check(&mut source.guard)?;
        let progress = Arc::<AtomicU32>::default();
        let thread_progress = progress.clone();
        let monitor = Monitor::new()
            .on_progress(move |progress| thread_progress.store((PROGRESS_STEPS * progress.fraction) as u32, Relaxed))
            .on_note(console::note)
            .on_warning(|warning| console::warn(warning));
        let is_discarded = Arc::<AtomicBool>::default();
        let job = Job { request, source, monitor: monitor.clone(), is_discarded: is_discarded.clone() };
        let thread = thread::Builder::new().name("background render".into()).spawn(|| job.run())?;
        Ok(Self { thread, progress, is_discarded, monitor })
    }

    /// Asks the render to stop, and to save what it has so far.
    pub fn stop(&self) {
        self.monitor.cancel();
    }

    /// Asks the render to stop, and to save nothing more.
    pub fn cancel(&self) {
        self.is_discarded.store(true, Relaxed);
        self.stop();
    }

    pub fn progress(&self) -> f32 {
        (f64::from(self.progress.load(Relaxed)) / PROGRESS_STEPS) as f32
    }

    pub fn is_done(&self) -> bool {
        self.thread.is_finished()
    }

    /// Stops the render, and waits for it to save what it has so far.
    pub fn finish(self) -> Result<String> {
        self.stop();
        self.thread.join().unwrap_or_else(|_| Err(anyhow!("the render has failed")))
    }
}
