//! Reads and edits single values in a scene file's text, preserving all other formatting and comments.

mod format;
mod history;
mod index;
mod path;
mod rename;
mod scan;
mod scene_text;
mod splice;

pub use crate::files::read;
pub use crate::text_file::{decode, encode_like};
pub use format::{format_numbers, format_string, format_view};
pub use index::Element;
pub use path::DocPath;
pub(crate) use path::Step;
pub use rename::rename_files;
pub use scene_text::{Changes, SceneText};
