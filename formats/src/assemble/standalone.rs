//! Opens a model without a scene file, and gives it default lighting.

use super::WorldBuilder;
use super::hierarchy::ModelRequest;
use super::meshes::{MeshSource, Subdivision};
use crate::asset::{self, Asset};
use crate::document::{format_numbers, format_string, format_view};
use crate::{Diagnostic, LoadOptions, files};
use nalgebra::{Vector2, Vector3};
use rayon::prelude::*;
use std::collections::HashMap;
use std::path::Path;
use tandem_world::description::{Input, LightDesc, MaterialDesc, MaterialKind, SkyDesc};
use tandem_world::graph::{OWN_MATERIALS, Renderable};
use tandem_world::math::{Rgb, Vec3, area_vector, splat, vec3};
use tandem_world::memory::MemoryBudget;
use tandem_world::texture::approximate_mean;
use tandem_world::{Affine, SceneLight, World};

/// The albedo that the default daylight is exposed for. Darker models get more light, up to `MAX_GAIN` times.
const REFERENCE_ALBEDO: f32 = 0.6;
const MAX_GAIN: f32 = 5.0;
const SKY: [Rgb; 3] = [vec3(0.45, 0.62, 1.0), vec3(0.6, 0.64, 0.72), vec3(0.13, 0.135, 0.15)];
const SUN_DIRECTION: Vec3 = vec3(0.35, -1.0, -0.17);
/// Sky radiance for a model that has its own lights. It matches Blender's default world.
const DIM_SKY_RADIANCE: f32 = 0.05;
/// A model gets daylight unless its own lights give white paint this radiance, on half of what the camera sees.
const MIN_ILLUMINATION: f32 = 0.05;
/// Above this they would burn the picture out, and the exposure is lowered to bring it to 1.
const MAX_ILLUMINATION: f32 = 4.0;

struct Lighting {
    /// Zenith, horizon and ground colours.
    sky: [Rgb; 3],
    sun: Option<Rgb>,
    /// In stops.
    exposure: Option<f32>,
}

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
    let Lighting { sky, sun, exposure } = Lighting::for_model(&mut world);
    world.set_sky(SkyDesc::gradient(sky));
    world.settings.exposure = exposure;
    if let Some(irradiance) = sun {
        world
            .scene_lights
            .insert(SceneLight { node: None, desc: LightDesc::sun(SUN_DIRECTION.normalize(), irradiance) });
    }
    // Fix the automatic framing now, so that it does not depend on which frame is rendered first.
    world.view([1, 1]);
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

    let Lighting { sky, sun, exposure } = Lighting::for_model(&mut world);
    let [width, height] = world.settings.size();
    let format_triple = |value: Rgb| format_numbers(value.cast().as_slice());
    let camera = match world.camera {
        Some(_) => "camera: (), // Without a position, it is the model's first.".into(),
        None => format!("camera: {},", format_view(&world.view(options.size.unwrap_or([width, height])))),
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

impl Lighting {
    fn for_model(world: &mut World) -> Self {
        let has_lights = !world.scene_lights.is_empty();
        let illumination = if has_lights || world.has_emitters() {
            world.median_illumination(world.view(world.settings.size())).unwrap_or(1.0)
        } else {
            0.0
        };
        if illumination >= MIN_ILLUMINATION {
            // A dim sky fills in what the model's own light does not reach.
            let sky = if has_lights { [splat(DIM_SKY_RADIANCE); 3] } else { SKY.map(|color| DIM_SKY_RADIANCE * color) };
            let exposure = (illumination > MAX_ILLUMINATION).then(|| -illumination.log2().round().min(60.0));
            Self { sky, sun: None, exposure }
        } else {
            let gain = (REFERENCE_ALBEDO / mean_albedo(world)).clamp(1.0, MAX_GAIN);
            Self { sky: SKY.map(|color| 0.6 * gain * color), sun: Some(gain * vec3(2.4, 2.25, 2.0)), exposure: None }
        }
    }
}

/// The area-weighted mean albedo of all visible meshes, using each colour's max component.
fn mean_albedo(world: &World) -> f32 {
    let albedo = |material: &MaterialDesc| {
        let color = material.color(Input::Color);
        match material.texture(Input::Color) {
            _ if !matches!(material.kind, MaterialKind::Diffuse | MaterialKind::Principled) => REFERENCE_ALBEDO,
            Some(binding) => {
                approximate_mean(&world.textures[binding.texture], |texel| splat(texel.component_mul(&color).max())).x
            }
            None => color.max(),
        }
    };
    // Weighted by area and summed, these give `(area, area * albedo)`.
    let material_means = |material: &MaterialDesc| Vector2::new(1.0, f64::from(albedo(material)));
    let means: Vec<_> = Vec::from_iter(world.materials.values()).into_par_iter().map(material_means).collect();
    let mut by_mesh = HashMap::new();
    let mut total = Vector2::zeros();
    for (renderable, to_world) in world.shown_renderables() {
        let Some(index) = renderable.mesh() else { continue };
        let mesh = &world.meshes[index];
        let area_weighted = |triangle| {
            area_vector(mesh.corners(triangle).map(|it| it.cast())).norm() * means[triangle.material as usize]
        };
        // Fixed chunks keep the order of the additions, and so the picture, the same in every run.
        let chunk_sums = mesh.data().triangles.par_chunks(1 << 12).map(|chunk| chunk.iter().map(area_weighted).sum());
        let mesh_sums: &Vector2<f64> =
            by_mesh.entry(index).or_insert_with(|| chunk_sums.collect::<Vec<Vector2<f64>>>().iter().sum());
        total += mesh_sums * to_world.linear.determinant().abs().powf(2.0 / 3.0);
    }
    if total.x > 0.0 { (total.y / total.x) as f32 } else { REFERENCE_ALBEDO }
}
