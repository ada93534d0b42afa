//! Opens a model without a scene file, and gives it default lighting.

use super::hierarchy::ModelRequest;
use super::meshes::MeshSource;
use super::{WorldBuilder, nodes};
use crate::document::{format_numbers, format_string};
use crate::graph::Renderable;
use crate::memory::MemoryBudget;
use crate::punctual::PunctualLight;
use crate::skies::ProceduralSky;
use crate::{Affine, Diagnostic, LoadOptions, World, asset, files, images};
use nalgebra::Vector3;
use rayon::prelude::*;
use std::collections::HashMap;
use std::path::Path;
use tandem_kernels::instance::Shape;
use tandem_kernels::light::{LightKind, SunLight};
use tandem_kernels::material::{Bsdf, Diffuse, Input, Material, Principled};
use tandem_kernels::math::{Rgb, Vec3, max_component, mul, splat, vec3};
use tandem_kernels::{NONE, texture::TextureMap};

/// The albedo that the default daylight is exposed for. Darker models get more light, up to `MAX_GAIN` times.
const REFERENCE_ALBEDO: f32 = 0.6;
const MAX_GAIN: f32 = 5.0;
const SKY: [Rgb; 3] = [vec3(0.45, 0.62, 1.0), vec3(0.6, 0.64, 0.72), vec3(0.13, 0.135, 0.15)];
const SUN_DIRECTION: Vec3 = vec3(0.35, -1.0, -0.17);
/// Sky radiance for a model that has its own lights. It matches Blender's default world.
const DIM_SKY_RADIANCE: f32 = 0.05;
/// A glTF or FBX model with a lower area-weighted mean emission has only emissive details, and still needs daylight.
const MIN_MEAN_EMISSION: f32 = 0.05;

struct Lighting {
    /// Zenith, horizon and ground colours.
    sky: [Rgb; 3],
    sun: Option<Rgb>,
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
pub fn unlit_model(path: &Path, loading: &LoadOptions, warnings: &mut Vec<Diagnostic>) -> Result<World, Diagnostic> {
    let mut builder = WorldBuilder::new(&Default::default(), loading, warnings);
    if is_hierarchy(path) {
        let (path, location, overrides) = (path.into(), Diagnostic::in_file(path, ""), Default::default());
        builder.model_requests.push(ModelRequest {
            path,
            parent: None,
            material: None,
            clip: None,
            overrides,
            location,
        });
    } else if asset::MESH_EXTENSIONS.contains(&files::extension(path).as_str()) {
        let body = Renderable::of_mesh(
            builder.mesh_requests.index_of(MeshSource::File(path.into(), 0), true, || Diagnostic::in_file(path, "")),
            NONE,
        );
        builder.world.graph.add(None, Affine::IDENTITY, true, Some(body));
    } else if !path.exists() {
        return Err(Diagnostic::in_file(path, "no such file"));
    } else {
        return Err(Diagnostic::in_file(path, "not an .obj, .gltf, .glb, .fbx, .ply or .stl file"));
    }
    let mut world = builder.read_files()?;
    if world.renderables().next().is_none() {
        return Err(Diagnostic::in_file(path, "the model has no mesh in its scene"));
    }
    nodes::check_limits(&world, 0, &loading.cache.memory).map_err(|(_, why)| Diagnostic::in_file(path, why))?;
    world.set_time(0.0);
    Ok(world)
}

/// Loads a model and adds default lighting.
pub fn model(path: &Path, loading: &LoadOptions, warnings: &mut Vec<Diagnostic>) -> Result<World, Diagnostic> {
    let mut world = unlit_model(path, loading, warnings)?;
    let Lighting { sky, sun } = Lighting::for_model(&world, path);
    world.set_procedural_sky(ProceduralSky::Gradient(sky));
    if let Some(irradiance) = sun {
        world.punctual_lights.insert(PunctualLight {
            node: None,
            sources: vec![LightKind::Sun(SunLight {
                direction: SUN_DIRECTION.normalize(),
                irradiance,
                one_minus_cos_max: 0.0,
            })],
        });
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
    loading: &LoadOptions,
    warnings: &mut Vec<Diagnostic>,
) -> Result<String, Diagnostic> {
    let mut world = loading.run(path, || unlit_model(path, loading, warnings))?;
    let rotation = Vector3::x() * if options.is_z_up { -90.0 } else { 0.0 };
    let scale = Vector3::repeat(options.scale);
    let roots: Vec<_> =
        world.graph.nodes.iter().filter(|(_, node)| node.parent.is_none()).map(|(index, _)| index).collect();
    let group = world.graph.add(None, Affine::from_parts(Vector3::zeros(), rotation, scale), true, None).index;
    for root in roots {
        world.graph.set_parent(root, Some(group));
    }
    // Use a fresh budget: the model's lights were charged when it was loaded.
    nodes::check_limits(&world, 0, &MemoryBudget::default()).map_err(|(_, why)| Diagnostic::in_file(path, why))?;

    let Lighting { sky, sun } = Lighting::for_model(&world, path);
    let [width, height] = world.settings.size();
    let format_triple = |value: Rgb| format_numbers(value.cast().as_slice());
    let camera = match world.camera {
        Some(_) => "camera: (), // Without a position, it is the model's first.".into(),
        None => format!("camera: {},", world.view(options.size.unwrap_or([width, height])).to_ron()),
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
    let sun = sun.map(|it| {
        format!("\n        Sun(direction: {}, irradiance: {}),\n    ", format_triple(SUN_DIRECTION), format_triple(it))
    });
    Ok(format!(
        "Scene(
    version: 1,
    {camera}
    render: (size: ({width}, {height})),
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
    fn for_model(world: &World, path: &Path) -> Self {
        let [albedo, emission] = mean_albedo_and_emission(world);
        if world.punctual_lights.len() > 0 {
            Self { sky: [splat(DIM_SKY_RADIANCE); 3], sun: None }
        } else if world.has_emitters() && (emission >= MIN_MEAN_EMISSION || !is_hierarchy(path)) {
            // The emitters light the model. A dim sky fills in what they do not reach.
            Self { sky: SKY.map(|color| DIM_SKY_RADIANCE * color), sun: None }
        } else {
            let gain = (REFERENCE_ALBEDO / albedo).clamp(1.0, MAX_GAIN);
            Self { sky: SKY.map(|color| 0.6 * gain * color), sun: Some(gain * vec3(2.4, 2.25, 2.0)) }
        }
    }
}

/// The area-weighted means of albedo and emission over all visible meshes, using each colour's max component.
fn mean_albedo_and_emission(world: &World) -> [f32; 2] {
    let mean = |color: Rgb, map: TextureMap| match world.textures.get(map.texture) {
        Some(texture) => images::approximate_mean(texture, |texel| splat(max_component(mul(texel, color)))).x,
        None => max_component(color),
    };
    let material_means = |material: &Material| {
        let albedo = match material.bsdf {
            Bsdf::Diffuse(Diffuse { color }) | Bsdf::Principled(Principled { color, .. }) => {
                mean(color, material.map(Input::Color))
            }
            _ => REFERENCE_ALBEDO,
        };
        // Weighted by area and summed, this gives `(area, area * albedo, area * emission)`.
        vec3(1.0, albedo, mean(material.emission, material.map(Input::Emission))).cast::<f64>()
    };
    let means: Vec<_> = Vec::from_iter(world.materials.values()).into_par_iter().map(material_means).collect();
    let mut by_mesh = HashMap::new();
    let mut total = Vector3::zeros();
    for (body, to_world) in world.shown_renderables() {
        let Shape::Mesh(index) = body.shape else { continue };
        let mesh = &world.meshes[index];
        let area_weighted = |triangle| {
            crate::obj::area_vector(mesh.corners(triangle).map(|it| it.cast())).norm()
                * means[triangle.material as usize]
        };
        let mesh_sums: &Vector3<f64> =
            by_mesh.entry(index).or_insert_with(|| mesh.data().triangles.iter().map(area_weighted).sum());
        total += mesh_sums * to_world.linear.determinant().abs().powf(2.0 / 3.0);
    }
    if total.x > 0.0 { [total.y, total.z].map(|sum| (sum / total.x) as f32) } else { [REFERENCE_ALBEDO, 0.0] }
}
