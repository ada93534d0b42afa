//! Finds the files that a scene names, even if they were named on another machine, and remembers what it has found.

use std::collections::{BTreeSet, HashMap};
use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};

#[derive(Default)]
pub struct PathResolver(Mutex<State>);

#[derive(Default)]
struct State {
    /// Each folder is listed once in a load, however many names are looked for in it.
    listings: HashMap<PathBuf, Listing>,
    found: BTreeSet<PathBuf>,
}

/// A folder's entries, by their [`fold`]ed names.
type Listing = HashMap<String, OsString>;

/// Ignores letter case and runs of spaces.
fn normalize_name(name: &str) -> String {
    name.to_lowercase().split_whitespace().collect::<Vec<_>>().join(" ")
}

fn list_folder(folder: &Path) -> Listing {
    let entries = fs::read_dir(folder.join(".")).into_iter().flatten().flatten();
    let mut names = Vec::from_iter(entries.map(|entry| entry.file_name()));
    // Of names that fold alike, the first in order is inserted last and wins.
    names.sort_unstable_by(|a, b| b.cmp(a));
    names.into_iter().map(|name| (normalize_name(&name.to_string_lossy()), name)).collect()
}

fn components(name: &str) -> Vec<&str> {
    name.split(['/', '\\']).filter(|part| !matches!(*part, "" | ".")).collect()
}

impl PathResolver {
    fn lock(&self) -> MutexGuard<'_, State> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn clear_listings(&self) {
        self.lock().listings.clear();
    }

    /// Absolute paths of all that was ever found or recorded, whether or not it was read. No output may replace these.
    pub fn found(&self) -> BTreeSet<PathBuf> {
        self.lock().found.clone()
    }

    pub fn record(&self, file: &Path) {
        self.lock().found.extend(std::path::absolute(file));
    }

    /// The file that `name` means, seen from `folder`, even with backslashes or in the wrong letter case.
    pub fn find(&self, folder: &Path, name: &str) -> Option<PathBuf> {
        let exact = folder.join(name);
        if exact.is_file() {
            self.record(&exact);
            return Some(exact);
        }
        self.walk(if name.starts_with('/') { Path::new("/") } else { folder }, &components(name))
    }

    /// Like [`Self::find`], but for a path that an exporter wrote and that may be of its own machine: ever shorter ends of
    /// it are tried too, and the bare name in a `textures` folder.
    pub fn find_exported(&self, folder: &Path, name: &str) -> Option<PathBuf> {
        let name = name.trim_matches('"');
        let parts = components(name);
        self.find(folder, name)
            .or_else(|| (0..parts.len()).find_map(|first| self.walk(folder, &parts[first..])))
            .or_else(|| self.walk(folder, &["textures", parts.last()?]))
    }

    /// For a file that is named but may not be read, such as an occlusion map.
    pub fn record_exported(&self, folder: &Path, name: &str) {
        self.find_exported(folder, name);
    }

    fn walk(&self, folder: &Path, parts: &[&str]) -> Option<PathBuf> {
        let step = |folder: PathBuf, part: &&str| {
            let exact = folder.join(part);
            if exact.exists() {
                return Some(exact);
            }
            let mut state = self.lock();
            let listing = state.listings.entry(folder.clone()).or_insert_with(|| list_folder(&folder));
            Some(folder.join(listing.get(&normalize_name(part))?))
        };
        let path = parts.iter().try_fold(folder.to_path_buf(), step).filter(|path| path.is_file())?;
        self.record(&path);
        Some(path)
    }
}
