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
pub(crate) struct Recurring(Vec<(&'static str, usize, usize)>);

impl Recurring {
    pub fn note(&mut self, fault: &'static str, line: impl FnOnce() -> usize) {
        match self.0.iter_mut().find(|(known, ..)| *known == fault) {
            Some((.., more)) => *more += 1,
            None => self.0.push((fault, line(), 0)),
        }
    }

    pub fn report(self, file: &Path, warnings: &mut Vec<Problem>) {
        warnings.extend(self.0.into_iter().map(|(fault, line, more)| match more {
            0 => Problem::at(file, line, fault),
            _ => Problem::at(file, line, format!("{fault} (and {more} more like it)")),
        }));
    }
}
