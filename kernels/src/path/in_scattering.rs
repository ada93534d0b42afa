//! The direct light that media scatter into a ray, sampled apart from the ray's own collision. Most rays through haze do
//! not collide, and those that do seldom collide near a lamp: Kulla and Fajardo, "Importance Sampling Techniques for Path
//! Tracing in Participating Media" (2012).

use super::{HasRay, Path, ShadowRay};
use crate::NONE;
use crate::exponential::{TruncatedExponential, mean_decay};
use crate::frame::Frame;
use crate::light::equiangular::{Equiangular, LightExtent};
use crate::light::tree::Segment;
use crate::light_sampling::sample_picked_light;
use crate::material::HenyeyGreenstein;
use crate::math::*;
use crate::sampler::to_unit_float;
use crate::scene::Scene;
use crate::tracking::interval::{Coefficients, Interval, for_each_interval};
use crate::volume::Field;
use tandem_bvh::{Hit, Ray, Traversal};

/// Sets a bounce's sampler dimension apart from its others.
const IN_SCATTERING_DIMENSION: u32 = 1 << 26;
/// Lights are picked for the part of an interval up to this optical depth.
const VISIBLE_OPTICAL_DEPTH: f32 = 4.0;
/// Bounds on the probability of equiangular sampling, which ignores the medium.
const EQUIANGULAR_PROBABILITY: [f32; 2] = [0.25, 0.9];

/// Picks one of a ray's intervals, in proportion to the light that each scatters.
struct IntervalPicker {
    picked: Interval,
    weight: f32,
    total_weight: f32,
    u: f32,
}

impl IntervalPicker {
    #[inline(always)]
    fn offer(&mut self, interval: Interval, medium: &Coefficients, mean_density: f32) {
        let column_density = mean_density * interval.column_density(interval.end);
        let weight = mean(medium.scattering) * column_density * mean_decay(mean(medium.extinction) * column_density);
        if weight <= 0.0 {
            return;
        }
        self.total_weight += weight;
        let probability = div(weight, self.total_weight);
        if self.u < probability || self.weight == 0.0 {
            self.picked = interval;
            self.weight = weight;
            self.u = min(div(self.u, probability), 1.0);
        } else {
            self.u = div(self.u - probability, 1.0 - probability);
        }
    }
}

/// Samples a distance in `interval`, and returns it with its pdf. It follows either the inverse square of the distance to
/// the light, or the transmittance of one channel, whose extinction is in `rates`.
#[inline(always)]
fn sample_distance(interval: &Interval, rates: Rgb, equiangular: Option<Equiangular>, u: f32) -> (f32, f32) {
    let [least, most] = EQUIANGULAR_PROBABILITY;
    let probability = equiangular.map_or(0.0, |equiangular| {
        let nearest = clamp(equiangular.nearest, interval.start, interval.end);
        clamp(exp(-mean(rates) * interval.column_density(nearest)), least, most)
    });
    let length = interval.column_density(interval.end);
    let exponential = |rate: f32| TruncatedExponential { rate, length };
    let t = match equiangular {
        Some(equiangular) if u < probability => equiangular.sample(div(u, probability)),
        _ => {
            let u = div(u - probability, 1.0 - probability);
            let is_grey = min_component(rates) == max_component(rates);
            let channel = floor_index(3.0 * u, 3);
            let u = if is_grey { u } else { mad(3.0, u, -(channel as f32)) };
            interval.distance_at(exponential(component(rates, channel)).sample(u))
        }
    };
    let t = clamp(t, interval.start, interval.end);
    let pdf_with = |rate: f32| exponential(rate).pdf(interval.column_density(t));
    let exponential_pdf = interval.density_at(t) * mean(vec3(pdf_with(rates.x), pdf_with(rates.y), pdf_with(rates.z)));
    (t, mix(exponential_pdf, equiangular.map_or(0.0, |equiangular| equiangular.pdf(t)), probability))
}

impl Path {
    /// Samples a point along the ray before `hit`, and a light for it. Returns the shadow ray from there, whose radiance
    /// lacks the transmittance up to the point, and the distance to the point for [`Self::attenuate_up_to`].
    #[inline(always)]
    pub fn sample_in_scattering(
        &self,
        scene: &Scene,
        frame: &Frame,
        bvh: &impl Traversal,
        hit: Option<Hit>,
    ) -> Option<(ShadowRay, f32)> {
        if !self.samples_in_scattering() || scene.lights.all.is_empty() {
            return None;
        }
        let ray = self.ray().clipped_to(hit);
        let [light_u, light_v, u_distance, u_interval] =
            self.sampler.get_2d_pair(self.bounce() | IN_SCATTERING_DIMENSION);
        let (interval, interval_probability) = self.pick_interval(scene, bvh, &ray, to_unit_float(u_interval))?;
        let volume = || scene.volumes.all.get(interval.volume);
        let (medium, density, mean_density) = match self.media.scattering_medium(&scene.materials) {
            Some(glass) if interval.volume == NONE => (glass.coefficients(), Field::ONE, 1.0),
            _ => (volume().coefficients(), volume().density, volume().mean_thin_density()),
        };
        // A channel that does not scatter gets no samples of its own.
        let rate = |channel: usize| match medium.scattering[channel] > 0.0 {
            true => medium.extinction[channel],
            false => max_component(medium.extinction),
        };
        let rates = vec3(rate(0), rate(1), rate(2)) * mean_density;

        let visible_end = min(interval.distance_at(div(VISIBLE_OPTICAL_DEPTH, min_component(rates))), interval.end);
        let segment = Segment {
            start: scale_add(self.direction, interval.start, self.origin),
            direction: self.direction,
            length: max(visible_end - interval.start, 1e-12),
        };
        let (pick, tree_slot) = scene.lights.pick_for_segment(&segment, [light_u, light_v])?;
        let extent = LightExtent::of(scene.lights.all.get(pick.light).0, &scene.instances);
        let interval = extent.map_or(interval, |extent| interval.clipped(extent.lit_range(&ray)));
        if interval.is_empty() {
            return None;
        }
        let equiangular = extent.and_then(|extent| extent.equiangular(&ray, [interval.start, interval.end]));
        let (t, distance_pdf) = sample_distance(&interval, rates, equiangular, to_unit_float(u_distance));

        let mut texture = 1.0;
        if let Some(density) = interval.field_along(scene, &density, &ray) {
            let value = density.value(t);
            texture = value * volume().thin_fraction(value);
        }
        let weight = div(interval.density_at(t) * texture, distance_pdf * interval_probability);
        let throughput = self.media.transmit(&scene.materials, mul(self.throughput, medium.scattering) * weight, t);
        let mut vertex = Self { throughput, sampler: self.sampler.reseeded(), ..*self };
        if !(vertex.move_into_medium(frame, t) && vertex.is_alive()) {
            return None;
        }
        let light = sample_picked_light(scene, &pick, vertex.origin)?;
        // MIS needs the pdf that a scattered ray would compute, and that one picks lights for the point.
        let mut light_pdf = light.pdf;
        if tree_slot != NONE && light_pdf < f32::INFINITY {
            light_pdf *= div(scene.lights.pick_probability(&vertex.light_context(), tree_slot).1, pick.probability);
        }
        let shadow_ray =
            vertex.connect_from_medium(scene, HenyeyGreenstein { g: medium.anisotropy }, &light, light_pdf);
        shadow_ray.has_contribution().then_some((shadow_ray, t))
    }

    /// An interval that scatters, and the probability of picking it.
    #[inline(always)]
    fn pick_interval(&self, scene: &Scene, bvh: &impl Traversal, ray: &Ray, u: f32) -> Option<(Interval, f32)> {
        let in_glass = Interval::in_glass(ray.t_max);
        let mut picker = IntervalPicker { picked: in_glass, weight: 0.0, total_weight: 0.0, u };
        if let Some(glass) = self.media.scattering_medium(&scene.materials) {
            picker.offer(in_glass, &glass.coefficients(), 1.0);
        }
        for_each_interval(
            scene,
            bvh,
            ray,
            self.ray_kind(),
            #[inline(always)]
            |interval| {
                let volume = scene.volumes.all.get(interval.volume);
                let interval = interval.clipped_to(interval.field_along(scene, &volume.density, ray));
                if !interval.is_empty() {
                    picker.offer(interval, &volume.coefficients(), volume.mean_thin_density());
                }
            },
        );
        (picker.weight > 0.0).then(|| (picker.picked, div(picker.weight, picker.total_weight)))
    }

    /// Multiplies `radiance` by the transmittance of the sheets and the volumes on the path's ray, up to distance `t`.
    #[inline(always)]
    pub fn attenuate_up_to(&self, scene: &Scene, bvh: &impl Traversal, t: f32, radiance: Rgb) -> Rgb {
        let mut ray = self.shadow_ray_along(t, radiance);
        ray.attenuate(scene, bvh);
        ray.radiance
    }
}
