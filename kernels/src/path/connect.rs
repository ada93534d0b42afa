//! Direct light.

use super::{Bounce, Path, attenuate, mis_weight};
use crate::light::LightSample;
use crate::light::tree::Receiver;
use crate::material::{Evaluation, Lobe};
use crate::math::*;
use crate::query::Sieve;
use crate::scene::Scene;
use tandem_bvh::Ray;

/// The share of its length at which a shadow ray stops, clear of whatever the light is set into.
const SHADOW_REACH: f32 = 1.0 - 1e-5;
/// However little the guide expects of a shadow ray, it is traced with this chance.
const LEAST_CHANCE: f32 = 0.1;

/// Light that reaches the camera unless something is in the way.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Connection {
    pub ray: Ray,
    pub sieve: Sieve,
    pub radiance: Rgb,
    /// As in the path.
    pub pixel: u32,
}

impl Connection {
    #[inline(always)]
    pub fn is_worth_a_ray(&self) -> bool {
        largest(self.radiance) > 0.0
    }
}

impl Path {
    #[inline(always)]
    pub fn choose_light(&self, scene: &Scene, bounce: &Bounce) -> LightSample {
        if bounce.bsdf.is_specular() {
            return LightSample::NONE;
        }
        let receiver = Receiver { position: bounce.surface.position, facing: bounce.facing(self) };
        let Some(light) = scene.lights.sample(scene, &receiver, bounce.dice.light) else { return LightSample::NONE };
        let absorption = self.absorption_beyond(bounce, dot(light.direction, bounce.surface.normal) < 0.0);
        let distance = if light.is_distant() { f32::MAX } else { dot(light.end - receiver.position, light.direction) };
        LightSample { value: attenuate(light.value, absorption, distance), ..light }
    }

    #[inline(always)]
    pub fn connect(&self, bounce: &Bounce, light: &LightSample) -> Connection {
        let (basis, wo) = bounce.frame(self);
        let wi = basis.apply(light.direction);
        let scattered = bounce.bsdf.evaluate(wo, wi).unwrap_or(Evaluation::NONE);
        let radiance =
            times(times(self.throughput, scattered.value), light.value) * mis_weight(light.pdf, scattered.pdf);

        // The first light on a path is all traced: there a guide's cells would show along the edges of shadows.
        let worth = mean(radiance) * self.importance * bounce.cell.openness;
        let is_gambled = bounce.cell.is_known() & (self.importance > 0.0);
        let chance = if is_gambled { min(max(worth, LEAST_CHANCE), 1.0) } else { 1.0 };
        let is_traced = bounce.is_clear(wi, light.direction) & (1.0 - bounce.dice.roulette <= chance);

        let origin = bounce.surface.origin(wi.z < 0.0);
        let direction = choose(light.is_distant(), light.direction, light.end - origin);
        let far = if light.is_distant() { f32::MAX } else { SHADOW_REACH };
        Connection {
            ray: Ray { origin: origin.into(), direction: direction.into(), far },
            sieve: Sieve {
                from: self.from,
                to: light.primitive,
                salt: self.sampler.salt(self.bounce.wrapping_mul(2) | 1),
            },
            radiance: radiance * if is_traced { rcp(chance) } else { 0.0 },
            pixel: self.pixel,
        }
    }
}
