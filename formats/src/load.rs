//! Opens a file of any kind that holds a scene, a mesh or a texture.

use crate::images::{self, Role};
use crate::{Diagnostic, LoadOptions, assemble, asset, files, text_file};
use std::path::{Path, PathBuf};
use tandem_world::{Handle, World};

/// Name of the scene file in a bake's output folder.
pub const BAKED_SCENE: &str = "baked.ron";

/// Resolves a bake's output folder to the scene file in it. Any other path is returned unchanged.
pub fn resolve_scene_path(path: PathBuf) -> PathBuf {
    let baked = path.join(BAKED_SCENE);
    if baked.is_file() { baked } else { path }
}

pub fn model_extensions() -> impl Iterator<Item = &'static str> {
    asset::MESH_EXTENSIONS.into_iter().chain(asset::MODEL_EXTENSIONS)
}

/// Loads a `.ron` scene, or a model file with default lighting. Recoverable errors go into `warnings`.
pub fn load(path: &Path, options: &LoadOptions, warnings: &mut Vec<Diagnostic>) -> Result<World, Diagnostic> {
    match files::extension(path).as_str() {
        "ron" => {
            options.cache.memory.reset(options.memory_limit, options.memory_in_use);
            parse(path, &text_file::read(path, &options.cache.memory)?, options, warnings)
        }
        kind if model_extensions().any(|it| it == kind) => {
            options.run(path, warnings, |warnings| assemble::model(path, options, warnings))
        }
        _ if path.is_dir() => {
            Err(Diagnostic::in_file(path, format!("is a folder, and has no {BAKED_SCENE} from a bake")))
        }
        _ if !path.exists() => Err(Diagnostic::in_file(path, "no such file")),
        "blend" => Err(Diagnostic::in_file(path, "a Blender file must be exported first: run `tandem import` on it")),
        _ => Err(Diagnostic::in_file(
            path,
            "not a kind of file that tandem opens: expected a .ron scene, or an .obj, .gltf, .glb, .fbx, .ply or .stl model",
        )),
    }
}

/// Parses `text` as a scene. `path` is used to resolve relative file names and in diagnostics.
pub fn parse(
    path: &Path,
    text: &str,
    options: &LoadOptions,
    warnings: &mut Vec<Diagnostic>,
) -> Result<World, Diagnostic> {
    // The parser recurses once per level of nodes and the caller's stack may be small, so use a thread with a large
    // one.
    let parser = std::thread::Builder::new().stack_size(64 << 20);
    std::thread::scope(|scope| {
        match parser.spawn_scoped(scope, || {
            options.run(path, warnings, |warnings| assemble::scene(path, text, options, warnings))
        }) {
            Ok(thread) => thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)),
            Err(error) => Err(Diagnostic::in_file(path, format!("cannot start a thread to read it: {error}"))),
        }
    })
}

/// Adds a model to `world` as one mesh, posed at time 0, with its materials and textures.
pub fn load_mesh(world: &mut World, path: &Path, warnings: &mut Vec<Diagnostic>) -> Result<Handle, Diagnostic> {
    let options = LoadOptions {
        normal_maps: Some(world.settings.normal_maps()),
        texture_memory: Some(world.settings.texture_memory()),
        memory_in_use: world.memory_budget().used(),
        ..LoadOptions::default()
    };
    let model = options.run(path, warnings, |warnings| assemble::unlit_model(path, &options, warnings))?;
    world.add_flattened(&model).map_err(|why| Diagnostic::in_file(path, why))
}

pub fn load_texture(world: &mut World, path: &Path, role: Role) -> Result<Handle, Diagnostic> {
    let memory = world.memory_budget();
    let (_, cost) = images::estimate(path, role);
    memory.reserve(cost, "this image").map_err(|why| Diagnostic::in_file(path, why))?;
    let texture = images::load(path, role, &memory)?;
    world.add_input_file(path);
    Ok(world.add_texture(texture))
}

pub fn load_ies(world: &mut World, path: &Path) -> Result<Handle, Diagnostic> {
    let texture = crate::ies::load(path, &world.memory_budget())?;
    world.add_input_file(path);
    Ok(world.add_texture(texture))
}
