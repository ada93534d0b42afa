//! The next ray, and whether it is worth tracing.

use super::{Bounce, Path};
use crate::guide::{self, Key, TICKETS};
use crate::material::{Bsdf, Evaluation, Lobe, SPECULAR, Sample};
use crate::math::*;
use crate::sampler::unit;

/// Without a guide, roulette may end a path after this many bounces.
const SAFE_BOUNCES: u32 = 2;
/// However little a guide expects of a path, it goes on with this chance.
const LEAST_SURVIVAL: f32 = 0.1;

/// A direction from the material or the guide, weighed as if the material alone had given it.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub struct Proposal {
    pub direction: Vec3,
    weight: Rgb,
    pdf: f32,
    /// Negative if it passes through the surface.
    side: f32,
    /// In the guide's map.
    pub bin: u32,
}

/// What a guide can learn from a bounce.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Trail {
    pub key: Key,
    /// The mean of the path's throughput times the surface's colour; 0 if that is not matte.
    pub carried: f32,
    /// Of the new ray: its bin, its density by the material alone and in truth, and the chance that roulette gave it.
    pub bin: u32,
    pub pdf: f32,
    pub density: f32,
    pub survival: f32,
}

impl Path {
    /// `drawn` is the bin that the guide has drawn with the dice.
    #[inline(always)]
    pub fn propose(&self, bounce: &Bounce, drawn: u32) -> Proposal {
        let ((basis, wo), [first, second], share) = (bounce.frame(self), bounce.dice.scatter, bounce.cell.share);
        let (u, v) = (unit(first), unit(second));
        let (direction, sample);
        if u < share {
            direction = guide::direction_in(drawn, [unit(first.wrapping_mul(TICKETS)), v]);
            let wi = basis.apply(direction);
            let Evaluation { value, pdf } = bounce.bsdf.evaluate(wo, wi).unwrap_or(Evaluation::NONE);
            sample = Sample { wi, weight: value * rcp(max(pdf, f32::MIN_POSITIVE)), pdf };
        } else {
            let choice = || self.sampler.single(self.bounce.wrapping_mul(2));
            let (u, fairness) = self.favour_reflection(&bounce.bsdf, div(u - share, 1.0 - share));
            let own = bounce.bsdf.sample(wo, [u, v], choice).unwrap_or(Sample::NONE);
            sample = Sample { weight: own.weight * fairness, ..own };
            direction = normalize(basis.apply_transposed(sample.wi));
        }
        let weight = choose(bounce.is_clear(sample.wi, direction), sample.weight, splat(0.0));
        let bin = if u < share { drawn } else { guide::bin_of(direction) };
        Proposal { direction, weight, pdf: sample.pdf, side: sample.wi.z, bin }
    }

    /// Smooth glass reflects for the lowest numbers. A lamp's faint reflection onto a wall is a firefly if it is followed
    /// only as often as it happens, so just after a rough surface those numbers come more often, at less weight.
    #[inline(always)]
    fn favour_reflection(&self, bsdf: &Bsdf, u: f32) -> (f32, f32) {
        const LOW: f32 = 0.05;
        const ODDS: f32 = 0.15;
        const HIGH_WEIGHT: f32 = (1.0 - LOW) / (1.0 - ODDS);
        let is_favoured = matches!(bsdf, Bsdf::Glass(_)) & bsdf.is_specular() & (self.pdf != SPECULAR);
        let (moved, weight) =
            if u < ODDS { (u * (LOW / ODDS), LOW / ODDS) } else { (mad(u - ODDS, HIGH_WEIGHT, LOW), HIGH_WEIGHT) };
        if is_favoured { (min(moved, 1.0 - f32::EPSILON), weight) } else { (u, 1.0) }
    }

    /// `survival` is the frame's, and `tickets` are those of the proposal's bin.
    #[inline(always)]
    pub fn scatter(&mut self, survival: f32, bounce: &Bounce, proposal: &Proposal, tickets: u32) -> Trail {
        let (Proposal { direction, weight, pdf, side, bin }, cell) = (*proposal, &bounce.cell);
        let density = mad(1.0 - cell.share, pdf, guide::density(tickets, direction));
        let favour = if cell.is_known() { div(density, max(pdf, f32::MIN_POSITIVE)) } else { 1.0 };
        let carried = bounce.bsdf.matte_color().map_or(0.0, |color| mean(times(self.throughput, color)));
        let is_first = self.importance == 0.0;
        if is_first & cell.is_known() {
            self.importance = rcp(mad(carried, cell.brightness, cell.dark));
        }
        if let (Bsdf::Glass(glass), true) = (bounce.bsdf, side < 0.0) {
            self.gain *= glass.ior * glass.ior;
        }
        let throughput = times(self.throughput, weight);
        let chance = if (self.bounce == 1) & (pdf != SPECULAR) {
            survival
        } else if cell.is_known() & !is_first {
            max(carried * self.importance * cell.promise, LEAST_SURVIVAL)
        } else if self.bounce <= SAFE_BOUNCES {
            1.0
        } else {
            sqrt(largest(throughput) * self.gain)
        };
        let chance = min(chance, 1.0);
        self.throughput = throughput * if bounce.dice.roulette < chance { rcp(favour * chance) } else { 0.0 };
        self.gain *= favour;
        self.media = self.media_beyond(bounce, side < 0.0);
        (self.pdf, self.facing) = (if bounce.dice.credit > 0.0 { pdf } else { 0.0 }, bounce.facing(self));
        (self.origin, self.direction) = (bounce.surface.origin(side < 0.0), direction);
        Trail { key: bounce.surface.key(), carried, bin, pdf, density, survival: chance }
    }
}
