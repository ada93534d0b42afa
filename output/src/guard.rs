//! Protects a run's input files from being overwritten, and its outputs from each other.

use crate::{Error, Output, resolve, temporary};
use file_id::{FileId, get_file_id};
use std::collections::HashMap;
use std::path::{Path, PathBuf};

/// Decides which files one run may write. The default has no inputs to protect.
#[derive(Clone, Default)]
pub struct Guard {
    /// Keyed by device and inode, which also catches symbolic links, hard links and case-insensitive file systems.
    inputs: HashMap<FileId, PathBuf>,
    /// The canonical path of each output, and the flag that names it.
    claimed: Vec<(PathBuf, &'static str)>,
}

impl Guard {
    pub fn protecting(inputs: impl IntoIterator<Item = impl AsRef<Path>>) -> Self {
        let identify = |path: &Path| {
            // Only regular files are protected: a pipe or a terminal may well be both read and written.
            if !path.is_file() {
                return None;
            }
            let id = get_file_id(path).ok()?;
            Some((id, path.to_path_buf()))
        };
        Self { inputs: inputs.into_iter().filter_map(|path| identify(path.as_ref())).collect(), claimed: Vec::new() }
    }

    pub fn is_input(&self, path: &Path) -> bool {
        self.input_at(path).is_some()
    }

    fn input_at(&self, path: &Path) -> Option<&PathBuf> {
        self.inputs.get(&get_file_id(path).ok()?)
    }

    /// Refuses an input file, or a file that another flag has claimed.
    pub fn allow(&self, path: &Path, flag: &'static str) -> Result<Output, Error> {
        let resolved = resolve(path);
        if let Some(input) = self.input_at(path) {
            let alias = if input.file_name() == path.file_name() {
                String::new()
            } else {
                format!(" (the same file as {})", input.display())
            };
            return Err(Error::new(path, format!("is one of the input files{alias}, so {flag} may not replace it")));
        }
        match self.claimed.iter().find(|(other, other_flag)| *other == resolved && *other_flag != flag) {
            Some((_, other_flag)) => Err(Error::new(path, format!("{other_flag} and {flag} name the same file"))),
            None => Ok(Output::new(path)),
        }
    }

    /// Call this before the work starts. In addition to [`Self::allow`], it checks that the file is writable, reserves
    /// it for `flag`, and removes temporary files that killed runs have left beside it.
    pub fn claim(&mut self, path: &Path, flag: &'static str) -> Result<Output, Error> {
        let output = self.allow(path, flag)?;
        output.check_writable()?;
        let resolved = resolve(path);
        temporary::remove_abandoned(&resolved);
        self.claimed.push((resolved, flag));
        Ok(output)
    }
}
