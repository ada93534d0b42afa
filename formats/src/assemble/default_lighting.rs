//! Chooses the sky, the sun and the exposure for a model that is opened on its own.

use nalgebra::Vector2;
use rayon::prelude::*;
use std::collections::HashMap;
use tandem_world::description::{Input, MaterialDesc, MaterialKind};
use tandem_world::math::{Rgb, Vec3, area_vector, splat, vec3};
use tandem_world::texture::approximate_mean;
use tandem_world::{Illumination, World};

/// The albedo that the default daylight is exposed for. Darker models get more light, up to `MAX_GAIN` times.
const REFERENCE_ALBEDO: f32 = 0.6;
const MAX_GAIN: f32 = 5.0;
const SKY: [Rgb; 3] = [vec3(0.45, 0.62, 1.0), vec3(0.6, 0.64, 0.72), vec3(0.13, 0.135, 0.15)];
pub const SUN_DIRECTION: Vec3 = vec3(0.35, -1.0, -0.17);
/// Sky radiance for a model that has its own lights. It matches Blender's default world.
const DIM_SKY_RADIANCE: f32 = 0.05;
/// A model gets daylight unless its own lights give white paint this radiance, on half of what the camera sees.
const MIN_ILLUMINATION: f32 = 0.05;
/// Above this, on a quarter of it, they would burn the picture out, and the exposure is lowered to bring it to 1.
const MAX_ILLUMINATION: f32 = 8.0;
/// Keeps the sky within a scene's limits.
const MAX_UNIT: f32 = 1e9;

pub struct Lighting {
    /// Zenith, horizon and ground colours.
    pub sky: [Rgb; 3],
    pub sun: Option<Rgb>,
    /// In stops.
    pub exposure: Option<f32>,
}

impl Lighting {
    pub fn for_model(world: &mut World) -> Self {
        let has_lights = !world.scene_lights.is_empty();
        let own = if has_lights || world.has_emitters() {
            // A view that has only emitters needs no more light.
            let sufficient = Illumination { diffuse_median: 1.0, upper_quartile: 1.0 };
            world.illumination(world.view(world.settings.size())).unwrap_or(sufficient)
        } else {
            Illumination { diffuse_median: 0.0, upper_quartile: 0.0 }
        };
        let exposure = (own.upper_quartile > MAX_ILLUMINATION).then(|| -own.upper_quartile.log2().round().min(60.0));
        // The light that is added must keep up with a lowered exposure.
        let unit = exposure.map_or(1.0, |stops| (-stops).exp2()).min(MAX_UNIT);
        let gain = (REFERENCE_ALBEDO / mean_albedo(world)).clamp(1.0, MAX_GAIN);
        if own.diffuse_median >= MIN_ILLUMINATION * gain * unit {
            // A dim sky fills in what the model's own light does not reach.
            let sky = if has_lights { [splat(1.0); 3] } else { SKY };
            Self { sky: sky.map(|color| DIM_SKY_RADIANCE * unit * color), sun: None, exposure }
        } else {
            // A lamp that is strong enough to lower the exposure takes the sun's place.
            let sun = exposure.is_none().then(|| gain * vec3(2.4, 2.25, 2.0));
            Self { sky: SKY.map(|color| 0.6 * gain * unit * color), sun, exposure }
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
