//! The `tandem` command.

mod allocator;
mod blend;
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
    let mut flags = Flags::from_command_line();
    #[cfg(feature = "window")]
    if flags.opens_window() {
        console::close_if_unshared();
    }
    let Err(error) = commands::run(&mut flags) else { return 0 };
    if let Some(interrupted) = error.downcast_ref::<signals::Interrupted>() {
        console::eprint(&interrupted.to_string());
        return interrupted.exit_status();
    }
    console::eprint(&format!("error: {error:#}"));
    #[cfg(feature = "window")]
    if flags.opens_window() && console::is_detached() {
        tandem_viewer::show_error(&format!("{error:#}"));
    }
    1
}
