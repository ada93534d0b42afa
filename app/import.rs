//! `tandem import`: writes a starter scene for a model.

use crate::flags::Import;
use crate::{console, startup};
use anyhow::{Context, Result, ensure};
use std::path::{Path, PathBuf};
use tandem_formats::{ImportOptions, starting_scene};
use tandem_output::{Guard, is_descriptor};

pub fn run(flags: &Import) -> Result<()> {
    let out = flags.out.clone().unwrap_or_else(|| flags.model.with_extension("ron"));
    ensure!(!out.is_file() || is_descriptor(&out), "{}: is there already; name another file with --out", out.display());
    let load_options = flags.memory.load_options();
    let import_options = ImportOptions { scale: flags.units, is_z_up: flags.z_up, size: None };
    let mut warnings = Vec::new();
    let name = relative_path(if is_descriptor(&out) { Path::new("scene.ron") } else { &out }, &flags.model)?;
    let text = starting_scene(&flags.model, &name, import_options, &load_options, &mut warnings)?;
    startup::print_warnings(&warnings);
    Guard::protecting(load_options.cache.input_files()).claim(&out, "--out")?.only_if_new().write(text.as_bytes())?;
    console::eprint(&format!("saved {}", out.display()));
    Ok(())
}

/// Returns the path by which a scene refers to a file: relative to the scene's folder, with forward slashes.
pub fn relative_path(scene: &Path, file: &Path) -> Result<String> {
    let folder = |path: &Path| {
        Path::new(".").join(path).parent().and_then(|parent| parent.canonicalize().ok()).unwrap_or_default()
    };
    let from = folder(scene);
    let to = folder(file).join(file.file_name().unwrap_or_default());
    let common_len = from.components().zip(to.components()).take_while(|(a, b)| a == b).count();
    let up = from.components().skip(common_len).map(|_| std::path::Component::ParentDir);
    let path: PathBuf = if common_len == 0 { to.clone() } else { up.chain(to.components().skip(common_len)).collect() };
    Ok(path
        .to_str()
        .with_context(|| format!("{}: a scene can only name a path in UTF-8", file.display()))?
        .replace(std::path::MAIN_SEPARATOR, "/"))
}
