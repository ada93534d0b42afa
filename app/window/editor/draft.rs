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
    own: Option<String>,
}

fn write_private(file: &Path, text: &str) -> Result<()> {
    Ok(Guard::default().claim(file, "a draft")?.private().write(text.as_bytes())?)
}

impl Draft {
    pub fn of(opened: &Path) -> Self {
        let (stem, whole) =
            (opened.file_stem().unwrap_or_default().to_string_lossy(), opened.as_os_str().as_encoded_bytes());
        let name = format!("{}-{:016x}", String::from_iter(stem.chars().take(40)), XxHash64::oneshot(0, whole));
        Self { folder: tandem_output::state_folder().map(|folder| folder.join("unsaved")), name, own: None }
    }

    fn file(&self, ending: &str) -> Option<PathBuf> {
        Some(self.folder.as_ref()?.join(format!("{}{ending}", self.name)))
    }

    fn make_folder(&self) -> Result<&Path> {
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
            let _ = self.make_folder();
        }
        self.read().inspect(|[_, text]| self.own = Some(text.clone()))
    }

    /// The text, if another window has written it.
    fn foreign(&self) -> Option<String> {
        self.read().map(|[_, text]| text).filter(|text| self.own.as_ref() != Some(text))
    }

    pub fn write(&mut self, base: &str, text: &str) -> Result<()> {
        if let Some(other) = self.foreign().filter(|other| other != text) {
            let file = self.set_aside(&other)?;
            console::note(&format!("another window's unsaved edits are kept in {}", file.display()));
        }
        let file = self.make_folder()?.join(format!("{}.json", self.name));
        write_private(&file, &json!({"version": 1, "base": base, "text": text}).to_string())?;
        self.own = Some(text.into());
        Ok(())
    }

    pub fn remove(&self) {
        let _ = self.file(".json").filter(|_| self.foreign().is_none()).map(fs::remove_file);
    }

    /// For edits that no longer fit their file: it makes a scene of them, in the draft's place.
    pub fn set_aside(&self, text: &str) -> Result<PathBuf> {
        let folder = self.make_folder()?;
        let file = tandem_output::first_free(|number| folder.join(format!("{}-{number}.ron", self.name)));
        write_private(&file, text)?;
        self.remove();
        Ok(file)
    }
}
