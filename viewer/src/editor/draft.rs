//! Drafts: unsaved edits, stored in the user's state folder so that they survive closing or a crash.

use anyhow::{Context, Result};
use serde_json::{Value, json};
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use tandem_api::internal::stable_hash;
use tandem_output::{Guard, console};

pub struct UnsavedEdits {
    /// The text that the edits were made to.
    pub base: Arc<str>,
    pub text: String,
}

#[derive(Clone)]
pub struct Draft {
    folder: Option<PathBuf>,
    name: String,
    /// The text that this window last read from the draft, or wrote to it.
    last_seen_text: Option<Arc<str>>,
}

fn write_private(file: &Path, text: &str) -> Result<()> {
    Ok(Guard::default().claim(file, "a draft")?.private().write(text.as_bytes())?)
}

impl Draft {
    pub fn for_path(path: &Path, state_folder: Option<&Path>) -> Self {
        let stem = path.file_stem().unwrap_or_default().to_string_lossy();
        let path_bytes = path.as_os_str().as_encoded_bytes();
        let name = format!("{}-{:016x}", String::from_iter(stem.chars().take(40)), stable_hash(path_bytes));
        Self { folder: state_folder.map(|folder| folder.join("unsaved")), name, last_seen_text: None }
    }

    fn file(&self, suffix: &str) -> Option<PathBuf> {
        Some(self.folder.as_ref()?.join(format!("{}{suffix}", self.name)))
    }

    fn create_folder(&self) -> Result<&Path> {
        let folder = self.folder.as_deref().context("there is no home folder")?;
        tandem_output::create_private_folder(folder)?;
        Ok(folder)
    }

    /// Returns the text that the edits were based on, and the edited text.
    fn read(&self) -> Option<[String; 2]> {
        let draft: Value = serde_json::from_slice(&fs::read(self.file(".json")?).ok()?).ok()?;
        Some([draft["base"].as_str()?.into(), draft["text"].as_str()?.into()])
    }

    /// Reads the draft and takes ownership of it, so that this window may overwrite it.
    pub fn adopt(&mut self) -> Option<[String; 2]> {
        if self.folder.as_ref().is_some_and(|folder| folder.is_dir()) {
            // This tightens the permissions of a folder that others can read. Any failure is reported when a draft is
            // written.
            let _ = self.create_folder();
        }
        self.read().inspect(|[_, text]| self.last_seen_text = Some(text.as_str().into()))
    }

    /// Returns the draft's text, if another window wrote it.
    fn foreign_text(&self) -> Option<String> {
        self.read().map(|[_, text]| text).filter(|text| self.last_seen_text.as_deref() != Some(text))
    }

    /// Writes the draft, or removes it if there are no edits.
    pub fn update(&mut self, edits: Option<UnsavedEdits>) -> Result<()> {
        let Some(UnsavedEdits { base, text }) = edits else {
            self.remove();
            return Ok(());
        };
        self.write(&base, &text).context("unsaved edits cannot be kept")
    }

    fn write(&mut self, base: &str, text: &str) -> Result<()> {
        if let Some(other) = self.foreign_text().filter(|other| other != text) {
            let file = self.back_up(&other)?;
            console::note(&format!("another window's unsaved edits are kept in {}", file.display()));
        }
        let file = self.create_folder()?.join(format!("{}.json", self.name));
        write_private(&file, &json!({"version": 1, "base": base, "text": text}).to_string())?;
        self.last_seen_text = Some(text.into());
        Ok(())
    }

    pub fn remove(&self) {
        if let Some(draft_file) = self.file(".json")
            && self.foreign_text().is_none()
        {
            let _ = fs::remove_file(draft_file);
        }
    }

    /// Saves edits that no longer apply to their file as a scene of their own, and removes the draft.
    pub fn back_up(&self, text: &str) -> Result<PathBuf> {
        let folder = self.create_folder()?;
        let file = tandem_output::first_free(|number| folder.join(format!("{}-{number}.ron", self.name)));
        write_private(&file, text)?;
        self.remove();
        Ok(file)
    }
}
