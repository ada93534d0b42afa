//! Writing files, whole or not at all.

use anyhow::{Context, Result};
use std::fs;
use std::io::{self, BufWriter, Cursor, ErrorKind, Seek, Write};
use std::path::{Path, PathBuf};
use tempfile::NamedTempFile;
use twox_hash::XxHash64;

const OPEN_FILES: [&str; 4] = ["/dev/stdout", "/dev/stderr", "/dev/fd", "/proc"];

/// So that a long render does not end in an error that was there from the start.
pub fn check_writable(path: &Path) -> Result<()> {
    Destination::open(path).map(drop).with_context(|| cannot_write(path))
}

pub trait Sink: Write + Seek {}

impl<T: Write + Seek> Sink for T {}

pub fn write_whole(path: &Path, bytes: &[u8]) -> Result<()> {
    write_with(path, |out| Ok(out.write_all(bytes)?))
}

/// For a file that is too large to be held in memory.
pub fn write_with(path: &Path, fill: impl FnOnce(&mut dyn Sink) -> Result<()>) -> Result<()> {
    let write = || match Destination::open(path)? {
        Destination::Stream => {
            let mut held = Cursor::new(Vec::new());
            fill(&mut held)?;
            // Opened afresh, it would have an offset of its own, and the next message would overwrite it.
            if path == "/dev/stdout" {
                return Ok(io::stdout().write_all(held.get_ref())?);
            }
            anyhow::Ok(fs::File::options().append(true).open(path)?.write_all(held.get_ref())?)
        }
        Destination::Replace { draft, target } => {
            let mut out = BufWriter::with_capacity(1 << 20, draft.as_file());
            fill(&mut out)?;
            out.into_inner().map_err(io::IntoInnerError::into_error)?.sync_all()?;
            Ok(draft.persist(target).map(drop).map_err(|failure| failure.error)?)
        }
    };
    write().with_context(|| cannot_write(path))
}

/// Removes what a program that was killed while it wrote this file has left. No other may be writing it.
pub fn sweep_drafts(path: &Path) {
    let (target, prefix) = (resolve(path), draft_prefix(&resolve(path)));
    let neighbours = target.parent().into_iter().flat_map(fs::read_dir).flatten().flatten();
    for draft in neighbours.filter(|entry| entry.file_name().as_encoded_bytes().starts_with(prefix.as_bytes())) {
        let _ = fs::remove_file(draft.path());
    }
}

fn draft_prefix(target: &Path) -> String {
    format!(".tandem-{:016x}-", XxHash64::oneshot(0, target.file_name().unwrap_or_default().as_encoded_bytes()))
}

/// The first of these names that no file has yet.
#[cfg(feature = "window")]
pub fn first_free(names: impl Fn(u32) -> PathBuf) -> Result<PathBuf> {
    (1..u32::MAX).map(names).find(|path| path.symlink_metadata().is_err()).context("no name is free")
}

/// The same for every spelling of a path, even if the file is yet to be made. A symbolic link is followed.
pub fn resolve(path: &Path) -> PathBuf {
    let path = Path::new(".").join(path);
    let in_its_folder = || Some(path.parent()?.canonicalize().ok()?.join(path.file_name()?));
    path.canonicalize().ok().or_else(in_its_folder).unwrap_or(path)
}

/// A name for a file that is already open.
pub fn is_stream(path: &Path) -> bool {
    OPEN_FILES.iter().any(|name| path.starts_with(name))
}

fn cannot_write(path: &Path) -> String {
    format!("{}: cannot be written", path.display())
}

enum Destination {
    /// A pipe, a device, or a name for a file that is already open, none of which may be replaced.
    Stream,
    /// A draft beside the target, to be renamed over it.
    Replace { draft: NamedTempFile, target: PathBuf },
}

impl Destination {
    fn open(path: &Path) -> io::Result<Self> {
        let existing = match fs::metadata(path) {
            Ok(metadata) if metadata.is_dir() => return Err(io::Error::other("it is a folder")),
            Ok(metadata) if !metadata.is_file() || is_stream(path) => {
                return Ok(Self::Stream);
            }
            Ok(metadata) if metadata.permissions().readonly() => return Err(io::Error::other("it is read-only")),
            Ok(metadata) => Some(metadata.permissions()),
            Err(error)
                if error.kind() == ErrorKind::NotFound
                    && !path.to_string_lossy().ends_with(std::path::is_separator) =>
            {
                None
            }
            Err(error) => return Err(error),
        };
        let target = resolve(path);
        let folder = target
            .parent()
            .filter(|folder| folder.is_dir())
            .ok_or_else(|| io::Error::other("its folder does not exist"))?;
        // Made by `create_new` so that it has a new file's usual permissions, and errors do not name the draft.
        let draft = tempfile::Builder::new()
            .prefix(&draft_prefix(&target))
            .make_in(folder, |draft| fs::File::create_new(draft))?;
        if let Some(permissions) = existing {
            // Not every file system has them.
            let _ = draft.as_file().set_permissions(permissions);
        }
        Ok(Self::Replace { draft, target })
    }
}
