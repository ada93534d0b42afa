//! What loading has read: how far it has got, which files it took, and if it is to be done again, what it made of them.

use crate::Problem;
use crate::finder::Finder;
use crate::memory::MemoryBudget;
use std::any::Any;
use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::SystemTime;

/// Changes when its file does.
#[derive(Clone, Copy, PartialEq)]
pub struct Stamp(Option<(SystemTime, u64)>);

pub type Files = BTreeMap<PathBuf, Stamp>;

/// For one load at a time. The default keeps nothing.
#[derive(Default)]
pub struct Store {
    is_keeping: bool,
    shelves: Mutex<Shelves>,
    pub(crate) finder: Finder,
    pub memory: MemoryBudget,
}

#[derive(Default)]
struct Shelves {
    /// What this load has used, and what the ones before it had.
    used: HashMap<String, Entry>,
    spare: HashMap<String, Entry>,
    files: Files,
    progress: Progress,
}

#[derive(Clone, Default)]
pub struct Progress {
    /// In files. More may turn up.
    pub done: usize,
    pub total: usize,
    pub latest: PathBuf,
}

struct Entry {
    value: Box<dyn Any + Send>,
    files: Files,
}

impl Stamp {
    pub fn of(path: &Path) -> Self {
        Self(path.metadata().and_then(|file| Ok((file.modified()?, file.len()))).ok())
    }
}

pub fn have_changed(files: &Files) -> bool {
    files.iter().any(|(path, &stamp)| Stamp::of(path) != stamp)
}

impl Store {
    /// For an editor: a load reads only what has changed, and notes where everything came from.
    pub fn keeping() -> Self {
        Self { is_keeping: true, ..Self::default() }
    }

    pub(crate) fn is_keeping(&self) -> bool {
        self.is_keeping
    }

    fn lock(&self) -> MutexGuard<'_, Shelves> {
        self.shelves.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Those of the last load, whether or not that went well, but for the scene's own.
    pub fn files(&self) -> Files {
        self.lock().files.clone()
    }

    /// Every file that any of its loads has named, which no output may replace.
    pub fn input_files(&self) -> BTreeSet<PathBuf> {
        self.finder.found()
    }

    pub fn progress(&self) -> Progress {
        self.lock().progress.clone()
    }

    /// What a load that goes well has no use for is dropped.
    pub(crate) fn load<T>(
        &self,
        path: &Path,
        memory_limit: Option<u64>,
        memory_in_use: u64,
        load: impl FnOnce() -> Result<T, Problem>,
    ) -> Result<T, Problem> {
        self.finder.forget_listings();
        self.finder.record(path);
        self.memory.reset(memory_limit, memory_in_use);
        let Shelves { used, mut spare, .. } = std::mem::take(&mut *self.lock());
        spare.extend(used);
        self.lock().spare = spare;
        load().inspect(|_| self.lock().spare.clear())
    }

    pub(crate) fn note(&self, path: &Path) {
        self.lock().files.insert(path.into(), Stamp::of(path));
    }

    pub(crate) fn expect(&self, files: usize) {
        self.lock().progress.total += files;
    }

    /// What was last made under that key from these files, if none has changed. `make` may name more that it has read.
    pub(crate) fn remember<T: Clone + Send + 'static, E>(
        &self,
        key: String,
        paths: &[&Path],
        make: impl FnOnce(&mut Vec<PathBuf>) -> Result<T, E>,
    ) -> Result<T, E> {
        let stamp = |path: PathBuf| (path.clone(), Stamp::of(&path));
        let mut files: Files = paths.iter().map(|&path| stamp(path.into())).collect();
        let known = {
            let shelves = &mut *self.lock();
            shelves.files.extend(files.clone());
            paths.iter().for_each(|&path| shelves.progress.latest = path.into());
            shelves.spare.remove(&key).filter(|entry| !have_changed(&entry.files))
        };
        let value = if let Some((value, known)) = known.and_then(|it| Some((it.value.downcast().ok()?, it.files))) {
            files = known;
            *value
        } else {
            let mut more = Vec::new();
            let value = make(&mut more)?;
            files.extend(more.into_iter().map(stamp));
            value
        };
        let shelves = &mut *self.lock();
        shelves.files.extend(files.clone());
        shelves.progress.done += usize::from(!paths.is_empty());
        shelves.used.extend(self.is_keeping.then(|| (key, Entry { value: Box::new(value.clone()), files })));
        Ok(value)
    }
}
