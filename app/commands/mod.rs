//! The program's commands. Each turns its flags into calls of the library.

#[cfg(feature = "bake")]
mod bake;
mod bench;
mod bridge;
mod compare_apis;
mod farm;
mod import;
mod info;
mod merge;
mod screenshot;
#[cfg(feature = "network")]
mod serve;
#[cfg(feature = "window")]
mod view;

use crate::blend::{self, Destination, Export};
use crate::flags::{Command, Flags};
use crate::{allocator, console};
use anyhow::{Context, Result};
use clap::CommandFactory;
use tandem_renderer::Hardware;

pub fn run(flags: &mut Flags) -> Result<()> {
    if tandem_world::memory::address_limit().is_some() {
        // With many threads, glibc's per-thread arenas would exhaust the address space limit.
        allocator::limit_arenas(2);
    }
    let hardware = flags.machine().hardware();
    // Loading and animation use no more threads than the tracers do, and no more than there are cores: oversubscribed,
    // rayon is very slow.
    let threads = std::thread::available_parallelism().map_or(hardware.threads, |cores| cores.min(hardware.threads));
    rayon::ThreadPoolBuilder::new().num_threads(threads.get()).build_global().context("cannot start the threads")?;

    let _export = export_blend(flags)?;
    dispatch(flags, &hardware)?;
    // A strict load has failed by now. These are the warnings of what came after it.
    anyhow::ensure!(!(flags.is_strict() && console::has_warned()), "warnings are errors in strict mode");
    Ok(())
}

/// If the scene is a `.blend` file, exports it and puts the export in its place.
fn export_blend(flags: &mut Flags) -> Result<Option<Export>> {
    // The window saves edits to the scene's file.
    let must_last = flags.command.is_none() && flags.screenshot.is_none();
    let is_strict = flags.is_strict();
    let Some(scene) = flags.local_scene_mut().filter(|scene| blend::is_blend(scene)) else { return Ok(None) };
    let export = blend::export(scene, if must_last { Destination::Beside } else { Destination::Temporary })?;
    anyhow::ensure!(!(is_strict && console::has_warned()), "warnings are errors in strict mode");
    if must_last {
        console::note(&format!("exported to {}", export.scene.display()));
    }
    scene.clone_from(&export.scene);
    Ok(Some(export))
}

fn dispatch(flags: &Flags, hardware: &Hardware) -> Result<()> {
    if let Some(command) = &flags.command {
        return run_subcommand(command, hardware);
    }
    if flags.list_devices {
        return console::print_table(hardware.list());
    }
    match &flags.screenshot {
        Some(file) => screenshot::run(flags, file),
        #[cfg(feature = "window")]
        None => view::run(flags),
        #[cfg(not(feature = "window"))]
        None => anyhow::bail!("this program was built without the `window` feature; use --screenshot FILE"),
    }
}

fn run_subcommand(command: &Command, hardware: &Hardware) -> Result<()> {
    match command {
        Command::Info { file, json, loading } => info::print(file, loading, *json),
        Command::Bench(flags) => bench::run(flags),
        Command::Bridge(flags) => bridge::run(flags),
        Command::CompareApis(flags) => compare_apis::run(flags, hardware),
        #[cfg(feature = "bake")]
        Command::Bake(flags) => bake::run(flags),
        #[cfg(feature = "network")]
        Command::Serve(flags) => serve::run(flags),
        #[cfg(not(feature = "network"))]
        Command::Serve(_) => anyhow::bail!("this program was built without the `network` feature"),
        Command::Merge(flags) => merge::run(flags),
        Command::Farm(flags) => farm::run(flags),
        Command::Import(flags) => import::run(flags),
        Command::Completions { shell } => print_with(|out| {
            clap_complete::generate(*shell, &mut Flags::command(), "tandem", out);
            Ok(())
        }),
        Command::Manual => print_with(|out| clap_mangen::Man::new(Flags::command()).render(out)),
    }
}

fn print_with(write: impl FnOnce(&mut Vec<u8>) -> std::io::Result<()>) -> Result<()> {
    let mut text = Vec::new();
    write(&mut text)?;
    console::print(String::from_utf8_lossy(&text).trim_end())
}
