//! A model on its own, and the light that it is shown in.

use super::hierarchy::Request;
use super::models::Provenance;
use super::{Assembly, nodes};
use crate::document::{numbers, string};
use crate::graph::Body;
use crate::lamps::Lamp;
use crate::memory::MemoryBudget;
use crate::skies::Recipe;
use crate::{Loading, Placement, Problem, World, asset, files, images, scene_file};
use nalgebra::Vector3;
use rayon::prelude::*;
use std::collections::HashMap;
use std::path::Path;
use tandem_kernels::instance::Shape;
use tandem_kernels::light::{Source, Sun};
use tandem_kernels::material::{Bsdf, Diffuse, Input, Material, Principled};
use tandem_kernels::math::{Rgb, Vec3, largest, splat, times, vec3};
use tandem_kernels::{NONE, texture::Map};

/// The daylight suits this albedo. A darker model gets more of it, up to a point.
const USUAL_ALBEDO: f32 = 0.6;
const MOST_GAIN: f32 = 5.0;
const SKY: [Rgb; 3] = [vec3(0.45, 0.62, 1.0), vec3(0.6, 0.64, 0.72), vec3(0.13, 0.135, 0.15)];
const SUN_DIRECTION: Vec3 = vec3(0.35, -1.0, -0.17);
/// The sky of a model that has lights of its own. It is also what Blender starts with.
const DIM: f32 = 0.05;
/// A glTF or FBX model that glows less than this, over all its area, only has a few bright details.
const LEAST_GLOW: f32 = 0.05;

struct Lighting {
    /// From the zenith to the ground.
    sky: [Rgb; 3],
    sun: Option<Rgb>,
}

/// How a model is brought into a scene's space.
#[derive(Clone, Copy)]
pub struct Placing {
    pub scale: f64,
    pub is_z_up: bool,
    /// Of the picture that it is framed for.
    pub size: Option<[u32; 2]>,
}

impl Default for Placing {
    fn default() -> Self {
        Self { scale: 1.0, is_z_up: false, size: None }
    }
}

fn is_hierarchy(path: &Path) -> bool {
    asset::MODELS.contains(&files::extension(path).as_str())
}

/// A world with only that model's nodes, and its own lights, at time 0.
pub fn unlit_model(path: &Path, loading: &Loading, warnings: &mut Vec<Problem>) -> Result<World, Problem> {
    let mut assembly = Assembly::new(scene_file::Render::default(), loading, warnings);
    if is_hierarchy(path) {
        let (path, mention, changes) = (path.into(), Problem::in_file(path, ""), Default::default());
        assembly.hierarchies.push(Request { path, parent: None, material: None, clip: None, changes, mention });
    } else if asset::MESHES.contains(&files::extension(path).as_str()) {
        let body = Body::of_mesh(
            assembly.models.index_of(Provenance::File(path.into(), 0), true, || Problem::in_file(path, "")),
            NONE,
        );
        assembly.world.graph.add(None, Placement::IDENTITY, true, Some(body));
    } else if !path.exists() {
        return Err(Problem::in_file(path, "no such file"));
    } else {
        return Err(Problem::in_file(path, "not an .obj, .gltf, .glb, .fbx, .ply or .stl file"));
    }
    let mut world = assembly.read_files()?;
    if world.bodies().next().is_none() {
        return Err(Problem::in_file(path, "the model has no mesh in its scene"));
    }
    nodes::check_placement(&world, 0, &loading.store.memory).map_err(|(_, why)| Problem::in_file(path, why))?;
    world.set_time(0.0);
    Ok(world)
}

pub fn model(path: &Path, loading: &Loading, warnings: &mut Vec<Problem>) -> Result<World, Problem> {
    let mut world = unlit_model(path, loading, warnings)?;
    let Lighting { sky, sun } = Lighting::for_model(&world, path);
    world.make_sky(Recipe::Gradient(sky));
    if let Some(irradiance) = sun {
        world.lamps.insert(Lamp {
            node: None,
            sources: vec![Source::Sun(Sun { direction: SUN_DIRECTION.normalize(), irradiance, cap: 0.0 })],
        });
    }
    // What is framed must not depend on which frame is drawn first.
    world.view([1, 1]);
    Ok(world)
}

/// The text of a scene that shows the model as it is shown on its own. `name` is its path as seen from that scene.
pub fn starting_scene(
    path: &Path,
    name: &str,
    placing: Placing,
    loading: &Loading,
    warnings: &mut Vec<Problem>,
) -> Result<String, Problem> {
    let mut world = loading.run(path, || unlit_model(path, loading, warnings))?;
    let (turn, scale) = (Vector3::x() * if placing.is_z_up { -90.0 } else { 0.0 }, Vector3::repeat(placing.scale));
    let roots: Vec<_> =
        world.graph.nodes.iter().filter(|(_, node)| node.parent.is_none()).map(|(index, _)| index).collect();
    let top = world.graph.add(None, Placement::from_parts(Vector3::zeros(), turn, scale), true, None).index;
    roots.into_iter().for_each(|root| _ = world.graph.set_parent(root, Some(top)));
    // Its lights have been counted already.
    nodes::check_placement(&world, 0, &MemoryBudget::default()).map_err(|(_, why)| Problem::in_file(path, why))?;

    let (Lighting { sky, sun }, [width, height]) = (Lighting::for_model(&world, path), world.settings.size);
    let triple = |value: Rgb| numbers(value.cast().as_slice());
    let camera = match world.view {
        Some(_) => "camera: (), // Without a position, it is the model's first.".into(),
        None => format!("camera: {},", world.view(placing.size.unwrap_or([width, height])).to_ron()),
    };
    let mut node = format!("shape: {}(file: {})", if is_hierarchy(path) { "Model" } else { "Mesh" }, string(name));
    node.extend(placing.is_z_up.then(|| format!(", rotation: {}", numbers(turn.as_slice()))));
    node.extend((placing.scale != 1.0).then(|| format!(", scale: {}", numbers(scale.as_slice()))));
    let [zenith, horizon, ground] = sky.map(triple);
    let sun =
        sun.map(|it| format!("\n        Sun(direction: {}, irradiance: {}),\n    ", triple(SUN_DIRECTION), triple(it)));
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
        let [albedo, glow] = mean_albedo_and_glow(world);
        if world.lamps.len() > 0 {
            Self { sky: [splat(DIM); 3], sun: None }
        } else if world.has_emitters() && (glow >= LEAST_GLOW || !is_hierarchy(path)) {
            // Its own light sets the mood; the sky only shows what that does not reach.
            Self { sky: SKY.map(|color| DIM * color), sun: None }
        } else {
            let gain = (USUAL_ALBEDO / albedo).clamp(1.0, MOST_GAIN);
            Self { sky: SKY.map(|color| 0.6 * gain * color), sun: Some(gain * vec3(2.4, 2.25, 2.0)) }
        }
    }
}

/// Of each face's strongest channel, by area.
fn mean_albedo_and_glow(world: &World) -> [f32; 2] {
    let mean = |color: Rgb, map: Map| match world.textures.get(map.texture) {
        Some(texture) => images::rough_mean(texture, |texel| splat(largest(times(texel, color)))).x,
        None => largest(color),
    };
    let measure = |material: &Material| {
        let albedo = match material.bsdf {
            Bsdf::Diffuse(Diffuse { color }) | Bsdf::Principled(Principled { color, .. }) => {
                mean(color, material.map(Input::Color))
            }
            _ => USUAL_ALBEDO,
        };
        vec3(1.0, albedo, mean(material.emission, material.map(Input::Emission))).cast::<f64>()
    };
    let measures: Vec<_> = Vec::from_iter(world.materials.values()).into_par_iter().map(measure).collect();
    let (mut by_mesh, mut total) = (HashMap::new(), Vector3::zeros());
    for (body, map) in world.shown_bodies() {
        let Shape::Mesh(index) = body.shape else { continue };
        let mesh = &world.meshes[index];
        let weigh = |triangle| {
            crate::obj::area_vector(mesh.corners(triangle).map(|it| it.cast())).norm()
                * measures[triangle.material as usize]
        };
        let own: &Vector3<f64> = by_mesh.entry(index).or_insert_with(|| mesh.data().triangles.iter().map(weigh).sum());
        total += own * map.linear.determinant().abs().powf(2.0 / 3.0);
    }
    if total.x > 0.0 { [total.y, total.z].map(|sum| (sum / total.x) as f32) } else { [USUAL_ALBEDO, 0.0] }
}
