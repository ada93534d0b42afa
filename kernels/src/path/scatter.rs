//! Sampling the next direction, from the BSDF or the guiding field, and Russian roulette.

use super::flags::{AT_CASTER, AT_GLOSSY, DIFFUSE_PDF_THRESHOLD, HAS_RECEIVER, REFLECTED};
use super::{Path, PathVertex};
use crate::features::Feature;
use crate::guiding::{self, GuidingKey, TABLE_SIZE};
use crate::material::{Bsdf, BsdfFlags, Bxdf, DELTA_PDF, GuidedDirection};
use crate::math::*;
use crate::sampler::to_unit_float;
use bytemuck::{Pod, Zeroable};

/// Without path guiding, throughput-based Russian roulette starts after this many bounces.
const MIN_BOUNCES: u32 = 2;
/// Lower bound on the survival probability of guided Russian roulette.
pub(super) const MIN_SURVIVAL: f32 = 0.1;
/// Sets a bounce's sampler dimension apart from its others.
const RESAMPLING_DIMENSION: u32 = 1 << 25;

/// A direction sampled from the BSDF or the guiding field. `weight = f cos / p_bsdf` and `pdf = p_bsdf` either way;
/// [`Path::scatter`] corrects for the mixture.
#[derive(Clone, Copy, Default, Pod, Zeroable)]
#[repr(C)]
pub struct ScatterSample {
    pub direction: Vec3,
    pub(super) weight: Rgb,
    pdf: f32,
    /// Negative for transmission.
    pub(super) side: f32,
    /// The direction's bin in the guiding field's octahedral map.
    pub bin: u32,
}

/// What a bounce contributes to training the guiding field.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct GuidingRecord {
    pub key: GuidingKey,
    /// `mean(throughput * albedo)` at the vertex, or 0 if the BSDF is not guided.
    pub reflected_throughput: f32,
    /// The bin of the sampled direction.
    pub bin: u32,
    pub bsdf_pdf: f32,
    /// The pdf that the direction was really sampled with: the mixture of BSDF and guiding.
    pub mixture_pdf: f32,
    /// The Russian roulette survival probability.
    pub survival: f32,
    /// The bin of light sampling's random numbers, and the reciprocal of their pdf.
    pub light_bin: u32,
    pub light_weight: f32,
}

impl Path {
    #[inline(always)]
    pub fn reflected_throughput(&self, bsdf: &Bsdf) -> f32 {
        mean(mul(self.throughput, bsdf.albedo()))
    }

    /// Samples the guiding field with the cell's guided fraction as its probability, or else the BSDF. `guided_bin` is
    /// the result of `GuidingField::sample_bin` for this vertex's first scatter sample, or `None` without guiding.
    /// `RESAMPLES` may be false unless the BSDF is glass with several [candidates](crate::material::Glass::candidates).
    #[inline(always)]
    pub fn sample_direction<const RESAMPLES: bool>(
        &self,
        vertex: &PathVertex,
        guided_bin: Option<u32>,
    ) -> ScatterSample {
        let (basis, wo) = vertex.shading_frame(self);
        let [u_bits, v_bits] = vertex.samples.scatter;
        let u = to_unit_float(u_bits);
        let v = to_unit_float(v_bits);
        let mut guided = GuidedDirection::NONE;
        let mut guided_fraction = 0.0;
        if let Some(bin) = guided_bin {
            guided_fraction = vertex.cell.guided_fraction;
            let direction = guiding::direction_in(bin, [to_unit_float(u_bits.wrapping_mul(TABLE_SIZE)), v]);
            guided = GuidedDirection { wi: basis.apply(direction), is_chosen: u < guided_fraction };
        }
        let u_lobe = || self.sampler.get_1d(self.bounce().wrapping_mul(2));
        let (u, remap_weight) =
            self.oversample_reflection(&vertex.bsdf, div(u - guided_fraction, 1.0 - guided_fraction));
        let sample = match &vertex.bsdf {
            Bsdf::Glass(glass) if RESAMPLES && Feature::RoughGlass.is_on() => {
                glass.resample(wo, [u, v], u_lobe(), self.sampler.get_1d(self.bounce() | RESAMPLING_DIMENSION))
            }
            bsdf => bsdf.sample_guided(wo, [u, v], u_lobe, guided),
        };
        let direction = normalize(basis.apply_transposed(sample.wi));
        let weight = select(vertex.is_same_side(sample.wi, direction), sample.weight * remap_weight, splat(0.0));
        let bin = if guided.is_chosen { guided_bin.unwrap_or(0) } else { guiding::bin_of(direction) };
        ScatterSample { direction, weight, pdf: sample.pdf, side: vertex.side(sample.wi), bin }
    }

    /// Remaps `u` so that smooth glass reflects more often just after a non-specular bounce, and returns it with the
    /// compensating weight. Otherwise a light's faint reflection onto a wall makes fireflies. Glass reflects when `u <
    /// F`, so `[0, LOW_RANGE)` is given the probability `LOW_PROBABILITY`.
    #[inline(always)]
    fn oversample_reflection(&self, bsdf: &Bsdf, u: f32) -> (f32, f32) {
        const LOW_RANGE: f32 = 0.05;
        const LOW_PROBABILITY: f32 = 0.15;
        const HIGH_WEIGHT: f32 = (1.0 - LOW_RANGE) / (1.0 - LOW_PROBABILITY);
        let applies =
            bsdf.flags().contains(BsdfFlags::SPECULAR.union(BsdfFlags::TRANSMISSION)) & (self.pdf != DELTA_PDF);
        let (remapped, weight) = if u < LOW_PROBABILITY {
            (u * (LOW_RANGE / LOW_PROBABILITY), LOW_RANGE / LOW_PROBABILITY)
        } else {
            (mad(u - LOW_PROBABILITY, HIGH_WEIGHT, LOW_RANGE), HIGH_WEIGHT)
        };
        if applies { (min(remapped, 1.0 - f32::EPSILON), weight) } else { (u, 1.0) }
    }

    /// Applies Russian roulette and spawns the next ray. With the guided fraction `a` and the survival probability `q`:
    ///
    /// `p = (1 - a) p_bsdf + a p_guide`, and `beta *= f cos / (p q)`
    ///
    /// `q` is the first of these that applies, and at most 1:
    /// - `first_hit_survival`, at a non-specular first hit;
    /// - `k * mean(beta * albedo) * importance`, at guided vertices after the first, where `k` is learnt for the cell;
    /// - 1, up to [`MIN_BOUNCES`];
    /// - `sqrt(max(beta f cos / p_bsdf) * roulette.scale)`.
    ///
    /// `bin_count` is the number of guiding table entries for the sample's bin.
    #[inline(always)]
    pub fn scatter(
        &mut self,
        first_hit_survival: f32,
        vertex: &PathVertex,
        sample: &ScatterSample,
        bin_count: u32,
    ) -> GuidingRecord {
        let ScatterSample { direction, weight, pdf: bsdf_pdf, side, bin } = *sample;
        let cell = &vertex.cell;
        let mixture_pdf = mad(1.0 - cell.guided_fraction, bsdf_pdf, guiding::pdf(bin_count, direction));
        let pdf_ratio = if cell.is_trained() { div(mixture_pdf, max(bsdf_pdf, f32::MIN_POSITIVE)) } else { 1.0 };
        let reflected_throughput = if vertex.bsdf.is_guided() { self.reflected_throughput(&vertex.bsdf) } else { 0.0 };
        let is_importance_unset = self.importance == 0.0;
        if is_importance_unset & cell.is_trained() {
            self.importance = cell.importance(reflected_throughput);
        }
        if let Some(glass) = vertex.bsdf.as_glass()
            && side < 0.0
        {
            self.roulette.multiply_scale(glass.ior * glass.ior);
        }
        let throughput = mul(self.throughput, weight);
        let survival_probability = if (self.bounce() == 1) & (bsdf_pdf != DELTA_PDF) {
            first_hit_survival
        } else if cell.is_trained() & !is_importance_unset {
            max(reflected_throughput * self.importance * cell.survival_scale, MIN_SURVIVAL)
        } else if self.counted_bounces() <= MIN_BOUNCES {
            1.0
        } else {
            sqrt(max_component(throughput) * self.roulette.scale())
        };
        let survival_probability = min(survival_probability, 1.0);
        self.throughput = throughput
            * if vertex.samples.roulette < survival_probability { rcp(pdf_ratio * survival_probability) } else { 0.0 };
        self.roulette.multiply_scale(pdf_ratio);
        let has_diffuse_lobe = vertex.bsdf.flags().contains(BsdfFlags::DIFFUSE);
        self.roulette.count_bounce(has_diffuse_lobe & (side > 0.0) & (bsdf_pdf < DIFFUSE_PDF_THRESHOLD));
        self.media = self.media_after(vertex, side < 0.0);
        if Feature::FrameOptions.is_on() {
            self.bounce_and_flags |= if side < 0.0 { 0 } else { REFLECTED };
        }
        if Feature::RayVisibility.is_on() {
            self.bounce_and_flags = self.bounce_and_flags & !AT_GLOSSY | if has_diffuse_lobe { 0 } else { AT_GLOSSY };
        }
        // No photon comes this way, so the path must find the lights by itself.
        self.bounce_and_flags &=
            if vertex.reflects_by_tail(self, direction) { !(HAS_RECEIVER | AT_CASTER) } else { !0 };
        self.pdf = if vertex.samples.bsdf_mis > 0.0 { bsdf_pdf } else { 0.0 };
        self.bsdf_proxy = vertex.bsdf_proxy(self);
        self.origin = vertex.surface.spawn_origin(side < 0.0);
        self.direction = direction;
        GuidingRecord {
            key: vertex.surface.guiding_key(),
            reflected_throughput,
            bin,
            bsdf_pdf,
            mixture_pdf,
            survival: survival_probability,
            light_bin: guiding::light_bin_of(vertex.samples.light),
            light_weight: vertex.samples.light_weight,
        }
    }
}
