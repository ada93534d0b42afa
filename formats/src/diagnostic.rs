//! Errors and warnings about input files.

use std::fmt;
use std::path::{Path, PathBuf};
pub(crate) use tandem_world::quoted;

/// An error or a warning about a user's file.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Diagnostic {
    pub file: PathBuf,
    /// 1-based.
    pub line: Option<usize>,
    pub message: String,
}

impl Diagnostic {
    pub(crate) fn in_file(file: &Path, message: impl fmt::Display) -> Self {
        Self { file: file.into(), line: None, message: message.to_string() }
    }

    /// A diagnostic at the same location with another message.
    pub(crate) fn with_message(&self, message: impl fmt::Display) -> Self {
        Self { file: self.file.clone(), line: self.line, message: message.to_string() }
    }

    pub(crate) fn at_line(file: &Path, line: usize, message: impl fmt::Display) -> Self {
        Self { line: Some(line), ..Self::in_file(file, message) }
    }
}

impl fmt::Display for Diagnostic {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.line {
            Some(line) => write!(out, "{}:{line}: {}", self.file.display(), self.message),
            None => write!(out, "{}: {}", self.file.display(), self.message),
        }
    }
}

impl std::error::Error for Diagnostic {}

pub(crate) fn too_deep() -> String {
    format!("nodes are nested past the limit of {} deep", tandem_world::limits::NESTING)
}

/// The end of a message about a name that may be a typo for a known one. It is empty if none is close.
pub(crate) fn suggestion<'a>(name: &str, known: impl IntoIterator<Item = &'a String>) -> String {
    let distance = |known: &str| strsim::osa_distance(&known.to_lowercase(), &name.to_lowercase());
    let nearest = known.into_iter().map(|known| (distance(known), known)).min().filter(|near| near.0 <= 2);
    nearest.map_or(String::new(), |(_, known)| format!("; did you mean {}?", quoted(known)))
}

pub(crate) fn missing_texture_warning(name: &str) -> String {
    format!("cannot find the texture {}; drawing without it", quoted(name))
}

pub(crate) const ENERGY_GAIN_WARNING: &str =
    "this colour reflects more light than falls on it; colours run from 0 to 1";

/// Collects warnings that a file may trigger thousands of times. Each kind is reported once, at its first line.
#[derive(Default)]
pub(crate) struct RepeatedWarnings(Vec<WarningGroup>);

struct WarningGroup {
    message: &'static str,
    line: usize,
    detail: String,
    repeats: usize,
}

impl RepeatedWarnings {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn add(&mut self, message: &'static str, line: impl FnOnce() -> usize) {
        self.add_with(message, || (line(), String::new()));
    }

    /// Adds a warning that quotes the offending word.
    pub fn add_with_word(&mut self, message: &'static str, line: usize, word: &str) {
        self.add_with(message, || (line, format!(": {}", quoted(word))));
    }

    fn add_with(&mut self, message: &'static str, first_occurrence: impl FnOnce() -> (usize, String)) {
        match self.0.iter_mut().find(|group| group.message == message) {
            Some(group) => group.repeats += 1,
            None => {
                let (line, detail) = first_occurrence();
                self.0.push(WarningGroup { message, line, detail, repeats: 0 });
            }
        }
    }

    pub fn report(self, file: &Path, warnings: &mut Vec<Diagnostic>) {
        warnings.extend(self.0.into_iter().map(|WarningGroup { message, line, detail, repeats }| match repeats {
            0 => Diagnostic::at_line(file, line, format!("{message}{detail}")),
            _ => Diagnostic::at_line(file, line, format!("{message}{detail} (and {repeats} more like it)")),
        }));
    }
}
