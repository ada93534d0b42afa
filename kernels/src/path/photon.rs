//! Tracing the particles of the [photon map](crate::photon_map). Photons go from the lights to the receivers. Importons go
//! there from the camera, to find where photons are needed.

use super::caustics::MAX_SHADING_NORMAL_GAIN;
use super::{HasRay, Path, PathVertex, PhotonSource};
use crate::NONE;
use crate::frame::Frame;
use crate::guiding::GuidingCell;
use crate::material::{Bsdf, DELTA_PDF, MediumStack};
use crate::math::*;
use crate::photon_map::Photon;
use crate::query::RayFilter;
use crate::sampler::Sampler;
use crate::scene::Scene;
use crate::surface::{self, LocalInteraction, material_at};
use crate::tracking::volume_transmittance;
use tandem_bvh::{Hit, Ray, Traversal};

/// An importon ends at its second receiver, so that caustics which light the view from outside it count too.
const IMPORTON_RECEIVERS: u32 = 2;

/// A particle's arrival at a receiver.
#[derive(Clone, Copy)]
pub struct Deposit {
    pub position: Vec3,
    pub photon: Photon,
    /// The distance along the receiver to the tangent plane of the caster that the photon left. A wider disc would leak
    /// light under that caster.
    pub clearance: f32,
}

/// Where a particle's ray ends.
#[derive(Clone, Copy)]
struct Stop {
    hit: Hit,
    /// If it is on a sheet, the probability that it stopped there.
    sheet_probability: Option<f32>,
}

/// What a particle does next.
#[allow(clippy::large_enum_variant, reason = "the kernels have no heap")]
enum Step {
    Trace,
    Shade(Hit),
    Scatter(LocalInteraction, Bsdf),
}

/// A particle that is ready to be [traced](Self::trace).
pub struct Particle {
    path: Path,
    step: Step,
    is_photon: bool,
}

impl Particle {
    /// A photon of `source`, if it reaches a caster from the light. Only the parts of the sky above `min_radiance` emit.
    /// `rays` counts the rays traced.
    #[inline(always)]
    pub fn photon(
        scene: &Scene,
        bvh: &impl Traversal,
        source: &PhotonSource,
        min_radiance: f32,
        sampler: Sampler,
        rays: &mut u64,
    ) -> Option<Self> {
        let (mut path, length, mut shadow_ray) = source.emit(scene, min_radiance, sampler)?;
        *rays += 1;
        let Stop { hit, .. } = path.trace_particle(scene, bvh, length, shadow_ray.filter)?;
        let material = material_at(scene, &hit);
        if !scene.materials.get(material).may_cast_caustics() {
            return None;
        }
        if shadow_ray.ray.t_max > 0.0 {
            *rays += 1;
            if shadow_ray.filter.query(scene).trace::<true>(bvh, shadow_ray.ray).is_some() {
                return None;
            }
            shadow_ray.attenuate(scene, bvh);
        }
        path.throughput = mul(path.throughput, shadow_ray.radiance);

        // A photon that first meets the back of a glass surface comes from a light inside.
        let (local, ..) = LocalInteraction::from_hit(scene, &hit, path.origin, path.direction);
        let is_front = local.is_front_facing(&scene.instances.get(hit.instance).transform.to_local, path.direction);
        if !is_front && scene.materials.get(material).has_medium() {
            path.media = MediumStack([material, NONE, NONE]);
            path.throughput = path.media.transmit(&scene.materials, path.throughput, shadow_ray.ray.t_max);
        }
        Some(Self { path, step: Step::Shade(hit), is_photon: true })
    }

    /// An importon of a pixel, or of the texel with `pixel_index`. Its flux is the path's throughput.
    #[inline(always)]
    pub fn importon(scene: &Scene, frame: &Frame, pixel: [u32; 2], pixel_index: u32) -> Self {
        let mut path = Path::generate(frame, pixel, 0);
        let mut step = Step::Trace;
        if path.is_before_texel(frame) {
            let (local, bsdf) = path.start_at_texel(scene, frame, pixel_index);
            step = Step::Scatter(local, bsdf);
        }
        Self { path, step, is_photon: false }
    }

    /// Follows the particle, and calls `deposit` at each surface that may be a receiver. Returns the number of rays traced.
    #[inline(always)]
    pub fn trace(self, scene: &Scene, bvh: &impl Traversal, frame: &Frame, mut deposit: impl FnMut(Deposit)) -> u64 {
        let Self { mut path, mut step, is_photon } = self;
        let frame = Frame { effects: 0, ..*frame };
        let mut receivers_left = if is_photon { 1 } else { IMPORTON_RECEIVERS };
        let mut rays = 0;
        let mut caster_normal = None;
        loop {
            step = match step {
                Step::Trace => {
                    rays += 1;
                    let Some(stop) = path.trace_particle(scene, bvh, f32::MAX, path.filter()) else { return rays };
                    let material_index = material_at(scene, &stop.hit);
                    let material = scene.materials.get(material_index);
                    if material.may_receive_caustics() || path.is_at_murky_exit(scene, &stop.hit, material_index) {
                        deposit(path.deposit_at(scene, stop, caster_normal));
                    }
                    if receivers_left == 1 && !material.may_cast_caustics() {
                        return rays;
                    }
                    Step::Shade(stop.hit)
                }
                Step::Shade(hit) => {
                    let shaded = path.shade_hit::<true>(scene, &frame, Some(hit), &mut splat(0.0));
                    let Some((local, bsdf)) = shaded else { return rays };
                    Step::Scatter(local, bsdf)
                }
                Step::Scatter(local, bsdf) => {
                    let surface = path.surface(&local, &scene.instances.get(path.instance()).transform);
                    if rays == 0 && !is_photon {
                        // A texel is its own first receiver.
                        let photon = Photon {
                            normal: surface.normal,
                            bounces: 0,
                            flux: splat(1.0),
                            distance: 1.0,
                            direction: surface.normal,
                            brightness: 1.0,
                        };
                        deposit(Deposit { position: surface.position, photon, clearance: f32::MAX });
                    }
                    receivers_left -= u32::from(!bsdf.casts_caustics());
                    if receivers_left == 0 {
                        return rays;
                    }
                    caster_normal = is_photon.then_some(surface.normal);
                    let samples = path.draw_samples();
                    path.scatter_particle(&path.vertex(surface, bsdf, samples, GuidingCell::NONE), is_photon);
                    if !path.is_alive() {
                        return rays;
                    }
                    Step::Trace
                }
            };
        }
    }
}

impl Path {
    /// The first surface or reflecting sheet along the ray. A particle is not scattered by media, only dimmed: camera
    /// paths find the scattered light.
    #[inline(always)]
    fn trace_particle(&mut self, scene: &Scene, bvh: &impl Traversal, t_max: f32, filter: RayFilter) -> Option<Stop> {
        let hit = filter.query(scene).trace::<false>(bvh, Ray { t_max, ..self.ray() });
        let mut stop = hit.map(|hit| Stop { hit, sheet_probability: None });
        if scene.has_sheets()
            && let Some((hit, probability)) =
                self.cross_sheets(scene, bvh, hit.map_or(t_max, |hit| hit.t), filter, |_, _| {})
        {
            stop = Some(Stop { hit, sheet_probability: Some(probability) });
        }
        if scene.has_media() {
            self.dim_particle(scene, bvh, stop?.hit.t, &filter);
        }
        stop
    }

    #[inline(always)]
    fn dim_particle(&mut self, scene: &Scene, bvh: &impl Traversal, t_max: f32, filter: &RayFilter) {
        let through_volumes = volume_transmittance(scene, bvh, &Ray { t_max, ..self.ray() }, filter);
        self.throughput = mul(self.throughput, through_volumes.unwrap_or(splat(1.0)));
        self.throughput = self.media.unscattered(&scene.materials, self.throughput, t_max);
    }

    /// The flux is divided by the probability of stopping here, since the path that gathers it stops by chance too.
    #[inline(always)]
    fn deposit_at(&self, scene: &Scene, Stop { hit, sheet_probability }: Stop, caster_normal: Option<Vec3>) -> Deposit {
        let (local, material, _, uv) = LocalInteraction::from_hit(scene, &hit, self.origin, self.direction);
        let surface = self.surface(&local, &scene.instances.get(hit.instance).transform);
        let material = scene.materials.get(material);
        let probability = sheet_probability.unwrap_or_else(|| {
            let mask = surface::opacity_mask(scene, &material, &hit, || uv);
            material.opacity * mask * surface::graph_opacity(scene, &hit)
        });
        let photon = Photon {
            normal: surface.normal,
            bounces: self.counted_bounces().saturating_sub(1),
            flux: self.media.attenuate(&scene.materials, self.throughput, hit.t) * rcp(clamp(probability, 0.01, 1.0)),
            distance: hit.t,
            direction: -self.direction,
            brightness: 1.0,
        };
        let clearance = caster_normal.map_or(f32::MAX, |normal| {
            let cos = dot(normal, surface.normal);
            hit.t * dot(normal, self.direction).abs() * rsqrt(max(1.0 - cos * cos, 1e-20))
        });
        Deposit { position: surface.position, photon, clearance }
    }

    /// Samples the BSDF, with no Russian roulette, which would make the photons' flux uneven. A photon needs the adjoint
    /// BSDF: Veach, "Robust Monte Carlo Methods for Light Transport Simulation" (1997), chapter 5.
    #[inline(always)]
    fn scatter_particle(&mut self, vertex: &PathVertex, is_photon: bool) {
        // This also keeps `sample_direction` from favouring reflection.
        self.pdf = DELTA_PDF;
        let sample = self.sample_direction::<true>(vertex, None);
        let is_transmitted = sample.side < 0.0;
        let mut weight = sample.weight;
        if is_photon {
            weight *= f32::from(!vertex.reflects_by_tail(self, sample.direction));
            let cosines = |normal: Vec3| [dot(self.direction, normal).abs(), dot(sample.direction, normal).abs()];
            let [shading_in, shading_out] = cosines(vertex.surface.shading_normal);
            let [geometric_in, geometric_out] = cosines(vertex.surface.normal);
            weight *= min(div(shading_in * geometric_out, geometric_in * shading_out), MAX_SHADING_NORMAL_GAIN);
            // Refraction compresses radiance, but not flux.
            if let (Some(glass), true) = (vertex.bsdf.as_glass(), is_transmitted) {
                weight *= glass.ior * glass.ior;
            }
        }
        self.throughput = mul(self.throughput, weight);
        self.media = self.media_after(vertex, is_transmitted);
        self.origin = vertex.surface.spawn_origin(is_transmitted);
        self.direction = sample.direction;
    }
}
