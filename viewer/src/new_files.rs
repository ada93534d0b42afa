//! Reserves output files that do not exist yet.

use anyhow::Result;
use std::path::Path;
use tandem_output::{Guard, Output, first_free};

/// Reserves a file that does not exist yet, and so cannot be an input. If it appears in the meantime, it is not
/// overwritten.
pub fn new_file(path: &Path) -> Result<Output> {
    Ok(Guard::default().claim(path, "saving")?.only_if_new())
}

/// Reserves the first unused name in the current folder, or else in the home folder: a double-clicked program may start
/// in a folder that the user cannot write to.
pub fn unused_file(name: impl Fn(u64) -> String) -> Result<Output> {
    let in_folder = |folder: &Path| new_file(&first_free(|number| folder.join(name(number))));
    in_folder(Path::new("")).or_else(|error| std::env::home_dir().map_or(Err(error), |home| in_folder(&home)))
}

pub fn unused_screenshot() -> Result<Output> {
    unused_file(|number| format!("tandem-{number:04}.png"))
}
