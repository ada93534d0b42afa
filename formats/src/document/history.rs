//! The undo history. It stores only the text that each edit replaced.

use super::path::DocPath;

/// The approximate limit on the history's size.
const MAX_BYTES: usize = 256 << 20;
/// This many steps are kept whatever their size.
const MIN_STEPS: usize = 8;

#[derive(Clone)]
pub struct Edit {
    /// The value that was changed.
    pub path: DocPath,
    pub offset: usize,
    pub old: String,
    pub new: String,
}

impl Edit {
    fn inverse(self) -> Self {
        Self { old: self.new, new: self.old, ..self }
    }
}

/// Each step is a list of edits, in the order in which they were made.
#[derive(Default)]
pub struct History {
    done: Vec<Vec<Edit>>,
    undone: Vec<Vec<Edit>>,
    /// Whether the next edit joins the last step.
    is_step_open: bool,
}

impl History {
    pub fn record(&mut self, edit: Edit) {
        if self.is_step_open
            && let Some(step) = self.done.last_mut()
        {
            match step.last_mut() {
                // A drag replaces the same text again and again.
                Some(last) if last.path == edit.path && last.offset == edit.offset && last.new == edit.old => {
                    last.new = edit.new;
                }
                _ => step.push(edit),
            }
            return;
        }
        self.is_step_open = true;
        self.undone.clear();
        self.done.push(vec![edit]);
        self.forget_oldest_steps();
    }

    fn forget_oldest_steps(&mut self) {
        let size_of_step = |step: &Vec<Edit>| step.iter().map(|edit| edit.old.len() + edit.new.len()).sum::<usize>();
        let mut bytes: usize = self.done.iter().map(size_of_step).sum();
        while bytes > MAX_BYTES && self.done.len() > MIN_STEPS {
            bytes -= size_of_step(&self.done.remove(0));
        }
    }

    pub fn end_step(&mut self) {
        self.is_step_open = false;
    }

    pub fn can_undo(&self) -> bool {
        !self.done.is_empty()
    }

    pub fn can_redo(&self) -> bool {
        !self.undone.is_empty()
    }

    /// Returns the edits that undo the last step.
    pub fn undo(&mut self) -> Vec<Edit> {
        self.end_step();
        let Some(step) = self.done.pop() else { return Vec::new() };
        self.undone.push(step.clone());
        step.into_iter().rev().map(Edit::inverse).collect()
    }

    /// Returns the edits of the step that was last undone.
    pub fn redo(&mut self) -> Vec<Edit> {
        self.end_step();
        let Some(step) = self.undone.pop() else { return Vec::new() };
        self.done.push(step.clone());
        step
    }
}
