//! Terminal output: progress bars, and printing that does not panic on a closed pipe.

use anyhow::{Context, Result};
use indicatif::{ProgressBar, ProgressDrawTarget, ProgressStyle};
use std::io::{self, ErrorKind, Write};
use std::sync::{Arc, Once};
use std::time::Duration;
use tandem::Work;
pub use tandem_output::console::{eprint, has_warned, note, warn};
use tandem_renderer::device_stats::describe_throughput;

const BAR_STEPS: u64 = 1 << 24;

#[cfg(all(feature = "window", windows))]
mod windows {
    #[link(name = "kernel32")]
    unsafe extern "system" {
        fn GetConsoleProcessList(processes: *mut u32, capacity: u32) -> u32;
        safe fn FreeConsole() -> i32;
        fn SetStdHandle(stream: i32, handle: usize) -> i32;
    }

    pub fn close_console() {
        use std::io::{IsTerminal, stderr, stdin, stdout};
        // Closing it frees these handles, and a file could then be given one of them.
        for (stream, is_console) in
            [(-10, stdin().is_terminal()), (-11, stdout().is_terminal()), (-12, stderr().is_terminal())]
        {
            if is_console {
                // SAFETY: Rust takes a null handle for a stream that is not connected.
                unsafe { SetStdHandle(stream, 0) };
            }
        }
        FreeConsole();
    }

    /// The number of processes that share this one's console. It is 0 without a console.
    pub fn console_processes() -> u32 {
        let mut process = 0;
        // SAFETY: there is room for one process.
        unsafe { GetConsoleProcessList(&raw mut process, 1) }
    }
}

/// Closes the console if Windows has opened it for this process alone, as after a double-click. The program is a
/// console one, because a shell does not wait for any other kind.
#[cfg(feature = "window")]
pub fn close_if_unshared() {
    #[cfg(windows)]
    if windows::console_processes() == 1 {
        windows::close_console();
    }
}

/// Whether nobody will see what is printed, as when the program is launched from a desktop: there is no terminal, and
/// no pipe to another program.
#[cfg(feature = "window")]
pub fn is_detached() -> bool {
    cfg_select! {
        windows => { windows::console_processes() == 0 }
        _ => {
            use std::os::unix::fs::FileTypeExt;
            let is_piped = std::fs::metadata("/dev/stderr").is_ok_and(|metadata| metadata.file_type().is_fifo());
            !(is_piped || std::fs::File::open("/dev/tty").is_ok() || io::IsTerminal::is_terminal(&io::stderr()))
        }
    }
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

/// A progress bar that stays hidden until it is first updated, so that messages before then are printed plainly. Clones
/// are the same bar.
#[derive(Clone)]
pub struct Bar {
    bar: ProgressBar,
    shown: Arc<Once>,
}

impl Bar {
    pub fn new() -> Result<Self> {
        let style = ProgressStyle::with_template("{wide_bar} {percent:>3}% {msg}, {eta} left")?;
        let bar = ProgressBar::with_draw_target(Some(BAR_STEPS), ProgressDrawTarget::hidden()).with_style(style);
        Ok(Self { bar, shown: Arc::new(Once::new()) })
    }

    pub fn update(&self, fraction: f64, message: String) {
        self.bar.set_position((fraction * BAR_STEPS as f64) as u64);
        self.bar.set_message(message);
        self.shown.call_once(|| {
            self.bar.reset_eta();
            self.bar.set_draw_target(ProgressDrawTarget::stderr());
            self.bar.enable_steady_tick(Duration::from_millis(250));
        });
    }

    /// Hides the bar while `print` runs.
    pub fn suspend(&self, print: impl FnOnce()) {
        self.bar.suspend(print);
    }

    pub fn clear(&self) {
        self.bar.finish_and_clear();
    }
}

/// Formats work as in `64 spp, 41.5 Mrays/s, cuda:0 90% cpu 10%`, where `spp` is the `unit`.
pub fn describe_work(work: &Work, unit: &str) -> String {
    format!("{} {unit}, {}", work.samples, describe_throughput(&work.devices, work.trace_time))
}
