//! Resolves the file names in a scene, even those written on another machine, and records every file that it finds.

use std::collections::{BTreeSet, HashMap};
use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};
use unicode_normalization::UnicodeNormalization;

#[derive(Default)]
pub struct PathResolver(Mutex<State>);

#[derive(Default)]
struct State {
    /// Cached, so that each folder is listed only once per load.
    listings: HashMap<PathBuf, Listing>,
    found: BTreeSet<PathBuf>,
}

/// A folder's entries, keyed by [`normalize_name`].
type Listing = HashMap<String, OsString>;

/// Lower-cases a name, composes its accents (macOS decomposes them), and collapses runs of whitespace.
fn normalize_name(name: &str) -> String {
    name.nfc().collect::<String>().to_lowercase().split_whitespace().collect::<Vec<_>>().join(" ")
}

fn list_folder(folder: &Path) -> Listing {
    let entries = fs::read_dir(folder.join(".")).into_iter().flatten().flatten();
    let mut names = Vec::from_iter(entries.map(|entry| entry.file_name()));
    // Sort in reverse: of names that normalise alike, the first in order is then inserted last, and wins.
    names.sort_unstable_by(|a, b| b.cmp(a));
    names.into_iter().map(|name| (normalize_name(&name.to_string_lossy()), name)).collect()
}

/// An exporter that writes Latin-1 or the like leaves U+FFFD in place of each letter that is not ASCII. Finds the entry
/// that has such letters in just those places and is otherwise the same, if there is only one.
fn only_match_of_damaged<'a>(listing: &'a Listing, name: &str) -> Option<&'a OsString> {
    if !name.contains(char::REPLACEMENT_CHARACTER) {
        return None;
    }
    let damage = |character: char| if character.is_ascii() { character } else { char::REPLACEMENT_CHARACTER };
    let mut matches = listing.iter().filter(|(entry, _)| entry.chars().map(damage).eq(name.chars()));
    let (_, first) = matches.next()?;
    matches.next().is_none().then_some(first)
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

    /// Absolute paths of every file found or recorded so far, whether or not it was read. No output may overwrite
    /// these.
    pub fn found(&self) -> BTreeSet<PathBuf> {
        self.lock().found.clone()
    }

    pub fn record(&self, file: &Path) {
        if let Ok(absolute) = std::path::absolute(file) {
            self.lock().found.insert(absolute);
        }
    }

    /// Resolves `name` relative to `folder`, tolerating backslashes, the wrong letter case and another Unicode form.
    pub fn find(&self, folder: &Path, name: &str) -> Option<PathBuf> {
        let exact = folder.join(name);
        if exact.is_file() {
            self.record(&exact);
            return Some(exact);
        }
        self.walk(if name.starts_with('/') { Path::new("/") } else { folder }, &components(name))
    }

    /// Like [`Self::find`], for a path that an exporter wrote and that may be valid only on its machine. Also tries
    /// each shorter suffix of the path, and then the file name alone in a `textures` folder.
    pub fn find_exported(&self, folder: &Path, name: &str) -> Option<PathBuf> {
        let name = name.trim_matches('"');
        let parts = components(name);
        self.find(folder, name)
            .or_else(|| (0..parts.len()).find_map(|first| self.walk(folder, &parts[first..])))
            .or_else(|| self.walk(folder, &["textures", parts.last()?]))
    }

    fn walk(&self, folder: &Path, parts: &[&str]) -> Option<PathBuf> {
        let step = |folder: PathBuf, part: &&str| {
            let exact = folder.join(part);
            if exact.exists() {
                return Some(exact);
            }
            let mut state = self.lock();
            let listing = state.listings.entry(folder.clone()).or_insert_with(|| list_folder(&folder));
            let name = normalize_name(part);
            Some(folder.join(listing.get(&name).or_else(|| only_match_of_damaged(listing, &name))?))
        };
        let path = parts.iter().try_fold(folder.to_path_buf(), step).filter(|path| path.is_file())?;
        self.record(&path);
        Some(path)
    }
}
