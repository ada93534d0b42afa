//! Estimates how well a world's own lights and emitters light what its camera sees, from a few thousand rays.

use super::World;
use crate::math::{Vec3, quantile, splat};
use crate::view::View;
use rayon::prelude::*;
use std::f32::consts::FRAC_1_PI;
use tandem_bvh::wide::Portable;
use tandem_bvh::{Hit, Ray};
use tandem_kernels::frame::Frame;
use tandem_kernels::instance::PrimitiveId;
use tandem_kernels::light::tree::{BsdfProxy, LightSampleContext};
use tandem_kernels::light_sampling::sample_picked_light;
use tandem_kernels::material::{Bsdf, Input, Material};
use tandem_kernels::material_inputs::MaterialInputs;
use tandem_kernels::math::Mat3;
use tandem_kernels::sampler::{Sampler, to_unit_float};
use tandem_kernels::surface::{SurfaceInteraction, material_at};
use tandem_kernels::{ray_cast, warp};
use tandem_tiles::HostScene;

const IMAGE_SIZE: [u32; 2] = [48, 27];
const SAMPLES: u32 = 8;
const BOUNCES: u32 = 3;
/// Every surface that light bounces off is taken to be diffuse, with this albedo.
const ALBEDO: f32 = 0.6;
/// Max surfaces of glass that a ray passes.
const MAX_CROSSINGS: usize = 8;
/// A shadow ray stops this fraction of the way to its light, so that it does not hit it.
const SHADOW_RAY_REACH: f32 = 0.999;

/// Statistics of the radiance that the surfaces in a view would have if they were white and diffuse.
pub struct Illumination {
    /// It counts only the diffuse part of each surface.
    pub diffuse_median: f32,
    pub upper_quartile: f32,
}

impl World {
    /// The sky must be black. Surfaces that only emit need no light, and are left out; if there are no others, it is `None`.
    pub fn illumination(&mut self, view: View) -> Option<Illumination> {
        let frame = Frame::new(self.rebase_for_view(view), IMAGE_SIZE, BOUNCES, 0);
        // Quick BVHs will do for so few rays. The slow builds are left for a render, if there is one.
        let deferred = self.defer_sbvh_builds();
        let host = HostScene::new(&self.commit());
        // A loader may go on to add lights without the editing methods.
        self.commit_state.invalidate_lights();
        if let Some(still_to_build) = deferred {
            self.apply_upgrade(still_to_build);
        }
        let [width, height] = IMAGE_SIZE;
        let illumination = |pixel: u32| {
            let ray = ray_cast::centre_ray(&frame, [pixel % width, pixel / width]);
            let hit = ray_cast::first_hit(host.scene(), &host.scene_bvh(Portable), ray)?;
            if matches!(material(&host, &hit).bsdf, Bsdf::Black) {
                return None;
            }
            let surface = ray_cast::surface_at(host.scene(), &ray, &hit);
            let sample = |index| illumination_sample(&host, surface, hit, Sampler::new(0, pixel, index));
            let whole = (0..SAMPLES).map(sample).sum::<f32>() / SAMPLES as f32;
            Some((diffuse_fraction(&host, &hit, &ray) * whole, whole))
        };
        let (diffuse, whole) = (0..width * height).into_par_iter().filter_map(illumination).unzip();
        Some(Illumination { diffuse_median: quantile(diffuse, 0.5)?, upper_quartile: quantile(whole, 0.75)? })
    }
}

fn material<'a>(host: &'a HostScene, hit: &Hit) -> &'a Material {
    &host.snapshot.materials[material_at(host.scene(), hit) as usize]
}

/// How much of a surface lamps can show. Metal and glass only have their highlights, and need a sky to reflect.
fn diffuse_fraction(host: &HostScene, hit: &Hit, ray: &Ray) -> f32 {
    let material = material(host, hit);
    let principled = match material.bsdf {
        Bsdf::Diffuse(_) => return 1.0,
        Bsdf::Principled(principled) => principled,
        Bsdf::Layered(layered) => layered.base,
        _ => return 0.0,
    };
    let map = |input| MaterialInputs::evaluate_one(input, host.scene(), hit, ray.origin.into(), ray.direction.into());
    let metallic = principled.metallic * map(Input::Metallic).metallic;
    let transmission = material.transmission * map(Input::Transmission).transmission;
    (1.0 - metallic.min(1.0)) * (1.0 - transmission.min(1.0))
}

/// One path's estimate of `irradiance / pi` at a surface.
fn illumination_sample(host: &HostScene, mut surface: SurfaceInteraction, mut hit: Hit, sampler: Sampler) -> f32 {
    let mut sum = 0.0;
    for bounce in 0..BOUNCES {
        let [light_u, light_v, u, v] = sampler.get_2d_pair(bounce);
        let direct = direct_irradiance(host, &surface, &hit, [light_u, light_v]).unwrap_or(0.0);
        sum += ALBEDO.powi(bounce as i32) * direct * FRAC_1_PI;

        let local = warp::cosine_hemisphere([u, v].map(to_unit_float));
        let direction = Mat3::basis_around(surface.normal).apply_transposed(local);
        let Some(next) = first_opaque(host, surface.spawn_origin(false), direction, f32::MAX, &hit) else { break };
        (surface, hit) = next;
    }
    sum
}

/// The irradiance from one sample of one light, by its max component.
fn direct_irradiance(host: &HostScene, surface: &SurfaceInteraction, hit: &Hit, random: [u32; 2]) -> Option<f32> {
    let position = surface.spawn_origin(false);
    let context = LightSampleContext { position, bsdf_proxy: BsdfProxy::diffuse(surface.normal) };
    let pick = host.scene().lights.pick(&context, random)?;
    let light = sample_picked_light(host.scene(), &pick, position)?;
    let irradiance = (light.value * light.direction.dot(&surface.normal)).sup(&splat(0.0)).max();
    let distance = if light.is_distant() { f32::MAX } else { SHADOW_RAY_REACH * (light.end - position).norm() };
    let is_lit = irradiance.is_normal() && first_opaque(host, position, light.direction, distance, hit).is_none();
    is_lit.then_some(irradiance)
}

/// The first surface that is not glass, along a ray that leaves `from`. Glass does not bend it.
fn first_opaque(
    host: &HostScene,
    mut origin: Vec3,
    direction: Vec3,
    mut t_max: f32,
    from: &Hit,
) -> Option<(SurfaceInteraction, Hit)> {
    let mut from = PrimitiveId::of(from);
    for _ in 0..MAX_CROSSINGS {
        let ray = Ray { origin: origin.into(), direction: direction.into(), t_max };
        let hit = ray_cast::first_hit_from(host.scene(), &host.scene_bvh(Portable), ray, from)?;
        let surface = ray_cast::surface_at(host.scene(), &ray, &hit);
        let material = material(host, &hit);
        if !material.has_medium() && !material.has_flag(Material::THIN_GLASS | Material::THIN_WALLED) {
            return Some((surface, hit));
        }
        origin = surface.spawn_origin(true);
        t_max -= hit.t;
        from = PrimitiveId::of(&hit);
    }
    None
}
