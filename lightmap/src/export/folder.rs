//! Replaces a previous bake in a folder, without touching any other file.

use super::manifest::{MANIFEST_FILE, Manifest};
use std::fs;
use std::io;
use std::path::{Path, PathBuf};
use tandem_output::{Error, Guard, Output, Staged, first_free};

/// How error messages refer to the writer.
const WRITER_NAME: &str = "the bake";

pub struct Folder<'a> {
    path: &'a Path,
    guard: &'a Guard,
    previous: Manifest,
}

/// A file that has been written under a temporary name.
pub struct StagedFile {
    staged: Staged,
    entry: Manifest,
}

impl<'a> Folder<'a> {
    /// The folder need not exist yet.
    pub fn open(path: &'a Path, guard: &'a Guard) -> Result<Self, Error> {
        let manifest = path.join(MANIFEST_FILE);
        let previous = Manifest::read(path).ok_or_else(|| refusal(&manifest, "was not written by a bake"))?;
        match path.ancestors().take_while(|folder| !folder.exists() && !folder.as_os_str().is_empty()).last() {
            // Tests that the nearest existing folder is writable, without creating the missing ones.
            Some(missing) => Guard::default().allow(missing.components().as_path(), WRITER_NAME)?.check_writable()?,
            None => drop(guard.clone().claim(&manifest, WRITER_NAME)?),
        }
        Ok(Self { path, guard, previous })
    }

    pub fn create(&self) -> Result<(), Error> {
        fs::create_dir_all(self.path).map_err(|cause| Error::cannot_write(self.path, cause))
    }

    /// Refuses a file that is one of the scene's inputs, that no bake wrote, or that has been modified since.
    pub fn output(&self, name: &str) -> Result<Output, Error> {
        let path = self.path.join(name);
        let output = self.guard.allow(&path, WRITER_NAME)?;
        if path.symlink_metadata().is_err() {
            Ok(output.only_if_new())
        } else if self.previous.owns(self.path, name) {
            output.check_writable().map(|()| output)
        } else if self.previous.lists(name) {
            Err(refusal(&path, "has been changed since it was baked"))
        } else {
            Err(refusal(&path, "was not written by a bake"))
        }
    }

    pub fn stage(&self, name: &str, bytes: io::Result<Vec<u8>>) -> Result<StagedFile, Error> {
        let bytes = bytes.map_err(|cause| Error::cannot_write(&self.path.join(name), cause))?;
        let staged = self.output(name)?.stage(|sink| sink.write_all(&bytes))?;
        Ok(StagedFile { staged, entry: Manifest::of_file(name, &bytes) })
    }

    /// Moves the staged files into place, and removes the previous bake's other files.
    pub fn commit(self, files: Vec<StagedFile>, warnings: &mut Vec<String>) -> Result<(), Error> {
        if !self.path.join(MANIFEST_FILE).exists() && self.previous.names().next().is_some() {
            let backup = self.back_up_previous_bake()?;
            warnings.push(format!(
                "the earlier bake has no {MANIFEST_FILE} to show that it was not edited, so a copy is kept in {}",
                backup.display()
            ));
        }
        let manifest_file = self.guard.allow(&self.path.join(MANIFEST_FILE), WRITER_NAME)?;
        let new = files.iter().fold(Manifest::default(), |all, file| all.merged(file.entry.clone()));
        // While the manifest lists both bakes, the next bake can recover from a crash at any point below.
        manifest_file.write(self.previous.clone().merged(new.clone()).to_json().as_bytes())?;
        for file in files {
            file.staged.commit()?;
        }
        for name in self.previous.names().filter(|name| !new.lists(name)) {
            let path = self.path.join(name);
            if self.previous.owns(self.path, name) && !self.guard.is_input(&path) {
                fs::remove_file(&path).map_err(|cause| Error::new(&path, format!("cannot be removed: {cause}")))?;
            }
        }
        manifest_file.write(new.to_json().as_bytes())
    }

    fn back_up_previous_bake(&self) -> Result<PathBuf, Error> {
        let backup = first_free(|number| self.path.join(format!(".earlier-bake-{number}")));
        let failed = |cause| Error::cannot_write(&backup, cause);
        fs::create_dir(&backup).map_err(failed)?;
        for name in self.previous.names() {
            fs::copy(self.path.join(name), backup.join(name)).map_err(failed)?;
        }
        Ok(backup)
    }
}

fn refusal(path: &Path, reason: &str) -> Error {
    Error::new(path, format!("{reason}; move it away, or bake into another folder"))
}
