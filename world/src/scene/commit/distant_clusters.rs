//! Groups the suns and the sky's meridians into the clusters of product sampling.

use super::sky::SkyDistribution;
use nalgebra::Vector3;
use std::f64::consts::TAU;
use std::ops::Range;
use tandem_kernels::distribution::CDF_TOTAL;
use tandem_kernels::light::{DistantCluster, DistantClusters, LightKind, SkySettings};
use tandem_tiles::LightTable;

/// A split must lengthen the clusters' mean directions by this much, in all. Less would not repay the kernels' work.
const MIN_GAIN: f64 = 1e-3;

/// An interval of light sampling's first random number.
#[derive(Clone, Copy, Default)]
pub struct Interval {
    pub probability: f64,
    /// The integral, over the interval, of the unit vector towards the light.
    pub direction_sum: Vector3<f64>,
}

impl Interval {
    pub fn sum(parts: &[Self]) -> Self {
        Self {
            probability: parts.iter().map(|part| part.probability).sum(),
            direction_sum: parts.iter().map(|part| part.direction_sum).sum(),
        }
    }

    pub fn scaled(self, factor: f64) -> Self {
        Self { probability: factor * self.probability, direction_sum: factor * self.direction_sum }
    }

    fn to_cluster(self) -> DistantCluster {
        let mean_cos = self.direction_sum.norm() / self.probability;
        DistantCluster {
            probability: self.probability as f32,
            axis: self.direction_sum.try_normalize(0.0).unwrap_or_default().cast(),
            spread: (2.0 * (1.0 - mean_cos)).max(0.0).sqrt() as f32,
        }
    }
}

/// The intervals of the distant lights, in the order that the random number picks them.
fn intervals(lights: &LightTable, sky: &SkySettings, distribution: &SkyDistribution) -> Vec<Interval> {
    let (sin, cos) = (TAU * f64::from(sky.rotation)).sin_cos();
    let rotate = |v: Vector3<f64>| Vector3::new(cos * v.x + sin * v.z, v.y, cos * v.z - sin * v.x);
    let mut intervals = Vec::new();
    for (light, ends) in lights.all.iter().zip(lights.cdf.windows(2)) {
        let probability = f64::from(ends[1] - ends[0]) / f64::from(CDF_TOTAL);
        match light.0 {
            LightKind::Sun(sun) => {
                intervals.push(Interval { probability, direction_sum: -probability * sun.direction.cast() });
            }
            LightKind::Sky => {
                intervals.extend(distribution.sectors.iter().map(|sector| {
                    Interval { direction_sum: rotate(sector.direction_sum), ..*sector }.scaled(probability)
                }))
            }
            _ => {}
        }
    }
    intervals.retain(|interval| interval.probability > 0.0);
    intervals
}

/// Where to split `range`, and how much that tightens its directions.
fn best_split(intervals: &[Interval], range: Range<usize>) -> Option<(usize, f64)> {
    let whole = Interval::sum(&intervals[range.clone()]).direction_sum;
    let mut before = Vector3::zeros();
    let gains = range.skip(1).map(|split| {
        before += intervals[split - 1].direction_sum;
        (split, before.norm() + (whole - before).norm() - whole.norm())
    });
    gains.max_by(|a, b| a.1.total_cmp(&b.1))
}

/// Splits the intervals greedily, from one cluster on.
pub fn build(lights: &LightTable, sky: &SkySettings, distribution: &SkyDistribution) -> DistantClusters {
    let intervals = intervals(lights, sky, distribution);
    let mut bounds = vec![0, intervals.len()];
    while bounds.len() <= DistantClusters::MAX {
        let splits = bounds.windows(2).filter_map(|ends| best_split(&intervals, ends[0]..ends[1]));
        let Some((split, MIN_GAIN..)) = splits.max_by(|a, b| a.1.total_cmp(&b.1)) else { break };
        bounds.insert(bounds.partition_point(|&bound| bound < split), split);
    }
    let mut clusters = DistantClusters::NONE;
    // Suns alone are left to their powers, so that only a sky's kernels need this code.
    if bounds.len() > 2 && lights.sky_probability > 0.0 {
        for (cluster, ends) in clusters.all.iter_mut().zip(bounds.windows(2)) {
            *cluster = Interval::sum(&intervals[ends[0]..ends[1]]).to_cluster();
        }
        // The more of the light is left to BSDF sampling anyway, the less a light sample is worth.
        let sky_share = f64::from(lights.sky_probability / (1.0 - lights.local_probability));
        let unsampled = sky_share * distribution.unsampled_over_sampled();
        clusters.roulette_response = (2.0 * unsampled / (1.0 + unsampled)).min(1.0) as f32;
    }
    clusters
}
