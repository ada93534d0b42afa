//! The fast modes and resampling, which all change how a matte surface gets its light.

use super::{Bounce, Path};
use crate::frame::{Frame, Mode, TILE_SIZE};
use crate::light::tree::Facing;
use crate::light::{LightSample, Resampler, Taker};
use crate::material::{Bsdf, Diffuse, Ggx, Lobe, Mirror};
use crate::math::*;
use crate::sampler::unit;
use crate::scene::Scene;
use crate::surface::Surface;
use crate::warp;
use core::f32::consts::PI;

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
            (Mode::Whitted, Self::Principled(it)) if it.metallic >= 0.5 => {
                *self = Self::Mirror(Mirror { color: it.color })
            }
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
    pub fn is_at_first_hit(&self) -> bool {
        self.bounce == 1
    }

    /// `pick_light` and `sample_light`, with any [shortcut](Frame::takes_shortcuts), which may add to `sum` and load the
    /// dice. `slot` is the pixel's number by tile.
    #[inline(always)]
    pub fn find_light(
        &self,
        scene: &Scene,
        frame: &Frame,
        bounce: &mut Bounce,
        slot: u32,
        sum: &mut Rgb,
    ) -> LightSample {
        let mut resampler = None;
        if frame.takes_shortcuts() {
            if let Some(sample) = self.follow_mode(scene, frame, bounce, sum) {
                return sample;
            }
            let is_first_matte = self.is_at_first_hit() && bounce.bsdf.dull_color().is_some();
            if frame.has(Frame::RESAMPLING) && is_first_matte && scene.lights.near_probability > 0.0 {
                let (Surface { position, shading_normal: normal, .. }, dice) = (bounce.surface, &mut bounce.dice);
                let taker = Taker {
                    position,
                    normal,
                    salt: self.sampler.salt(1),
                    slot: self.sampler.is_first().then_some(slot),
                };
                (dice.light[0], dice.credit) = (scene.lights.among_near(dice.light[0]), 0.0);
                resampler = Some(Resampler::recalling(scene, taker));
            }
        }
        let mut pick = if resampler.is_none_or(|it| it.wants_fresh()) { self.pick_light(scene, bounce) } else { None };
        if let Some(resampler) = resampler {
            pick = resampler.finish(scene, pick);
        }
        match pick.filter(|pick| !(frame.takes_shortcuts() && self.leaves_out(scene, frame, pick))) {
            Some(pick) => self.sample_light(scene, bounce, &pick),
            None => LightSample::NONE,
        }
    }

    /// Gives what stands in for the lights, if anything does.
    #[inline(always)]
    fn follow_mode(&self, scene: &Scene, frame: &Frame, bounce: &mut Bounce, sum: &mut Rgb) -> Option<LightSample> {
        let (surface, dice) = (bounce.surface, &mut bounce.dice);
        match (frame.mode, bounce.bsdf.dull_color()) {
            (Mode::Occlusion(reach), _) => {
                dice.end_path();
                let local = warp::cosine_hemisphere([unit(dice.light[0]), unit(dice.light[1])]);
                let direction = Rows::basis_around(surface.shading_normal).apply_transposed(local);
                let (end, value) = (scale_add(direction, reach, surface.position), splat(div(PI, local.z)));
                return Some(LightSample { direction, end, value, ..LightSample::NONE });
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
        None
    }
}
