//! File reading, with size limits and diagnostics.

use crate::Diagnostic;
use std::fs;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use tandem_world::limits;
use tandem_world::memory::{Bytes, MemoryBudget};

/// The extension in lower case, or an empty string if there is none.
pub fn extension(path: &Path) -> String {
    path.extension().unwrap_or_default().to_string_lossy().to_lowercase()
}

pub fn folder_of(file: &Path) -> &Path {
    file.parent().unwrap_or(Path::new(""))
}

fn unreadable(path: &Path, error: &std::io::Error) -> Diagnostic {
    match error.kind() {
        ErrorKind::NotFound => Diagnostic::in_file(path, "no such file"),
        _ => Diagnostic::in_file(path, format!("cannot be read: {error}")),
    }
}

fn check_readable(path: &Path) -> Result<(), Diagnostic> {
    let metadata = fs::metadata(path).map_err(|error| unreadable(path, &error))?;
    // Reading a pipe or a device might never end.
    if !metadata.is_file() {
        return Err(Diagnostic::in_file(path, "is not a regular file"));
    }
    if metadata.len() > limits::FILE_BYTES {
        return Err(Diagnostic::in_file(path, format!("is past the limit of {} GiB", limits::FILE_BYTES >> 30)));
    }
    Ok(())
}

pub fn read(path: &Path) -> Result<Vec<u8>, Diagnostic> {
    check_readable(path)?;
    fs::read(path).map_err(|error| unreadable(path, &error))
}

pub fn open(path: &Path) -> Result<fs::File, Diagnostic> {
    check_readable(path)?;
    fs::File::open(path).map_err(|error| unreadable(path, &error))
}

/// The file's size in bytes, or 0 if it cannot be read.
pub fn size(path: &Path) -> u64 {
    fs::metadata(path).map_or(0, |metadata| metadata.len())
}

/// Checks that the memory budget allows parsing the file, which takes `factor` times its size.
pub fn check_memory(path: &Path, factor: u64, memory: &MemoryBudget) -> Result<(), Diagnostic> {
    // A file above the size limit passes here, so that `read` reports that limit instead.
    let size = Some(size(path)).filter(|&size| size <= limits::FILE_BYTES).unwrap_or(0);
    let checked = memory.check(factor * size, format_args!("this file of {}", Bytes(size)));
    checked.map_err(|message| Diagnostic::in_file(path, message))
}

/// A key that is the same for every spelling of a file's path.
pub fn canonical_path(path: &Path) -> PathBuf {
    path.canonicalize().unwrap_or_else(|_| path.into())
}
