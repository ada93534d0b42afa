//! Samples a point on a picked light, with the emitter's opacity and emission textures applied.

use crate::NONE;
use crate::features::Feature;
use crate::instance::{Instance, PrimitiveId};
use crate::light::{LightKind, LightPick, LightSample};
use crate::material::Input;
use crate::material_inputs::MaterialInputs;
use crate::math::*;
use crate::scene::Scene;
use crate::surface;
use tandem_bvh::{Hit, Ray};

/// Samples the picked light as seen from `from`. The pdf is `P(light) * p(direction | light)`.
#[inline(always)]
pub fn sample_picked_light(scene: &Scene, pick: &LightPick, from: Vec3) -> Option<LightSample> {
    let u = pick.uv();
    let has_local = Feature::LocalLights.is_on();
    let mut sample;
    let mut hit_uv = [0.0; 2];
    match scene.lights.all.get(pick.light).0 {
        LightKind::Triangle(triangle) if has_local => {
            let map = scene.lights.emission_map(&scene.instances.get(triangle.instance), triangle.triangle);
            (sample, hit_uv) = triangle.sample(
                from,
                u,
                map,
                #[inline(always)]
                |hit| surface::opacity(scene, hit) * surface::graph_opacity(scene, hit),
            )?;
        }
        LightKind::Sphere(sphere) if has_local => {
            (sample, hit_uv) = sphere.sample(&scene.instances, from, u)?;
            let instance = scene.instances.get(sphere.instance);
            if Feature::AnalyticCutouts.is_on() && instance.has(Instance::CUTOUTS) {
                let ray = Ray { origin: from.into(), direction: (sample.end - from).into(), t_max: 1.0 };
                let hit = Hit { u: hit_uv[0], v: hit_uv[1], ..Hit::analytic(sphere.instance, 1.0) };
                sample.value *= surface::analytic_opacity(scene, &hit, &instance.local_ray(&ray));
            }
        }
        LightKind::Point(point) if has_local => sample = point.sample(from, u),
        LightKind::Spot(spot) if has_local => sample = spot.sample(&scene.textures, from, u)?,
        LightKind::Area(area) if has_local && Feature::AdvancedLights.is_on() => sample = area.sample(from, u)?,
        LightKind::Sun(sun) => sample = sun.sample(u),
        LightKind::Sky if Feature::EnvironmentMap.is_on() => {
            let [for_column, for_row] = pick.sky_randoms();
            let [point] = scene.lights.sky.sample_points(&scene.textures, &[[for_column], [for_row]], 1);
            sample = scene.lights.sky.sample_at(&scene.textures, point);
        }
        // The scene has no light of this kind.
        _ => return None,
    }
    let PrimitiveId { instance, triangle } = sample.primitive;
    if Feature::AdvancedTextures.is_on()
        && instance != NONE
        && scene.instances.get(instance).has(Instance::EMISSION_MAPS)
    {
        let t = dot(sample.end - from, sample.direction);
        let [u, v] = hit_uv;
        let hit = Hit { t, u, v, triangle, instance, is_front: true };
        let inputs = MaterialInputs::evaluate_one(Input::Emission, scene, &hit, from, sample.direction);
        sample.value = mul(sample.value, inputs.emission);
    }
    Some(pick.apply_probability(sample))
}
