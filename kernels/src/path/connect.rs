//! Direct light.

use super::{Bounce, HasRay, Path, mis_weight};
use crate::frame::TILE_PIXELS;
use crate::light::tree::Receiver;
use crate::light::{LightSample, Pick};
use crate::material::{Bsdf, Evaluation, Lobe};
use crate::math::*;
use crate::panes;
use crate::query::Sieve;
use crate::scene::Scene;
use tandem_bvh::{Ray, Traversal};

/// The share of its length at which a shadow ray stops, clear of whatever the light is set into.
const SHADOW_REACH: f32 = 1.0 - 1e-5;
/// However little the guide expects of a shadow ray, it is traced with this chance.
const LEAST_CHANCE: f32 = 0.1;

/// Light that reaches the camera unless something is in the way.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub struct Connection {
    pub ray: Ray,
    pub sieve: Sieve,
    pub radiance: Rgb,
    /// As in the path.
    pub pixel: u32,
}

impl HasRay for Connection {
    const STOPS_AT_ANY: bool = true;

    #[inline(always)]
    fn ray(&self) -> Ray {
        self.ray
    }

    #[inline(always)]
    fn sieve(&self) -> Sieve {
        self.sieve
    }
}

impl Connection {
    #[inline(always)]
    pub fn is_worth_a_ray(&self) -> bool {
        largest(self.radiance) > 0.0
    }

    /// Takes off what thin glass on its way holds back.
    #[inline(always)]
    pub fn cross_panes(&mut self, scene: &Scene, trees: &impl Traversal) {
        panes::along(
            scene,
            trees,
            self.ray,
            self.sieve.from,
            #[inline(always)]
            |pane| {
                self.radiance = times(self.radiance, pane.tint) * (1.0 - pane.reflectance);
                true
            },
        );
    }
}

impl Path {
    /// In a frame that is [split](crate::frame::Layer::Split): moves its connection to the second plane, if it belongs there.
    #[inline(always)]
    pub fn sort(&self, connection: Connection) -> Connection {
        Connection {
            pixel: connection.pixel.wrapping_add(if self.cone > 0.0 { TILE_PIXELS as u32 } else { 0 }),
            ..connection
        }
    }

    #[inline(always)]
    pub fn pick_light(&self, scene: &Scene, bounce: &Bounce) -> Option<Pick> {
        if bounce.bsdf.is_specular() {
            return None;
        }
        let receiver = Receiver { position: bounce.surface.position, facing: bounce.facing(self) };
        scene.lights.pick(&receiver, bounce.dice.light)
    }

    /// If not, `sample_light` adds nothing to what the light gives.
    #[inline(always)]
    pub fn may_absorb(&self, bsdf: &Bsdf) -> bool {
        matches!(bsdf, Bsdf::Glass(_)) | !self.media.is_air()
    }

    #[inline(always)]
    pub fn sample_light(&self, scene: &Scene, bounce: &Bounce, pick: &Pick) -> LightSample {
        let from = bounce.surface.position;
        let Some(light) = scene.lights.sample(scene, pick, from) else { return LightSample::NONE };
        let media = self.media_beyond(bounce, dot(light.direction, bounce.surface.normal) < 0.0);
        let distance = if light.is_distant() { f32::MAX } else { dot(light.end - from, light.direction) };
        LightSample { value: media.attenuate(&scene.materials, light.value, distance), ..light }
    }

    #[inline(always)]
    pub fn connect(&self, bounce: &Bounce, light: &LightSample) -> Connection {
        let (basis, wo) = bounce.frame(self);
        let wi = basis.apply(light.direction);
        let scattered = bounce.bsdf.evaluate(wo, wi).unwrap_or(Evaluation::NONE);
        let radiance = times(times(self.throughput, scattered.value), light.value)
            * mis_weight(light.pdf, scattered.pdf * bounce.dice.credit);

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
