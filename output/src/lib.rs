//! Internal to tandem: all file writing goes through this crate.
//!
//! An [`Output`] can only be obtained from a [`Guard`], which knows the run's input files, so no writer can overwrite
//! an input.

pub mod console;
mod frame_names;
mod guard;
mod output;
mod temporary;

pub use frame_names::{claim_frames, frame_path};
pub use guard::Guard;
pub use output::{Output, Sink, Staged};

use std::fmt::Display;
use std::path::{Path, PathBuf};

#[derive(Debug, thiserror::Error)]
#[error("{}: {reason}", path.display())]
pub struct Error {
    path: PathBuf,
    reason: String,
}

impl Error {
    pub fn new(path: &Path, reason: impl Display) -> Self {
        Self { path: path.into(), reason: reason.to_string() }
    }

    pub fn cannot_write(path: &Path, cause: impl Display) -> Self {
        Self::new(path, format!("cannot be written: {cause:#}"))
    }
}

/// The canonical form of a path, even if the file, or the target of a link, does not exist yet.
pub fn resolve(path: &Path) -> PathBuf {
    let path = Path::new(".").join(path);
    let path = path.read_link().map_or(path.clone(), |target| path.with_file_name("").join(target));
    let via_parent = || Some(path.parent()?.canonicalize().ok()?.join(path.file_name()?));
    path.canonicalize().ok().or_else(via_parent).unwrap_or(path)
}

/// Returns the path by which a scene refers to a file: relative to the scene's folder, with forward slashes.
pub fn relative_path(scene: &Path, file: &Path) -> Result<String, Error> {
    let folder = |path: &Path| {
        Path::new(".").join(path).parent().and_then(|parent| parent.canonicalize().ok()).unwrap_or_default()
    };
    let from = folder(scene);
    let to = folder(file).join(file.file_name().unwrap_or_default());
    let common_len = from.components().zip(to.components()).take_while(|(a, b)| a == b).count();
    let up = from.components().skip(common_len).map(|_| std::path::Component::ParentDir);
    let path: PathBuf = if common_len == 0 { to.clone() } else { up.chain(to.components().skip(common_len)).collect() };
    let path = path.to_str().ok_or_else(|| Error::new(file, "a scene can only name a path in UTF-8"))?;
    Ok(path.replace(std::path::MAIN_SEPARATOR, "/"))
}

/// Whether the path names an open file descriptor, such as `/dev/stdout`. Those are appended to, never replaced.
pub fn is_descriptor(path: &Path) -> bool {
    let is_in_proc = path.starts_with("/proc") && path.parent().is_some_and(|folder| folder.ends_with("fd"));
    is_in_proc || ["/dev/stdout", "/dev/stderr", "/dev/fd"].iter().any(|name| path.starts_with(name))
}

/// The first of `name(1)`, `name(2)`, ... that does not exist.
pub fn first_free(name: impl Fn(u64) -> PathBuf) -> PathBuf {
    (1..).map(name).find(|path| path.symlink_metadata().is_err()).expect("a folder has fewer than 2^64 files")
}

/// The folder for tandem's per-user state. It may not exist yet.
pub fn state_folder() -> Option<PathBuf> {
    Some(dirs::state_dir().or_else(dirs::data_local_dir)?.join("tandem"))
}

/// Creates a folder that only its owner can access, or restricts an existing one.
pub fn create_private_folder(folder: &Path) -> Result<(), Error> {
    let failed = |error| Error::new(folder, format!("cannot be made: {error}"));
    std::fs::create_dir_all(folder).map_err(failed)?;
    #[cfg(unix)]
    std::fs::set_permissions(folder, std::os::unix::fs::PermissionsExt::from_mode(0o700)).map_err(failed)?;
    Ok(())
}
