//! Loads a world on a background thread, so that the window stays responsive.

use crate::options::Setup;
use anyhow::{Context, Result, anyhow};
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::mpsc::{Receiver, RecvTimeoutError, channel};
use std::time::{Duration, Instant};
use tandem_api::internal;
use tandem_formats::{AssetCache, Diagnostic, ImportOptions, LoadOptions, starting_scene};
use tandem_kernels::frame::Frame;
use tandem_renderer::{Committer, DeviceChoice, Devices, Notify, PostSettings, kernel_frame};
use tandem_world::settings::Settings;
use tandem_world::{BvhCache, BvhUpgrade, World};

pub enum SceneSource {
    Text(Arc<str>),
    /// A model, for which the scene text has yet to be generated.
    Model(PathBuf),
}

pub struct LoadJob {
    pub source: SceneSource,
    pub path: PathBuf,
    pub setup: Setup,
    pub server_watcher: Notify,
    pub cache: Arc<AssetCache>,
    /// Bytes held by the scene on screen, until this one replaces it.
    pub memory_in_use: u64,
    pub time: f64,
    pub bvh_cache: BvhCache,
    /// If this is `None`, the job opens devices: `devices`, or else those that the setup or the scene ask for.
    pub committer: Option<Committer>,
    pub devices: Option<DeviceChoice>,
}

pub struct LoadResult {
    pub text: Arc<str>,
    pub world: World,
    pub warnings: Vec<Diagnostic>,
    pub bvh_upgrade: Option<BvhUpgrade>,
    pub frame: Frame,
    pub post_settings: PostSettings,
    pub committer: Committer,
    pub devices: Option<Devices>,
    pub load_time: Duration,
    pub build_time: Duration,
}

pub struct Loader {
    pub started: Instant,
    receiver: Receiver<Result<LoadResult>>,
}

impl Loader {
    pub fn start(job: LoadJob) -> Result<Self> {
        let (sender, receiver) = channel();
        let thread = std::thread::Builder::new().name("loader".into());
        thread.spawn(move || drop(sender.send(job.run()))).context("cannot start a thread")?;
        Ok(Self { started: Instant::now(), receiver })
    }

    pub fn wait(&self, timeout: Duration) -> Option<Result<LoadResult>> {
        match self.receiver.recv_timeout(timeout) {
            Ok(result) => Some(result),
            Err(RecvTimeoutError::Timeout) => None,
            Err(RecvTimeoutError::Disconnected) => Some(Err(anyhow!("loading has failed"))),
        }
    }
}

/// Layers the setup's settings over the scene's, and both over the real-time preset.
pub fn frame_settings(setup: &Setup, world: &mut World) -> (Frame, PostSettings) {
    let settings = setup.settings.over_scene(&world.settings).over(&Settings::real_time_preset(true));
    let camera = world.view(settings.size()).camera();
    (kernel_frame(world, &settings, camera, setup.seed), PostSettings::new(&settings))
}

impl LoadJob {
    fn run(self) -> Result<LoadResult> {
        let started = Instant::now();
        let setup = &self.setup;
        let mut warnings = Vec::new();
        let load_options = LoadOptions {
            cache: self.cache,
            memory_in_use: self.memory_in_use,
            ..internal::load_options(&setup.loader)
        };
        let text = match self.source {
            SceneSource::Text(text) => text,
            SceneSource::Model(model) => {
                let name = tandem_output::relative_path(&self.path, &model)?;
                let import_options = ImportOptions { size: setup.settings.size, ..ImportOptions::default() };
                starting_scene(&model, &name, import_options, &load_options, &mut Vec::new())?.into()
            }
        };
        let mut world = tandem_formats::parse(&self.path, &text, &load_options, &mut warnings)?;
        let load_time = started.elapsed();
        let is_first = self.committer.is_none();
        let choice = self.devices.or(setup.local_devices.clone()).unwrap_or(world.settings.device().into());
        let (committer, devices) = match self.committer {
            Some(committer) => (committer, None),
            None => {
                let watcher = (!setup.remotes.is_empty()).then_some(self.server_watcher);
                let opened = internal::open_devices(&setup.options_for(&choice), watcher)?;
                (opened.committer.clone(), Some(opened))
            }
        };
        let started = Instant::now();
        world.set_time(self.time);
        world.reuse_bvhs(self.bvh_cache);
        let bvh_upgrade = world.defer_sbvh_builds();
        // The window only starts at the bookmark, and keeps the scene's camera to return to.
        if let Some(name) = &setup.camera {
            internal::check_camera(&world, name)?;
        }
        let (frame, post_settings) = frame_settings(setup, &mut world);
        committer.commit(&mut world);
        if is_first {
            (setup.release_free_memory)();
        }
        Ok(LoadResult {
            text,
            world,
            warnings,
            bvh_upgrade,
            frame,
            post_settings,
            committer,
            devices,
            load_time,
            build_time: started.elapsed(),
        })
    }
}
