//! The default command: opens the window.

use crate::flags::Flags;
use crate::stats::{self, StatsFile};
use crate::{allocator, console, signals};
use anyhow::{Error, Result};
use tandem::Monitor;
use tandem_output::Guard;
use tandem_renderer::Oidn;
use tandem_viewer as viewer;

fn find_denoiser(flags: &Flags) -> Result<Option<Oidn>> {
    let render = &flags.setup.render;
    let settings = render.settings()?;
    if !render.may_use_oidn() || settings.denoise.or(settings.real_time) == Some(false) {
        return Ok(None);
    }
    let denoiser = Oidn::find().map_err(Error::msg)?;
    if denoiser.is_none() {
        console::note(Oidn::ADVICE);
    }
    Ok(denoiser)
}

fn options(flags: &Flags) -> Result<viewer::Options> {
    let setup = &flags.setup;
    Ok(viewer::Options {
        scene: setup.scene.clone(),
        overrides: setup.overrides(),
        start_time: flags.shot.at,
        target_fps: flags.target_fps,
        frame_samples: flags.shot.frame_spp,
        max_samples: flags.shot.spp,
        max_time: flags.shot.time,
        still_denoiser: find_denoiser(flags)?,
        has_panels: !flags.no_panels,
        ui_scale: flags.ui_scale,
        has_terminal: !console::is_detached(),
        catch_signals: signals::stop_token,
        setup: viewer::Setup {
            camera: setup.camera.clone(),
            settings: setup.settings()?,
            seed: setup.seed,
            loader: setup.loader(),
            local_devices: setup.machine.device.clone(),
            remotes: setup.remotes.addresses.clone(),
            device_options: setup.machine.options(&setup.remotes)?.monitor(&Monitor::new().on_note(console::note)),
            other_inputs: setup.input_files().cloned().collect(),
            state_folder: tandem_output::state_folder(),
            release_free_memory: allocator::release_free_memory,
        },
    })
}

pub fn run(flags: &Flags) -> Result<()> {
    viewer::check_display()?;
    // The scene's other input files are not known yet, so this is checked again on exit.
    StatsFile::claim(flags.stats.as_deref(), &mut Guard::protecting(&flags.setup.scene))?;
    let mut summary = viewer::open(&options(flags)?)?;

    let mut stats = stats::work_to_json(&summary.work, summary.load_time);
    stats["motion"] = stats::timings_to_json(&summary.motion);
    StatsFile::claim(flags.stats.as_deref(), &mut summary.guard)?.write(&stats)?;
    if let Some(error) = summary.load_error {
        console::eprint(&format!("error: {error}"));
        // Exit directly: the window has already shown the error, and `main` would show it again.
        crate::exit::exit(1);
    }
    Ok(())
}
