//! No user file is ever overwritten, and no input can exhaust memory.

mod bakes;
mod memory;
mod outputs;

use crate::common::TestDir;
use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

/// The contents of all files under a folder, recursively.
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
fn succeed(dir: &TestDir, arguments: &str) -> String {
    let (status, stderr) = dir.run(arguments);
    assert_eq!(status, 0, "{arguments}: {stderr}");
    stderr
}

/// Asserts that the command fails with `cause` in its message, and changes no file.
#[track_caller]
fn assert_refused(dir: &TestDir, arguments: &str, cause: &str) {
    let before = files_in(dir.0.path());
    let (status, stderr) = dir.run(arguments);
    assert!(status == 1 && stderr.contains(cause), "{arguments}: exit {status}: {stderr}");
    assert!(files_in(dir.0.path()) == before, "{arguments}: a file has changed");
}
