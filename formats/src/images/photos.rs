//! Loads the folder of photographs that a mosaic is made of.

use super::{Role, estimate, load_photo};
use crate::asset_cache::AssetCache;
use crate::diagnostic::Diagnostic;
use crate::files;
use std::path::Path;
use tandem_world::limits;
use tandem_world::memory::Cost;
use tandem_world::texture::{TextureData, shrink};

const PHOTO_EXTENSIONS: [&str; 6] = ["bmp", "gif", "jpeg", "jpg", "png", "tga"];

/// A photograph is halved until its shorter side is at most this many pixels.
const MAX_PHOTO_SIDE: u32 = 256;

/// Loads a folder's photographs, sorted by name. Unreadable ones are skipped with a warning.
pub fn read_photos(
    folder: &Path,
    cache: &AssetCache,
    warnings: &mut Vec<Diagnostic>,
) -> Result<Vec<TextureData>, String> {
    let entries = folder.read_dir().map_err(|error| format!("cannot be read: {error}"))?;
    let is_photo =
        |path: &std::path::PathBuf| PHOTO_EXTENSIONS.contains(&files::extension(path).as_str()) && path.is_file();
    let mut paths =
        Vec::from_iter(entries.flatten().map(|entry| entry.path()).filter(is_photo).take(limits::PHOTOS + 1));
    if paths.len() > limits::PHOTOS {
        return Err(format!("is past the limit of {} photographs", limits::PHOTOS));
    }
    paths.sort();
    cache.expect_files(paths.len());
    for path in &paths {
        cache.resolver.record(path);
    }
    // An estimate for typical aspect ratios, including mip maps.
    let cost = Cost::bytes(paths.len() as u64 * u64::from(MAX_PHOTO_SIDE * MAX_PHOTO_SIDE) * 8);
    cache
        .memory
        .reserve(cost, format_args!("these {} photographs", paths.len()))
        .map_err(|message| format!("is too large: {message}"))?;
    let downscale = |photo: TextureData| {
        let halvings = (photo.width.min(photo.height).div_ceil(MAX_PHOTO_SIDE)).next_power_of_two().ilog2();
        shrink(photo, halvings)
    };
    let read = |path: &std::path::PathBuf| {
        cache.get_or_load(format!("photo {path:?}"), &[path], |_| load_photo(path, &cache.memory).map(downscale))
    };
    let results = cache.memory.map(&paths, |path| estimate(path, Role::Color).1.scratch, read);
    let mut photos = Vec::new();
    for result in results {
        match result {
            Ok(photo) => photos.push(photo),
            Err(diagnostic) => warnings.push(diagnostic),
        }
    }
    if photos.is_empty() {
        Err("has no .jpg, .png, .tga, .bmp or .gif picture that can be read".into())
    } else {
        Ok(photos)
    }
}
