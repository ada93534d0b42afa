//! Options for loading a scene.

use crate::{AssetCache, Diagnostic};
use std::path::Path;
use std::sync::Arc;
use tandem_world::World;

/// Options for loading a scene. They override the scene file's own settings.
#[derive(Clone, Default)]
pub struct LoadOptions {
    /// Whether normal and bump maps are read.
    pub normal_maps: Option<bool>,
    /// The variant of the materials, for every model that has one of this name.
    pub variant: Option<String>,
    /// Texture budget, in MiB.
    pub texture_memory: Option<u32>,
    /// Memory budget for the whole scene, in bytes. Defaults to what the process may use.
    pub memory_limit: Option<u64>,
    /// Bytes of that budget held by another scene that is still open.
    pub memory_in_use: u64,
    /// Loading for a lightmap bake. Its checkpoint stores UVs per face, so fracture must not merge faces: shards keep
    /// the ones they had in checkpoint version 1.
    pub is_for_bake: bool,
    /// Whether a warning fails the load.
    pub is_strict: bool,
    pub cache: Arc<AssetCache>,
}

impl LoadOptions {
    /// In a strict load, fails with the first warning, followed by the others.
    fn check_warnings(&self, warnings: &[Diagnostic]) -> Result<(), Diagnostic> {
        let Some((first, others)) = warnings.split_first().filter(|_| self.is_strict) else { return Ok(()) };
        let others = String::from_iter(others.iter().map(|warning| format!("\n{warning}")));
        Err(first.with_message(format!("{}{others}\nwarnings are errors in strict mode", first.message)))
    }

    /// Runs a loader for the file at `path`, with a fresh memory budget.
    pub(crate) fn run(
        &self,
        path: &Path,
        warnings: &mut Vec<Diagnostic>,
        load: impl FnOnce(&mut Vec<Diagnostic>) -> Result<World, Diagnostic>,
    ) -> Result<World, Diagnostic> {
        let mut world = self.cache.load(path, self.memory_limit, self.memory_in_use, || load(warnings))?;
        self.check_warnings(warnings)?;
        world.memory_limit = self.memory_limit;
        world.input_files = self.cache.input_files();
        Ok(world)
    }
}
