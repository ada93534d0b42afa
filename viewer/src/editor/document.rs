//! The text of the open scene, with its undo history and its file.

use super::Message;
use super::draft::{Draft, UnsavedEdits};
use crate::loader::SceneSource;
use crate::new_files::{new_file, unused_file};
use anyhow::{Context, Result, anyhow, ensure};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};
use tandem_formats::document::{self, Changes, SceneText};
use tandem_output::{Guard, Output, first_free, resolve};

/// The built-in scenes: those that refer to no other files.
pub const BUILT_IN: [(&str, &str); 7] = [
    ("dusk", include_str!("../../../scenes/dusk.ron")),
    ("principled", include_str!("../../../scenes/gallery/principled.ron")),
    ("metals", include_str!("../../../scenes/gallery/metals.ron")),
    ("rough-glass", include_str!("../../../scenes/gallery/rough-glass.ron")),
    ("daylight", include_str!("../../../scenes/gallery/daylight.ron")),
    ("lens", include_str!("../../../scenes/gallery/lens.ron")),
    ("embers", include_str!("../../../scenes/gallery/embers.ron")),
];
const NEW_SCENE: (&str, &str) = ("untitled", include_str!("untitled.ron"));
const DRAFT_DELAY: Duration = Duration::from_secs(1);

#[derive(Clone)]
pub enum DocumentOrigin {
    Scene(PathBuf),
    Model(PathBuf),
    BuiltIn(usize),
    New,
}

pub struct Document {
    origin: DocumentOrigin,
    /// The scene's path. File names in the text are relative to it.
    pub path: PathBuf,
    text: SceneText,
    /// The text as it was last loaded, generated or saved.
    saved_text: Option<Arc<str>>,
    /// The file's raw bytes at that time.
    disk_bytes: Option<Vec<u8>>,
    /// Whether `text` differs from `saved_text`.
    is_edited: bool,
    state_folder: Option<PathBuf>,
    draft: Draft,
    draft_state: DraftState,
    /// A thread that is writing the draft. It works on a copy of `draft`, which it returns.
    autosave: Option<JoinHandle<(Draft, Result<()>)>>,
    /// For a model: the scene file beside it that refers to it, if there is one.
    pub companion_scene: Option<PathBuf>,
}

#[derive(Clone, Copy, PartialEq)]
enum DraftState {
    /// The scene has not loaded yet, so an earlier draft may still have to be restored.
    NotRestored,
    UpToDate,
    DirtySince(Instant),
    /// The last write failed. It is retried on the next edit, and on closing.
    Failed,
}

impl DocumentOrigin {
    pub fn from_path(file: PathBuf) -> Self {
        let is_scene = file.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("ron"));
        if is_scene { Self::Scene(file) } else { Self::Model(file) }
    }

    fn draft(&self, state_folder: Option<&Path>) -> Draft {
        let path = match self {
            Self::Scene(file) | Self::Model(file) => resolve(file),
            Self::BuiltIn(index) => BUILT_IN[*index].0.into(),
            Self::New => NEW_SCENE.0.into(),
        };
        Draft::for_path(&path, state_folder)
    }
}

impl Document {
    pub fn new(origin: DocumentOrigin, state_folder: Option<PathBuf>) -> Self {
        let built_in = |(name, text): (&str, &str)| (format!("{name}.ron").into(), Some(Arc::from(text)));
        let (path, saved_text) = match &origin {
            DocumentOrigin::Scene(file) => (file.clone(), None),
            DocumentOrigin::Model(file) => (file.with_extension("ron"), None),
            DocumentOrigin::BuiltIn(index) => built_in(BUILT_IN[*index]),
            DocumentOrigin::New => built_in(NEW_SCENE),
        };
        let scene_refers_to = |model: &Path| {
            let name = model.file_name().unwrap_or_default().to_string_lossy();
            std::fs::read_to_string(&path).is_ok_and(|text| text.contains(&document::format_string(&name)))
        };
        let companion_scene =
            matches!(&origin, DocumentOrigin::Model(model) if scene_refers_to(model)).then(|| path.clone());
        let text = SceneText::new(saved_text.as_deref().unwrap_or_default());
        let draft = origin.draft(state_folder.as_deref());
        Self {
            origin,
            path,
            text,
            saved_text,
            disk_bytes: None,
            is_edited: false,
            state_folder,
            draft,
            draft_state: DraftState::NotRestored,
            autosave: None,
            companion_scene,
        }
    }

    pub fn file(&self) -> Option<PathBuf> {
        if let DocumentOrigin::Scene(file) | DocumentOrigin::Model(file) = &self.origin {
            Some(file.clone())
        } else {
            None
        }
    }

    pub fn origin(&self) -> &DocumentOrigin {
        &self.origin
    }

    /// The name by which the text can refer to a file. Until it has been saved, a scene without a file has no folder to
    /// be relative to.
    pub fn name_for(&self, file: &Path) -> Result<String> {
        if self.file().is_some() {
            return Ok(tandem_output::relative_path(&resolve(&self.path), file)?);
        }
        Ok(std::path::absolute(file)?.to_str().context("a scene can only name a path in UTF-8")?.into())
    }

    pub fn title(&self) -> String {
        let name = match &self.origin {
            DocumentOrigin::BuiltIn(0) => String::new(),
            DocumentOrigin::BuiltIn(index) => format!(" - {}", BUILT_IN[*index].0),
            DocumentOrigin::New => format!(" - {}", NEW_SCENE.0),
            DocumentOrigin::Scene(file) | DocumentOrigin::Model(file) => {
                format!(" - {}", file.file_name().unwrap_or_default().display())
            }
        };
        format!("tandem{name}{}", if self.is_edited() { " *" } else { "" })
    }

    pub fn text(&self) -> &SceneText {
        &self.text
    }

    pub(super) fn take_changes(&mut self) -> Changes {
        self.text.take_changes()
    }

    pub fn is_edited(&self) -> bool {
        self.is_edited
    }

    pub fn has_changed_on_disk(&self) -> bool {
        matches!(&self.origin, DocumentOrigin::Scene(file) if document::read(file).ok() != self.disk_bytes)
    }

    /// Returns what to load. A file that has changed on disk replaces any unsaved edits, which are backed up and can be
    /// restored by undo.
    pub(super) fn source(&mut self, messages: &mut Vec<Message>) -> Result<SceneSource> {
        match (&self.origin, &self.saved_text) {
            (DocumentOrigin::Model(model), None) => return Ok(SceneSource::Model(model.clone())),
            (DocumentOrigin::Scene(file), _) => match document::read(file) {
                // The file is gone, so keep the text in memory.
                Err(_) if self.saved_text.is_some() => self.disk_bytes = None,
                Ok(bytes) if self.disk_bytes.as_ref() == Some(&bytes) => {}
                read => {
                    let bytes = read?;
                    let text: Arc<str> = document::decode(file, &bytes)?.into();
                    if self.saved_text.as_ref() != Some(&text) {
                        self.reload_from_disk(text, messages);
                    }
                    self.disk_bytes = Some(bytes);
                }
            },
            _ => {}
        }
        Ok(SceneSource::Text(self.text.as_str().into()))
    }

    fn reload_from_disk(&mut self, text: Arc<str>, messages: &mut Vec<Message>) {
        if self.is_edited && *text != *self.text.as_str() {
            // The backup replaces the draft, so it no longer matters whether that was written.
            let _ = self.finish_autosave();
            messages.push(self.back_up_edits(self.text.as_str(), "Ctrl+Z brings back your edits"));
        }
        if self.saved_text.replace(text.clone()).is_some() {
            self.replace_text(&text);
        } else {
            self.text = SceneText::new(&*text);
        }
    }

    fn back_up_edits(&self, text: &str, detail: &str) -> Message {
        let message = format!("the file has changed; {detail}");
        let file = self.draft.back_up(text).with_context(|| format!("{message}, which could not be kept"))?;
        Ok(format!("{message}, which are kept in {}", file.display()))
    }

    /// Called once the scene has first loaded, from the text `loaded`. Restores any draft, and returns whether there
    /// are unsaved edits.
    pub(super) fn finish_first_load(&mut self, loaded: &Arc<str>, messages: &mut Vec<Message>) -> bool {
        if self.saved_text.is_none() {
            self.saved_text = Some(loaded.clone());
            self.text = SceneText::new(&**loaded);
        }
        // Clear the history, so that undo cannot return to a broken file that has since been repaired.
        self.text.clear_history();
        self.draft_state = DraftState::UpToDate;
        match self.draft.adopt().filter(|[_, text]| text != self.text.as_str()) {
            // Text that was generated for a model has no file, so it cannot have been changed on disk since the draft.
            Some([draft_base, text])
                if draft_base == self.text.as_str() || !matches!(self.origin, DocumentOrigin::Scene(_)) =>
            {
                self.replace_text(&text);
                messages.push(Ok("your unsaved edits are back; Ctrl+Z takes them away".into()));
            }
            Some([_, text]) => messages.push(self.back_up_edits(&text, "it no longer fits your unsaved edits")),
            None => {}
        }
        self.is_edited()
    }

    /// Replaces the whole text, as an undo step of its own.
    fn replace_text(&mut self, text: &str) {
        self.text.end_step();
        self.text.replace(text);
        self.text.end_step();
        self.on_text_changed();
    }

    fn on_text_changed(&mut self) {
        self.is_edited = self.saved_text.as_deref().is_some_and(|saved_text| saved_text != self.text.as_str());
        if matches!(self.draft_state, DraftState::UpToDate | DraftState::Failed) {
            self.draft_state = DraftState::DirtySince(Instant::now());
        }
    }

    /// Adds to the current undo step.
    pub fn edit<T>(&mut self, change: impl FnOnce(&mut SceneText) -> Result<T>) -> Result<T> {
        let result = change(&mut self.text);
        self.on_text_changed();
        result
    }

    /// Like [`Self::edit`], but a change that fails leaves the text as it was.
    pub fn edit_whole<T>(&mut self, change: impl FnOnce(&mut SceneText) -> Result<T>) -> Result<T> {
        let before = self.text.as_str().to_string();
        self.edit(|text| change(text).inspect_err(|_| text.replace(&before)))
    }

    /// The edits of one gesture, such as a drag, form a single undo step.
    pub fn end_gesture(&mut self) {
        self.text.end_step();
    }

    pub fn revert(&mut self) {
        if let Some(saved_text) = self.saved_text.clone() {
            self.replace_text(&saved_text);
        }
    }

    pub fn undo(&mut self) {
        if self.text.can_undo() {
            self.text.undo();
            self.on_text_changed();
        }
    }

    pub fn redo(&mut self) {
        if self.text.can_redo() {
            self.text.redo();
            self.on_text_changed();
        }
    }

    pub(super) fn is_draft_dirty(&self) -> bool {
        matches!(self.draft_state, DraftState::DirtySince(_)) || self.autosave.is_some()
    }

    /// Updates the draft once it has been out of date for `DRAFT_DELAY`. That takes as long as the scene is large, so
    /// another thread does it.
    pub fn autosave_draft(&mut self) -> Result<()> {
        if self.autosave.as_ref().is_some_and(|thread| !thread.is_finished()) {
            return Ok(());
        }
        self.finish_autosave()?;
        if matches!(self.draft_state, DraftState::DirtySince(since) if since.elapsed() > DRAFT_DELAY) {
            let mut draft = self.draft.clone();
            let edits = self.unsaved_edits();
            let write = move || {
                let result = draft.update(edits);
                (draft, result)
            };
            let Ok(thread) = thread::Builder::new().name("draft".into()).spawn(write) else {
                return self.update_draft();
            };
            self.autosave = Some(thread);
            self.draft_state = DraftState::UpToDate;
        }
        Ok(())
    }

    /// Waits for the thread that is writing the draft, if there is one.
    fn finish_autosave(&mut self) -> Result<()> {
        let Some(thread) = self.autosave.take() else { return Ok(()) };
        let result = match thread.join() {
            Ok((draft, result)) => {
                self.draft = draft;
                result
            }
            Err(_) => Err(anyhow!("writing the draft has failed")),
        };
        if result.is_err() && self.draft_state == DraftState::UpToDate {
            self.draft_state = DraftState::Failed;
        }
        result
    }

    fn unsaved_edits(&self) -> Option<UnsavedEdits> {
        if !self.is_edited {
            return None;
        }
        let base = self.saved_text.clone()?;
        Some(UnsavedEdits { base, text: self.text.as_str().into() })
    }

    /// Updates the draft now, because the document is about to be closed.
    pub fn flush_draft(&mut self) -> Result<()> {
        // A write that has failed is tried again below.
        let _ = self.finish_autosave();
        match self.draft_state {
            DraftState::DirtySince(_) => self.update_draft(),
            // Another window may have replaced or removed the draft.
            DraftState::UpToDate | DraftState::Failed if self.is_edited() => self.update_draft(),
            _ => Ok(()),
        }
    }

    fn update_draft(&mut self) -> Result<()> {
        let result = self.draft.update(self.unsaved_edits());
        self.draft_state = if result.is_ok() { DraftState::UpToDate } else { DraftState::Failed };
        result
    }

    /// Saves to a new file, as the last resort when the window is closing and the draft cannot be written.
    pub fn emergency_save(&mut self) -> Result<PathBuf> {
        let stem = self.path.file_stem().unwrap_or_default().to_string_lossy();
        self.save_to(&unused_file(|number| format!("{stem}-unsaved-{number}.ron"))?)
    }

    /// Saves to `file`, or else to the document's own file. A document that has none gets a new one, beside its model
    /// if possible.
    pub(super) fn save(&mut self, file: Option<PathBuf>, guard: &Guard) -> Result<PathBuf> {
        let stem = self.path.file_stem().unwrap_or_default().to_string_lossy();
        let name = |number: u64| if number == 1 { format!("{stem}.ron") } else { format!("{stem}-{number}.ron") };
        let output = match (file, &self.origin) {
            (Some(file), _) => guard.clone().claim(&file, "saving")?,
            (None, DocumentOrigin::Scene(file)) => {
                let has_changed = document::read(file).is_ok_and(|current| self.disk_bytes.as_ref() != Some(&current));
                ensure!(!has_changed, "{} has just changed on disk, and was not replaced", file.display());
                guard.clone().claim(file, "saving")?
            }
            (None, DocumentOrigin::Model(model)) => {
                new_file(&first_free(|number| model.with_file_name(name(number)))).or_else(|_| unused_file(name))?
            }
            (None, DocumentOrigin::BuiltIn(_) | DocumentOrigin::New) => unused_file(name)?,
        };
        self.save_to(&output)
    }

    fn save_to(&mut self, output: &Output) -> Result<PathBuf> {
        let file = output.path().to_path_buf();
        let text = if self.file().is_some() && resolve(&file).parent() == resolve(&self.path).parent() {
            self.text.as_str().into()
        } else {
            document::rename_files(&self.text, &self.path, |referenced| {
                tandem_output::relative_path(&file, referenced)
            })?
        };
        let bytes = match document::encode_like(&text, self.disk_bytes.as_deref().unwrap_or_default()) {
            Ok(bytes) => bytes,
            Err(why) if resolve(&file) == resolve(&self.path) => anyhow::bail!("{}: {why}", file.display()),
            Err(_) => text.as_bytes().into(),
        };
        output.write(&bytes)?;
        // If the paths were rewritten, those in the history are relative to the wrong folder.
        if text != self.text.as_str() {
            self.text.replace(&text);
            self.text.clear_history();
        }
        self.companion_scene = None;
        // The draft is removed, so it no longer matters whether it was written.
        let _ = self.finish_autosave();
        self.draft.remove();
        self.origin = DocumentOrigin::Scene(file.clone());
        self.path = file.clone();
        self.saved_text = Some(text.into());
        self.is_edited = false;
        self.disk_bytes = Some(bytes);
        self.draft = self.origin.draft(self.state_folder.as_deref());
        Ok(file)
    }
}
