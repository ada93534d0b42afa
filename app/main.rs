//! The `tandem` command.

// On Windows, a double-click then opens no console. `console::attach` connects to the terminal's, if there is one.
#![cfg_attr(feature = "window", windows_subsystem = "windows")]

mod allocator;
mod commands;
mod console;
mod flags;
mod frame_names;
mod signals;
mod startup;
mod stats;

use clap::Parser;
use flags::Flags;
use std::process::ExitCode;

fn main() -> ExitCode {
    console::attach();
    let flags = Flags::parse();
    let Err(error) = commands::run(&flags) else { return ExitCode::SUCCESS };
    if let Some(interrupted) = error.downcast_ref::<signals::Interrupted>() {
        console::eprint(&interrupted.to_string());
        return interrupted.exit_status().into();
    }
    console::eprint(&format!("error: {error:#}"));
    #[cfg(feature = "window")]
    if flags.command.is_none() && flags.screenshot.is_none() && console::is_detached() {
        tandem_viewer::show_error(&format!("{error:#}"));
    }
    ExitCode::FAILURE
}
