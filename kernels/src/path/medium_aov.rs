//! What volumes do to the AOVs. To the denoiser a volume is a veil, whose albedo blends with that of what is behind it.

use super::aov::{Aov, AovState, VisibleHit};
use super::{HasRay, Path};
use crate::exponential::transmittance;
use crate::math::*;
use crate::scene::Scene;
use crate::tracking::interval::{Interval, for_each_interval};
use crate::volume::field::value_or_one;
use tandem_bvh::Traversal;

/// Steps through an uneven volume. Ray marching is biased, but far smoother than tracking.
const STEPS: u32 = 24;
/// Above this opacity a veil counts at all, and gives the sky behind it a depth and a normal.
const MIN_OPACITY: f32 = 0.02;
/// Between these it gradually takes the place of a surface's. A sudden change would be an edge to the denoiser.
const HIDING_OPACITY: [f32; 2] = [0.5, 0.98];

/// The volumes along a ray. Their albedos and distances are sums, weighted by their opacities.
struct Veil {
    transmittance: Rgb,
    albedo: Rgb,
    distance: f32,
    weight: f32,
    is_met: bool,
}

impl Path {
    /// Adds the albedo of the volumes before the `visible` hit, and dims what is seen there by them.
    #[inline(always)]
    pub fn add_volume_aovs(
        &self,
        scene: &Scene,
        bvh: &impl Traversal,
        state: &mut AovState,
        visible: &mut VisibleHit,
        add: impl FnOnce(Aov, Vec3),
    ) {
        let mut veil =
            Veil { transmittance: splat(1.0), albedo: splat(0.0), distance: 0.0, weight: 0.0, is_met: false };
        for_each_interval(
            scene,
            bvh,
            &self.ray().clipped_to(visible.hit),
            self.ray_kind(),
            #[inline(always)]
            |interval| self.march(scene, interval, &mut veil),
        );
        visible.has_crossed_glass |= veil.is_met;
        visible.tint = mul(visible.tint, veil.transmittance);
        if veil.weight == 0.0 {
            return;
        }
        let opacity = 1.0 - mean(veil.transmittance);
        if !state.repeats_first_ray() {
            add(Aov::Albedo, mul(self.throughput, veil.albedo) * div(opacity, veil.weight));
        }
        if opacity > MIN_OPACITY {
            let [start, end] = HIDING_OPACITY;
            let hiding = visible.hit.map_or(1.0, |_| clamp((opacity - start) * (1.0 / (end - start)), 0.0, 1.0));
            let distance = div(veil.distance, veil.weight);
            let behind = visible.hit.map_or(distance, |hit| hit.t);
            // Reciprocal depth is what the denoiser compares.
            state.cross_volume(hiding, rcp(mix(rcp(behind), rcp(distance), hiding)), -self.direction);
        }
    }

    #[inline(always)]
    fn march(&self, scene: &Scene, interval: Interval, veil: &mut Veil) {
        veil.is_met = true;
        let volume = scene.volumes.all.get(interval.volume);
        let medium = volume.coefficients();
        let density = interval.field_along(scene, &volume.density, &self.ray());
        let interval = interval.clipped_to(density);
        let extinction = mean(medium.extinction);
        if interval.is_empty() || extinction == 0.0 {
            return;
        }
        let steps = if density.is_some() { STEPS } else { 1 };
        let step = div(interval.column_density(interval.end), steps as f32);
        let jitter = if density.is_some() { self.sampler.get_1d(!self.bounce()) } else { 0.5 };
        let mut column_density = 0.0;
        let mut remaining = 1.0;
        for index in 0..steps {
            let sampled = interval.distance_at((index as f32 + jitter) * step);
            let value = value_or_one(density, sampled);
            column_density = mad(value, step, column_density);
            let left = exp(-extinction * column_density);
            // In a step that is opaque, light comes from one mean free path into it.
            let offset = min(jitter * step, rcp(max(extinction * value, 1e-30)));
            let distance = min(interval.distance_at(mad(index as f32, step, offset)), interval.end);
            veil.distance = mad(remaining - left, distance, veil.distance);
            remaining = left;
        }
        veil.weight += 1.0 - remaining;
        // A volume that only emits or absorbs still needs an albedo that its light can be divided by.
        let albedo = vec_max(medium.scattering * rcp(max_component(medium.extinction)), splat(0.2));
        veil.albedo = scale_add(albedo, 1.0 - remaining, veil.albedo);
        veil.transmittance = mul(veil.transmittance, transmittance(medium.extinction, column_density));
    }
}
