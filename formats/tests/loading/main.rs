//! What files mean, the line that each error names, and that mutated files cause no panic.

mod animation;
mod assets;
mod common;
mod documents;
mod fbx;
mod formats;
mod gltf;
mod gltf_extensions;
mod images;
mod live_edits;
mod materials;
mod models;
mod scans;
mod scenes;
mod vdb;
