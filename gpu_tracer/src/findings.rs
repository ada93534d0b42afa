//! What has been found out about a GPU on this machine, such as that it draws a correct picture.

use crate::{GpuInfo, Tuning};
use std::fs::{self, File};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

/// A failure may have had another cause, or been fixed since, so it is forgotten after this long.
const FAILURE_LIFETIME: Duration = Duration::from_hours(7 * 24);

/// Each finding is an empty file in the user's cache. Another driver version, or other kernels, start without any.
#[derive(Clone)]
pub struct Findings {
    folder: Option<PathBuf>,
}

/// Work that may crash the program. Its file is locked while it runs, and is left behind by a crash.
pub struct Attempt {
    path: Option<PathBuf>,
    _lock: File,
}

/// The per-user cache. Only Vulkan needs it.
pub fn cache_folder() -> Option<PathBuf> {
    cfg_select! {
        feature = "vulkan" => { dirs::cache_dir().map(|folder| folder.join("tandem")) }
        _ => { None }
    }
}

fn is_recent(path: &Path) -> bool {
    let modified = path.metadata().and_then(|metadata| metadata.modified());
    modified.is_ok_and(|time| time.elapsed().unwrap_or_default() < FAILURE_LIFETIME)
}

impl Findings {
    pub fn of(gpu: &GpuInfo, ptx: &str) -> Self {
        let tuning = Tuning::from_environment(gpu.id.api).unwrap_or_default();
        let mut key = DefaultHasher::new();
        (gpu.id.api.prefix(), gpu.uuid, gpu.driver_version).hash(&mut key);
        // The PTX's first line is the hash of its sources.
        (env!("CARGO_PKG_VERSION"), ptx.lines().next(), tuning.avoids_ray_queries, tuning.avoids_subgroups)
            .hash(&mut key);
        Self { folder: cache_folder().map(|folder| folder.join(format!("gpus/{:016x}", key.finish()))) }
    }

    pub fn folder(&self) -> Option<&Path> {
        self.folder.as_deref()
    }

    pub fn has(&self, finding: &str) -> bool {
        self.folder.as_ref().is_some_and(|folder| folder.join(finding).exists())
    }

    /// Like [`Self::has`], for a finding that is forgotten in time.
    pub fn has_failure(&self, finding: &str) -> bool {
        self.folder.as_ref().is_some_and(|folder| is_recent(&folder.join(finding)))
    }

    /// Returns whether the cache could be written.
    pub fn set(&self, finding: &str, is_true: bool) -> bool {
        let Some(folder) = &self.folder else { return false };
        // The result is checked below.
        let _ = match is_true {
            true => fs::create_dir_all(folder).and_then(|()| fs::write(folder.join(finding), "")),
            false => fs::remove_file(folder.join(finding)),
        };
        self.has(finding) == is_true
    }

    /// `None` if the cache cannot be written.
    pub fn begin_attempt(&self, name: &str) -> Option<Attempt> {
        let folder = self.folder.as_ref()?.join(name);
        let path = folder.join(SystemTime::UNIX_EPOCH.elapsed().ok()?.as_nanos().to_string());
        let lock = fs::create_dir_all(folder).and_then(|()| File::create_new(&path)).ok()?;
        lock.lock().ok()?;
        Some(Attempt { path: Some(path), _lock: lock })
    }

    /// How many recent attempts with this name have crashed, or been [abandoned](Attempt::abandon).
    pub fn failed_attempts(&self, name: &str) -> usize {
        let entries = self.folder.iter().flat_map(|folder| fs::read_dir(folder.join(name))).flatten().flatten();
        let has_ended = |path: &PathBuf| File::open(path).is_ok_and(|file| file.try_lock_shared().is_ok());
        entries.map(|entry| entry.path()).filter(|path| is_recent(path) && has_ended(path)).count()
    }
}

impl Attempt {
    /// Counts it as failed.
    pub fn abandon(mut self) {
        self.path = None;
    }
}

impl Drop for Attempt {
    fn drop(&mut self) {
        if let Some(path) = &self.path {
            // If this fails, it counts as a crash.
            let _ = fs::remove_file(path);
        }
    }
}
