//! Reads and edits single values in a scene file's text, preserving all other formatting and comments.

mod format;
mod history;
mod index;
mod layout;
mod path;
mod rename;
mod scan;
mod scene_text;
mod splice;

pub use crate::files::read;
pub use crate::text_file::{decode, encode_like};
pub use format::{format_numbers, format_rounded, format_string, format_view};
pub use index::Element;
pub use path::DocPath;
pub(crate) use path::Step;
pub(crate) use rename::names_a_file;
pub use rename::rename_files;
pub(crate) use scan::is_one_value;
pub use scene_text::{Changes, SceneText};
