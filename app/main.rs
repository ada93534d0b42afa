//! The `tandem` command.

// On Windows, a double-click then opens no console. `console::attach` connects to the terminal's, if there is one.
#![cfg_attr(feature = "window", windows_subsystem = "windows")]

mod allocator;
#[cfg(feature = "bake")]
mod bake;
mod bench;
mod checkpoint;
mod console;
mod encode;
mod farm;
mod fingerprint;
mod flags;
mod headless;
mod import;
mod info;
mod merge;
mod network;
mod part;
mod render_flags;
mod sequence;
mod signals;
mod startup;
mod stats;
mod timings;
#[cfg(feature = "window")]
mod window;

use anyhow::{Context, Result};
use clap::{CommandFactory, Parser};
use flags::{Command, Flags};
use std::process::ExitCode;

fn main() -> ExitCode {
    console::attach();
    let flags = Flags::parse();
    let Err(error) = run(&flags) else { return ExitCode::SUCCESS };
    if let Some(interrupted) = error.downcast_ref::<signals::Interrupted>() {
        console::eprint(&interrupted.to_string());
        return interrupted.exit_status().into();
    }
    console::eprint(&format!("error: {error:#}"));
    #[cfg(feature = "window")]
    if flags.command.is_none() && flags.screenshot.is_none() && console::is_detached() {
        window::show_error(&format!("{error:#}"));
    }
    ExitCode::FAILURE
}

fn print_with(write: impl FnOnce(&mut Vec<u8>) -> std::io::Result<()>) -> Result<()> {
    let mut text = Vec::new();
    write(&mut text)?;
    console::print(String::from_utf8_lossy(&text).trim_end())
}

fn run(flags: &Flags) -> Result<()> {
    if tandem_world::memory::address_limit().is_some() {
        // With many threads, glibc's per-thread arenas would exhaust the address space limit.
        allocator::limit_arenas(2);
    }
    let hardware = flags.machine().hardware();
    // Loading and animation use no more threads than the tracers do, and no more than there are cores: oversubscribed,
    // rayon is very slow.
    let threads = std::thread::available_parallelism().map_or(hardware.threads, |cores| cores.min(hardware.threads));
    rayon::ThreadPoolBuilder::new().num_threads(threads.get()).build_global().context("cannot start the threads")?;
    match (&flags.command, &flags.screenshot) {
        (Some(Command::Info { file, json, memory }), _) => info::print(file, memory, *json),
        (Some(Command::Bench(flags)), _) => bench::run(flags),
        #[cfg(feature = "bake")]
        (Some(Command::Bake(flags)), _) => bake::run(flags),
        (Some(Command::Serve(flags)), _) => network::serve(flags),
        (Some(Command::Merge(flags)), _) => merge::run(flags),
        (Some(Command::Farm(flags)), _) => farm::run(flags),
        (Some(Command::Import(flags)), _) => import::run(flags),
        (Some(Command::Completions { shell }), _) => print_with(|out| {
            clap_complete::generate(*shell, &mut Flags::command(), "tandem", out);
            Ok(())
        }),
        (Some(Command::Manual), _) => print_with(|out| clap_mangen::Man::new(Flags::command()).render(out)),
        _ if flags.list_devices => console::print_table(hardware.list()),
        (_, Some(file)) => headless::render(flags, file),
        #[cfg(feature = "window")]
        (_, None) => window::open(flags),
        #[cfg(not(feature = "window"))]
        (_, None) => anyhow::bail!("this program was built without the `window` feature; use --screenshot FILE"),
    }
}
