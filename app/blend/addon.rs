//! The program's own copy of the Blender add-on.

use std::path::{Path, PathBuf};
use std::{fs, io};

macro_rules! files {
    ($($name:literal),+ $(,)?) => {
        [$(($name, include_str!(concat!("../../blender/tandem/", $name)))),+]
    };
}

const FILES: &[(&str, &str)] = &files![
    "__init__.py",
    "assets.py",
    "background.py",
    "engine.py",
    "export.py",
    "exr.py",
    "final_render.py",
    "nodes/__init__.py",
    "nodes/bsdfs.py",
    "nodes/colors.py",
    "nodes/expression.py",
    "nodes/functions.py",
    "nodes/geometry.py",
    "nodes/handlers.py",
    "nodes/hashes.py",
    "nodes/images.py",
    "nodes/inputs.py",
    "nodes/linear.py",
    "nodes/maths.py",
    "nodes/media.py",
    "nodes/noise.py",
    "nodes/normals.py",
    "nodes/patterns.py",
    "nodes/spectra.py",
    "nodes/surfaces.py",
    "nodes/tree.py",
    "panels.py",
    "passes.py",
    "process.py",
    "report.py",
    "ron.py",
    "scene/__init__.py",
    "scene/cameras.py",
    "scene/context.py",
    "scene/exporter.py",
    "scene/graphs.py",
    "scene/instances.py",
    "scene/lights.py",
    "scene/materials.py",
    "scene/mesh_cache.py",
    "scene/mesh_data.py",
    "scene/meshes.py",
    "scene/object_values.py",
    "scene/placement.py",
    "scene/principled.py",
    "scene/shapes.py",
    "scene/unsupported.py",
    "scene/volumes.py",
    "scene/worlds.py",
    "settings.py",
    "sky_texture.py",
    "unkeyed_edits.py",
    "viewport.py",
];

/// Returns the path of the script that a Blender in the background is to run.
pub fn write_to(folder: &Path) -> io::Result<PathBuf> {
    let package = folder.join("tandem");
    for (name, text) in FILES {
        let path = package.join(name);
        fs::create_dir_all(path.with_file_name(""))?;
        fs::write(path, text)?;
    }
    Ok(package.join("background.py"))
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::collections::BTreeSet;

    #[test]
    fn every_module_is_included() {
        let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("blender/tandem");
        let mut folders = vec![root.clone()];
        let mut modules = BTreeSet::new();
        while let Some(folder) = folders.pop() {
            for path in fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()) {
                if path.is_dir() {
                    folders.push(path);
                } else if path.extension().is_some_and(|extension| extension == "py") {
                    modules.insert(path);
                }
            }
        }
        assert_eq!(modules, FILES.iter().map(|(name, _)| root.join(name)).collect());
    }
}
