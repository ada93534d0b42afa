//! Opens a model without a scene file, and gives it default lighting.

use super::WorldBuilder;
use super::default_camera::choose_camera;
use super::default_lighting::{Lighting, SUN_DIRECTION};
use super::hierarchy::ModelRequest;
use super::meshes::{MeshSource, Subdivision};
use crate::asset::{self, Asset};
use crate::document::{format_numbers, format_string, format_view};
use crate::{Diagnostic, LoadOptions, files};
use nalgebra::Vector3;
use std::path::Path;
use tandem_world::description::{LightDesc, SkyDesc};
use tandem_world::graph::{OWN_MATERIALS, Renderable};
use tandem_world::math::Rgb;
use tandem_world::memory::MemoryBudget;
use tandem_world::{Affine, SceneLight, World};

/// How to convert a model to a scene's units and axes.
#[derive(Clone, Copy)]
pub struct ImportOptions {
    pub scale: f64,
    pub is_z_up: bool,
    /// The image size to frame the camera for.
    pub size: Option<[u32; 2]>,
}

impl Default for ImportOptions {
    fn default() -> Self {
        Self { scale: 1.0, is_z_up: false, size: None }
    }
}

fn is_hierarchy(path: &Path) -> bool {
    asset::MODEL_EXTENSIONS.contains(&files::extension(path).as_str())
}

/// Loads a model at time 0, with its own lights but no default lighting.
pub fn unlit_model(
    path: &Path,
    load_options: &LoadOptions,
    warnings: &mut Vec<Diagnostic>,
) -> Result<World, Diagnostic> {
    let mut builder = WorldBuilder::new(&Default::default(), load_options, warnings);
    if is_hierarchy(path) {
        builder.model_requests.push(ModelRequest::new(path.into(), Diagnostic::in_file(path, "")));
    } else if asset::MESH_EXTENSIONS.contains(&files::extension(path).as_str()) {
        let renderable = Renderable::of_mesh(
            builder
                .mesh_requests
                .index_of(MeshSource::File(path.into(), Subdivision::NONE), true, || Diagnostic::in_file(path, "")),
            OWN_MATERIALS,
        );
        builder.world.insert_node(None, Affine::IDENTITY, Some(renderable));
    } else if !path.exists() {
        return Err(Diagnostic::in_file(path, "no such file"));
    } else {
        return Err(Diagnostic::in_file(path, "not an .obj, .gltf, .glb, .fbx, .ply or .stl file"));
    }
    finish_model(builder, path)
}

/// Builds the world that an asset in memory describes, with nothing added. Diagnostics name `path`.
pub fn from_asset(
    asset: Asset,
    path: &Path,
    options: &LoadOptions,
    warnings: &mut Vec<Diagnostic>,
) -> Result<World, Diagnostic> {
    options.run(path, warnings, |warnings| {
        let mut builder = WorldBuilder::new(&Default::default(), options, warnings);
        builder.add_asset(asset, &ModelRequest::new(path.into(), Diagnostic::in_file(path, "")))?;
        finish_model(builder, path)
    })
}

fn finish_model(builder: WorldBuilder, path: &Path) -> Result<World, Diagnostic> {
    let memory = &builder.cache.memory;
    let mut world = builder.read_files(path)?;
    if world.renderables().next().is_none() {
        return Err(Diagnostic::in_file(path, "the model has no mesh in its scene"));
    }
    world.check_limits(0, memory).map_err(|(_, why)| Diagnostic::in_file(path, why))?;
    world.generate_tangents();
    world.set_time(0.0);
    world.choose_home();
    Ok(world)
}

/// Loads a model and adds default lighting.
pub fn model(path: &Path, load_options: &LoadOptions, warnings: &mut Vec<Diagnostic>) -> Result<World, Diagnostic> {
    let mut world = unlit_model(path, load_options, warnings)?;
    warnings.extend(choose_camera(&mut world).map(|why| Diagnostic::in_file(path, why)));
    let Lighting { sky, sun, exposure } = Lighting::for_model(&mut world);
    world.set_sky(SkyDesc::gradient(sky));
    world.settings.exposure = exposure;
    if let Some(irradiance) = sun {
        world
            .scene_lights
            .insert(SceneLight { node: None, desc: LightDesc::sun(SUN_DIRECTION.normalize(), irradiance) });
    }
    world.set_time(0.0);
    Ok(world)
}

/// Generates a scene file that looks the same as opening the model directly. `name` is the model's path relative to
/// that file.
pub fn starting_scene(
    path: &Path,
    name: &str,
    options: ImportOptions,
    load_options: &LoadOptions,
    warnings: &mut Vec<Diagnostic>,
) -> Result<String, Diagnostic> {
    let mut world = load_options.run(path, warnings, |warnings| unlit_model(path, load_options, warnings))?;
    let rotation = Vector3::x() * if options.is_z_up { -90.0 } else { 0.0 };
    let scale = Vector3::repeat(options.scale);
    let roots: Vec<_> =
        world.graph.nodes.iter().filter(|(_, node)| node.parent.is_none()).map(|(index, _)| index).collect();
    let group = world.graph.add(None, Affine::from_parts(Vector3::zeros(), rotation, scale), None).index;
    for root in roots {
        world.graph.set_parent(root, Some(group));
    }
    world.choose_home();
    // Use a fresh budget: the model's lights were charged when it was loaded.
    world.check_limits(0, &MemoryBudget::default()).map_err(|(_, why)| Diagnostic::in_file(path, why))?;

    warnings.extend(choose_camera(&mut world).map(|why| Diagnostic::in_file(path, why)));
    let Lighting { sky, sun, exposure } = Lighting::for_model(&mut world);
    let [width, height] = world.settings.size();
    let format_triple = |value: Rgb| format_numbers(value.cast().as_slice());
    let camera = if world.camera.is_some() && world.camera == world.bookmarks.first().map(|&(_, camera)| camera) {
        "camera: (), // Without a position, it is the model's first.".into()
    } else {
        format!("camera: {},", format_view(&world.view(options.size.unwrap_or([width, height]))))
    };
    let mut node =
        format!("shape: {}(file: {})", if is_hierarchy(path) { "Model" } else { "Mesh" }, format_string(name));
    if options.is_z_up {
        node += &format!(", rotation: {}", format_numbers(rotation.as_slice()));
    }
    if options.scale != 1.0 {
        node += &format!(", scale: {}", format_numbers(scale.as_slice()));
    }
    let [zenith, horizon, ground] = sky.map(format_triple);
    let film = exposure.map(|stops| format!("\n    film: (exposure: {stops}),")).unwrap_or_default();
    let sun = sun.map(|it| {
        format!("\n        Sun(direction: {}, irradiance: {}),\n    ", format_triple(SUN_DIRECTION), format_triple(it))
    });
    Ok(format!(
        "Scene(
    version: 1,
    {camera}
    render: (size: ({width}, {height})),{film}
    sky: Gradient(zenith: {zenith}, horizon: {horizon}, ground: {ground}),
    nodes: [
        ({node}),
    ],
    lights: [{}],
)
",
        sun.unwrap_or_default()
    ))
}
