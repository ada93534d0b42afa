//! Notices that something has happened near a scene's files. Folders are watched, since editors replace a file to save it.

use notify::event::ModifyKind;
use notify::{Event, EventKind, RecommendedWatcher, RecursiveMode, Watcher as _};
use std::collections::HashSet;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

/// A file may take several writes.
const DEBOUNCE: Duration = Duration::from_millis(120);
/// In a folder that is never quiet.
const MAX_DEBOUNCE: Duration = Duration::from_secs(2);

/// The events that have not been heeded.
#[derive(Default)]
struct PendingEvents {
    first_and_last: Option<[Instant; 2]>,
    /// A folder that is removed or renamed takes its watch with it.
    removed: HashSet<PathBuf>,
}

pub struct Watcher {
    /// `None` if the system has none to spare.
    backend: Option<RecommendedWatcher>,
    folders: HashSet<PathBuf>,
    events: Arc<Mutex<PendingEvents>>,
}

fn lock(events: &Mutex<PendingEvents>) -> MutexGuard<'_, PendingEvents> {
    events.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Default for Watcher {
    fn default() -> Self {
        let events = Arc::<Mutex<PendingEvents>>::default();
        let shared_events = events.clone();
        let on_event = move |event: notify::Result<Event>| {
            let (Event { kind, paths, .. }, mut events) = (event.unwrap_or_default(), lock(&shared_events));
            if !kind.is_access() {
                events.first_and_last.get_or_insert([Instant::now(); 2])[1] = Instant::now();
            }
            if matches!(kind, EventKind::Remove(_) | EventKind::Modify(ModifyKind::Name(_))) {
                events.removed.extend(paths);
            }
        };
        let backend = notify::recommended_watcher(on_event);
        let backend = backend
            .inspect_err(|error| crate::console::note(&format!("changes to files will not be noticed: {error}")));
        Self { backend: backend.ok(), folders: HashSet::new(), events }
    }
}

impl Watcher {
    /// As well as those before. A link's own folder counts too, and in place of one that is missing, the nearest above it.
    pub fn watch(&mut self, files: impl Iterator<Item = PathBuf>) {
        self.forget_removed_folders();
        let aliases = files.flat_map(|file| [std::path::absolute(&file), file.canonicalize()]).flatten();
        let folder_of =
            |file: PathBuf| Some(file.ancestors().skip(1).find(|ancestor| ancestor.is_dir())?.to_path_buf());
        for folder in aliases.filter_map(folder_of).collect::<HashSet<_>>() {
            if !self.folders.contains(&folder)
                && self
                    .backend
                    .as_mut()
                    .is_some_and(|backend| backend.watch(&folder, RecursiveMode::NonRecursive).is_ok())
            {
                self.folders.insert(folder);
            }
        }
    }

    fn forget_removed_folders(&mut self) {
        lock(&self.events).removed.drain().for_each(|path| _ = self.folders.remove(&path));
    }

    pub fn has_pending_events(&self) -> bool {
        lock(&self.events).first_and_last.is_some()
    }

    /// Says so once for each burst of events.
    pub fn take_settled_events(&mut self) -> bool {
        self.forget_removed_folders();
        let has_settled =
            |[first, last]: &mut [Instant; 2]| last.elapsed() > DEBOUNCE || first.elapsed() > MAX_DEBOUNCE;
        lock(&self.events).first_and_last.take_if(has_settled).is_some()
    }
}
