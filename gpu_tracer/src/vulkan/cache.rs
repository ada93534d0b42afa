//! Keeps structured SPIR-V and compiled pipelines on disk. Each has a file of its own, so threads and processes need no
//! lock.

use crate::findings::cache_folder;
use std::cmp::Reverse;
use std::hash::Hasher;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::{fs, io};
use twox_hash::XxHash64;

/// Beyond this, the oldest files are deleted.
const MAX_BYTES: u64 = 256 << 20;

/// A file of the cache, which may not exist yet. It has no path if the user has no cache folder.
pub struct CacheFile(Option<PathBuf>);

impl CacheFile {
    /// `inputs` is all that the contents depend on.
    pub fn new(extension: &str, inputs: &[&[u8]]) -> Self {
        let mut key = XxHash64::default();
        inputs.iter().for_each(|input| key.write(input));
        Self(cache_folder().map(|folder| folder.join(format!("pipelines/{:016x}.{extension}", key.finish()))))
    }

    pub fn read(&self) -> Option<Vec<u8>> {
        let bytes = fs::read(self.0.as_ref()?).ok()?;
        let (expected, data) = bytes.split_first_chunk()?;
        (checksum(data) == *expected).then(|| data.into())
    }

    /// If this fails, the contents are only made again the next time.
    pub fn write(&self, data: &[u8]) {
        if let Some(path) = &self.0 {
            let _ = write(path, data);
        }
    }
}

/// Drivers do not check what they are given, and crash on a damaged file. So each starts with this.
fn checksum(data: &[u8]) -> [u8; 8] {
    XxHash64::oneshot(0, data).to_le_bytes()
}

fn write(path: &Path, data: &[u8]) -> io::Result<()> {
    let folder = path.parent().expect("it is in the cache's folder");
    fs::create_dir_all(folder)?;
    let mut file = tempfile::NamedTempFile::new_in(folder)?;
    file.write_all(&checksum(data))?;
    file.write_all(data)?;
    file.persist(path)?;
    prune(folder, MAX_BYTES)
}

fn prune(folder: &Path, max_bytes: u64) -> io::Result<()> {
    let entries = fs::read_dir(folder)?.flatten();
    let mut files = Vec::from_iter(entries.filter_map(|entry| Some((entry.path(), entry.metadata().ok()?))));
    files.sort_by_key(|(_, metadata)| Reverse(metadata.modified().ok()));
    let mut total = 0;
    for (path, metadata) in files {
        total += metadata.len();
        if total > max_bytes {
            fs::remove_file(path)?;
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::time::{Duration, UNIX_EPOCH};

    #[test]
    fn a_damaged_file_is_not_read() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("entry");
        let file = CacheFile(Some(path.clone()));
        file.write(b"pipeline");
        assert_eq!(file.read().unwrap(), b"pipeline");
        let bytes = fs::read(&path).unwrap();
        fs::write(&path, &bytes[..bytes.len() - 1]).unwrap();
        assert_eq!(file.read(), None);
    }

    #[test]
    fn the_oldest_files_go_first() {
        let folder = tempfile::tempdir().unwrap();
        for day in [2, 0, 3, 1] {
            let mut file = fs::File::create(folder.path().join(day.to_string())).unwrap();
            file.write_all(&[0; 10]).unwrap();
            file.set_modified(UNIX_EPOCH + Duration::from_secs(86_400 * day)).unwrap();
        }
        prune(folder.path(), 25).unwrap();
        assert_eq!(["0", "1", "2", "3"].map(|name| folder.path().join(name).exists()), [false, false, true, true]);
    }
}
