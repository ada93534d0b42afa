//! The fast modes and resampling, which all change how a matte surface gets its light.

use super::{Bounce, Path};
use crate::frame::{Frame, Mode, TILE_SIZE};
use crate::light::tree::Facing;
use crate::light::{LightSample, Pick, Taker};
use crate::material::{Bsdf, Diffuse, Ggx, Lobe};
use crate::math::*;
use crate::sampler::unit;
use crate::scene::Scene;
use crate::warp;
use core::f32::consts::PI;

/// What a shortcut makes of the light that was picked.
enum Shortcut {
    Pick(Option<Pick>),
    Sample(LightSample),
}

impl Bsdf {
    /// If it is matte, or near enough.
    #[inline(always)]
    fn dull_color(&self) -> Option<Rgb> {
        match self {
            Self::Diffuse(diffuse) => Some(diffuse.color),
            Self::Principled(it) if it.metallic < 0.5 && it.ggx.alpha() > 0.1 => Some(self.albedo()),
            _ => None,
        }
    }

    #[inline(always)]
    pub(super) fn simplify(&mut self, mode: Mode) {
        match (mode, &mut *self) {
            (Mode::Occlusion(_), _) => *self = Self::Diffuse(Diffuse { color: self.albedo() }),
            (Mode::Whitted, Self::Metal(metal)) => metal.ggx = Ggx::with_roughness(0.0),
            (Mode::Whitted, Self::Glass(glass)) => glass.ggx = Ggx::with_roughness(0.0),
            _ => {}
        }
    }
}

impl Path {
    /// In [`Mode::Probes`]: turns a new path of this pixel into one that has just left that pixel's probe.
    #[inline(always)]
    pub fn leave_probe(&mut self, scene: &Scene, [x, y]: [u32; 2]) {
        let probes = scene.aids.cache.probes;
        let (probe, [u, v, ..]) = (probes.get((y * TILE_SIZE + x).min(probes.len() - 1)), self.sampler.pairs(0));
        self.direction = Rows::basis_around(probe.normal).apply_transposed(warp::cosine_hemisphere([unit(u), unit(v)]));
        (self.origin, self.facing, self.pdf, self.bounce) = (probe.position, Facing::matte(probe.normal), 0.0, 1);
    }

    #[inline(always)]
    fn resamples(&self, scene: &Scene, frame: &Frame, bsdf: &Bsdf) -> bool {
        frame.has(Frame::RESAMPLING)
            && self.bounce == 1
            && bsdf.dull_color().is_some()
            && scene.lights.near_probability > 0.0
    }

    /// `pick_light` and `sample_light`, and between them any [shortcut](Frame::takes_shortcuts), which may add to `sum`
    /// and load the dice. `slot` is the pixel's number by tile.
    #[inline(always)]
    pub fn find_light(
        &self,
        scene: &Scene,
        frame: &Frame,
        bounce: &mut Bounce,
        slot: u32,
        sum: &mut Rgb,
    ) -> LightSample {
        if frame.takes_shortcuts() && self.resamples(scene, frame, &bounce.bsdf) {
            bounce.dice.light[0] = scene.lights.among_near(bounce.dice.light[0]);
        }
        let pick = self.pick_light(scene, bounce);
        match if frame.takes_shortcuts() {
            self.take_shortcut(scene, frame, bounce, pick, slot, sum)
        } else {
            Shortcut::Pick(pick)
        } {
            Shortcut::Pick(Some(pick)) => self.sample_light(scene, bounce, &pick),
            Shortcut::Pick(None) => LightSample::NONE,
            Shortcut::Sample(sample) => sample,
        }
    }

    #[inline(always)]
    fn take_shortcut(
        &self,
        scene: &Scene,
        frame: &Frame,
        bounce: &mut Bounce,
        mut pick: Option<Pick>,
        slot: u32,
        sum: &mut Rgb,
    ) -> Shortcut {
        let (surface, dice) = (bounce.surface, &mut bounce.dice);
        match (frame.mode, bounce.bsdf.dull_color()) {
            (Mode::Occlusion(reach), _) => {
                dice.end_path();
                let local = warp::cosine_hemisphere([unit(dice.light[0]), unit(dice.light[1])]);
                let direction = Rows::basis_around(surface.shading_normal).apply_transposed(local);
                let (end, value) = (scale_add(direction, reach, surface.position), splat(div(PI, local.z)));
                return Shortcut::Sample(LightSample { direction, end, value, ..LightSample::NONE });
            }
            // Only the sky needs a second ray.
            (Mode::Whitted, _) if !bounce.bsdf.is_specular() && largest(scene.lights.sky.look.color) == 0.0 => {
                dice.end_path()
            }
            (Mode::Cached, Some(color)) => {
                if let Some(light) = scene.aids.cache.light_at(frame, surface.position, surface.normal) {
                    super::gather(sum, times(times(self.throughput, color), light));
                    dice.end_path();
                }
            }
            _ => {}
        }
        if self.resamples(scene, frame, &bounce.bsdf) {
            let (slot, salt) = (self.sampler.is_first().then_some(slot), self.sampler.salt(1));
            let taker = Taker { position: surface.position, normal: surface.shading_normal, salt, slot };
            (pick, dice.credit) = (scene.lights.resample(scene, pick, &taker), 0.0);
        }
        Shortcut::Pick(pick)
    }
}
