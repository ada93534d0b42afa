//! Notices that something has happened near a scene's files. Folders are watched, since editors replace a file to save it.

use notify::event::ModifyKind;
use notify::{Event, EventKind, RecommendedWatcher, RecursiveMode, Watcher as _};
use std::collections::HashSet;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

/// A file may take several writes.
const QUIET: Duration = Duration::from_millis(120);
/// In a folder that is never quiet.
const LONGEST_WAIT: Duration = Duration::from_secs(2);

/// The events that have not been heeded.
#[derive(Default)]
struct Events {
    first_and_last: Option<[Instant; 2]>,
    /// A folder that is removed or renamed takes its watch with it.
    gone: HashSet<PathBuf>,
}

pub struct Watcher {
    /// `None` if the system has none to spare.
    system: Option<RecommendedWatcher>,
    folders: HashSet<PathBuf>,
    events: Arc<Mutex<Events>>,
}

fn lock(events: &Mutex<Events>) -> MutexGuard<'_, Events> {
    events.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Default for Watcher {
    fn default() -> Self {
        let events = Arc::<Mutex<Events>>::default();
        let noted = events.clone();
        let note = move |event: notify::Result<Event>| {
            let (Event { kind, paths, .. }, mut events) = (event.unwrap_or_default(), lock(&noted));
            if !kind.is_access() {
                events.first_and_last.get_or_insert([Instant::now(); 2])[1] = Instant::now();
            }
            if matches!(kind, EventKind::Remove(_) | EventKind::Modify(ModifyKind::Name(_))) {
                events.gone.extend(paths);
            }
        };
        let system = notify::recommended_watcher(note);
        let system =
            system.inspect_err(|error| crate::console::note(&format!("changes to files will not be noticed: {error}")));
        Self { system: system.ok(), folders: HashSet::new(), events }
    }
}

impl Watcher {
    /// As well as those before. A link's own folder counts too, and in place of one that is missing, the nearest above it.
    pub fn watch(&mut self, files: impl Iterator<Item = PathBuf>) {
        self.forget_what_is_gone();
        let spellings = files.flat_map(|file| [std::path::absolute(&file), file.canonicalize()]).flatten();
        let folder_of = |file: PathBuf| Some(file.ancestors().skip(1).find(|it| it.is_dir())?.to_path_buf());
        for folder in spellings.filter_map(folder_of).collect::<HashSet<_>>() {
            if !self.folders.contains(&folder)
                && self.system.as_mut().is_some_and(|it| it.watch(&folder, RecursiveMode::NonRecursive).is_ok())
            {
                self.folders.insert(folder);
            }
        }
    }

    fn forget_what_is_gone(&mut self) {
        lock(&self.events).gone.drain().for_each(|path| _ = self.folders.remove(&path));
    }

    pub fn is_stirred(&self) -> bool {
        lock(&self.events).first_and_last.is_some()
    }

    /// Says so once for each burst of events.
    pub fn has_settled(&mut self) -> bool {
        self.forget_what_is_gone();
        let is_over = |[first, last]: &mut [Instant; 2]| last.elapsed() > QUIET || first.elapsed() > LONGEST_WAIT;
        lock(&self.events).first_and_last.take_if(is_over).is_some()
    }
}
