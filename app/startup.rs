//! What the commands share before they render: loading the scene, choosing the devices and checking the outputs.

use crate::console;
use crate::flags::{Machine, PictureFile, Setup, Shot};
use anyhow::{Result, anyhow, ensure};
use std::ops::Range;
use std::path::{Path, PathBuf};
use tandem::{Loader, Options, Scene};
use tandem_api::internal;
use tandem_formats::picture::Format;
use tandem_output::{Guard, claim_frames};

const BUILT_IN_SCENE: &str = include_str!("../scenes/dusk.ron");

/// Loads a scene or a model, or the built-in scene if there is no `file`, and prints the warnings.
pub fn load_scene(file: Option<&Path>, loader: &Loader) -> Result<Scene> {
    let mut scene = match file {
        Some(file) => loader.load(file)?,
        None => {
            let mut scene = loader.parse(BUILT_IN_SCENE, "built-in scene")?;
            // Stored checkpoints and parts know the built-in scene as the one with no files and no identity.
            if internal::overrides(loader).is_empty() {
                scene.set_identity("");
            }
            scene
        }
    };
    for warning in scene.take_warnings() {
        console::warn(warning);
    }
    Ok(scene)
}

/// Loads the scene that the flags name, and selects its camera.
pub fn load_setup(setup: &Setup, loader: &Loader) -> Result<Scene> {
    let mut scene = load_scene(setup.scene.as_deref(), loader)?;
    if let Some(name) = &setup.camera {
        scene.use_camera(name)?;
    }
    Ok(scene)
}

/// Selects the local devices that the flags ask for, or else those that the scene does.
pub fn choose_devices(options: Options, machine: &Machine, scene: &Scene) -> Options {
    let choice = machine.device.clone().unwrap_or(internal::world(scene).settings.device().into());
    internal::with_local_devices(options, &choice)
}

/// Returns a guard that protects the scene's input files, and those that the flags name.
pub fn guard<'a>(scene: &'a Scene, flag_inputs: impl Iterator<Item = &'a PathBuf>) -> Guard {
    Guard::protecting(internal::world(scene).input_files().iter().chain(flag_inputs))
}

pub fn check_layers(file: &PictureFile, shot: &Shot) -> Result<()> {
    let path = file.path.display();
    ensure!(shot.layers.is_empty() || file.format == Format::Exr, "{path}: only an .exr file can hold --layers");
    Ok(())
}

pub fn check_bits(file: &PictureFile, shot: &Shot) -> Result<()> {
    file.format.bits(shot.bits).map(drop).map_err(|reason| anyhow!("{}: {reason}", file.path.display()))
}

/// Reserves the picture, or with `frames` every numbered picture, for `flag`.
pub fn claim_pictures(
    guard: &mut Guard,
    file: &Path,
    frames: Option<Range<u32>>,
    other_outputs: &[&Path],
    flag: &'static str,
) -> Result<()> {
    match frames {
        Some(frames) => claim_frames(guard, file, frames, other_outputs, flag)?,
        None => drop(guard.claim(file, flag)?),
    }
    Ok(())
}

/// Reserves the checkpoint. The library resumes from any that exists, but the program does so only with `--resume`.
pub fn claim_checkpoint(guard: &mut Guard, path: Option<&Path>, should_resume: bool) -> Result<()> {
    let Some(path) = path else { return Ok(()) };
    guard.claim(path, "--checkpoint")?;
    let name = path.display();
    if internal::has_checkpoint(path)? {
        ensure!(should_resume, "{name}: there is a checkpoint already; add --resume to go on from it, or delete it");
    } else if should_resume {
        console::note(&format!("{name} is not there yet; starting afresh"));
    }
    Ok(())
}
