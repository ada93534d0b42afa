//! The `tandem` command.

mod bench;
mod console;
mod encode;
mod flags;
mod headless;
mod info;
mod output;
mod sequence;
mod session;
mod style;
mod timings;
#[cfg(feature = "window")]
mod window;

use anyhow::{Context, Result};
use clap::Parser;
use flags::{Command, Flags};
use std::process::ExitCode;

fn main() -> ExitCode {
    match run(Flags::parse()) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            console::say(&format!("error: {error:#}"));
            ExitCode::FAILURE
        }
    }
}

fn run(flags: Flags) -> Result<()> {
    let hardware =
        if let Some(Command::Bench(bench)) = &flags.command { &bench.setup } else { &flags.setup }.hardware();
    // Loading and animation keep to the tracers' threads. With more than there are cores, rayon crawls.
    let threads = std::thread::available_parallelism().map_or(hardware.threads, |cores| cores.min(hardware.threads));
    rayon::ThreadPoolBuilder::new().num_threads(threads.get()).build_global().context("cannot start the threads")?;
    match (&flags.command, &flags.screenshot) {
        (Some(Command::Info { file, json }), _) => info::print(file, *json),
        (Some(Command::Bench(flags)), _) => bench::run(flags),
        _ if flags.list_devices => console::print_table(hardware.list()),
        (_, Some(picture)) => headless::render(&flags, picture),
        #[cfg(feature = "window")]
        (_, None) => window::open(&flags),
        #[cfg(not(feature = "window"))]
        (_, None) => anyhow::bail!("this program was built without the `window` feature; use --screenshot FILE"),
    }
}
