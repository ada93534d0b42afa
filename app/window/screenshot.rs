//! Saving the view: as it is shown, or drawn afresh in the background.

use super::editor::Document;
use crate::console;
use crate::encode::{self, PictureFile};
use crate::flags::Setup;
use crate::headless::{Order, Studio};
use crate::session::{self, Session};
use crate::stats::Stats;
use anyhow::{Result, anyhow};
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::thread::{self, JoinHandle};
use tandem_output::{Guard, Output, first_free};
use tandem_renderer::{DeviceChoice, Picture};
use tandem_tiles::Stop;
use tandem_world::style::Style;
use tandem_world::{Loading, View, World, limits};

/// A file that does not exist yet, and so is no input. It is not replaced if it appears meanwhile.
pub fn new_file(path: &Path) -> Result<Output> {
    Ok(Guard::default().claim(path, "saving")?.only_if_new())
}

/// In the current folder, or else in the home folder: a double-clicked program may be started in one that is not the user's.
pub fn free_file(name: impl Fn(u64) -> String) -> Result<Output> {
    let within = |folder: &Path| new_file(&first_free(|number| folder.join(name(number))));
    within(Path::new("")).or_else(|error| std::env::home_dir().map_or(Err(error), |home| within(&home)))
}

fn write_screenshot(write: impl FnOnce(&Output) -> Result<()>) -> Result<String> {
    let output = free_file(|number| format!("tandem-{number:04}.png"))?;
    write(&output)?;
    Ok(format!("saved {}", std::path::absolute(output.path())?.display()))
}

/// Also prints the camera, for use in a scene file.
pub fn save(picture: &Picture, window_size: [u32; 2], view: &View) -> Result<String> {
    console::say(&format!("camera: {},", view.to_ron()));
    write_screenshot(|output| Ok(output.write(&encode::shown(picture, window_size)?)?))
}

/// A picture that is being drawn as a file's would be, and denoised.
pub struct Poster {
    thread: JoinHandle<Result<String>>,
    percent: Arc<AtomicU32>,
    pub stop: Stop,
}

pub struct PosterOrder {
    pub setup: Setup,
    pub devices: DeviceChoice,
    pub view: View,
    pub time: f64,
    pub spp: u32,
    /// Bytes that the window's copy of the scene holds.
    pub memory_in_use: u64,
}

impl Poster {
    pub fn start(
        document: &Document,
        PosterOrder { mut setup, devices, view, time, spp, memory_in_use }: PosterOrder,
    ) -> Result<Self> {
        // It has to end, even if they stay away.
        setup.remotes.watcher = None;
        setup.size.map_or(Ok(()), limits::check_image_size).map_err(anyhow::Error::msg)?;
        let (path, text, percent, stop) =
            (document.path.clone(), document.text().to_string(), Arc::<AtomicU32>::default(), Stop::default());
        let (report, asked_to_stop) = (percent.clone(), stop.clone());
        let draw = move || {
            let loading = Loading { memory_in_use, ..setup.loading() };
            let mut world = World::parse_with(&path, &text, &loading, &mut Vec::new())?;
            world.set_time(time);
            let style =
                setup.style.style()?.over(&Style { denoise: world.style.denoise.or(Some(true)), ..Style::default() });
            let (frame, treatment) = session::set_up(&setup, style, &mut world, false)?;
            world.set_view(view);
            let devices = setup.open_devices(devices)?;
            let stats = Stats::default();
            let order = Order { spp: Some(spp), may_use_oidn: true, leaves_no_gap: true, ..Order::default() };
            let mut studio = Studio::open(Session { world, devices, frame, treatment, stats }, order, asked_to_stop)?;
            let shot = studio.shoot(0, time, None, &|share, _| report.store((100.0 * share) as u32, Relaxed))?;
            let cause = studio.device_error.map_or(String::new(), |error| format!("{error}; "));
            let picture = shot.picture.ok_or_else(|| anyhow!("{cause}the snapshot has no samples"))?;
            let news = write_screenshot(|output| {
                let file = PictureFile::new(output.path().into()).map_err(anyhow::Error::msg)?;
                file.save(output, &picture, frame.size(), &[])
            })?;
            Ok(if shot.is_finished { news } else { format!("{cause}{news}, with fewer samples than were asked for") })
        };
        Ok(Self { thread: thread::Builder::new().name("snapshot".into()).spawn(draw)?, percent, stop })
    }

    pub fn progress(&self) -> f32 {
        self.percent.load(Relaxed) as f32 / 100.0
    }

    pub fn is_done(&self) -> bool {
        self.thread.is_finished()
    }

    /// Saves what it has so far.
    pub fn finish(self) -> Result<String> {
        self.stop.request();
        self.thread.join().unwrap_or_else(|_| Err(anyhow!("the snapshot has failed")))
    }
}
