//! Named groups of lights, which a render can keep apart for a compositor.

use crate::quoted;
use std::sync::Arc;

const MAX_NAME_LENGTH: usize = 40;
const DEFAULT_NAME: &str = "default";

/// The name of a light group. It becomes part of an EXR channel's name, where every program must accept it.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct LightGroup(Arc<str>);

impl LightGroup {
    pub fn new(name: &str) -> Result<Self, String> {
        let is_allowed = |character: char| character.is_ascii_alphanumeric() || character == '_';
        if (1..=MAX_NAME_LENGTH).contains(&name.len()) && name.chars().all(is_allowed) {
            return Ok(Self(name.into()));
        }
        Err(format!("a light group's name has 1 to {MAX_NAME_LENGTH} of A-Z, a-z, 0-9 and _, unlike {}", quoted(name)))
    }

    pub fn name(&self) -> &str {
        &self.0
    }

    /// Whether a light belongs to this group, given the group that it names.
    pub fn contains(&self, named: &Option<Self>) -> bool {
        named.as_ref().map_or(self.is_default(), |named| named == self)
    }

    pub fn is_default(&self) -> bool {
        self.name() == DEFAULT_NAME
    }
}

/// The group of the lights that name none.
impl Default for LightGroup {
    fn default() -> Self {
        Self(DEFAULT_NAME.into())
    }
}
