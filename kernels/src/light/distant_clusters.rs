//! Approximate product sampling of the distant lights and the BSDF.
//!
//! The first random number of light sampling picks a sun, or a meridian of the sky. So each interval of that number
//! stands for a cluster of directions. A vertex rescales the intervals by its BSDF's response to each cluster, which
//! keeps the numbers stratified.

use super::tree::{BsdfProxy, smooth_clamp_positive};
use crate::math::*;
use crate::sampler::to_unit_float;

/// Added to every cluster's response, since the proxy only approximates the BSDF. It bounds a sample's weight.
const MIN_RESPONSE: f32 = 0.2;
/// Any cosine above this gets the full response. Sheen and highlights are strong at grazing angles, so weighting by the
/// cosine itself would add noise.
const GRAZING_COS: f32 = 0.125;
/// The share of the response that follows a glossy lobe, if there is one.
const GLOSSY_SHARE: f32 = 0.7;

/// The suns and the parts of the sky that an interval of the random number picks.
#[derive(Clone, Copy, Debug, PartialEq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[repr(C)]
pub struct DistantCluster {
    /// The length of the interval.
    pub probability: f32,
    /// The mean direction towards the light, as a unit vector.
    pub axis: Vec3,
    /// The RMS distance of its directions from the axis.
    pub spread: f32,
}

#[derive(Clone, Copy, Debug, PartialEq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[repr(C)]
pub struct DistantClusters {
    /// Adjacent intervals from 0 on, with the unused ones last. The numbers beyond them pick local lights.
    pub all: [DistantCluster; Self::MAX],
    /// Where the mean response is below this, Russian roulette skips light samples in proportion. That is for a sky which
    /// BSDF sampling handles nearly as well.
    pub roulette_response: f32,
}

impl DistantCluster {
    pub const UNUSED: Self = Self { probability: 0.0, axis: splat(0.0), spread: 1.0 };

    /// Roughly the share of the cluster that is above the horizon, times any glossy lobe widened by the cluster's spread.
    #[inline(always)]
    fn response(&self, &BsdfProxy { normal, lobe }: &BsdfProxy) -> f32 {
        let isotropic_bias = f32::from(dot(normal, normal) == 0.0);
        let cos = smooth_clamp_positive(dot(normal, self.axis) + isotropic_bias, self.spread + 1e-3);
        let inv_alpha2 = dot(lobe, lobe);
        let alpha = rsqrt(max(inv_alpha2, 1.0));
        let width2 = mad(alpha, alpha, 0.25 * self.spread * self.spread);
        // The square root of a GGX-shaped lobe, since MIS leaves much of its peak to BSDF sampling.
        let glossy = div(sqrt(width2), mad(2.0, width2, max(1.0 - dot(lobe, self.axis) * alpha, 0.0)));
        let lobe_factor = if inv_alpha2 > 0.0 { mix(1.0, glossy, GLOSSY_SHARE) } else { 1.0 };
        mad(min(cos * (1.0 / GRAZING_COS), 1.0), lobe_factor, MIN_RESPONSE)
    }
}

impl DistantClusters {
    pub const MAX: usize = 8;
    pub const NONE: Self = Self { all: [DistantCluster::UNUSED; Self::MAX], roulette_response: 0.0 };

    /// Whether there is more than one to choose from.
    #[inline(always)]
    pub fn has_choice(&self) -> bool {
        self.all[1].probability > 0.0
    }

    /// It is unrolled by hand, since a loop over paths does not vectorise with another loop inside.
    #[inline(always)]
    fn for_each(&self, mut visit: impl FnMut(usize, &DistantCluster)) {
        macro_rules! unroll {
            ($($index:literal)+) => {$(visit($index, &self.all[$index]);)+};
        }
        const { assert!(Self::MAX == 8) };
        unroll!(0 1 2 3 4 5 6 7);
    }

    /// Warps a uniform number in 0.32 fixed point, and returns it with the reciprocal of its pdf, or with 0 if no light is
    /// to be sampled. It is pure arithmetic.
    #[inline(always)]
    pub fn warp(&self, bsdf: &BsdfProxy, random: u32) -> (u32, f32) {
        let mut responses = [0.0; Self::MAX];
        let mut distant_probability = 0.0;
        let mut total = 0.0;
        self.for_each(
            #[inline(always)]
            |index, cluster| {
                responses[index] = cluster.response(bsdf);
                distant_probability += cluster.probability;
                total = mad(cluster.probability, responses[index], total);
            },
        );
        let mean_response = max(div(total, distant_probability), self.roulette_response);

        // Find the last cluster that starts at or before the target, in the rescaled intervals.
        let u = to_unit_float(random);
        let target = u * mean_response;
        let mut next_start = 0.0;
        let mut next_rescaled_start = 0.0;
        let mut start = 0.0;
        let mut offset = target;
        let mut chosen_response = responses[0];
        self.for_each(
            #[inline(always)]
            |index, cluster| {
                let response = responses[index];
                let is_reached = (next_rescaled_start <= target) & (cluster.probability > 0.0);
                start = if is_reached { next_start } else { start };
                offset = if is_reached { target - next_rescaled_start } else { offset };
                chosen_response = if is_reached { response } else { chosen_response };
                next_start += cluster.probability;
                next_rescaled_start = mad(cluster.probability, response, next_rescaled_start);
            },
        );
        let inv_response = rcp(chosen_response);
        let warped = floor_index(mad(offset, inv_response, start) * (1 << 24) as f32, 1 << 24) << 8 | random & 0xff;
        let is_skipped = (target >= total) & (mean_response == self.roulette_response);
        let weight = if is_skipped { 0.0 } else { mean_response * inv_response };
        if u < distant_probability { (warped, weight) } else { (random, 1.0) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn weights_undo_the_warp() {
        let mut clusters = DistantClusters { roulette_response: 0.8, ..DistantClusters::NONE };
        let axes = [vec3(0.0, 0.0, 1.0), vec3(0.0, 0.0, -1.0), vec3(0.8, 0.0, 0.6)];
        for (index, probability) in [0.125, 0.5, 0.25].into_iter().enumerate() {
            clusters.all[index] = DistantCluster { probability, axis: axes[index], spread: 0.1 };
        }
        for bsdf in [BsdfProxy::diffuse(axes[0]), BsdfProxy::glossy(axes[0], axes[0], 0.1), BsdfProxy::ISOTROPIC] {
            let mut weights = [0.0; 16];
            let mut below_horizon = 0;
            for index in 0..1 << 16 {
                let (warped, weight) = clusters.warp(&bsdf, index << 16);
                weights[warped as usize >> 28] += weight / 4096.0;
                below_horizon += u32::from((2..10).contains(&(warped >> 28)));
            }
            assert!(weights.iter().all(|weight| (weight - 1.0).abs() < 0.01), "{weights:?}");
            assert_eq!(below_horizon < 1 << 14, bsdf.normal != splat(0.0));
        }
    }
}
