//! Next-event estimation: picks a light, samples it, and builds the shadow ray.

use super::{BounceSamples, HasRay, Path, PathVertex, mis_weight};
use crate::frame::{Frame, TILE_PIXELS};
use crate::guiding::GuidingField;
use crate::instance::{Instance, PrimitiveId};
use crate::light::tree::LightSampleContext;
use crate::light::{DistantClusters, LightPick, LightSample};
use crate::light_sampling::sample_picked_light;
use crate::material::{Bsdf, BsdfEval, BsdfFlags, Bxdf};
use crate::math::*;
use crate::query::RayFilter;
use crate::sampler::to_unit_float;
use crate::scene::Scene;
use crate::thin_glass;
use crate::tracking::volume_transmittance;
use bytemuck::{Pod, Zeroable};
use tandem_bvh::{Ray, Traversal};

/// A shadow ray stops at this fraction of its length, so that it misses any surface that the light is set into.
pub(super) const SHADOW_T_MAX: f32 = 1.0 - 1e-5;
/// Lower bound on the probability that guided Russian roulette keeps a shadow ray.
const MIN_TRACE_PROBABILITY: f32 = 0.1;
/// Lower bound on the probability that a guided vertex samples a light at all.
const MIN_LIGHT_PROBABILITY: f32 = 0.08;
/// Raises the probability of sampling a light at a path's first guided vertex. The camera sees that vertex directly, so
/// a change in noise from one guiding cell to the next would show as blocks.
const FIRST_VERTEX_LIGHT_FACTOR: f32 = 3.0;

/// A shadow ray, with the radiance to add to the pixel if it is unoccluded.
#[derive(Clone, Copy, Default, Pod, Zeroable)]
#[repr(C)]
pub struct ShadowRay {
    pub ray: Ray,
    pub filter: RayFilter,
    pub radiance: Rgb,
    /// See [`Path::pixel`].
    pub pixel: u32,
}

impl HasRay for ShadowRay {
    const ANY_HIT: bool = true;

    #[inline(always)]
    fn ray(&self) -> Ray {
        self.ray
    }

    #[inline(always)]
    fn filter(&self) -> RayFilter {
        self.filter
    }
}

impl ShadowRay {
    #[inline(always)]
    pub fn has_contribution(&self) -> bool {
        max_component(self.radiance) > 0.0
    }

    /// Multiplies the radiance by the transmittance of all that does not stop the ray: thin glass and volumes. A cut-out
    /// stops it at random instead, during traversal.
    #[inline(always)]
    pub fn attenuate(&mut self, scene: &Scene, bvh: &impl Traversal) {
        if scene.has_sheets() {
            self.cross_thin_glass(scene, bvh);
        }
        if scene.has_volumes() {
            self.cross_volumes(scene, bvh);
        }
    }

    #[inline(always)]
    pub fn cross_volumes(&mut self, scene: &Scene, bvh: &impl Traversal) {
        self.radiance =
            mul(self.radiance, volume_transmittance(scene, bvh, &self.ray, &self.filter).unwrap_or(splat(1.0)));
    }

    /// Multiplies the radiance by the transmittance, `tint * (1 - reflectance)`, of each sheet of thin glass along the
    /// ray.
    #[inline(always)]
    pub fn cross_thin_glass(&mut self, scene: &Scene, bvh: &impl Traversal) {
        thin_glass::for_each_crossing::<true>(
            scene,
            bvh,
            self.ray,
            self.filter,
            #[inline(always)]
            |sheet| {
                self.radiance = mul(self.radiance, sheet.tint) * (1.0 - sheet.reflectance);
                true
            },
        );
    }
}

impl Path {
    /// For [`Layer::Split`](crate::frame::Layer::Split): routes the shadow ray to the direct light plane, unless the
    /// path had a diffuse bounce before this vertex.
    #[inline(always)]
    pub fn route_direct(&self, shadow_ray: ShadowRay) -> ShadowRay {
        ShadowRay {
            pixel: shadow_ray.pixel.wrapping_add(if self.cone_width > 0.0 { TILE_PIXELS as u32 } else { 0 }),
            ..shadow_ray
        }
    }

    /// Adapts the random numbers of light sampling to what the vertex's guiding cell sees. Where that is next to nothing,
    /// Russian roulette spares most vertices the work. MIS ignores both, which leaves it unbiased.
    /// `throughput` is the mean of the path's, times the albedo here.
    #[inline(always)]
    pub fn guide_light_sampling(
        &self,
        guiding: &GuidingField,
        frame: &Frame,
        cell_index: u32,
        throughput: f32,
        samples: &mut BounceSamples,
    ) {
        // ReSTIR and the fast modes have uses of their own for these numbers.
        if frame.uses_fast_modes() {
            return;
        }
        let cell = guiding.cells.get(cell_index);
        let is_first = self.importance == 0.0;
        let importance = if is_first { cell.importance(throughput) } else { self.importance };
        let probability = max(throughput * importance * cell.light_scale, MIN_LIGHT_PROBABILITY);
        let probability = probability * if is_first { FIRST_VERTEX_LIGHT_FACTOR } else { 1.0 };
        if probability < 1.0 {
            let u = div(to_unit_float(samples.light[0]), probability);
            if u >= 1.0 {
                samples.light_weight = 0.0;
                return;
            }
            samples.light[0] = floor_index(u * (1 << 24) as f32, 1 << 24) << 8 | samples.light[0] & 0xff;
            samples.light_weight = rcp(probability);
        }
        if cell.light_fraction > 0.0 {
            let (warped, weight) = guiding.warp_light_sample(cell_index, samples.light);
            samples.light = warped;
            samples.light_weight *= weight;
        }
    }

    /// Adapts the same numbers to the BSDF's response to the distant lights, where no guiding cell has learnt that. MIS
    /// ignores this too.
    #[inline(always)]
    pub fn favour_distant_lights(&self, clusters: &DistantClusters, vertex: &PathVertex) -> BounceSamples {
        let mut samples = vertex.samples;
        let (warped, weight) = clusters.warp(&vertex.bsdf_proxy(self), samples.light[0]);
        let is_guided = vertex.cell.is_trained();
        samples.light[0] = if is_guided { samples.light[0] } else { warped };
        samples.light_weight *= if is_guided { 1.0 } else { weight };
        samples
    }

    #[inline(always)]
    pub fn pick_light(&self, scene: &Scene, vertex: &PathVertex) -> Option<LightPick> {
        if !vertex.bsdf.flags().is_non_specular() || vertex.samples.light_weight == 0.0 {
            return None;
        }
        let context = LightSampleContext { position: vertex.surface.position, bsdf_proxy: vertex.bsdf_proxy(self) };
        scene.lights.pick(&context, vertex.samples.light)
    }

    /// Whether [`Self::attenuate_light`] may change a light's sample.
    #[inline(always)]
    pub fn may_attenuate_light(&self, scene: &Scene, bsdf: &Bsdf) -> bool {
        bsdf.flags().contains(BsdfFlags::TRANSMISSION) | !self.media.is_air() | self.is_caustic(scene)
    }

    /// Samples a point on the picked light, and attenuates it by the medium that the shadow ray starts in.
    #[inline(always)]
    pub fn sample_light(&self, scene: &Scene, vertex: &PathVertex, pick: &LightPick) -> LightSample {
        let Some(light) = sample_picked_light(scene, pick, vertex.surface.position) else { return LightSample::NONE };
        self.attenuate_light(scene, vertex, pick, light)
    }

    /// The second half of [`Self::sample_light`]. It also drops the light that photons bring.
    #[inline(always)]
    pub fn attenuate_light(
        &self,
        scene: &Scene,
        vertex: &PathVertex,
        pick: &LightPick,
        light: LightSample,
    ) -> LightSample {
        let from = vertex.surface.position;
        if self.is_caustic(scene) && !vertex.reflects_by_tail(self, light.direction) {
            // The sky's radiance depends on the direction.
            let nominal = scene.lights.all.get(pick.light).0.nominal_radiance();
            let sampled = if light.is_distant() { luminance(light.value) * light.pdf } else { 0.0 };
            if scene.resources.photons.covers(nominal) | scene.resources.photons.covers(sampled) {
                return LightSample::NONE;
            }
        }
        let media = self.media_after(vertex, dot(light.direction, vertex.surface.normal) < 0.0);
        let distance = if light.is_distant() { f32::MAX } else { dot(light.end - from, light.direction) };
        LightSample { value: media.transmit(&scene.materials, light.value, distance), ..light }
    }

    /// The light sampling half of the MIS estimator:
    ///
    /// `L = beta * f cos * (Li / p_light) * p_light^2 / (p_light^2 + p_bsdf^2) / q`
    ///
    /// `q` is the probability of tracing the ray, which is below 1 only with path guiding. The radiance is zero if the
    /// ray need not be traced. One that is [below the horizon](ShadowRay::is_below_horizon) must be lifted first.
    #[inline(always)]
    pub fn make_shadow_ray(&self, vertex: &PathVertex, light: &LightSample) -> ShadowRay {
        let (basis, wo) = vertex.shading_frame(self);
        let wi = basis.apply(light.direction);
        let bsdf = vertex.bsdf.evaluate(wo, wi).unwrap_or(BsdfEval::NONE);
        let is_same_side = vertex.is_same_side(wi, light.direction);
        // Scattering never takes such a direction, so light sampling has the full weight.
        let is_below_horizon = !is_same_side & (wi.z > 0.0) & !vertex.bsdf.flags().contains(BsdfFlags::TRANSMISSION);
        let bsdf_pdf = if is_same_side { bsdf.pdf * vertex.samples.bsdf_mis } else { 0.0 };
        let radiance = mul(mul(self.throughput, bsdf.value), light.value)
            * (mis_weight(light.pdf, bsdf_pdf) * vertex.samples.light_weight);

        // No roulette up to the first guided vertex, where the guiding cells would show along shadow edges.
        let raw_probability = mean(radiance) * self.importance * vertex.cell.shadow_ray_scale;
        let uses_roulette = vertex.cell.is_trained() & (self.importance > 0.0);
        let trace_probability = if uses_roulette { min(max(raw_probability, MIN_TRACE_PROBABILITY), 1.0) } else { 1.0 };
        let is_traced = (is_same_side | is_below_horizon) & (1.0 - vertex.samples.roulette <= trace_probability);

        let origin = vertex.surface.spawn_origin(vertex.side(wi) < 0.0);
        let direction = select(light.is_distant(), light.direction, light.end - origin);
        let t_max = if light.is_distant() { f32::MAX } else { SHADOW_T_MAX };
        let instance = if is_below_horizon { PrimitiveId::BELOW_HORIZON.instance } else { self.from.instance };
        let is_in_air = self.media_after(vertex, vertex.side(wi) < 0.0).is_air();
        ShadowRay {
            ray: Ray { origin: origin.into(), direction: direction.into(), t_max },
            filter: RayFilter::new(
                PrimitiveId { instance, ..self.from },
                light.primitive,
                Instance::HIDDEN_FROM_SHADOW_RAYS | self.pane_kind(is_in_air),
                self.sampler.hash_seed(self.bounce().wrapping_mul(2) | 1),
            ),
            radiance: radiance * if is_traced { rcp(trace_probability) } else { 0.0 },
            pixel: self.pixel,
        }
    }
}
