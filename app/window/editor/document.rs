//! A scene's text, its history, and its file.

use super::News;
use super::draft::Draft;
use super::loader::Source;
use crate::import;
use crate::session::BUILT_IN_SCENE;
use crate::window::screenshot::{free_file, new_file};
use anyhow::{Context, Result, ensure};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};
use tandem_output::{Guard, Output, first_free, resolve};
use tandem_world::document::{self, Place};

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
const HISTORY: usize = 256 << 20;
const DRAFT_DELAY: Duration = Duration::from_secs(1);

#[derive(Clone)]
pub enum Origin {
    Scene(PathBuf),
    Model(PathBuf),
    BuiltIn(usize),
}

pub struct Document {
    origin: Origin,
    /// Its names of files start from here.
    pub path: PathBuf,
    text: Arc<str>,
    /// As it was read, made or saved; and its file's bytes then.
    base: Option<Arc<str>>,
    bytes: Option<Vec<u8>>,
    undone: Vec<Arc<str>>,
    done: Vec<Arc<str>>,
    /// While a drag goes on, its edits are one step.
    is_in_gesture: bool,
    draft: Draft,
    drafting: Drafting,
    /// For a model: the scene beside it that shows it.
    pub saved_scene: Option<PathBuf>,
}

#[derive(Clone, Copy, PartialEq)]
enum Drafting {
    /// The scene has never loaded, so a draft of it is still to be brought back.
    Unread,
    Kept,
    DueSince(Instant),
    /// It is tried again with the next edit, and on closing.
    Failed,
}

impl Origin {
    pub fn of(file: PathBuf) -> Self {
        let is_scene = file.extension().is_some_and(|it| it.eq_ignore_ascii_case("ron"));
        if is_scene { Self::Scene(file) } else { Self::Model(file) }
    }

    fn draft(&self) -> Draft {
        match self {
            Self::Scene(file) | Self::Model(file) => Draft::of(&resolve(file)),
            Self::BuiltIn(number) => Draft::of(Path::new(BUILT_IN[*number].0)),
        }
    }
}

impl Document {
    pub fn new(origin: Origin) -> Self {
        let (path, base) = match &origin {
            Origin::Scene(file) => (file.clone(), None),
            Origin::Model(file) => (file.with_extension("ron"), None),
            Origin::BuiltIn(number) => {
                (format!("{}.ron", BUILT_IN[*number].0).into(), Some(Arc::from(BUILT_IN[*number].1)))
            }
        };
        let names = |model: &Path| {
            let name = model.file_name().unwrap_or_default().to_string_lossy();
            std::fs::read_to_string(&path).is_ok_and(|text| text.contains(&document::string(&name)))
        };
        let saved_scene = matches!(&origin, Origin::Model(model) if names(model)).then(|| path.clone());
        let (text, draft) = (base.clone().unwrap_or_default(), origin.draft());
        Self {
            origin,
            path,
            text,
            base,
            bytes: None,
            undone: Vec::new(),
            done: Vec::new(),
            is_in_gesture: false,
            draft,
            drafting: Drafting::Unread,
            saved_scene,
        }
    }

    pub fn file(&self) -> Option<PathBuf> {
        if let Origin::Scene(file) | Origin::Model(file) = &self.origin { Some(file.clone()) } else { None }
    }

    pub fn title(&self) -> String {
        let name = match &self.origin {
            Origin::BuiltIn(0) => String::new(),
            Origin::BuiltIn(number) => format!(" - {}", BUILT_IN[*number].0),
            Origin::Scene(file) | Origin::Model(file) => {
                format!(" - {}", file.file_name().unwrap_or_default().display())
            }
        };
        format!("tandem{name}{}", if self.is_edited() { " *" } else { "" })
    }

    pub fn text(&self) -> &str {
        &self.text
    }

    pub fn is_edited(&self) -> bool {
        self.base.as_ref().is_some_and(|base| *base != self.text)
    }

    pub fn has_changed_on_disk(&self) -> bool {
        matches!(&self.origin, Origin::Scene(file) if document::read(file).ok() != self.bytes)
    }

    /// What to load. A file that has changed takes the place of any edits, which are set aside and can be undone to.
    pub(super) fn source(&mut self, news: &mut Vec<News>) -> Result<Source> {
        match (&self.origin, &self.base) {
            (Origin::Model(model), None) => return Ok(Source::Model(model.clone())),
            (Origin::Scene(file), _) => match document::read(file) {
                // With its file gone, the text is all that is left of it.
                Err(_) if self.base.is_some() => self.bytes = None,
                Ok(bytes) if self.bytes.as_ref() == Some(&bytes) => {}
                read => {
                    let bytes = read?;
                    let text: Arc<str> = document::decode(file, bytes.clone())?.into();
                    if self.base.as_ref() != Some(&text) {
                        self.take_from_disk(text, news);
                    }
                    self.bytes = Some(bytes);
                }
            },
            _ => {}
        }
        Ok(Source::Text(self.text.clone()))
    }

    fn take_from_disk(&mut self, text: Arc<str>, news: &mut Vec<News>) {
        if self.is_edited() && text != self.text {
            news.push(self.set_aside(&self.text, "Ctrl+Z brings back your edits"));
        }
        if self.base.replace(text.clone()).is_some() {
            self.is_in_gesture = false;
            self.replace(text.clone());
            self.is_in_gesture = false;
        }
        self.text = text;
    }

    fn set_aside(&self, text: &str, remark: &str) -> News {
        let news = format!("the file has changed; {remark}");
        let file = self.draft.set_aside(text).with_context(|| format!("{news}, which could not be kept"))?;
        Ok(format!("{news}, which are kept in {}", file.display()))
    }

    /// Once it has first been loaded, from this text. Says whether edits that were never saved have been brought back.
    pub(super) fn settle(&mut self, loaded: &Arc<str>, news: &mut Vec<News>) -> bool {
        if self.base.is_none() {
            (self.base, self.text) = (Some(loaded.clone()), loaded.clone());
        }
        // A broken file that was then repaired is nothing to go back to.
        (self.done, self.drafting) = (Vec::new(), Drafting::Kept);
        match self.draft.adopt().filter(|[_, text]| *text != *self.text) {
            // The text that is made for a model is no file's, so nothing has been changed behind the edits' back.
            Some([base, text]) if *base == *self.text || !matches!(self.origin, Origin::Scene(_)) => {
                self.replace(text.into());
                self.end_gesture();
                news.push(Ok("your unsaved edits are back; Ctrl+Z takes them away".into()));
            }
            Some([_, text]) => news.push(self.set_aside(&text, "it no longer fits your unsaved edits")),
            None => {}
        }
        self.is_edited()
    }

    fn replace(&mut self, text: Arc<str>) {
        let old = std::mem::replace(&mut self.text, text);
        if old != self.text && !std::mem::replace(&mut self.is_in_gesture, true) {
            self.undone.clear();
            self.done.push(old);
            let excess = self.done.len().saturating_sub((HISTORY / self.text.len().max(1)).max(8));
            self.done.drain(..excess);
        }
        self.note_change();
    }

    fn note_change(&mut self) {
        if matches!(self.drafting, Drafting::Kept | Drafting::Failed) {
            self.drafting = Drafting::DueSince(Instant::now());
        }
    }

    pub fn remove(&mut self, place: &Place) -> Result<()> {
        self.replace(document::remove(&self.text, place).context("it cannot be removed from the scene's text")?.into());
        Ok(())
    }

    pub fn set(&mut self, place: &Place, value: &str) -> Result<()> {
        let text =
            document::set(&self.text, place, value).context("the scene's text is broken, so it cannot be edited")?;
        self.replace(text.into());
        Ok(())
    }

    pub fn end_gesture(&mut self) {
        self.is_in_gesture = false;
    }

    pub fn revert(&mut self) {
        self.base.clone().into_iter().for_each(|base| self.replace(base));
    }

    /// Whether there is a step to undo, and one to redo.
    pub fn history(&self) -> [bool; 2] {
        [!self.done.is_empty(), !self.undone.is_empty()]
    }

    pub fn step(&mut self, is_back: bool) {
        let (from, to) = if is_back { (&mut self.done, &mut self.undone) } else { (&mut self.undone, &mut self.done) };
        if let Some(text) = from.pop() {
            to.push(std::mem::replace(&mut self.text, text));
            self.end_gesture();
            self.note_change();
        }
    }

    pub(super) fn has_draft_due(&self) -> bool {
        matches!(self.drafting, Drafting::DueSince(_))
    }

    pub fn keep_draft(&mut self, is_closing: bool) -> Result<()> {
        match self.drafting {
            Drafting::DueSince(since) if is_closing || since.elapsed() > DRAFT_DELAY => {}
            // Another window may have replaced or removed it.
            Drafting::Kept | Drafting::Failed if is_closing && self.is_edited() => {}
            _ => return Ok(()),
        }
        self.drafting = Drafting::Kept;
        let Some(base) = self.base.clone().filter(|_| self.is_edited()) else {
            self.draft.remove();
            return Ok(());
        };
        self.draft
            .write(&base, &self.text)
            .inspect_err(|_| self.drafting = Drafting::Failed)
            .context("unsaved edits cannot be kept")
    }

    /// The last resort of a window that is closing, and whose draft cannot be written.
    pub fn rescue(&mut self) -> Result<PathBuf> {
        let stem = self.path.file_stem().unwrap_or_default().to_string_lossy();
        self.save_to(&free_file(|number| format!("{stem}-unsaved-{number}.ron"))?)
    }

    /// To that file; or else to its own, or if it has none to a new one, which for a model is beside that if it can be.
    pub(super) fn save(&mut self, file: Option<PathBuf>, guard: &Guard) -> Result<PathBuf> {
        let stem = self.path.file_stem().unwrap_or_default().to_string_lossy();
        let name = |number: u64| if number == 1 { format!("{stem}.ron") } else { format!("{stem}-{number}.ron") };
        let output = match (file, &self.origin) {
            (Some(file), _) => guard.clone().claim(&file, "saving")?,
            (None, Origin::Scene(file)) => {
                let is_newer = document::read(file).is_ok_and(|now| self.bytes.as_ref() != Some(&now));
                ensure!(!is_newer, "{} has just changed on disk, and was not replaced", file.display());
                guard.clone().claim(file, "saving")?
            }
            (None, Origin::Model(model)) => {
                new_file(&first_free(|number| model.with_file_name(name(number)))).or_else(|_| free_file(name))?
            }
            (None, Origin::BuiltIn(_)) => free_file(name)?,
        };
        self.save_to(&output)
    }

    fn save_to(&mut self, output: &Output) -> Result<PathBuf> {
        let file = output.path().to_path_buf();
        let mut text = self.text.clone();
        if resolve(&file).parent() != resolve(&self.path).parent() {
            text = document::rename_files(&text, &self.path, |named| import::name_from(&file, named))?.into();
        }
        let bytes = document::encode_like(&text, self.bytes.as_deref().unwrap_or_default());
        output.write(&bytes)?;
        // The texts before it name their files from another folder.
        if text != self.text {
            (self.text, self.done, self.undone) = (text, Vec::new(), Vec::new());
        }
        self.saved_scene = None;
        self.draft.remove();
        (self.origin, self.path) = (Origin::Scene(file.clone()), file.clone());
        (self.base, self.bytes, self.draft) = (Some(self.text.clone()), Some(bytes), self.origin.draft());
        Ok(file)
    }
}
