//! Builds the sky's record, and the distribution for importance sampling its environment map.

use super::build_cdf;
use crate::description::{SkyDesc, SkyKind, sky};
use crate::math::splat;
use crate::skies::Daylight;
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
    threshold: f32,
    /// The luminance above the threshold, integrated over the sphere.
    excess: f64,
}

impl SkyDistribution {
    pub fn fluence(&self, sky: &SkySettings) -> f64 {
        self.excess * f64::from(luminance(sky.color))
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
        let row_flux =
            |(row, texels): (usize, &[f32])| texel_solid_angle(row) * texels.iter().map(|&x| f64::from(x)).sum::<f64>();
        let mean = brightness.chunks(width).enumerate().map(row_flux).sum::<f64>() / (2.0 * TAU);

        let threshold = (THRESHOLD * mean) as f32;
        let weigh_row = |(row, texels): (usize, &[f32])| {
            let weights = Vec::from_iter(texels.iter().map(|&texel| f64::from((texel - threshold).max(0.0))));
            (texel_solid_angle(row) * weights.iter().sum::<f64>(), build_cdf(&weights))
        };
        let (row_weights, columns): (Vec<_>, Vec<_>) = brightness.par_chunks(width).enumerate().map(weigh_row).unzip();
        let excess: f64 = row_weights.iter().sum();
        let mut cdf = build_cdf(&row_weights);
        cdf.extend(columns.into_iter().flatten());
        let row_scale = |row: usize| if excess > 0.0 { (texel_solid_angle(row) / excess) as f32 } else { 0.0 };
        cdf.extend((0..height).map(|row| row_scale(row).to_bits()));
        Self { cdf: cdf.into(), threshold, excess }
    }
}
