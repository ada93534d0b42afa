//! Messages for the user, on standard error. The library never prints: only the program and its window use these.

use std::fmt::Display;
use std::io::{self, Write};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

static HAS_WARNED: AtomicBool = AtomicBool::new(false);

/// Prints a line to standard error, ignoring any failure.
pub fn eprint(line: &str) {
    let _ = writeln!(io::stderr(), "{line}");
}

pub fn note(line: &str) {
    eprint(&format!("note: {line}"));
}

pub fn warn(message: impl Display) {
    HAS_WARNED.store(true, Relaxed);
    eprint(&format!("warning: {message}"));
}

pub fn has_warned() -> bool {
    HAS_WARNED.load(Relaxed)
}
