//! The scenes and models that were opened last, which are listed in the user's state folder.

use anyhow::Result;
use std::path::{Path, PathBuf};
use tandem_output::{Guard, create_private_folder, resolve};

const MAX_FILES: usize = 10;
const FILE_NAME: &str = "recent.json";

pub struct RecentFiles {
    folder: Option<PathBuf>,
    /// The latest is first.
    pub files: Vec<PathBuf>,
}

fn read(folder: &Path) -> Option<Vec<PathBuf>> {
    serde_json::from_slice(&std::fs::read(folder.join(FILE_NAME)).ok()?).ok()
}

fn write(folder: &Path, files: &[PathBuf]) -> Result<()> {
    create_private_folder(folder)?;
    Ok(Guard::default().claim(&folder.join(FILE_NAME), "recent files")?.private().write(&serde_json::to_vec(files)?)?)
}

impl RecentFiles {
    pub fn load(folder: Option<PathBuf>) -> Self {
        Self { files: folder.as_deref().and_then(read).unwrap_or_default(), folder }
    }

    pub fn add(&mut self, file: &Path) {
        // Another window may have added some.
        *self = Self::load(self.folder.take());
        let file = resolve(file);
        self.files.retain(|other| *other != file && other.exists());
        self.files.insert(0, file);
        self.files.truncate(MAX_FILES);
        if let Some(folder) = &self.folder {
            // The list is a convenience, and not worth an error.
            let _ = write(folder, &self.files);
        }
    }
}
