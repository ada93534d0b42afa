//! Signal handling: Ctrl-C, SIGTERM and SIGHUP ask the render to stop and save its progress.

use crate::console;
use anyhow::{Context, Result};
use std::fmt;
use std::sync::atomic::{AtomicI32, Ordering::SeqCst};
use std::time::{Duration, Instant};
use tandem::ErrorKind;
use tandem_tiles::StopToken;

const SIGINT: i32 = 2;
/// A repeat within this time counts as the same signal. Programs such as `timeout` signal both the process and its
/// group.
const DUPLICATE_WINDOW: Duration = Duration::from_millis(50);

static FIRST_SIGNAL: AtomicI32 = AtomicI32::new(SIGINT);

/// The error for work that a signal cut short, so that a script cannot mistake a partial result for a complete one.
#[derive(Debug)]
pub struct Interrupted(pub String);

impl Interrupted {
    /// The status that a shell would report had the signal killed the program.
    pub fn exit_status(&self) -> u8 {
        128 + FIRST_SIGNAL.load(SeqCst) as u8
    }
}

impl fmt::Display for Interrupted {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "interrupted; {}", self.0)
    }
}

impl std::error::Error for Interrupted {}

/// Turns the signals into a stop request. Only a further Ctrl-C exits immediately, since a closing terminal or a
/// service manager may send the other signals several times.
pub fn on_signal(request_stop: impl Fn() + Send + 'static) -> Result<()> {
    let mut first_signal_time: Option<Instant> = None;
    let handler = move |signal: i32| match first_signal_time {
        None => {
            first_signal_time = Some(Instant::now());
            FIRST_SIGNAL.store(signal, SeqCst);
            request_stop();
        }
        Some(first_signal_time) if signal == SIGINT && first_signal_time.elapsed() > DUPLICATE_WINDOW => {
            console::eprint("error: interrupted again before the work was saved");
            crate::exit::exit(128 + SIGINT as u8);
        }
        Some(_) => {}
    };
    listen(handler).context("cannot listen for signals")
}

/// Like [`on_signal`], for a caller that polls.
pub fn stop_token() -> Result<StopToken> {
    let stop = StopToken::default();
    let handler_stop = stop.clone();
    on_signal(move || handler_stop.request()).map(|()| stop)
}

/// The error for work that the library ended early, for this `cause`. `outcome` says what became of the work.
pub fn incomplete_error(cause: &tandem::Error, outcome: String) -> anyhow::Error {
    match cause.kind() {
        ErrorKind::Stopped => Interrupted(outcome).into(),
        _ => anyhow::anyhow!("{cause}; {outcome}"),
    }
}

#[cfg(unix)]
fn listen(handler: impl FnMut(i32) + Send + 'static) -> Result<()> {
    let mut handled = vec![libc::SIGINT, libc::SIGTERM];
    // Under `nohup`, SIGHUP must stay ignored.
    if !is_ignored(libc::SIGHUP) {
        handled.push(libc::SIGHUP);
    }
    let mut signals = signal_hook::iterator::Signals::new(handled)?;
    std::thread::Builder::new().name("signals".into()).spawn(move || signals.forever().for_each(handler))?;
    Ok(())
}

#[cfg(unix)]
fn is_ignored(signal: i32) -> bool {
    // SAFETY: all zeros is a valid `sigaction`, and with a null action the call only reads the current one into it.
    unsafe {
        let mut current: libc::sigaction = std::mem::zeroed();
        libc::sigaction(signal, std::ptr::null(), &mut current) == 0 && current.sa_sigaction == libc::SIG_IGN
    }
}

#[cfg(not(unix))]
fn listen(mut handler: impl FnMut(i32) + Send + 'static) -> Result<()> {
    Ok(ctrlc::set_handler(move || handler(SIGINT))?)
}
