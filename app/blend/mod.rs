//! Opens a `.blend` file, by having an installed Blender export it with the add-on.

mod addon;

use crate::console;
use anyhow::{Context, Result, anyhow, bail, ensure};
use serde::Deserialize;
use std::io::ErrorKind;
use std::path::{Path, PathBuf, absolute};
use std::process::{Command, Stdio};
use tempfile::TempDir;

const PROGRAM_VARIABLE: &str = "TANDEM_BLENDER";

pub fn is_blend(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("blend"))
}

/// What the add-on's `background.py` has to say.
#[derive(Deserialize)]
struct Outcome {
    scene: Option<PathBuf>,
    error: Option<String>,
    warnings: Vec<String>,
}

/// Where a scene is exported to, with a folder of assets beside it.
pub enum Destination<'a> {
    /// Images stay where they are. The scene lasts as long as the [`Export`].
    Temporary,
    File(&'a Path),
    /// Beside the `.blend` file. It replaces an earlier export that nobody has edited, or else gets a new name.
    Beside,
}

pub struct Export {
    pub scene: PathBuf,
    _folder: TempDir,
}

pub fn export(blend: &Path, destination: Destination) -> Result<Export> {
    ensure!(blend.is_file(), "{}: no such file", blend.display());
    let folder = tempfile::Builder::new().prefix("tandem-").tempdir().context("cannot make a temporary folder")?;
    let script = addon::write_to(folder.path()).context("cannot write the add-on to a temporary folder")?;
    let outcome_file = folder.path().join("outcome.json");
    let (option, scene) = match destination {
        Destination::Temporary => (Some("--link-images"), folder.path().join("scene.ron")),
        Destination::File(scene) => (None, absolute(scene)?),
        Destination::Beside => (Some("--keep-edited"), absolute(blend.with_extension("ron"))?),
    };

    let program = std::env::var_os(PROGRAM_VARIABLE).unwrap_or("blender".into());
    let mut command = Command::new(&program);
    command.args(["--background", "--factory-startup", "--disable-autoexec", "--python"]).arg(script);
    command.arg("--").arg(&outcome_file).arg("export").arg(absolute(blend)?).arg(scene).args(option);
    let output = command.stdin(Stdio::null()).output().map_err(|error| match error.kind() {
        ErrorKind::NotFound => anyhow!(
            "{}: opening it needs Blender 4.2 or later. Put `blender` on the PATH, or set {PROGRAM_VARIABLE} to the program",
            blend.display()
        ),
        _ => anyhow!("cannot run {}: {error}", program.display()),
    })?;
    let Ok(outcome) = std::fs::read(&outcome_file) else {
        let messages = String::from_utf8_lossy(&output.stderr);
        bail!(
            "{}: Blender ended with {} before it had exported it\n{}",
            blend.display(),
            output.status,
            messages.trim()
        );
    };
    let outcome: Outcome = serde_json::from_slice(&outcome).context("the add-on's report is malformed")?;
    for warning in &outcome.warnings {
        console::warn(format_args!("{}: {warning}", blend.display()));
    }
    let scene = outcome.scene.with_context(|| format!("{}: {}", blend.display(), outcome.error.unwrap_or_default()))?;
    Ok(Export { scene, _folder: folder })
}
