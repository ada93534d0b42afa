//! Notices that something has happened near a scene's files. Folders are watched, since editors replace a file to save it.

use notify::{Event, RecommendedWatcher, RecursiveMode, Watcher as _};
use std::collections::HashSet;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

/// A file may take several writes.
const QUIET: Duration = Duration::from_millis(120);
/// In a folder that is never quiet.
const LONGEST_WAIT: Duration = Duration::from_secs(2);

/// When the first and the last event came that have not been heeded.
type Stir = Option<[Instant; 2]>;

pub struct Watcher {
    /// `None` if the system has none to spare.
    system: Option<RecommendedWatcher>,
    folders: HashSet<PathBuf>,
    stir: Arc<Mutex<Stir>>,
}

fn lock(stir: &Mutex<Stir>) -> MutexGuard<'_, Stir> {
    stir.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Default for Watcher {
    fn default() -> Self {
        let stir = Arc::<Mutex<Stir>>::default();
        let noted = stir.clone();
        let note = move |event: notify::Result<Event>| {
            if !event.is_ok_and(|event| event.kind.is_access()) {
                lock(&noted).get_or_insert([Instant::now(); 2])[1] = Instant::now();
            }
        };
        let system = notify::recommended_watcher(note);
        let system =
            system.inspect_err(|error| crate::console::note(&format!("changes to files will not be noticed: {error}")));
        Self { system: system.ok(), folders: HashSet::new(), stir }
    }
}

impl Watcher {
    /// As well as those before. A link's own folder counts too.
    pub fn watch(&mut self, files: Vec<PathBuf>) {
        let spellings = files.iter().flat_map(|file| [std::path::absolute(file), file.canonicalize()]).flatten();
        for folder in spellings.filter_map(|file| Some(file.parent()?.to_path_buf())).collect::<HashSet<_>>() {
            if !self.folders.contains(&folder)
                && self.system.as_mut().is_some_and(|it| it.watch(&folder, RecursiveMode::NonRecursive).is_ok())
            {
                self.folders.insert(folder);
            }
        }
    }

    pub fn is_stirred(&self) -> bool {
        lock(&self.stir).is_some()
    }

    /// Says so once for each burst of events.
    pub fn has_settled(&self) -> bool {
        lock(&self.stir).take_if(|[first, last]| last.elapsed() > QUIET || first.elapsed() > LONGEST_WAIT).is_some()
    }
}
