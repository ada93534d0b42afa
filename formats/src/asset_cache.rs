//! Per-load state: progress, the files that were read, and a cache of loaded assets that makes reloading fast.

use crate::Diagnostic;
use crate::path_resolver::PathResolver;
use std::any::Any;
use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::SystemTime;
use tandem_world::memory::MemoryBudget;

/// A file's modification time and size, for detecting changes.
#[derive(Clone, Copy, PartialEq)]
pub struct FileStamp(Option<(SystemTime, u64)>);

pub type FileStamps = BTreeMap<PathBuf, FileStamp>;

/// Serves one load at a time. By default it retains no assets.
#[derive(Default)]
pub struct AssetCache {
    is_retaining: bool,
    state: Mutex<State>,
    pub(crate) resolver: PathResolver,
    pub memory: MemoryBudget,
}

#[derive(Default)]
struct State {
    /// The entries that the current load has used.
    current: HashMap<String, Entry>,
    /// Entries from earlier loads, available for reuse.
    previous: HashMap<String, Entry>,
    files: FileStamps,
    progress: Progress,
    /// How many assets have been read from files, over all loads.
    read_count: usize,
}

#[derive(Clone, Default)]
pub struct Progress {
    /// Counted in files. `total` may grow as more are discovered.
    pub done: usize,
    pub total: usize,
    pub latest_file: PathBuf,
}

struct Entry {
    value: Box<dyn Any + Send>,
    files: FileStamps,
}

impl FileStamp {
    pub fn of(path: &Path) -> Self {
        Self(path.metadata().and_then(|file| Ok((file.modified()?, file.len()))).ok())
    }
}

pub fn have_changed(files: &FileStamps) -> bool {
    files.iter().any(|(path, &stamp)| FileStamp::of(path) != stamp)
}

impl fmt::Debug for AssetCache {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.debug_struct("AssetCache").finish_non_exhaustive()
    }
}

impl AssetCache {
    /// A cache for a scene that is loaded several times: a reload reads only the files that changed, and builds the world's outline.
    pub fn retaining() -> Self {
        Self { is_retaining: true, ..Self::default() }
    }

    pub(crate) fn is_retaining(&self) -> bool {
        self.is_retaining
    }

    fn lock(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// The files that the last load depended on, even if it failed. The scene file itself is not included.
    pub fn files(&self) -> FileStamps {
        self.lock().files.clone()
    }

    /// Every file that any load has referenced. No output may overwrite these.
    pub fn input_files(&self) -> BTreeSet<PathBuf> {
        self.resolver.found()
    }

    /// How many assets have been read from their files, and not found in the cache.
    pub fn read_count(&self) -> usize {
        self.lock().read_count
    }

    pub fn progress(&self) -> Progress {
        self.lock().progress.clone()
    }

    /// Runs one load. If it succeeds, the cached assets that it did not use are evicted.
    pub(crate) fn load<T>(
        &self,
        path: &Path,
        memory_limit: Option<u64>,
        memory_in_use: u64,
        load: impl FnOnce() -> Result<T, Diagnostic>,
    ) -> Result<T, Diagnostic> {
        self.resolver.clear_listings();
        self.resolver.record(path);
        self.memory.reset(memory_limit, memory_in_use);
        let State { current, mut previous, read_count, .. } = std::mem::take(&mut *self.lock());
        previous.extend(current);
        *self.lock() = State { previous, read_count, ..State::default() };
        load().inspect(|_| self.lock().previous.clear())
    }

    pub(crate) fn track_file(&self, path: &Path) {
        self.lock().files.insert(path.into(), FileStamp::of(path));
    }

    pub(crate) fn expect_files(&self, count: usize) {
        self.lock().progress.total += count;
    }

    /// Returns the asset cached under `key` if none of its files has changed, and otherwise calls `load_value`, which
    /// can add further files that it read to its argument.
    pub(crate) fn get_or_load<T: Clone + Send + 'static, E>(
        &self,
        key: String,
        paths: &[&Path],
        load_value: impl FnOnce(&mut Vec<PathBuf>) -> Result<T, E>,
    ) -> Result<T, E> {
        let stamp = |path: PathBuf| (path.clone(), FileStamp::of(&path));
        let mut files: FileStamps = paths.iter().map(|&path| stamp(path.into())).collect();
        let cached = {
            let state = &mut *self.lock();
            state.files.extend(files.clone());
            if let Some(&path) = paths.last() {
                state.progress.latest_file = path.into();
            }
            state.previous.remove(&key).filter(|entry| !have_changed(&entry.files))
        };
        let value =
            if let Some((value, cached_files)) = cached.and_then(|it| Some((it.value.downcast().ok()?, it.files))) {
                files = cached_files;
                *value
            } else {
                let mut dependencies = Vec::new();
                let value = load_value(&mut dependencies)?;
                self.lock().read_count += usize::from(!paths.is_empty());
                files.extend(dependencies.into_iter().map(stamp));
                value
            };
        let state = &mut *self.lock();
        state.files.extend(files.clone());
        state.progress.done += usize::from(!paths.is_empty());
        if self.is_retaining {
            state.current.insert(key, Entry { value: Box::new(value.clone()), files });
        }
        Ok(value)
    }
}
