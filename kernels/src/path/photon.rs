//! Tracing the particles of the [photon map](crate::photon_map). Photons go from the lights to the receivers. Importons go
//! there from the camera, to find where photons are needed.

use super::caustics::MAX_SHADING_NORMAL_GAIN;
use super::direct_light::SHADOW_T_MAX;
use super::flags::PASSES_PANES;
use super::{HasRay, Path, PathVertex, ShadowRay};
use crate::NONE;
use crate::frame::Frame;
use crate::guiding::GuidingCell;
use crate::instance::{Instance, PrimitiveId};
use crate::light::{LightKind, LightPick};
use crate::light_sampling::sample_picked_light;
use crate::material::{Bsdf, DELTA_PDF, MediumStack};
use crate::math::*;
use crate::photon_map::Photon;
use crate::query::RayFilter;
use crate::sampler::{Sampler, to_unit_float};
use crate::scene::Scene;
use crate::surface::{self, LocalInteraction, material_at};
use tandem_bvh::{Hit, Ray, Traversal};

/// An importon ends at its second receiver, so that caustics which light the view from outside it count too.
const IMPORTON_RECEIVERS: u32 = 2;

/// A light, and a box around some casters. Its photons are those whose first hit is in the box.
pub struct PhotonSource {
    pub light: u32,
    /// The expected number of photons that it emits, which each one's flux is divided by.
    pub expected_count: f32,
    /// The centre and radius of a sphere around the light, unless it is distant.
    pub light_bounds: Option<(Vec3, f32)>,
    pub min: Vec3,
    pub max: Vec3,
}

/// A particle's arrival at a receiver.
#[derive(Clone, Copy)]
pub struct Deposit {
    pub position: Vec3,
    pub photon: Photon,
}

/// A point on a face of a source's box.
struct FacePoint {
    position: Vec3,
    /// Points into the box.
    normal: Vec3,
    /// With respect to area.
    pdf: f32,
}

impl PhotonSource {
    /// Samples the faces through which light may leave the box, in proportion to a bound on their flux. Every ray that is
    /// ever in the box leaves it once, even from a light inside it.
    #[inline(always)]
    fn sample_exit(&self, to_distant_light: Vec3, [u, v]: [f32; 2]) -> Option<FacePoint> {
        let size = self.max - self.min;
        let centre = 0.5 * (self.min + self.max);
        let inward = |face: usize| Vec3::ith(face / 2, if face.is_multiple_of(2) { 1.0 } else { -1.0 });
        let area = |face: usize| size[(face / 2 + 1) % 3] * size[(face / 2 + 2) % 3];
        let weights: [f32; 6] = core::array::from_fn(|face| {
            let Some((light, radius)) = self.light_bounds else {
                return area(face) * max(dot(to_distant_light, inward(face)), 0.0);
            };
            let to_light = light - scale_add(inward(face), -0.5 * size[face / 2], centre);
            let distance2 = dot(to_light, to_light) + 0.25 * area(face);
            div(area(face), distance2) * max(dot(to_light, inward(face)) + radius, 0.0) * rsqrt(distance2)
        });
        let total: f32 = weights.iter().sum();
        let mut remaining = u * total;
        for (face, weight) in weights.into_iter().enumerate() {
            if remaining < weight {
                let axis = face / 2;
                let mut fractions = splat((face % 2) as f32);
                fractions[(axis + 1) % 3] = div(remaining, weight);
                fractions[(axis + 2) % 3] = v;
                let pdf = div(weight, total * area(face));
                return Some(FacePoint { position: self.min + mul(size, fractions), normal: inward(face), pdf });
            }
            remaining -= weight;
        }
        None
    }

    /// Starts a photon where it enters the box, by sampling the light from where it leaves. So every kind of light emits
    /// photons with the code that next-event estimation uses: `flux = (Li / p_light) cos / p_area`.
    ///
    /// Returns the photon, the length of its way through the box, and the shadow ray from its start to the light.
    #[inline(always)]
    fn emit(&self, scene: &Scene, min_radiance: f32, sampler: Sampler) -> Option<(Path, f32, ShadowRay)> {
        let [face_u, face_v, light_u, light_v] = sampler.get_2d_pair(0);
        let pick = LightPick::new(self.light, 1.0, [light_u, light_v]);
        let mut to_distant_light = splat(0.0);
        if self.light_bounds.is_none() {
            to_distant_light = sample_picked_light(scene, &pick, self.min)?.direction;
        }
        let exit = self.sample_exit(to_distant_light, [to_unit_float(face_u), to_unit_float(face_v)])?;
        let light = sample_picked_light(scene, &pick, exit.position)?;
        let is_dim_sky =
            scene.lights.all.get(self.light).0 == LightKind::Sky && luminance(light.value) * light.pdf <= min_radiance;
        let flux = light.value * div(dot(light.direction, exit.normal), exit.pdf * self.expected_count);
        if is_dim_sky || max_component(flux) <= 0.0 {
            return None;
        }

        let inverse = safe_inverse(light.direction);
        let to_entry =
            min_component(vec_max(mul(self.min - exit.position, inverse), mul(self.max - exit.position, inverse)));
        let to_light = if light.is_distant() { f32::MAX } else { dot(light.end - exit.position, light.direction) };
        // The photon stops short of the light, as a shadow ray does.
        let length = min(to_entry, SHADOW_T_MAX * to_light);
        let origin = scale_add(light.direction, length, exit.position);
        let t_max = if light.is_distant() { f32::MAX } else { SHADOW_T_MAX * to_light - length };

        let path = Path {
            throughput: flux,
            // The receiver's bounce is counted from the start.
            bounce_and_flags: 1 | PASSES_PANES,
            from: PrimitiveId::NOT_CAMERA,
            ..Path::new(origin, -light.direction, sampler)
        };
        let kind = Instance::HIDDEN_FROM_SHADOW_RAYS | Instance::PANES;
        let shadow_ray = ShadowRay {
            ray: Ray { origin: origin.into(), direction: light.direction.into(), t_max },
            filter: RayFilter::new(PrimitiveId::NOT_CAMERA, light.primitive, kind, sampler.hash_seed(1)),
            radiance: splat(1.0),
            pixel: 0,
        };
        Some((path, length, shadow_ray))
    }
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
            if scene.has_sheets() {
                shadow_ray.cross_thin_glass(scene, bvh);
            }
        }
        path.throughput = mul(path.throughput, shadow_ray.radiance);

        // A photon that first meets the back of a glass surface comes from a light inside.
        let (local, ..) = LocalInteraction::from_hit(scene, &hit, path.origin, path.direction);
        let is_front = local.is_front_facing(&scene.instances.get(hit.instance).transform.to_local, path.direction);
        if !is_front && scene.materials.get(material).has_medium() {
            path.media = MediumStack([material, NONE, NONE]);
            path.throughput = path.media.attenuate(&scene.materials, path.throughput, shadow_ray.ray.t_max);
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
        loop {
            step = match step {
                Step::Trace => {
                    rays += 1;
                    let Some(stop) = path.trace_particle(scene, bvh, f32::MAX, path.filter()) else { return rays };
                    let material = scene.materials.get(material_at(scene, &stop.hit));
                    if material.may_receive_caustics() {
                        deposit(path.deposit_at(scene, stop));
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
                            probability: 1.0,
                        };
                        deposit(Deposit { position: surface.position, photon });
                    }
                    receivers_left -= u32::from(!bsdf.casts_caustics());
                    if receivers_left == 0 {
                        return rays;
                    }
                    let samples = path.draw_samples();
                    path.scatter_particle(&PathVertex { surface, bsdf, samples, cell: GuidingCell::NONE }, is_photon);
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
    /// The first surface or reflecting sheet along the ray.
    #[inline(always)]
    fn trace_particle(&mut self, scene: &Scene, bvh: &impl Traversal, t_max: f32, filter: RayFilter) -> Option<Stop> {
        let hit = filter.query(scene).trace::<false>(bvh, Ray { t_max, ..self.ray() });
        if scene.has_sheets()
            && let Some((hit, probability)) = self.cross_sheets(scene, bvh, hit.map_or(t_max, |hit| hit.t), filter)
        {
            return Some(Stop { hit, sheet_probability: Some(probability) });
        }
        Some(Stop { hit: hit?, sheet_probability: None })
    }

    /// The flux is divided by the probability of stopping here, since the path that gathers it stops by chance too.
    #[inline(always)]
    fn deposit_at(&self, scene: &Scene, Stop { hit, sheet_probability }: Stop) -> Deposit {
        let (local, material, _, uv) = LocalInteraction::from_hit(scene, &hit, self.origin, self.direction);
        let surface = self.surface(&local, &scene.instances.get(hit.instance).transform);
        let material = scene.materials.get(material);
        let probability =
            sheet_probability.unwrap_or_else(|| material.opacity * surface::opacity_mask(scene, &material, || uv));
        let photon = Photon {
            normal: surface.normal,
            bounces: self.counted_bounces().saturating_sub(1),
            flux: self.media.attenuate(&scene.materials, self.throughput, hit.t) * rcp(clamp(probability, 0.01, 1.0)),
            distance: hit.t,
            direction: -self.direction,
            probability: 1.0,
        };
        Deposit { position: surface.position, photon }
    }

    /// Samples the BSDF, with no Russian roulette, which would make the photons' flux uneven. A photon needs the adjoint
    /// BSDF: Veach, "Robust Monte Carlo Methods for Light Transport Simulation" (1997), chapter 5.
    #[inline(always)]
    fn scatter_particle(&mut self, vertex: &PathVertex, is_photon: bool) {
        // This also keeps `sample_direction` from favouring reflection.
        self.pdf = DELTA_PDF;
        let sample = self.sample_direction(vertex, None);
        let is_transmitted = sample.side < 0.0;
        let mut weight = sample.weight;
        if is_photon {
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
