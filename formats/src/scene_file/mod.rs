//! The `.ron` scene format. Its types are separate from the world's, so that either can change without the other.

mod animation;
mod described;
mod errors;
mod hex_color;
mod lights;
mod materials;
mod numbers;
mod schema;
mod settings;
mod shader_graphs;
mod shapes;
mod textures;

pub use animation::*;

pub use errors::leaves_string_open;
pub use hex_color::parse_hex_color;
pub use lights::{Light, Sky};
pub use materials::{ADJUSTED, Material};
pub use numbers::{Triple, color, vector};
pub use schema::*;
pub use shader_graphs::*;
pub use shapes::*;
pub use textures::*;

use crate::diagnostic::quoted;
use crate::images::ImageSource;
use crate::{AssetCache, Diagnostic, files};
use ron::extensions::Extensions;
use ron::value::RawValue;
use serde::{Deserialize, Deserializer};
use std::fmt::Display;
use std::marker::PhantomData;
use std::path::{Path, PathBuf};
use tandem_world::limits;
use tandem_world::memory::Cost;

/// The source text of a value. [`Source::parse`] parses it later, so that errors found after parsing still have a line
/// number.
pub struct Located<'a, T> {
    text: &'a str,
    value: PhantomData<T>,
}

impl<'de: 'a, 'a, T> Deserialize<'de> for Located<'a, T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Ok(Self { text: <&RawValue>::deserialize(deserializer)?.trim().get_ron(), value: PhantomData })
    }
}

pub fn options() -> ron::Options {
    // ron uses up to four recursion levels for each level of nodes: list, element, struct and field.
    ron::Options::default()
        .with_default_extension(Extensions::IMPLICIT_SOME)
        .with_recursion_limit(4 * limits::NESTING + 32)
}

/// The byte offset at which each line starts.
pub struct LineIndex(Vec<usize>);

impl LineIndex {
    pub fn of(text: &str) -> Self {
        Self([0].into_iter().chain(text.match_indices('\n').map(|(offset, _)| offset + 1)).collect())
    }

    /// The 1-based line that contains `offset`.
    fn line_at(&self, offset: usize) -> usize {
        self.0.partition_point(|&start| start <= offset)
    }
}

/// An upper bound on the number of nodes, keys and other structs in lists. Counts the `(` that follow neither a name
/// nor a colon.
fn count_list_items(text: &str) -> usize {
    let is_named = |before: &str| before.trim_end().ends_with(|last: char| last == ':' || last.is_alphanumeric());
    text.match_indices('(').filter(|&(offset, _)| !is_named(&text[..offset])).count()
}

/// The scene file being parsed. Resolves paths relative to it, and attaches its line numbers to errors.
#[derive(Clone, Copy)]
pub struct Source<'a> {
    pub path: &'a Path,
    pub text: &'a str,
    pub lines: &'a LineIndex,
    pub cache: &'a AssetCache,
}

impl<'a> Source<'a> {
    pub fn scene(&self) -> Result<Scene<'a>, Diagnostic> {
        if self.text.trim().is_empty() {
            return Err(Diagnostic::in_file(self.path, "the file is empty"));
        }
        let items = count_list_items(self.text);
        let parsed = Cost::bytes((self.text.len() + items * size_of::<Node>()) as u64);
        let reserved = self.cache.memory.reserve(parsed, format_args!("the {items} items of its lists"));
        reserved.map_err(|why| Diagnostic::in_file(self.path, why))?;
        self.parse(&Located { text: self.text, value: PhantomData })
    }

    /// Reserves memory for the value at `located`, and reports a failure at its line.
    pub fn reserve<T>(&self, located: &Located<'a, T>, cost: Cost, what: impl Display) -> Result<(), Diagnostic> {
        self.cache.memory.reserve(cost, what).map_err(|why| self.error(located, why))
    }

    pub fn parse<T: Deserialize<'a>>(&self, located: &Located<'a, T>) -> Result<T, Diagnostic> {
        options().from_str(located.text).map_err(|error| {
            let (line, message) = errors::explain(located.text, &error);
            Diagnostic::at_line(self.path, self.line_of(located) + line - 1, message)
        })
    }

    pub fn error<T>(&self, located: &Located<'a, T>, message: impl Display) -> Diagnostic {
        Diagnostic::at_line(self.path, self.line_of(located), message)
    }

    /// Resolves a file that the scene requires. A missing file is an error at `located`.
    pub fn find<T>(&self, located: &Located<'a, T>, kind: &str, name: &str) -> Result<PathBuf, Diagnostic> {
        let path = self.cache.resolver.find(files::folder_of(self.path), name);
        path.ok_or_else(|| self.error(located, format!("cannot find the {kind} {}", quoted(name))))
    }

    /// Resolves a texture or light profile, whose path may come from another machine.
    pub fn find_exported(&self, name: &str) -> Option<PathBuf> {
        self.cache.resolver.find_exported(files::folder_of(self.path), name)
    }

    /// Like [`Self::find_exported`], for a texture, which may be a set of UDIM tiles.
    pub fn find_image(&self, name: &str) -> Option<ImageSource> {
        ImageSource::find(&self.cache.resolver, files::folder_of(self.path), name)
    }

    /// Records a file as an input even if it is never read, so that no output overwrites it.
    pub fn record_input(&self, name: &str) {
        self.find_image(name);
    }

    fn line_of<T>(&self, located: &Located<'a, T>) -> usize {
        self.lines.line_at(located.text.as_ptr().addr() - self.text.as_ptr().addr())
    }
}
