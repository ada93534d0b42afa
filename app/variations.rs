//! `--vary`: the combinations of values to render, their file names, and a loader that reads the files only once.

use crate::flags::Setup;
use crate::startup;
use anyhow::{Result, ensure};
use std::collections::HashSet;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use tandem::Scene;
use tandem_api::internal;
use tandem_formats::AssetCache;
use tandem_formats::edits::Assignment;
use tandem_world::BvhCache;

const MAX_VARIATIONS: usize = 10_000;
const PLACEHOLDER: &str = "{}";
/// Of a value in a file's name.
const MAX_LABEL_CHARACTERS: usize = 48;

pub struct Variation {
    pub assignments: Vec<Assignment>,
    pub path: PathBuf,
}

/// A value as a part of a file's name.
fn label(value: &str) -> String {
    let path = Path::new(value);
    let stem = path.file_stem().and_then(|stem| stem.to_str()).filter(|_| path.is_file());
    let words =
        stem.unwrap_or(value).split(|character: char| !(character.is_alphanumeric() || ".-".contains(character)));
    let joined = Vec::from_iter(words.filter(|word| !word.is_empty())).join("_");
    joined.chars().take(MAX_LABEL_CHARACTERS).collect()
}

/// Each value replaces the next placeholder in the file's name, or else is appended to its stem.
fn path_for(pattern: &Path, assignments: &[Assignment]) -> PathBuf {
    if assignments.is_empty() {
        return pattern.into();
    }
    let mut stem = OsString::from(pattern.file_stem().unwrap_or_default());
    for assignment in assignments {
        let label = label(assignment.value());
        match stem.to_str().filter(|stem| stem.contains(PLACEHOLDER)) {
            Some(with_placeholder) => stem = with_placeholder.replacen(PLACEHOLDER, &label, 1).into(),
            None => stem.push(format!("-{label}")),
        }
    }
    pattern.with_file_name(stem).with_added_extension(pattern.extension().unwrap_or_default())
}

/// Every combination of the flags' values. With no flags there is one, which has no assignments.
pub fn list(flags: &[Assignment], pattern: &Path) -> Result<Vec<Variation>> {
    let mut combinations = vec![Vec::new()];
    for flag in flags {
        let values = flag.alternatives();
        let count = combinations.len().saturating_mul(values.len());
        ensure!(
            count <= MAX_VARIATIONS,
            "--vary gives {count} combinations, which is past the limit of {MAX_VARIATIONS}"
        );
        let extended = |earlier: Vec<Assignment>| {
            values.iter().map(move |value| [&earlier[..], std::slice::from_ref(value)].concat())
        };
        combinations = combinations.into_iter().flat_map(extended).collect();
    }
    let mut paths = HashSet::new();
    let mut variations = Vec::new();
    for assignments in combinations {
        let path = path_for(pattern, &assignments);
        ensure!(
            paths.insert(path.clone()),
            "{}: two values of --vary would both be saved under this name",
            path.display()
        );
        variations.push(Variation { assignments, path });
    }
    Ok(variations)
}

/// Loads one variation after another. Each takes over the files and the BVHs of the one before.
pub struct VariationLoader<'a> {
    setup: &'a Setup,
    cache: Arc<AssetCache>,
    bvhs: BvhCache,
    /// The number of meshes that have had no BVH to take over.
    pub bvh_builds: usize,
}

impl<'a> VariationLoader<'a> {
    pub fn new(setup: &'a Setup) -> Self {
        Self { setup, cache: Arc::new(AssetCache::retaining()), bvhs: BvhCache::default(), bvh_builds: 0 }
    }

    pub fn load(&mut self, variation: &Variation) -> Result<Scene> {
        let setup = self.setup;
        if variation.assignments.is_empty() {
            return startup::load_setup(setup, &setup.loader_with_edits());
        }
        let mut overrides = setup.overrides();
        overrides.assignments.extend(variation.assignments.iter().cloned());
        let loader = internal::with_cache(internal::with_overrides(setup.loader(), overrides), self.cache.clone());
        let mut scene = startup::load_setup(setup, &loader)?;
        let world = internal::world_mut(&mut scene);
        world.reuse_bvhs(std::mem::take(&mut self.bvhs));
        self.bvh_builds += world.pending_bvh_count();
        Ok(scene)
    }

    /// Call this once the scene has been rendered.
    pub fn keep_bvhs_of(&mut self, scene: Scene) {
        self.bvhs = internal::world(&scene).bvh_cache();
    }

    pub fn files_read(&self) -> usize {
        self.cache.read_count()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn names(flags: &[&str], pattern: &str) -> Result<Vec<PathBuf>> {
        let flags = Vec::from_iter(flags.iter().map(|flag| flag.parse().unwrap()));
        Ok(list(&flags, pattern.as_ref())?.into_iter().map(|variation| variation.path).collect())
    }

    #[test]
    fn each_combination_gets_a_name_of_its_own() {
        assert_eq!(names(&[], "{}.png").unwrap(), [Path::new("{}.png")]);
        assert_eq!(
            names(&["a=#c00;(0, 0.5, 1)", r#"b="../x;y""#], "out/{}_##.png").unwrap(),
            ["out/c00_##-.._x_y.png", "out/0_0.5_1_##-.._x_y.png"].map(PathBuf::from)
        );
        assert!(names(&["a=1;(1)"], "a.png").is_err());
    }
}
