//! The temporary file that an output is written to before it is renamed into place.
//!
//! The writer holds a lock on it, so an unlocked one was left by a run that was killed.

use std::ffi::OsStr;
use std::fs::{self, File, TryLockError};
use std::io;
use std::path::Path;
use tempfile::NamedTempFile;
use twox_hash::XxHash64;

/// A name is `.tandem-HHHHHHHHTTTTTTTT-RRRRRR`: hashes of the host and of the target's name, and a random part.
const PREFIX: &str = ".tandem-";
const HASH_DIGITS: usize = 8;
const RANDOM_LETTERS: usize = 6;

fn short_hash(name: &OsStr) -> String {
    format!("{:0HASH_DIGITS$x}", XxHash64::oneshot(0, name.as_encoded_bytes()) as u32)
}

/// Hashes of the host name and of the target's file name.
fn hashes(target: &Path) -> [String; 2] {
    [short_hash(&gethostname::gethostname()), short_hash(target.file_name().unwrap_or_default())]
}

/// The hashes in a temporary file's name. `None` for any other name.
fn parse_name(name: &OsStr) -> Option<[&str; 2]> {
    let (hashes, random) = name.to_str()?.strip_prefix(PREFIX)?.split_once('-')?;
    let are_hashes = hashes.len() == 2 * HASH_DIGITS && hashes.bytes().all(|byte| byte.is_ascii_hexdigit());
    let is_random = random.len() == RANDOM_LETTERS && random.bytes().all(|byte| byte.is_ascii_alphanumeric());
    (are_hashes && is_random).then(|| hashes.split_at(HASH_DIGITS).into())
}

pub fn create_in(folder: &Path, target: &Path, is_private: bool) -> io::Result<NamedTempFile> {
    let mut options = File::options();
    options.write(true).create_new(true);
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, if is_private { 0o600 } else { 0o666 });
    #[cfg(not(unix))]
    let _ = is_private;

    let create_locked = |path: &Path| {
        let file = options.open(path)?;
        // Another run may have removed it as abandoned just before it was locked. This error makes `tempfile` retry
        // with a new name.
        if matches!(file.try_lock(), Err(TryLockError::WouldBlock)) || !path.exists() {
            return Err(io::ErrorKind::AlreadyExists.into());
        }
        Ok(file)
    };
    let prefix = format!("{PREFIX}{}-", hashes(target).concat());
    tempfile::Builder::new().prefix(&prefix).rand_bytes(RANDOM_LETTERS).make_in(folder, create_locked)
}

/// Removes abandoned temporary files from the target's folder. Some cluster file systems do not share locks between
/// hosts, so another host's files are removed only if they are for this same target.
pub fn remove_abandoned(target: &Path) {
    let Some(Ok(entries)) = target.parent().map(fs::read_dir) else { return };
    let [own_host, own_target] = hashes(target);
    for entry in entries.flatten() {
        let name = entry.file_name();
        let Some([host, target]) = parse_name(&name) else { continue };
        let is_for_target = target == own_target;
        if (host != own_host && !is_for_target) || !entry.file_type().is_ok_and(|kind| kind.is_file()) {
            continue;
        }
        // NFS gives an exclusive lock only on a file that is open for writing.
        let Ok(file) = File::options().write(true).open(entry.path()) else { continue };
        let is_abandoned = match file.try_lock() {
            Ok(()) => true,
            Err(TryLockError::WouldBlock) => false,
            // This file system has no locks.
            Err(TryLockError::Error(_)) => is_for_target,
        };
        if is_abandoned {
            let _ = fs::remove_file(entry.path());
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_unlocked_temporary_files_are_removed() {
        let folder = tempfile::tempdir().unwrap();
        let create = |target: &str| create_in(folder.path(), target.as_ref(), false).unwrap();
        let in_use = create("a.png");
        let abandoned = ["a.png", "b.png"].map(|target| create(target).keep().unwrap().1);
        let foreign = [".tandem-notes", ".tandem-0123456789abcdef-backup.txt", ".tandem-0123456789abcdef-Xy12Zw"];
        for name in foreign {
            fs::write(folder.path().join(name), "mine").unwrap();
        }

        remove_abandoned(&folder.path().join("a.png"));
        assert!(in_use.path().exists());
        assert!(abandoned.iter().all(|path| !path.exists()));
        assert!(foreign.iter().all(|name| folder.path().join(name).exists()));
    }
}
