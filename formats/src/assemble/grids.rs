//! Adds the grids that a scene's volumes read from OpenVDB files, and numbered sequences of those.

use super::WorldBuilder;
use crate::diagnostic::quoted;
use crate::scene_file::{Located, Source};
use crate::vdb::{self, GridChoice};
use crate::{Diagnostic, files};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use tandem_world::GridSequence;
use tandem_world::description::Input;
use tandem_world::memory::{Cost, MemoryBudget};

/// A grid as the scene file names it.
#[derive(Clone, Debug)]
pub struct GridFile {
    /// A run of `#` stands for a frame number.
    pub file: String,
    pub name: Option<String>,
    pub fps: Option<f64>,
    pub is_fitted: bool,
}

impl GridFile {
    /// What a texture field means if it names a `.vdb` file.
    pub fn named_directly(file: &str) -> Option<Self> {
        let is_vdb = files::extension(Path::new(file)) == "vdb";
        is_vdb.then(|| Self { file: file.into(), name: None, fps: None, is_fitted: true })
    }
}

/// The files that match a name with a run of `#`, in the order of their numbers. `None` if it has no `#`.
fn numbered_files(pattern: &Path) -> Option<Vec<PathBuf>> {
    let (prefix, rest) = pattern.file_name()?.to_str()?.split_once('#')?;
    let suffix = rest.trim_start_matches('#');
    let numbered = |entry: std::fs::DirEntry| {
        let number: u64 = entry.file_name().to_str()?.strip_prefix(prefix)?.strip_suffix(suffix)?.parse().ok()?;
        Some((number, entry.path()))
    };
    let folder = Path::new(".").join(files::folder_of(pattern));
    let mut found = Vec::from_iter(std::fs::read_dir(folder).into_iter().flatten().flatten().filter_map(numbered));
    found.sort();
    Some(found.into_iter().map(|(_, path)| path).collect())
}

impl WorldBuilder<'_> {
    /// The index of the grid's texture. Of a sequence only the first frame is read, and the headers of the others.
    pub(super) fn grid_texture<'s, T>(
        &mut self,
        source: Source<'s>,
        located: &Located<'s, T>,
        grid: &GridFile,
        input: Input,
    ) -> Result<u32, Diagnostic> {
        let choice = match (&grid.name, input) {
            (Some(name), _) => GridChoice::Named(name.clone()),
            (None, Input::Temperature) => GridChoice::Usual(&["temperature", "flame", "flames", "heat"]),
            (None, _) => GridChoice::Usual(&["density"]),
        };
        let key = format!("{grid:?} {choice:?}");
        if let Some(&texture) = self.grid_textures.get(&key) {
            return Ok(texture);
        }
        let pattern = files::folder_of(source.path).join(&grid.file);
        let paths = match numbered_files(&pattern).filter(|_| !pattern.exists()) {
            None => vec![source.find(located, "grid", &grid.file)?],
            Some(paths) if paths.is_empty() => {
                return Err(source.error(located, format!("no file matches {}", quoted(&grid.file))));
            }
            Some(paths) => paths,
        };
        let mut domains = Vec::new();
        for path in &paths {
            self.cache.resolver.record(path);
            self.cache.track_file(path);
            domains.extend(vdb::read_domain(path, &choice)?);
        }
        let domain = domains.into_iter().reduce(vdb::union).filter(|_| grid.is_fitted);

        self.cache.expect_files(1);
        let read_first = |_: &mut _| vdb::read(&paths[0], &choice, domain, &self.cache.memory);
        let first =
            self.cache.get_or_load(format!("{:?} {choice:?} {domain:?}", paths[0]), &[&paths[0]], read_first)?;
        source.reserve(located, Cost::array(&first.words), "this grid")?;
        let texture = self.images.add(first);
        self.grid_textures.insert(key, texture);
        if paths.len() > 1 {
            let frame_count = paths.len();
            let limit = self.memory_limit;
            let read_frame = Arc::new(move |frame: usize| {
                let memory = MemoryBudget::default();
                memory.reset(limit, 0);
                vdb::read(&paths[frame], &choice, domain, &memory).map_err(|problem| problem.to_string())
            });
            let fps = grid.fps.unwrap_or(self.world.settings.fps());
            self.world.add_grid_sequence(GridSequence { texture, fps, frame_count, read_frame });
        }
        Ok(texture)
    }
}
