//! Nothing that a user owns is lost, and no input takes more memory than there is.

mod bakes;
#[path = "../common/mod.rs"]
#[expect(dead_code, reason = "these tests look at files, not at pictures")]
mod common;
mod memory;
mod outputs;

use common::Studio;
use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

/// The contents of all files below a folder.
fn files_in(folder: &Path) -> BTreeMap<PathBuf, Vec<u8>> {
    let mut files = BTreeMap::new();
    for path in fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()) {
        if path.is_dir() {
            files.extend(files_in(&path));
        } else {
            files.insert(path.clone(), fs::read(path).unwrap());
        }
    }
    files
}

#[track_caller]
fn succeed(studio: &Studio, arguments: &str) -> String {
    let (status, messages) = studio.run(arguments);
    assert_eq!(status, 0, "{arguments}: {messages}");
    messages
}

/// The command must fail with that cause, and leave every file as it was.
#[track_caller]
fn assert_refused(studio: &Studio, arguments: &str, cause: &str) {
    let before = files_in(studio.0.path());
    let (status, messages) = studio.run(arguments);
    assert!(status == 1 && messages.contains(cause), "{arguments}: exit {status}: {messages}");
    assert!(files_in(studio.0.path()) == before, "{arguments}: a file has changed");
}
