//! Watches for changes near a scene's files. It watches their folders, because text editors save a file by replacing
//! it.

use notify::event::ModifyKind;
use notify::{Event, EventKind, RecommendedWatcher, RecursiveMode, Watcher as _};
use std::collections::HashSet;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

/// How long events must pause before they are reported, since saving a file may take several writes.
const DEBOUNCE: Duration = Duration::from_millis(120);
/// Events are reported after this long even if they never pause.
const MAX_DEBOUNCE: Duration = Duration::from_secs(2);

/// Events that have not been handled yet.
#[derive(Default)]
struct PendingEvents {
    first_and_last: Option<[Instant; 2]>,
    /// Paths that were removed or renamed. A folder loses its watch when that happens.
    removed: HashSet<PathBuf>,
}

pub struct Watcher {
    /// `None` if the OS could not provide a watcher.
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
            let Event { kind, paths, .. } = event.unwrap_or_default();
            let mut events = lock(&shared_events);
            if !kind.is_access() {
                events.first_and_last.get_or_insert([Instant::now(); 2])[1] = Instant::now();
            }
            if matches!(kind, EventKind::Remove(_) | EventKind::Modify(ModifyKind::Name(_))) {
                events.removed.extend(paths);
            }
        };
        let backend = notify::recommended_watcher(on_event);
        let backend = backend.inspect_err(|error| {
            tandem_output::console::note(&format!("changes to files will not be noticed: {error}"))
        });
        Self { backend: backend.ok(), folders: HashSet::new(), events }
    }
}

impl Watcher {
    /// Adds the folders of these files to the watched set. For a symlink, both its own folder and its target's are
    /// watched. For a missing folder, the nearest existing ancestor is.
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
        for path in lock(&self.events).removed.drain() {
            self.folders.remove(&path);
        }
    }

    pub fn has_pending_events(&self) -> bool {
        lock(&self.events).first_and_last.is_some()
    }

    /// Returns `true` once for each burst of events, after it has settled.
    pub fn take_settled_events(&mut self) -> bool {
        self.forget_removed_folders();
        let has_settled =
            |[first, last]: &mut [Instant; 2]| last.elapsed() > DEBOUNCE || first.elapsed() > MAX_DEBOUNCE;
        lock(&self.events).first_and_last.take_if(has_settled).is_some()
    }
}
