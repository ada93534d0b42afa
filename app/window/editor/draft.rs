//! Edits that have not been saved, kept among the user's own state so that closing or a crash loses none.

use crate::console;
use anyhow::{Context, Result};
use serde_json::{Value, json};
use std::fs;
use std::path::{Path, PathBuf};
use tandem_output::Guard;
use twox_hash::XxHash64;

pub struct Draft {
    folder: Option<PathBuf>,
    name: String,
    /// The text that this window last found there, or put there.
    last_seen_text: Option<String>,
}

fn write_private(file: &Path, text: &str) -> Result<()> {
    Ok(Guard::default().claim(file, "a draft")?.private().write(text.as_bytes())?)
}

impl Draft {
    pub fn for_path(path: &Path) -> Self {
        let (stem, path_bytes) =
            (path.file_stem().unwrap_or_default().to_string_lossy(), path.as_os_str().as_encoded_bytes());
        let name = format!("{}-{:016x}", String::from_iter(stem.chars().take(40)), XxHash64::oneshot(0, path_bytes));
        Self { folder: tandem_output::state_folder().map(|folder| folder.join("unsaved")), name, last_seen_text: None }
    }

    fn file(&self, suffix: &str) -> Option<PathBuf> {
        Some(self.folder.as_ref()?.join(format!("{}{suffix}", self.name)))
    }

    fn create_folder(&self) -> Result<&Path> {
        let folder = self.folder.as_deref().context("there is no home folder")?;
        tandem_output::create_private_folder(folder)?;
        Ok(folder)
    }

    /// The text that the edits were made to, and the text with them.
    fn read(&self) -> Option<[String; 2]> {
        let draft: Value = serde_json::from_slice(&fs::read(self.file(".json")?).ok()?).ok()?;
        Some([draft["base"].as_str()?.into(), draft["text"].as_str()?.into()])
    }

    /// Reads it, and makes it this window's to replace.
    pub fn adopt(&mut self) -> Option<[String; 2]> {
        if self.folder.as_ref().is_some_and(|folder| folder.is_dir()) {
            // This closes a folder that others can read. A failure is reported when a draft is written.
            let _ = self.create_folder();
        }
        self.read().inspect(|[_, text]| self.last_seen_text = Some(text.clone()))
    }

    /// The text, if another window has written it.
    fn foreign_text(&self) -> Option<String> {
        self.read().map(|[_, text]| text).filter(|text| self.last_seen_text.as_ref() != Some(text))
    }

    pub fn write(&mut self, base: &str, text: &str) -> Result<()> {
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
        let _ = self.file(".json").filter(|_| self.foreign_text().is_none()).map(fs::remove_file);
    }

    /// For edits that no longer fit their file: it makes a scene of them, in the draft's place.
    pub fn back_up(&self, text: &str) -> Result<PathBuf> {
        let folder = self.create_folder()?;
        let file = tandem_output::first_free(|number| folder.join(format!("{}-{number}.ron", self.name)));
        write_private(&file, text)?;
        self.remove();
        Ok(file)
    }
}
