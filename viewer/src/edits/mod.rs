//! The editor's operations on a scene's text. Each reads the world that was loaded from that text.

mod additions;
mod hierarchy;
mod keys;
mod lighting;
mod materials;
pub mod presets;
mod transform;

pub use additions::{Addition, Surroundings};
pub use keys::key_times;
pub use materials::{MaterialEntry, PATTERNS, TextureChoice};
pub use transform::{Delta, Placements};

use anyhow::{Context, Result};
use tandem_formats::document::{DocPath, Element, SceneText};
use tandem_formats::edits::set_exclusive;
use tandem_world::World;

pub const BROKEN_TEXT: &str = "the scene's text is broken, so it cannot be edited";

pub struct Editing<'a> {
    pub text: &'a mut SceneText,
    pub world: &'a World,
    /// The time of the keys that edits of keyed values make.
    pub time: f64,
}

impl Editing<'_> {
    fn get(&self, path: &DocPath) -> Option<Element<'_>> {
        self.text.get(path)
    }

    pub fn set(&mut self, path: &DocPath, value: &str) -> Result<()> {
        set_exclusive(self.text, path, value).context(BROKEN_TEXT)
    }

    pub fn remove(&mut self, path: &DocPath) -> Result<()> {
        self.text.remove_if_present(path).context("it cannot be removed from the scene's text")
    }

    fn append(&mut self, list: &DocPath, value: &str) -> Result<DocPath> {
        self.text.append(list, value).context(BROKEN_TEXT)
    }
}

/// `stem` if that is free, or else `stem 2`, `stem 3` and so on. A number at the end of `stem` is replaced.
fn unused_name(stem: &str, is_taken: impl Fn(&str) -> bool) -> String {
    let without_number =
        stem.rsplit_once(' ').filter(|(_, last)| last.parse::<u32>().is_ok()).map_or(stem, |(rest, _)| rest);
    let numbered = (2u64..).map(|number| format!("{without_number} {number}"));
    [stem.to_string()].into_iter().chain(numbered).find(|name| !is_taken(name)).expect("there is no end to the names")
}

/// The largest of 1, 2 and 5 times a power of ten that is at most `length`.
pub fn round_length(length: f64) -> f64 {
    let power = 10f64.powf(length.log10().floor());
    power * [5.0, 2.0].into_iter().find(|digit| digit * power <= length).unwrap_or(1.0)
}
