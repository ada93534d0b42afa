//! Internal to tandem: turns scene files, models and images into a [`World`](tandem_world::World), and pictures into
//! files.

mod assemble;
pub mod asset;
pub mod asset_cache;
mod diagnostic;
pub mod document;
pub mod edits;
mod files;
mod ies;
pub mod images;
mod load;
mod load_options;
pub mod lut;
pub mod outline;
mod path_resolver;
pub mod picture;
mod scene_file;
mod text_file;
mod vdb;
pub mod video;

pub use assemble::{ImportOptions, NeedsReload, apply_changes, apply_edit, from_asset, starting_scene};
pub use asset_cache::AssetCache;
pub use diagnostic::Diagnostic;
pub use load::{BAKED_SCENE, load, load_ies, load_mesh, load_texture, model_extensions, parse, resolve_scene_path};
pub use load_options::LoadOptions;
pub use scene_file::parse_hex_color;
