//! A scene's text, its history, and its file.

use super::Message;
use super::draft::Draft;
use super::loader::SceneSource;
use crate::import;
use crate::startup::BUILT_IN_SCENE;
use crate::window::screenshot::{new_file, unused_file};
use anyhow::{Context, Result, ensure};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};
use tandem_output::{Guard, Output, first_free, resolve};
use tandem_world::document::{self, DocPath};

/// Those that name no files.
pub const BUILT_IN: [(&str, &str); 7] = [
    ("dusk", BUILT_IN_SCENE),
    ("principled", include_str!("../../../scenes/gallery/principled.ron")),
    ("metals", include_str!("../../../scenes/gallery/metals.ron")),
    ("rough-glass", include_str!("../../../scenes/gallery/rough-glass.ron")),
    ("daylight", include_str!("../../../scenes/gallery/daylight.ron")),
    ("lens", include_str!("../../../scenes/gallery/lens.ron")),
    ("embers", include_str!("../../../scenes/gallery/embers.ron")),
];
/// Bytes of text that can be undone to.
const MAX_UNDO_BYTES: usize = 256 << 20;
const DRAFT_DELAY: Duration = Duration::from_secs(1);

#[derive(Clone)]
pub enum DocumentOrigin {
    Scene(PathBuf),
    Model(PathBuf),
    BuiltIn(usize),
}

pub struct Document {
    origin: DocumentOrigin,
    /// Its names of files start from here.
    pub path: PathBuf,
    text: Arc<str>,
    /// As it was read, made or saved; and its file's bytes then.
    saved_text: Option<Arc<str>>,
    disk_bytes: Option<Vec<u8>>,
    redo_stack: Vec<Arc<str>>,
    undo_stack: Vec<Arc<str>>,
    /// While a drag goes on, its edits are one step.
    is_in_gesture: bool,
    draft: Draft,
    draft_state: DraftState,
    /// For a model: the scene beside it that shows it.
    pub companion_scene: Option<PathBuf>,
}

#[derive(Clone, Copy, PartialEq)]
enum DraftState {
    /// The scene has never loaded, so a draft of it is still to be brought back.
    NotRestored,
    UpToDate,
    DirtySince(Instant),
    /// It is tried again with the next edit, and on closing.
    Failed,
}

impl DocumentOrigin {
    pub fn from_path(file: PathBuf) -> Self {
        let is_scene = file.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("ron"));
        if is_scene { Self::Scene(file) } else { Self::Model(file) }
    }

    fn draft(&self) -> Draft {
        match self {
            Self::Scene(file) | Self::Model(file) => Draft::for_path(&resolve(file)),
            Self::BuiltIn(index) => Draft::for_path(Path::new(BUILT_IN[*index].0)),
        }
    }
}

impl Document {
    pub fn new(origin: DocumentOrigin) -> Self {
        let (path, saved_text) = match &origin {
            DocumentOrigin::Scene(file) => (file.clone(), None),
            DocumentOrigin::Model(file) => (file.with_extension("ron"), None),
            DocumentOrigin::BuiltIn(index) => {
                (format!("{}.ron", BUILT_IN[*index].0).into(), Some(Arc::from(BUILT_IN[*index].1)))
            }
        };
        let scene_refers_to = |model: &Path| {
            let name = model.file_name().unwrap_or_default().to_string_lossy();
            std::fs::read_to_string(&path).is_ok_and(|text| text.contains(&document::format_string(&name)))
        };
        let companion_scene =
            matches!(&origin, DocumentOrigin::Model(model) if scene_refers_to(model)).then(|| path.clone());
        let (text, draft) = (saved_text.clone().unwrap_or_default(), origin.draft());
        Self {
            origin,
            path,
            text,
            saved_text,
            disk_bytes: None,
            redo_stack: Vec::new(),
            undo_stack: Vec::new(),
            is_in_gesture: false,
            draft,
            draft_state: DraftState::NotRestored,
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

    pub fn title(&self) -> String {
        let name = match &self.origin {
            DocumentOrigin::BuiltIn(0) => String::new(),
            DocumentOrigin::BuiltIn(index) => format!(" - {}", BUILT_IN[*index].0),
            DocumentOrigin::Scene(file) | DocumentOrigin::Model(file) => {
                format!(" - {}", file.file_name().unwrap_or_default().display())
            }
        };
        format!("tandem{name}{}", if self.is_edited() { " *" } else { "" })
    }

    pub fn text(&self) -> &str {
        &self.text
    }

    pub fn is_edited(&self) -> bool {
        self.saved_text.as_ref().is_some_and(|saved_text| *saved_text != self.text)
    }

    pub fn has_changed_on_disk(&self) -> bool {
        matches!(&self.origin, DocumentOrigin::Scene(file) if document::read(file).ok() != self.disk_bytes)
    }

    /// What to load. A file that has changed takes the place of any edits, which are set aside and can be undone to.
    pub(super) fn source(&mut self, messages: &mut Vec<Message>) -> Result<SceneSource> {
        match (&self.origin, &self.saved_text) {
            (DocumentOrigin::Model(model), None) => return Ok(SceneSource::Model(model.clone())),
            (DocumentOrigin::Scene(file), _) => match document::read(file) {
                // With its file gone, the text is all that is left of it.
                Err(_) if self.saved_text.is_some() => self.disk_bytes = None,
                Ok(bytes) if self.disk_bytes.as_ref() == Some(&bytes) => {}
                read => {
                    let bytes = read?;
                    let text: Arc<str> = document::decode(file, bytes.clone())?.into();
                    if self.saved_text.as_ref() != Some(&text) {
                        self.reload_from_disk(text, messages);
                    }
                    self.disk_bytes = Some(bytes);
                }
            },
            _ => {}
        }
        Ok(SceneSource::Text(self.text.clone()))
    }

    fn reload_from_disk(&mut self, text: Arc<str>, messages: &mut Vec<Message>) {
        if self.is_edited() && text != self.text {
            messages.push(self.back_up_edits(&self.text, "Ctrl+Z brings back your edits"));
        }
        if self.saved_text.replace(text.clone()).is_some() {
            self.is_in_gesture = false;
            self.replace_text(text.clone());
            self.is_in_gesture = false;
        }
        self.text = text;
    }

    fn back_up_edits(&self, text: &str, detail: &str) -> Message {
        let message = format!("the file has changed; {detail}");
        let file = self.draft.back_up(text).with_context(|| format!("{message}, which could not be kept"))?;
        Ok(format!("{message}, which are kept in {}", file.display()))
    }

    /// Once it has first been loaded, from this text. Says whether edits that were never saved have been brought back.
    pub(super) fn finish_first_load(&mut self, loaded: &Arc<str>, messages: &mut Vec<Message>) -> bool {
        if self.saved_text.is_none() {
            (self.saved_text, self.text) = (Some(loaded.clone()), loaded.clone());
        }
        // A broken file that was then repaired is nothing to go back to.
        (self.undo_stack, self.draft_state) = (Vec::new(), DraftState::UpToDate);
        match self.draft.adopt().filter(|[_, text]| *text != *self.text) {
            // The text that is made for a model is no file's, so nothing has been changed behind the edits' back.
            Some([draft_base, text])
                if *draft_base == *self.text || !matches!(self.origin, DocumentOrigin::Scene(_)) =>
            {
                self.replace_text(text.into());
                self.end_gesture();
                messages.push(Ok("your unsaved edits are back; Ctrl+Z takes them away".into()));
            }
            Some([_, text]) => messages.push(self.back_up_edits(&text, "it no longer fits your unsaved edits")),
            None => {}
        }
        self.is_edited()
    }

    fn replace_text(&mut self, text: Arc<str>) {
        let old = std::mem::replace(&mut self.text, text);
        if old != self.text && !std::mem::replace(&mut self.is_in_gesture, true) {
            self.redo_stack.clear();
            self.undo_stack.push(old);
            let excess = self.undo_stack.len().saturating_sub((MAX_UNDO_BYTES / self.text.len().max(1)).max(8));
            self.undo_stack.drain(..excess);
        }
        self.mark_draft_dirty();
    }

    fn mark_draft_dirty(&mut self) {
        if matches!(self.draft_state, DraftState::UpToDate | DraftState::Failed) {
            self.draft_state = DraftState::DirtySince(Instant::now());
        }
    }

    pub fn remove(&mut self, path: &DocPath) -> Result<()> {
        self.replace_text(
            document::remove(&self.text, path).context("it cannot be removed from the scene's text")?.into(),
        );
        Ok(())
    }

    pub fn set(&mut self, path: &DocPath, value: &str) -> Result<()> {
        let text =
            document::set(&self.text, path, value).context("the scene's text is broken, so it cannot be edited")?;
        self.replace_text(text.into());
        Ok(())
    }

    pub fn end_gesture(&mut self) {
        self.is_in_gesture = false;
    }

    pub fn revert(&mut self) {
        self.saved_text.clone().into_iter().for_each(|saved_text| self.replace_text(saved_text));
    }

    /// Whether there is a step to undo, and one to redo.
    pub fn history(&self) -> [bool; 2] {
        [!self.undo_stack.is_empty(), !self.redo_stack.is_empty()]
    }

    pub fn step(&mut self, is_back: bool) {
        let (from, to) = if is_back {
            (&mut self.undo_stack, &mut self.redo_stack)
        } else {
            (&mut self.redo_stack, &mut self.undo_stack)
        };
        if let Some(text) = from.pop() {
            to.push(std::mem::replace(&mut self.text, text));
            self.end_gesture();
            self.mark_draft_dirty();
        }
    }

    pub(super) fn is_draft_dirty(&self) -> bool {
        matches!(self.draft_state, DraftState::DirtySince(_))
    }

    pub fn keep_draft(&mut self, is_closing: bool) -> Result<()> {
        match self.draft_state {
            DraftState::DirtySince(since) if is_closing || since.elapsed() > DRAFT_DELAY => {}
            // Another window may have replaced or removed it.
            DraftState::UpToDate | DraftState::Failed if is_closing && self.is_edited() => {}
            _ => return Ok(()),
        }
        self.draft_state = DraftState::UpToDate;
        let Some(saved_text) = self.saved_text.clone().filter(|_| self.is_edited()) else {
            self.draft.remove();
            return Ok(());
        };
        self.draft
            .write(&saved_text, &self.text)
            .inspect_err(|_| self.draft_state = DraftState::Failed)
            .context("unsaved edits cannot be kept")
    }

    /// The last resort of a window that is closing, and whose draft cannot be written.
    pub fn emergency_save(&mut self) -> Result<PathBuf> {
        let stem = self.path.file_stem().unwrap_or_default().to_string_lossy();
        self.save_to(&unused_file(|number| format!("{stem}-unsaved-{number}.ron"))?)
    }

    /// To that file; or else to its own, or if it has none to a new one, which for a model is beside that if it can be.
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
            (None, DocumentOrigin::BuiltIn(_)) => unused_file(name)?,
        };
        self.save_to(&output)
    }

    fn save_to(&mut self, output: &Output) -> Result<PathBuf> {
        let file = output.path().to_path_buf();
        let mut text = self.text.clone();
        if resolve(&file).parent() != resolve(&self.path).parent() {
            text = document::rename_files(&text, &self.path, |referenced| import::relative_path(&file, referenced))?
                .into();
        }
        let bytes = document::encode_like(&text, self.disk_bytes.as_deref().unwrap_or_default());
        output.write(&bytes)?;
        // The texts before it name their files from another folder.
        if text != self.text {
            (self.text, self.undo_stack, self.redo_stack) = (text, Vec::new(), Vec::new());
        }
        self.companion_scene = None;
        self.draft.remove();
        (self.origin, self.path) = (DocumentOrigin::Scene(file.clone()), file.clone());
        (self.saved_text, self.disk_bytes, self.draft) = (Some(self.text.clone()), Some(bytes), self.origin.draft());
        Ok(file)
    }
}
