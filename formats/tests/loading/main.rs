//! What files mean, the line that each error names, and that mutated files cause no panic.

mod animation;
mod assets;
mod common;
mod documents;
mod formats;
mod gltf;
mod live_edits;
mod materials;
mod models;
mod scenes;
