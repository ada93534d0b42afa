//! The parts of building a BSDF that depend on the path: its random choices, and the media that it is in.

use super::Path;
use super::flags::DISPERSED;
use crate::features::Feature;
use crate::material::dispersion::{dispersed_ior, pick_channel};
use crate::material::{Bsdf, Glass};
use crate::material_inputs::{LayeredHit, solid_glass};
use crate::math::*;
use crate::scene::Scene;

/// Sampler dimensions, or bits that set a bounce's dimension apart from those of every other bounce.
const LOBE_DIMENSION: u32 = 1 << 20;
const CHANNEL_DIMENSION: u32 = 1 << 21;
const WAVELENGTH_DIMENSION: u32 = 1 << 22;

impl Path {
    /// The random number that picks between a material's glass and its other lobes.
    #[inline(always)]
    pub(super) fn lobe_sample(&self) -> f32 {
        self.sampler.get_1d(!self.bounce() ^ LOBE_DIMENSION)
    }

    /// Picks between refracting into a solid and the layered BSDF's own lobes, and weights the throughput for that. At a
    /// clear thin wall the pick has been made: only paths that did not pass through are shaded.
    #[inline(always)]
    pub(super) fn resolve_layered(&mut self, layered: &LayeredHit, is_solid: bool) -> Bsdf {
        let probability = layered.transmission.probability();
        if is_solid && self.lobe_sample() < probability {
            self.throughput = mul(self.throughput, layered.transmission.fraction) * rcp(probability);
            return Bsdf::Glass(Glass { reflects: 0.0, ..solid_glass(&layered.bsdf.base) });
        }
        self.throughput *= rcp(1.0 - probability);
        Bsdf::Layered(layered.bsdf)
    }

    /// Gives glass of `material` the medium on its far side, and its relative index of refraction. Returns false for a
    /// boundary inside a medium of higher priority, which is a false intersection.
    #[inline(always)]
    pub(super) fn resolve_media(&self, scene: &Scene, glass: &mut Glass, material: u32, is_entering: bool) -> bool {
        (glass.far_media, glass.ior) = self.media.cross(&scene.materials, material, is_entering);
        let is_false =
            Feature::NestedDielectrics.is_on() && glass.ior == 1.0 && glass.far_media.0[0] == self.media.0[0];
        glass.tint = select(is_false, splat(1.0), glass.tint);
        !is_false
    }

    /// Narrows the path to one wavelength, and adjusts the glass for it. `ior` is that of the glass's own medium.
    #[inline(always)]
    pub(super) fn disperse(&mut self, glass: &mut Glass, ior: f32, dispersion: f32, is_entering: bool) {
        let (channel, throughput) = pick_channel(self.throughput, self.sampler.get_1d(CHANNEL_DIMENSION));
        self.throughput = throughput;
        self.bounce_and_flags |= DISPERSED;
        let ratio = div(dispersed_ior(ior, dispersion, channel, self.sampler.get_1d(WAVELENGTH_DIMENSION)), ior);
        glass.ior *= if is_entering { ratio } else { rcp(ratio) };
    }
}
