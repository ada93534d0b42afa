//! A model on its own, and the light that it is shown in.

use super::models::Origin;
use super::{Draft, nodes};
use crate::graph::Body;
use crate::lamps::Lamp;
use crate::skies::Recipe;
use crate::{Loading, Placement, Problem, World, files, images, scene_file};
use rayon::prelude::*;
use std::path::Path;
use tandem_kernels::NONE;
use tandem_kernels::light::{Source, Sun};
use tandem_kernels::material::{Bsdf, Diffuse, Input, Material, Principled};
use tandem_kernels::math::{largest, splat, times, vec3};

/// The daylight suits this albedo. A darker model gets more of it, up to a point.
const USUAL_ALBEDO: f32 = 0.6;
const MOST_GAIN: f32 = 5.0;

/// A world with that one mesh, and no node.
pub fn unlit_model(path: &Path, loading: Loading, warnings: &mut Vec<Problem>) -> Result<World, Problem> {
    if files::extension(path) != "obj" {
        return Err(Problem::in_file(path, "not an .obj file"));
    }
    let mut draft = Draft::new(scene_file::Render::default(), loading, warnings);
    draft.models.index_of(Origin::File(path.into(), 0), true);
    draft.read_files()
}

pub fn model(path: &Path, loading: Loading, warnings: &mut Vec<Problem>) -> Result<World, Problem> {
    let mut world = unlit_model(path, loading, warnings)?;
    world.graph.add(None, Placement::IDENTITY, true, Some(Body::of_mesh(0, NONE)));
    world.make_sky(Recipe::Gradient([vec3(0.45, 0.62, 1.0), vec3(0.6, 0.64, 0.72), vec3(0.13, 0.135, 0.15)]));
    nodes::check_placement(&world).map_err(|(_, why)| Problem::in_file(path, why))?;
    if world.has_emitters() {
        // Its own lights set the mood; the sky only shows what they do not reach.
        world.sky.color = splat(0.05);
    } else {
        let gain = (USUAL_ALBEDO / mean_albedo(&world)).clamp(1.0, MOST_GAIN);
        let sun =
            Sun { direction: vec3(0.35, -1.0, -0.17).normalize(), irradiance: gain * vec3(2.4, 2.25, 2.0), cap: 0.0 };
        world.lamps.insert(Lamp { node: None, sources: vec![Source::Sun(sun)] });
        world.sky.color = splat(0.6 * gain);
    }
    Ok(world)
}

/// Of each face's strongest channel, by area.
fn mean_albedo(world: &World) -> f32 {
    let albedo = |material: &Material| {
        let (Bsdf::Diffuse(Diffuse { color }) | Bsdf::Principled(Principled { color, .. })) = material.bsdf else {
            return USUAL_ALBEDO;
        };
        let Some(texture) = world.textures.get(material.map(Input::Color).texture) else { return largest(color) };
        images::rough_mean(texture, |texel| splat(largest(times(texel, color)))).x
    };
    let albedos: Vec<_> = Vec::from_iter(world.materials.values()).into_par_iter().map(albedo).collect();
    let (mesh, mut area, mut reflecting) = (&world.meshes[0], 0.0, 0.0);
    for triangle in mesh.data().triangles.iter() {
        let [a, b, c] = mesh.corners(triangle).map(|corner| corner.cast::<f64>());
        let size = (b - a).cross(&(c - a)).norm();
        area += size;
        reflecting += size * f64::from(albedos[triangle.material as usize]);
    }
    if area > 0.0 { (reflecting / area) as f32 } else { USUAL_ALBEDO }
}
