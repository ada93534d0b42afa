//! Terminal output: progress bars, and printing that does not panic on a closed pipe.

use anyhow::{Context, Result};
use indicatif::{ProgressBar, ProgressStyle};
use std::io::{self, ErrorKind, Write};
use std::time::Duration;

/// Progress bar steps per stage, such as one frame of a sequence.
pub const BAR_STEPS: u64 = 10_000;

/// On Windows, attaches to the parent process's console, if there is one.
pub fn attach() {
    #[cfg(windows)]
    {
        #[link(name = "kernel32")]
        unsafe extern "system" {
            safe fn AttachConsole(process: u32) -> i32;
        }
        const PARENT: u32 = u32::MAX;
        AttachConsole(PARENT);
    }
}

/// Whether nobody will see what is printed, as when the program is launched from a desktop: there is no terminal, and
/// no pipe to another program.
#[cfg(feature = "window")]
pub fn is_detached() -> bool {
    #[cfg(unix)]
    {
        use std::os::unix::fs::FileTypeExt;
        if std::fs::File::open("/dev/tty").is_ok()
            || std::fs::metadata("/dev/stderr").is_ok_and(|metadata| metadata.file_type().is_fifo())
        {
            return false;
        }
    }
    !io::IsTerminal::is_terminal(&io::stderr())
}

/// Prints a line to standard error, ignoring any failure.
pub fn eprint(line: &str) {
    let _ = writeln!(io::stderr(), "{line}");
}

pub fn note(line: &str) {
    eprint(&format!("note: {line}"));
}

/// Prints a line to standard output. A broken pipe is not an error.
pub fn print(line: &str) -> Result<()> {
    match writeln!(io::stdout(), "{line}") {
        Err(error) if error.kind() == ErrorKind::BrokenPipe => Ok(()),
        result => result.context("cannot write to standard output"),
    }
}

pub fn print_table(rows: Vec<(String, String)>) -> Result<()> {
    let width = rows.iter().map(|(name, _)| name.len()).max().unwrap_or(0);
    rows.iter().try_for_each(|(name, value)| print(&format!("{name:width$}  {value}")))
}

pub fn progress_bar(stage_count: u64, message: &'static str) -> Result<ProgressBar> {
    let style = ProgressStyle::with_template("{wide_bar} {percent:>3}% {msg}, {eta} left")?;
    let bar = ProgressBar::new(BAR_STEPS * stage_count).with_style(style).with_message(message);
    bar.enable_steady_tick(Duration::from_millis(250));
    Ok(bar)
}
