//! Saves the view, either as it is displayed or rendered afresh in the background.

use super::editor::Document;
use crate::console;
use crate::encode::{self, ImageFile};
use crate::flags::Setup;
use crate::headless::{OfflineOptions, OfflineSession};
use crate::startup::{self, RenderContext};
use crate::stats::Stats;
use anyhow::{Result, anyhow};
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::thread::{self, JoinHandle};
use tandem_formats::LoadOptions;
use tandem_output::{Guard, Output, first_free};
use tandem_renderer::{DeviceChoice, DisplayImage};
use tandem_tiles::StopToken;
use tandem_world::settings::SettingsOverride;
use tandem_world::{View, limits};

/// Reserves a file that does not exist yet, and so cannot be an input. If it appears in the meantime, it is not
/// overwritten.
pub fn new_file(path: &Path) -> Result<Output> {
    Ok(Guard::default().claim(path, "saving")?.only_if_new())
}

/// Reserves the first unused name in the current folder, or else in the home folder: a double-clicked program may start
/// in a folder that the user cannot write to.
pub fn unused_file(name: impl Fn(u64) -> String) -> Result<Output> {
    let in_folder = |folder: &Path| new_file(&first_free(|number| folder.join(name(number))));
    in_folder(Path::new("")).or_else(|error| std::env::home_dir().map_or(Err(error), |home| in_folder(&home)))
}

fn write_screenshot(write: impl FnOnce(&Output) -> Result<()>) -> Result<String> {
    let output = unused_file(|number| format!("tandem-{number:04}.png"))?;
    write(&output)?;
    Ok(format!("saved {}", std::path::absolute(output.path())?.display()))
}

/// Saves the displayed image as a PNG. Also prints the camera, for pasting into a scene file.
pub fn save(image: &DisplayImage, window_size: [u32; 2], view: &View) -> Result<String> {
    console::eprint(&format!("camera: {},", view.to_ron()));
    write_screenshot(|output| Ok(output.write(&encode::display_to_png(image, window_size)?)?))
}

/// A denoised offline render of the current view, on a background thread. The UI calls it a snapshot.
pub struct BackgroundRender {
    thread: JoinHandle<Result<String>>,
    percent: Arc<AtomicU32>,
    pub stop: StopToken,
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

impl BackgroundRender {
    pub fn start(
        document: &Document,
        BackgroundRenderOptions { mut setup, devices, view, time, spp, memory_in_use }: BackgroundRenderOptions,
    ) -> Result<Self> {
        // Unlike the window, this render must not wait for ever for servers that are away.
        setup.remotes.watcher = None;
        if let Some(size) = setup.size {
            limits::check_image_size(size).map_err(anyhow::Error::msg)?;
        }
        let path = document.path.clone();
        let text = document.text().to_string();
        let percent = Arc::<AtomicU32>::default();
        let stop = StopToken::default();
        let thread_percent = percent.clone();
        let thread_stop = stop.clone();
        let render = move || {
            let load_options = LoadOptions { memory_in_use, ..setup.load_options() };
            let mut world = tandem_formats::parse(&path, &text, &load_options, &mut Vec::new())?;
            world.set_time(time);
            let overrides = setup.style.overrides()?.over(&SettingsOverride {
                denoise: world.overrides.denoise.or(Some(true)),
                ..SettingsOverride::default()
            });
            let (frame, post_settings) =
                startup::apply_flags(&setup, overrides, &mut world, startup::Destination::File)?;
            world.set_view(view);
            let devices = setup.open_devices(devices)?;
            let stats = Stats::default();
            let options = OfflineOptions {
                spp: Some(spp),
                may_use_oidn: true,
                finishes_first_sample: true,
                ..OfflineOptions::default()
            };
            let mut session = OfflineSession::new(
                RenderContext { world, devices, frame, post_settings, stats },
                options,
                thread_stop,
            )?;
            let result = session
                .render_frame(0, time, None, &|fraction, _| thread_percent.store((100.0 * fraction) as u32, Relaxed))?;
            let cause = session.device_error.map_or(String::new(), |error| format!("{error}; "));
            let image = result.image.ok_or_else(|| anyhow!("{cause}the snapshot has no samples"))?;
            let message = write_screenshot(|output| {
                let file = ImageFile::new(output.path().into()).map_err(anyhow::Error::msg)?;
                file.save(output, &image, frame.size(), &[])
            })?;
            Ok(if result.is_finished {
                message
            } else {
                format!("{cause}{message}, with fewer samples than were asked for")
            })
        };
        Ok(Self { thread: thread::Builder::new().name("snapshot".into()).spawn(render)?, percent, stop })
    }

    pub fn progress(&self) -> f32 {
        self.percent.load(Relaxed) as f32 / 100.0
    }

    pub fn is_done(&self) -> bool {
        self.thread.is_finished()
    }

    /// Stops the render, and waits for it to save what it has so far.
    pub fn finish(self) -> Result<String> {
        self.stop.request();
        self.thread.join().unwrap_or_else(|_| Err(anyhow!("the snapshot has failed")))
    }
}
