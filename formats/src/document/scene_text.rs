//! A scene file's text, with its index and its undo history.

use super::history::{Edit, History};
use super::index::{Element, Span};
use super::layout;
use super::path::{DocPath, Step};
use super::splice::Splice;
use std::cell::OnceCell;

/// A text in which reading or setting a value takes about as long as the value is large, whatever the file's size.
#[derive(Default)]
pub struct SceneText {
    text: String,
    /// Holds `None` if the text is malformed.
    index: OnceCell<Option<Span>>,
    history: History,
    changes: Changes,
    revision: u64,
}

/// What has been edited, undone or redone.
#[derive(Default)]
pub struct Changes {
    /// The values that have changed, without duplicates. For a removal, it is the parent.
    pub paths: Vec<DocPath>,
    /// Whether lines were added or removed, so that earlier diagnostics may name the wrong ones.
    pub has_moved_lines: bool,
}

impl SceneText {
    pub fn new(text: impl Into<String>) -> Self {
        Self { text: text.into(), ..Self::default() }
    }

    pub fn as_str(&self) -> &str {
        &self.text
    }

    /// A number that grows with each change to the text.
    pub fn revision(&self) -> u64 {
        self.revision
    }

    /// `None` if the text is malformed.
    pub fn root(&self) -> Option<Element<'_>> {
        let span = self.index.get_or_init(|| Span::root(&self.text)).as_ref()?;
        Some(Element::root(span, &self.text).unwrap_some())
    }

    /// The value at `path`, unless it is missing or `None`.
    pub fn get(&self, path: &DocPath) -> Option<Element<'_>> {
        self.root()?.get(path)
    }

    /// Sets the value at `path`, adding any missing parents. `None` if the text is malformed.
    pub fn set(&mut self, path: &DocPath, value: &str) -> Option<()> {
        self.add_top_level_container(path)?;
        let (found, missing) = self.root()?.descend(path.steps());
        self.edit(path, Splice::setting(&self.text, found, missing, value)?);
        Some(())
    }

    /// If `path` leads into a top-level list or map that is missing, adds that in multi-line form, so that each member
    /// gets its own line.
    fn add_top_level_container(&mut self, path: &DocPath) -> Option<()> {
        let empty = match path.steps() {
            [_, Step::Key(_), ..] => "{\n}",
            [_, Step::Item(_), ..] => "[\n]",
            _ => return Some(()),
        };
        let (root, missing) = self.root()?.descend(&path.steps()[..1]);
        if !missing.is_empty() && root.text().contains('\n') {
            self.edit(path, Splice::setting(&self.text, root, missing, empty)?);
        }
        Some(())
    }

    /// Removes a field, or a member of a list or a map. `None` if there is none at `path`, or it cannot be removed cleanly.
    pub fn remove(&mut self, path: &DocPath) -> Option<()> {
        let step = path.steps().last()?;
        let member = self.get(&path.parent())?.member(step)?;
        self.edit(&path.parent(), Splice::removing(&self.text, member)?);
        Some(())
    }

    /// Adds an item to the end of a list, which is made if it is missing. Returns the item's path.
    pub fn append(&mut self, list: &DocPath, value: &str) -> Option<DocPath> {
        if self.text.contains('\n') && self.get(list).is_none_or(|list| list.text() == "[]") {
            self.set(list, "[\n]")?;
        }
        let path = list.item(self.get(list).map_or(0, |list| list.members().len()));
        self.set(&path, value)?;
        Some(path)
    }

    /// Adds an item to a list, before the one at `index` if there is one.
    pub fn insert(&mut self, list: &DocPath, index: usize, value: &str) -> Option<()> {
        match self.get(&list.item(index)) {
            Some(next) => self.edit(list, Splice::inserting(&self.text, next, value)),
            None => drop(self.append(list, value)?),
        }
        Some(())
    }

    /// Moves each item, with its comments, to the end of the list that it is paired with. No item may contain another,
    /// or a list. Returns where they are then.
    pub fn move_items(&mut self, moves: &[(DocPath, DocPath)]) -> Option<Vec<DocPath>> {
        let mut copies = Vec::new();
        for (item, list) in moves {
            copies.push(self.append(list, &self.get(item)?.text_with_comments())?);
        }
        // From the last to the first, so that the paths that are left stay valid.
        let mut originals = Vec::from_iter(moves.iter().map(|(item, _)| item));
        originals.sort();
        for original in originals.into_iter().rev() {
            match layout::own_lines(&self.text, self.get(original)?.range()) {
                Some(range) => self.edit(&original.parent(), Splice { range, replacement: String::new() }),
                None => self.remove(original)?,
            }
            for copy in &mut copies {
                *copy = copy.after_removal_of(original);
            }
        }
        Some(copies)
    }

    /// Like [`Self::remove`], but it is no failure if the value is missing.
    pub fn remove_if_present(&mut self, path: &DocPath) -> Option<()> {
        let is_present = self.get(&path.parent()).and_then(|parent| parent.member(path.steps().last()?)).is_some();
        if is_present { self.remove(path) } else { Some(()) }
    }

    /// Replaces the whole text.
    pub fn replace(&mut self, text: &str) {
        self.edit(&DocPath::default(), Splice::between(&self.text, text));
    }

    fn edit(&mut self, path: &DocPath, Splice { range, replacement }: Splice) {
        let old = &self.text[range.clone()];
        if old != replacement {
            let edit = Edit { path: path.clone(), offset: range.start, old: old.into(), new: replacement };
            self.apply(&edit);
            self.history.record(edit);
        }
    }

    fn apply(&mut self, Edit { path, offset, old, new }: &Edit) {
        let replaced = *offset..offset + old.len();
        self.text.replace_range(replaced.clone(), new);
        let root = self.index.get_mut().and_then(Option::as_mut);
        if !root.is_some_and(|root| root.update(&self.text, replaced, new.len())) {
            self.index.take();
        }

        self.revision += 1;
        self.changes.has_moved_lines |= old.contains('\n') || new.contains('\n');
        if !self.changes.paths.contains(path) {
            self.changes.paths.push(path.clone());
        }
    }

    /// Ends an undo step. All the edits since the last call are undone together.
    pub fn end_step(&mut self) {
        self.history.end_step();
    }

    pub fn clear_history(&mut self) {
        self.history = History::default();
    }

    pub fn can_undo(&self) -> bool {
        self.history.can_undo()
    }

    pub fn can_redo(&self) -> bool {
        self.history.can_redo()
    }

    pub fn undo(&mut self) {
        for edit in self.history.undo() {
            self.apply(&edit);
        }
    }

    pub fn redo(&mut self) {
        for edit in self.history.redo() {
            self.apply(&edit);
        }
    }

    pub fn has_changes(&self) -> bool {
        !self.changes.paths.is_empty()
    }

    /// Returns the changes since the last call.
    pub fn take_changes(&mut self) -> Changes {
        std::mem::take(&mut self.changes)
    }
}
