//! Builds the sky's record, and the distribution for importance sampling its environment map.

use super::build_cdf;
use super::distant_clusters::Interval;
use crate::description::{SkyDesc, SkyKind, sky};
use crate::math::splat;
use crate::skies::Daylight;
use nalgebra::Vector3;
use rayon::prelude::*;
use std::f64::consts::{PI, TAU};
use std::sync::Arc;
use tandem_kernels::NONE;
use tandem_kernels::light::SkySettings;
use tandem_kernels::math::luminance;
use tandem_tiles::TextureData;

/// As a multiple of the sky's mean luminance. A uniform sky over dark ground is twice its mean, and is still not worth
/// sampling as a light.
const THRESHOLD: f64 = 2.0;
/// Clusters for product sampling are made of this many sectors of longitude.
const SECTORS: usize = 128;
/// Columns are read this many at a time, so that each cache line of the image is loaded once.
const COLUMN_BLOCK: usize = 16;

pub fn sky_record(desc: &SkyDesc, texture: Option<u32>, distribution: &SkyDistribution) -> SkySettings {
    let params = &desc.params;
    let strength = splat(params.scalar(&sky::STRENGTH) as f32);
    // The rotation is in turns.
    let (color, rotation) = match desc.kind {
        SkyKind::Uniform => (params.color(&sky::COLOR), 0.0),
        SkyKind::Gradient => (splat(1.0), 0.0),
        SkyKind::Image | SkyKind::Cube => (strength, (params.scalar(&sky::ROTATION) / 360.0).rem_euclid(1.0) as f32),
        SkyKind::Daylight => (strength, (-Daylight::new(params).azimuth / 360.0).rem_euclid(1.0)),
    };
    let texture = texture.unwrap_or(NONE);
    SkySettings { color, texture, blurred_texture: texture, rotation, threshold: distribution.threshold }
}

/// Samples in proportion to `max(L - THRESHOLD * mean, 0)`, since BSDF sampling handles the rest as well. After Karlík
/// et al., "MIS Compensation" (2019). A uniform sky therefore costs no shadow rays.
#[derive(Clone, Default)]
pub struct SkyDistribution {
    /// See [`tandem_kernels::light::Sky::cdf`].
    pub cdf: Arc<[u32]>,
    /// The marginal CDF in coarse steps, with the directions of a sky that is not rotated.
    pub sectors: Arc<[Interval]>,
    threshold: f32,
    /// The luminance above the threshold, integrated over the sphere.
    excess: f64,
    mean: f64,
}

impl SkyDistribution {
    pub fn fluence(&self, sky: &SkySettings) -> f64 {
        self.excess * f64::from(luminance(sky.color))
    }

    /// The light below the threshold, over that above it.
    pub fn unsampled_over_sampled(&self) -> f64 {
        (2.0 * TAU * self.mean / self.excess - 1.0).max(0.0)
    }

    pub fn of(texture: &TextureData) -> Self {
        let width = texture.width as usize;
        let height = texture.height as usize;
        let texel_solid_angle = |row: usize| {
            let [above, below] = [row, row + 1].map(|edge| (PI * edge as f64 / height as f64).cos());
            TAU * (above - below) / width as f64
        };
        let brightness: Vec<_> =
            (0..width * height).into_par_iter().map(|index| luminance(texture.texel(index))).collect();
        let mean_up_to = |limit: f32| {
            let row_sum = |texels: &[f32]| texels.iter().map(|&texel| f64::from(texel.min(limit))).sum::<f64>();
            let sums = Vec::from_par_iter(brightness.par_chunks(width).map(row_sum));
            sums.iter().enumerate().map(|(row, sum)| texel_solid_angle(row) * sum).sum::<f64>() / (2.0 * TAU)
        };
        let mean = mean_up_to(f32::INFINITY);
        // A sun would lift the threshold above all the rest of the sky, so the second mean leaves it out.
        let threshold = (THRESHOLD * mean_up_to((THRESHOLD * mean) as f32)) as f32;

        let solid_angles = Vec::from_iter((0..height).map(texel_solid_angle));
        let polar_angles = Vec::from_iter((0..height).map(|row| (PI * (row as f64 + 0.5) / height as f64).sin_cos()));
        let weigh_column = |column: usize, weights: &[f64]| {
            let (sin_phi, cos_phi) = (TAU * ((column as f64 + 0.5) / width as f64 - 0.5)).sin_cos();
            let mut interval = Interval::default();
            for (weight, &(sin, cos)) in weights.iter().zip(&polar_angles) {
                interval.probability += weight;
                interval.direction_sum += *weight * Vector3::new(sin * sin_phi, cos, -sin * cos_phi);
            }
            (interval, build_cdf(weights))
        };
        let weigh_block = |first: usize| {
            let mut weights = vec![vec![0.0; height]; COLUMN_BLOCK.min(width - first)];
            for (row, texels) in brightness.chunks(width).enumerate() {
                for (column, &texel) in weights.iter_mut().zip(&texels[first..]) {
                    column[row] = solid_angles[row] * f64::from((texel - threshold).max(0.0));
                }
            }
            (first..).zip(weights).map(|(column, weights)| weigh_column(column, &weights))
        };
        let (columns, conditionals): (Vec<_>, Vec<_>) =
            (0..width).into_par_iter().step_by(COLUMN_BLOCK).flat_map_iter(weigh_block).unzip();

        let excess = Interval::sum(&columns).probability;
        let scale = if excess > 0.0 { 1.0 / excess } else { 0.0 };
        let mut cdf = build_cdf(&Vec::from_iter(columns.iter().map(|column| column.probability)));
        cdf.extend(conditionals.into_iter().flatten());
        cdf.extend(solid_angles.iter().map(|solid_angle| ((solid_angle * scale) as f32).to_bits()));
        let sectors = columns.chunks(width.div_ceil(SECTORS)).map(|columns| Interval::sum(columns).scaled(scale));
        Self { cdf: cdf.into(), sectors: sectors.collect(), threshold, excess, mean }
    }
}
