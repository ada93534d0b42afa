//! The light that is emitted along a ray before its hit, in a scene with media: by volumes, and by the analytic lights that
//! it passes through. One point of it is picked, and a shadow ray along the path's ray finds the transmittance up to there.

use super::direct_light::SHADOW_T_MAX;
use super::{HasRay, Path, ShadowRay};
use crate::exponential::TruncatedExponential;
use crate::frame::Frame;
use crate::material::DELTA_PDF;
use crate::math::*;
use crate::sampler::RandomStream;
use crate::scene::Scene;
use crate::tracking::interval::{Interval, for_each_interval};
use crate::volume::field::value_or_one;
use tandem_bvh::{Hit, Ray, Traversal};

/// Sets a bounce's sampler dimension apart from its others.
const EMISSION_DIMENSION: u32 = 1 << 27;
/// Stratified samples of an uneven volume's emission, for a ray that shows it sharply and for any other.
const SHARP_STEPS: u32 = 32;
const BLURRED_STEPS: u32 = 8;
/// A point that seems hidden is still picked at times, since the guess may be wrong.
const MIN_VISIBILITY: f32 = 0.01;

/// Weighted reservoir sampling of the points that emit.
struct EmissionPicker {
    t: f32,
    /// The picked point's radiance, over its weight.
    radiance: Rgb,
    total_weight: f32,
    random: RandomStream,
}

impl EmissionPicker {
    /// `visibility` is a guess at the transmittance up to the point.
    #[inline(always)]
    fn offer(&mut self, t: f32, radiance: Rgb, visibility: f32) {
        let weight = mean(radiance) * max(visibility, MIN_VISIBILITY);
        if weight > 0.0 {
            self.total_weight += weight;
            if self.random.next_f32() * self.total_weight < weight {
                self.t = t;
                self.radiance = radiance * rcp(weight);
            }
        }
    }
}

impl Path {
    /// The path's own ray up to distance `t`, as a shadow ray.
    #[inline(always)]
    pub(super) fn shadow_ray_along(&self, t: f32, radiance: Rgb) -> ShadowRay {
        ShadowRay { ray: Ray { t_max: t, ..self.ray() }, filter: self.filter(), radiance, pixel: self.pixel }
    }

    /// Samples the light that is emitted along the ray before `hit`.
    #[inline(always)]
    pub fn sample_ray_emission(
        &self,
        scene: &Scene,
        frame: &Frame,
        bvh: &impl Traversal,
        hit: Option<Hit>,
    ) -> Option<ShadowRay> {
        if self.is_direct_excluded(frame, Frame::INDIRECT_ONLY) {
            return None;
        }
        let ray = self.ray().clipped_to(hit);
        let random = RandomStream::new(self.sampler.hash_seed(self.bounce() | EMISSION_DIMENSION));
        let mut picker = EmissionPicker { t: 0.0, radiance: splat(0.0), total_weight: 0.0, random };
        self.for_each_analytic_light::<true>(
            scene,
            frame,
            ray.t_max,
            #[inline(always)]
            |t, radiance| picker.offer(t, radiance, 1.0),
        );
        if scene.media_flags & Scene::EMISSIVE_VOLUMES != 0 {
            for_each_interval(
                scene,
                bvh,
                &ray,
                self.ray_kind(),
                #[inline(always)]
                |interval| self.offer_emission(scene, interval, &mut picker),
            );
        }
        if picker.total_weight == 0.0 {
            return None;
        }
        let radiance = picker.radiance * picker.total_weight;
        let radiance = self.media.transmit(&scene.materials, radiance, picker.t);
        Some(self.shadow_ray_along(min(picker.t, ray.t_max) * SHADOW_T_MAX, radiance))
    }

    #[inline(always)]
    fn offer_emission(&self, scene: &Scene, mut interval: Interval, picker: &mut EmissionPicker) {
        let index = interval.volume;
        let volume = || scene.volumes.all.get(index);
        if max_component(volume().emission) == 0.0 {
            return;
        }
        let field = interval.field_along(scene, &volume().emission_field(), &self.ray());
        // A grid is sampled evenly, since its flames may be far from its smoke.
        let mut rate = min_component(volume().coefficients().extinction) * volume().density.mean;
        if field.is_some_and(|field| field.is_grid()) {
            interval = interval.clipped_to(field);
            rate = 0.0;
        }
        if interval.is_empty() {
            return;
        }
        let steps = match (field.is_some(), self.pdf == DELTA_PDF) {
            (false, _) => 1,
            (true, true) => SHARP_STEPS,
            (true, false) => BLURRED_STEPS,
        };
        let distribution = TruncatedExponential { rate, length: interval.column_density(interval.end) };
        let jitter = self.sampler.get_1d(self.bounce() | EMISSION_DIMENSION);
        let density = interval.field_along(scene, &volume().density, &self.ray());
        let extinction = min_component(volume().coefficients().extinction);
        let mut optical_depth = 0.0;
        for step in 0..steps {
            let column_density = distribution.sample(div(step as f32 + jitter, steps as f32));
            let width = rcp(steps as f32 * distribution.pdf(column_density));
            let t = min(interval.distance_at(column_density), interval.end);
            let value = value_or_one(field, t);
            if value > 0.0 {
                let emitted = volume().emission_at(value);
                picker.offer(t, mul(self.throughput, emitted) * width, exp(-optical_depth));
            }
            optical_depth = mad(value_or_one(density, t), extinction * width, optical_depth);
        }
    }
}
