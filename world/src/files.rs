//! Reading files, and finding those that were named on another machine.

use crate::{Problem, limits};
use std::fs;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

/// In lower case; empty if there is none.
pub fn extension(path: &Path) -> String {
    path.extension().unwrap_or_default().to_string_lossy().to_lowercase()
}

pub fn folder_of(file: &Path) -> &Path {
    file.parent().unwrap_or(Path::new(""))
}

pub fn read(path: &Path) -> Result<Vec<u8>, Problem> {
    let unreadable = |error: std::io::Error| match error.kind() {
        ErrorKind::NotFound => Problem::in_file(path, "no such file"),
        _ => Problem::in_file(path, format!("cannot be read: {error}")),
    };
    let metadata = fs::metadata(path).map_err(unreadable)?;
    // A pipe or a device might never end.
    if !metadata.is_file() {
        return Err(Problem::in_file(path, "is not a regular file"));
    }
    if metadata.len() > limits::FILE_BYTES {
        return Err(Problem::in_file(path, format!("is past the limit of {} GiB", limits::FILE_BYTES >> 30)));
    }
    fs::read(path).map_err(unreadable)
}

/// The file that `name` means, seen from `folder`, even with backslashes or in the wrong letter case.
pub fn find(folder: &Path, name: &str) -> Option<PathBuf> {
    let exact = folder.join(name);
    if exact.is_file() {
        return Some(exact);
    }
    walk(if name.starts_with('/') { Path::new("/") } else { folder }, &parts(name))
}

/// Like [`find`], but for a path that an exporter wrote and that may be of its own machine: ever shorter ends of it
/// are tried too, and the bare name in a `textures` folder.
pub fn find_exported(folder: &Path, name: &str) -> Option<PathBuf> {
    let name = name.trim_matches('"');
    let parts = parts(name);
    find(folder, name)
        .or_else(|| (0..parts.len()).find_map(|first| walk(folder, &parts[first..])))
        .or_else(|| walk(folder, &["textures", parts.last()?]))
}

fn parts(name: &str) -> Vec<&str> {
    name.split(['/', '\\']).filter(|part| !matches!(*part, "" | ".")).collect()
}

fn walk(folder: &Path, parts: &[&str]) -> Option<PathBuf> {
    let step = |folder: PathBuf, part: &&str| {
        let exact = folder.join(part);
        if exact.exists() {
            return Some(exact);
        }
        let fold = |name: &str| name.to_lowercase().split_whitespace().collect::<Vec<_>>().join(" ");
        let wanted = fold(part);
        let names = fs::read_dir(folder.join(".")).ok()?.flatten().map(|entry| entry.file_name());
        Some(folder.join(names.filter(|name| fold(&name.to_string_lossy()) == wanted).min()?))
    };
    parts.iter().try_fold(folder.to_path_buf(), step).filter(|path| path.is_file())
}

/// The same for every spelling of a file's path.
pub fn identity(path: &Path) -> PathBuf {
    path.canonicalize().unwrap_or_else(|_| path.into())
}
