//! The `tandem` command.

// On Windows, a double-click then opens no console. `console::attach` connects to the terminal's, if there is one.
#![cfg_attr(feature = "window", windows_subsystem = "windows")]

mod allocator;
mod commands;
mod console;
mod exit;
mod flags;
mod signals;
mod startup;
mod stats;
mod variations;

use flags::Flags;

fn main() {
    exit::exit(run());
}

/// Returns the exit status.
fn run() -> u8 {
    console::attach();
    let flags = Flags::from_command_line();
    let Err(error) = commands::run(&flags) else { return 0 };
    if let Some(interrupted) = error.downcast_ref::<signals::Interrupted>() {
        console::eprint(&interrupted.to_string());
        return interrupted.exit_status();
    }
    console::eprint(&format!("error: {error:#}"));
    #[cfg(feature = "window")]
    if flags.command.is_none() && flags.screenshot.is_none() && console::is_detached() {
        tandem_viewer::show_error(&format!("{error:#}"));
    }
    1
}
