//! Saves the view, either as it is displayed or rendered afresh in the background.

use crate::editor::Document;
use crate::new_files::unused_file;
use crate::options::Setup;
use anyhow::{Result, anyhow};
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::thread::{self, JoinHandle};
use tandem_api::{ErrorKind, Monitor, Still, internal};
use tandem_output::{Output, console};
use tandem_renderer::{DeviceChoice, DisplayImage};
use tandem_world::settings::Settings;
use tandem_world::{View, limits};

const FEWER_SAMPLES: &str = "with fewer samples than were asked for";

fn write_screenshot(write: impl FnOnce(&Output) -> Result<()>) -> Result<String> {
    let output = unused_file(|number| format!("tandem-{number:04}.png"))?;
    write(&output)?;
    Ok(format!("saved {}", std::path::absolute(output.path())?.display()))
}

/// Saves the displayed image as a PNG. Also prints the camera, for pasting into a scene file.
pub fn save(image: &DisplayImage, window_size: [u32; 2], view: &View) -> Result<String> {
    console::eprint(&format!("camera: {},", tandem_formats::document::format_view(view)));
    write_screenshot(|output| Ok(internal::write_png(image, window_size, output)?))
}

/// A denoised offline render of the current view, on a background thread. The UI calls it a snapshot.
pub struct BackgroundRender {
    thread: JoinHandle<Result<String>>,
    percent: Arc<AtomicU32>,
    monitor: Monitor,
}

pub struct BackgroundRenderOptions {
    pub setup: Setup,
    pub devices: DeviceChoice,
    pub view: View,
    pub time: f64,
    pub spp: u32,
    /// Bytes held by the window's copy of the scene.
    pub memory_in_use: u64,
}

impl BackgroundRenderOptions {
    /// Loads the scene afresh, renders it and saves it. Returns a message for the user.
    fn render(self, text: &str, path: &Path, monitor: &Monitor) -> Result<String> {
        let setup = &self.setup;
        let mut scene = internal::with_memory_in_use(setup.loader.clone(), self.memory_in_use).parse(text, path)?;
        scene.set_time(self.time)?;
        let world = internal::world_mut(&mut scene);
        world.set_view(self.view);
        let denoise = setup.settings.over_scene(&world.settings).denoise.or(Some(true));
        let frame = internal::frame(Settings { denoise, ..setup.settings.clone() }).seed(setup.seed).samples(self.spp);
        let still = internal::finishing_first_sample(Still::new(frame).for_file("snapshot.png"));
        let picture = still.render(&mut scene, setup.options_for(&self.devices).monitor(monitor))?;

        let message = write_screenshot(|output| Ok(internal::write_picture(&picture, output)?))?;
        Ok(match picture.interruption() {
            None => message,
            Some(cause) if cause.kind() == ErrorKind::Stopped => format!("{message}, {FEWER_SAMPLES}"),
            Some(cause) => format!("{cause}; {message}, {FEWER_SAMPLES}"),
        })
    }
}

impl BackgroundRender {
    pub fn start(document: &Document, options: BackgroundRenderOptions) -> Result<Self> {
        limits::check_image_size(options.setup.settings.size()).map_err(anyhow::Error::msg)?;
        let path = document.path.clone();
        let text = document.text().as_str().to_string();
        let percent = Arc::<AtomicU32>::default();
        let thread_percent = percent.clone();
        let monitor = Monitor::new()
            .on_progress(move |progress| thread_percent.store((100.0 * progress.fraction) as u32, Relaxed))
            .on_note(console::note);
        let thread_monitor = monitor.clone();
        let render = move || options.render(&text, &path, &thread_monitor);
        Ok(Self { thread: thread::Builder::new().name("background render".into()).spawn(render)?, percent, monitor })
    }

    /// Asks the render to stop, and to save what it has so far.
    pub fn stop(&self) {
        self.monitor.cancel();
    }

    pub fn progress(&self) -> f32 {
        self.percent.load(Relaxed) as f32 / 100.0
    }

    pub fn is_done(&self) -> bool {
        self.thread.is_finished()
    }

    /// Stops the render, and waits for it to save what it has so far.
    pub fn finish(self) -> Result<String> {
        self.stop();
        self.thread.join().unwrap_or_else(|_| Err(anyhow!("the snapshot has failed")))
    }
}
