//! Internal to tandem: turns scene files, models and images into a [`World`], and pictures into files.

pub mod picture;

use std::path::Path;
use tandem_world::World;
pub use tandem_world::{
    AssetCache, BAKED_SCENE, Diagnostic, ImportOptions, LoadOptions, asset_cache, document, lut, model_extensions,
    resolve_scene_path, starting_scene,
};

/// Loads a `.ron` scene, or a model file with default lighting. Recoverable errors go into `warnings`.
pub fn load(path: &Path, options: &LoadOptions, warnings: &mut Vec<Diagnostic>) -> Result<World, Diagnostic> {
    World::load_with(path, options, warnings)
}

/// Parses `text` as a scene. `path` is used to resolve relative file names and in diagnostics.
pub fn parse(
    path: &Path,
    text: &str,
    options: &LoadOptions,
    warnings: &mut Vec<Diagnostic>,
) -> Result<World, Diagnostic> {
    World::parse_with(path, text, options, warnings)
}
