use std::fmt;
use std::path::{Path, PathBuf};

/// An error or a warning about a user's file.
#[derive(Clone, Debug, PartialEq)]
pub struct Problem {
    pub file: PathBuf,
    /// Counted from 1.
    pub line: Option<usize>,
    pub message: String,
}

impl Problem {
    pub(crate) fn in_file(file: &Path, message: impl fmt::Display) -> Self {
        Self { file: file.into(), line: None, message: message.to_string() }
    }

    /// Another message about the same line.
    pub(crate) fn saying(&self, message: impl fmt::Display) -> Self {
        Self { file: self.file.clone(), line: self.line, message: message.to_string() }
    }

    pub(crate) fn at(file: &Path, line: usize, message: impl fmt::Display) -> Self {
        Self { line: Some(line), ..Self::in_file(file, message) }
    }
}

impl fmt::Display for Problem {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.line {
            Some(line) => write!(out, "{}:{line}: {}", self.file.display(), self.message),
            None => write!(out, "{}: {}", self.file.display(), self.message),
        }
    }
}

impl std::error::Error for Problem {}

/// A piece of a file, fit to show in a message: short, and with no control characters.
pub(crate) fn quoted(text: &str) -> String {
    const LONGEST: usize = 120;
    let mut shown = String::from('`');
    for character in text.chars().take(LONGEST) {
        if character.is_control() { shown.extend(character.escape_default()) } else { shown.push(character) }
    }
    shown + if text.chars().nth(LONGEST).is_some() { "...`" } else { "`" }
}

/// Faults that a file may have thousands of. Each kind gives one warning, at the first line that has it.
#[derive(Default)]
pub(crate) struct Recurring(Vec<Kind>);

struct Kind {
    fault: &'static str,
    line: usize,
    detail: String,
    more: usize,
}

impl Recurring {
    pub fn note(&mut self, fault: &'static str, line: impl FnOnce() -> usize) {
        self.note_with(fault, || (line(), String::new()));
    }

    /// For a fault in a word of the file, which the warning quotes.
    pub fn note_word(&mut self, fault: &'static str, line: usize, word: &str) {
        self.note_with(fault, || (line, format!(": {}", quoted(word))));
    }

    fn note_with(&mut self, fault: &'static str, place: impl FnOnce() -> (usize, String)) {
        match self.0.iter_mut().find(|known| known.fault == fault) {
            Some(known) => known.more += 1,
            None => {
                let (line, detail) = place();
                self.0.push(Kind { fault, line, detail, more: 0 });
            }
        }
    }

    pub fn report(self, file: &Path, warnings: &mut Vec<Problem>) {
        warnings.extend(self.0.into_iter().map(|Kind { fault, line, detail, more }| match more {
            0 => Problem::at(file, line, format!("{fault}{detail}")),
            _ => Problem::at(file, line, format!("{fault}{detail} (and {more} more like it)")),
        }));
    }
}
