//! The `.ron` scene format. Its types are apart from the world's, so that neither freezes the other.

mod animation;
mod errors;
mod numbers;
mod schema;
mod shapes;
mod surfaces;

pub use animation::*;
pub use errors::too_deep;
pub use numbers::{Color, Count, Ior, Positive, Triple, color, vector};
pub use schema::*;
pub use shapes::*;
pub use surfaces::*;

use crate::problem::quoted;
use crate::{Problem, files, limits, text};
use ron::extensions::Extensions;
use ron::value::RawValue;
use serde::{Deserialize, Deserializer};
use std::fmt::Display;
use std::marker::PhantomData;
use std::path::{Path, PathBuf};

/// A value that is parsed later, by [`Source::parse`], so that what is wrong with it can still be given a line.
pub struct Located<'a, T> {
    text: &'a str,
    value: PhantomData<T>,
}

impl<'a, T> Located<'a, T> {
    pub fn text(&self) -> &'a str {
        self.text
    }
}

impl<'de: 'a, 'a, T> Deserialize<'de> for Located<'a, T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Ok(Self { text: <&RawValue>::deserialize(deserializer)?.trim().get_ron(), value: PhantomData })
    }
}

pub fn options() -> ron::Options {
    // ron counts up to four levels for each of ours: list, element, structure and field.
    ron::Options::default()
        .with_default_extension(Extensions::IMPLICIT_SOME)
        .with_recursion_limit(4 * limits::NESTING + 32)
}

#[derive(Clone, Copy)]
pub struct Source<'a> {
    pub path: &'a Path,
    pub text: &'a str,
}

impl<'a> Source<'a> {
    pub fn scene(&self) -> Result<Scene<'a>, Problem> {
        if self.text.trim().is_empty() {
            return Err(Problem::in_file(self.path, "the file is empty"));
        }
        self.parse(&Located { text: self.text, value: PhantomData })
    }

    pub fn parse<T: Deserialize<'a>>(&self, located: &Located<'a, T>) -> Result<T, Problem> {
        options().from_str(located.text).map_err(|error| {
            let (line, message) = errors::explain(located.text, &error);
            Problem::at(self.path, self.line_of(located) + line - 1, message)
        })
    }

    pub fn problem<T>(&self, located: &Located<'a, T>, message: impl Display) -> Problem {
        Problem::at(self.path, self.line_of(located), message)
    }

    /// A file that the scene names there, and cannot do without.
    pub fn find<T>(&self, located: &Located<'a, T>, kind: &str, name: &str) -> Result<PathBuf, Problem> {
        let path = files::find(files::folder_of(self.path), name);
        path.ok_or_else(|| self.problem(located, format!("cannot find the {kind} {}", quoted(name))))
    }

    fn line_of<T>(&self, located: &Located<'a, T>) -> usize {
        text::line_at(self.text, located.text.as_ptr().addr() - self.text.as_ptr().addr())
    }
}
