//! A path's vertices in participating media: finding where its ray collides, and scattering there.
//!
//! In a scene that has media, these steps run between tracing a path's ray and shading its hit:
//! 1. [`Path::sample_ray_emission`] and [`Path::sample_in_scattering`] find the light along the whole ray.
//! 2. [`Path::find_reflecting_sheet`] may shorten the ray, and [`Path::track_media`] may shorten it further.
//! 3. [`Path::cross_thin_glass`] tints it by the sheets on what is left.
//! 4. If it has collided, [`Path::scatter_in_medium`] takes the place of shading.

use super::direct_light::SHADOW_T_MAX;
use super::flags::{AFTER_MEDIUM, AT_CASTER, AT_GLOSSY, FREE_BOUNCE, HAS_RECEIVER, PASSES_PANES, REFLECTED};
use super::{HasRay, Path, ShadowRay, mis_weight};
use crate::NONE;
use crate::features::Feature;
use crate::frame::Frame;
use crate::instance::{Instance, PrimitiveId};
use crate::light::LightSample;
use crate::light::tree::BsdfProxy;
use crate::material::dispersion::pick_channel;
use crate::material::{DELTA_PDF, HenyeyGreenstein};
use crate::math::*;
use crate::query::RayFilter;
use crate::sampler::hash;
use crate::scene::Scene;
use crate::tracking::interval::{Interval, for_each_interval};
use crate::tracking::{Flight, fly_through_even, fly_through_uneven};
use tandem_bvh::{Hit, Ray, Traversal};

/// Sets a bounce's sampler dimensions for tracking apart from its others.
const TRACKING_DIMENSION: u32 = 1 << 24;

/// A scattering event in a medium. It is passed between the steps in place of the ray's [`Hit`].
#[derive(Clone, Copy)]
pub struct Collision {
    pub(super) t: f32,
    pub(super) phase: HenyeyGreenstein,
    /// The fraction of the direct light here that [`Path::sample_in_scattering`] has not accounted for.
    pub(super) light_weight: f32,
}

impl Collision {
    /// In place of a hit's instance.
    const MARKER: u32 = NONE - 1;

    #[inline(always)]
    pub fn of(hit: &Hit) -> Option<Self> {
        let collision = Self { t: hit.t, phase: HenyeyGreenstein { g: hit.u }, light_weight: hit.v };
        (Feature::Media.is_on() && hit.instance == Self::MARKER).then_some(collision)
    }

    #[inline(always)]
    fn as_hit(&self) -> Hit {
        Hit { u: self.phase.g, v: self.light_weight, ..Hit::analytic(Self::MARKER, self.t) }
    }
}

/// The product of a ray's flights through each of its intervals. The nearest of their collisions is the ray's, since the
/// minimum of independent free flights is a free flight through the sum of the media: Kutz et al., "Spectral and
/// Decomposition Tracking for Rendering Heterogeneous Volumes" (2017).
struct CombinedFlight {
    value: Rgb,
    pdf: Rgb,
    nearest: Option<Collision>,
    /// The furthest distance that `value` and `pdf` account for.
    reach: f32,
}

impl CombinedFlight {
    #[inline(always)]
    fn include(&mut self, flight: Flight, interval: &Interval, anisotropy: f32, light_weight: f32) {
        self.value = mul(self.value, flight.value);
        self.pdf = mul(self.pdf, flight.pdf);
        self.reach = max(self.reach, min(flight.collision, interval.end));
        if flight.collision <= interval.end {
            let phase = HenyeyGreenstein { g: anisotropy };
            self.nearest = Some(Collision { t: flight.collision, phase, light_weight });
        }
    }
}

impl Path {
    /// Whether the direct light that media scatter into the ray is sampled along all of it. That costs a shadow ray, and
    /// pays only where shafts of light can be seen.
    #[inline(always)]
    pub(super) fn samples_in_scattering(&self) -> bool {
        self.pdf == DELTA_PDF && !self.has_any(AFTER_MEDIUM)
    }

    /// Samples the ray's flight towards `hit`, and weights the throughput for it. Returns the [`Collision`], if any, in
    /// place of the hit.
    #[inline(always)]
    pub fn track_media(&mut self, scene: &Scene, bvh: &impl Traversal, hit: Option<Hit>) -> Option<Hit> {
        let dimension = hash(self.bounce() | TRACKING_DIMENSION);
        let (hero, _) = pick_channel(self.throughput, self.sampler.get_1d(self.bounce() | TRACKING_DIMENSION));
        let mut t_max = hit.map_or(f32::MAX, |hit| hit.t);
        loop {
            let flight = self.fly(scene, bvh, t_max, hero, dimension);
            match flight.nearest {
                // A medium that was tracked earlier went on past the collision, so repeat the same flights up to there.
                // They find the same collision, which then ends the loop.
                Some(collision) if collision.t < flight.reach => t_max = collision.t,
                nearest => {
                    // The hero was picked in proportion to the throughput.
                    let pdf = div(dot(self.throughput, flight.pdf), 3.0 * mean(self.throughput));
                    if flight.reach > 0.0 || nearest.is_some() {
                        self.throughput = select(pdf > 0.0, mul(self.throughput, flight.value) * rcp(pdf), splat(0.0));
                    }
                    return nearest.map(|collision| collision.as_hit()).or(hit);
                }
            }
        }
    }

    #[inline(always)]
    fn fly(&self, scene: &Scene, bvh: &impl Traversal, t_max: f32, hero: u32, dimension: u32) -> CombinedFlight {
        let ray = Ray { t_max, ..self.ray() };
        let random = |interval: &Interval| self.sampler.get_1d(dimension.wrapping_add(interval.id));
        let mut combined = CombinedFlight { value: splat(1.0), pdf: splat(1.0), nearest: None, reach: 0.0 };
        if let Some(glass) = self.media.scattering_medium(&scene.materials) {
            let interval = Interval::in_glass(t_max);
            let flight = fly_through_even(&interval, &glass.coefficients(), hero, random(&interval));
            combined.include(flight, &interval, glass.anisotropy, f32::from(!self.samples_in_scattering()));
        }
        for_each_interval(
            scene,
            bvh,
            &ray,
            self.ray_kind(),
            #[inline(always)]
            |interval| {
                let end = min(interval.end, combined.nearest.map_or(f32::MAX, |collision| collision.t));
                let interval = interval.ending_at(end);
                if end < interval.start {
                    return;
                }
                let volume = || scene.volumes.all.get(interval.volume);
                let medium = volume().coefficients();
                let flight = match interval.field_along(scene, &volume().density, &ray) {
                    None => fly_through_even(&interval, &medium, hero, random(&interval)),
                    Some(density) => {
                        let seed = hash(self.sampler.hash_seed(dimension)) ^ interval.id;
                        fly_through_uneven(&interval, &medium, &density, Some(hero), seed)
                    }
                };
                let sampled = if self.samples_in_scattering() { volume().thin_fraction(flight.density) } else { 0.0 };
                combined.include(flight, &interval, medium.anisotropy, 1.0 - sampled);
            },
        );
        combined
    }

    /// Moves the path to a vertex in a medium, at distance `t` along its ray. Returns whether it may scatter there.
    #[inline(always)]
    pub(super) fn move_into_medium(&mut self, frame: &Frame, t: f32) -> bool {
        self.origin = scale_add(self.direction, t, self.origin);
        self.from = PrimitiveId::NOT_CAMERA;
        self.bsdf_proxy = BsdfProxy::ISOTROPIC;
        // Media gather no photons, so the path must find the lights behind glass by itself.
        self.bounce_and_flags &= !(HAS_RECEIVER | AT_CASTER | AT_GLOSSY);
        self.bounce_and_flags |= AFTER_MEDIUM | REFLECTED;
        if !self.has_diffuse_bounces_left(frame) {
            return false;
        }
        if frame.has(Frame::TEXTBOOK) {
            self.bounce_and_flags += 1;
            return self.counted_bounces() <= frame.max_bounces;
        }
        self.bounce_and_flags = (self.bounce_and_flags | PASSES_PANES) + FREE_BOUNCE;
        if self.free_bounces() >= frame.medium_bounces {
            self.bounce_and_flags += frame.max_bounces.saturating_sub(self.counted_bounces());
        }
        frame.max_bounces > 0 && self.free_bounces() <= frame.medium_bounces
    }

    /// The shadow ray from a vertex in a medium: `L = beta * phase * Li / p_light`, with MIS against the phase function.
    /// `light_pdf` is what a scattered ray would find for that.
    #[inline(always)]
    pub(super) fn connect_from_medium(
        &self,
        scene: &Scene,
        phase: HenyeyGreenstein,
        light: &LightSample,
        light_pdf: f32,
    ) -> ShadowRay {
        let phase = phase.evaluate(dot(self.direction, light.direction));
        let to_light = select(light.is_distant(), light.direction, light.end - self.origin);
        let distance = if light.is_distant() { f32::MAX } else { dot(to_light, light.direction) };
        let incident = self.media.transmit(&scene.materials, light.value, distance);
        let t_max = if light.is_distant() { f32::MAX } else { SHADOW_T_MAX };
        ShadowRay {
            ray: Ray { origin: self.origin.into(), direction: to_light.into(), t_max },
            filter: RayFilter::new(
                self.from,
                light.primitive,
                Instance::HIDDEN_FROM_SHADOW_RAYS | self.pane_kind(self.media.is_air()),
                self.sampler.hash_seed(self.bounce().wrapping_mul(2) | 1),
            ),
            radiance: mul(self.throughput, incident) * (phase * mis_weight(light_pdf, phase)),
            pixel: self.pixel,
        }
    }
}
