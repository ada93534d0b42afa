//! What the window is given by the program that opens it, and what it gives back.

use anyhow::Result;
use std::collections::BTreeSet;
use std::path::PathBuf;
use std::time::Duration;
use tandem_api::{Loader, Work, internal};
use tandem_formats::edits::Overrides;
use tandem_output::Guard;
use tandem_renderer::{DeviceChoice, Oidn, TimingsSummary};
use tandem_tiles::StopToken;
use tandem_world::settings::Settings;

pub struct Options {
    /// A scene, a model or a bake's scene file. `None` opens the built-in scene.
    pub scene: Option<PathBuf>,
    /// Edits to make once the first scene has loaded.
    pub overrides: Overrides,
    /// The scene time at which playback starts, in seconds.
    pub start_time: f64,
    pub target_fps: Option<f64>,
    /// Samples per pixel in each frame. The default is as many as the frame rate allows.
    pub frame_samples: Option<u32>,
    /// A still view is finished at this many samples per pixel, or after `max_time`.
    pub max_samples: Option<u32>,
    pub max_time: Option<Duration>,
    /// Denoises a view that stays still.
    pub still_denoiser: Option<Oidn>,
    pub has_panels: bool,
    pub ui_scale: Option<f32>,
    /// Whether anybody will see what is printed. If so, a first scene that does not load ends the window.
    pub has_terminal: bool,
    /// Called once the window is open. The window closes when the token is set.
    pub catch_signals: fn() -> Result<StopToken>,
    pub setup: Setup,
}

/// How to load and render any scene that is opened.
#[derive(Clone)]
pub struct Setup {
    /// The bookmark to start at.
    pub camera: Option<String>,
    /// The layer that overrides the scene's settings.
    pub settings: Settings,
    pub seed: u64,
    pub loader: Loader,
    /// `None` takes the scene's choice.
    pub local_devices: Option<DeviceChoice>,
    /// The addresses of those servers in `device_options` that are switched on.
    pub remotes: Vec<String>,
    /// The threads and the servers. Its choice of local devices is ignored.
    pub device_options: tandem_api::Options,
    /// Files that must not be overwritten, beside the scene's own.
    pub other_inputs: Vec<PathBuf>,
    /// Where unsaved edits and the list of recent files are kept.
    pub state_folder: Option<PathBuf>,
    /// Called after the first load, which frees much of what it allocates.
    pub release_free_memory: fn(),
}

impl Setup {
    /// Returns a guard that protects the scene's input files, and the others.
    pub fn guard(&self, scene_inputs: &BTreeSet<PathBuf>) -> Guard {
        Guard::protecting(scene_inputs.iter().chain(&self.other_inputs))
    }

    /// Returns the options that open these local devices, and the servers that are switched on.
    pub fn options_for(&self, local_devices: &DeviceChoice) -> tandem_api::Options {
        let options = internal::with_local_devices(self.device_options.clone(), local_devices);
        internal::with_only_remotes(options, &self.remotes)
    }
}

/// What happened while the window was open.
pub struct Summary {
    /// The time that the last scene to be opened took to load.
    pub load_time: Duration,
    pub work: Work,
    /// Frame times while the view or the scene moved.
    pub motion: TimingsSummary,
    /// Protects every file that the open scene has read.
    pub guard: Guard,
    /// Why no scene was ever shown, if none was.
    pub load_error: Option<String>,
}
