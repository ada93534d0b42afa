//! `tandem import`: writes a starter scene for a model, or exports a `.blend` file.

use crate::blend::{self, Destination};
use crate::console;
use crate::flags::Import;
use anyhow::{Result, ensure};
use std::path::Path;
use tandem_api::internal;
use tandem_formats::{ImportOptions, starting_scene};
use tandem_output::{Guard, is_descriptor, relative_path};

pub fn run(flags: &Import) -> Result<()> {
    let out = flags.out.clone().unwrap_or_else(|| flags.model.with_extension("ron"));
    ensure!(!out.is_file() || is_descriptor(&out), "{}: is there already; name another file with --out", out.display());
    if blend::is_blend(&flags.model) {
        ensure!(flags.units == 1.0 && !flags.z_up, "--units and --z-up are for models, not for a Blender file");
        Guard::protecting([&flags.model]).claim(&out, "--out")?;
        blend::export(&flags.model, Destination::File(&out))?;
        console::eprint(&format!("saved {}", out.display()));
        return Ok(());
    }
    let load_options = internal::load_options(&flags.loading.loader());
    let import_options = ImportOptions { scale: flags.units, is_z_up: flags.z_up, size: None };
    let mut warnings = Vec::new();
    let name = relative_path(if is_descriptor(&out) { Path::new("scene.ron") } else { &out }, &flags.model)?;
    let text = starting_scene(&flags.model, &name, import_options, &load_options, &mut warnings)?;
    for warning in &warnings {
        console::warn(warning);
    }
    Guard::protecting(load_options.cache.input_files()).claim(&out, "--out")?.only_if_new().write(text.as_bytes())?;
    console::eprint(&format!("saved {}", out.display()));
    Ok(())
}
