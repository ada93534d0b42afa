//! Seam stitching: a least-squares fit that makes the two sides of each UV seam agree under bilinear filtering, with
//! the smallest change to the texels. After Iwanicki, "Lighting Technology of The Last of Us" (2013).

use crate::Layout;
use crate::grid::TexelGrid;
use crate::joints::sample_joints;
use crate::level::Object;
use crate::rays::RayCaster;
use crate::seam_point::{SAMPLES_PER_TEXEL, SMOOTH_COSINE, SeamPoint};
use nalgebra::Vector2;
use rayon::prelude::*;
use tandem_kernels::NONE;

/// Weight of a mismatch along one texel of a seam, relative to 1 for changing a fully covered texel.
const SEAM_WEIGHT: f32 = 1500.0;
/// Weight of changing a texel that no face covers.
const MIN_TEXEL_WEIGHT: f32 = 0.1;
/// Relative mismatches much larger than this are left alone where a wall may stand on the seam.
const MAX_RELATIVE_STEP: f64 = 0.3;
/// A texel is adjusted no more freely than one that is this many times as bright.
const MAX_SCALE: f64 = 2.0;
const MAX_ITERATIONS: u32 = 100;

/// How mismatches and changes are measured.
#[derive(Clone, Copy, PartialEq)]
pub enum ErrorMetric {
    /// Relative to the values, so that black stays black. For irradiance.
    Relative,
    /// For directions, whose components are in `[-1, 1]`.
    Absolute,
}

/// A [`SeamPoint`] as the bilinear taps of one side, then those of the other with negated weights.
struct SeamSample {
    taps: [(u32, f32); 8],
    cost: f32,
    is_unobstructed: bool,
}

pub struct Seams {
    /// Their taps index `atlas_indices` and `texel_weights`.
    samples: Vec<SeamSample>,
    atlas_indices: Vec<u32>,
    texel_weights: Vec<f32>,
}

impl SeamSample {
    fn new(layout: &Layout, SeamPoint { sides, length, is_unobstructed }: SeamPoint) -> Self {
        let taps = std::array::from_fn(|tap| {
            let (atlas, point) = sides[tap / 4];
            let point = point.map(|coordinate| (coordinate - 0.5).clamp(0.0, (layout.size - 1) as f32));
            let [(x, weight_x), (y, weight_y)] =
                [(point.x, tap & 1), (point.y, tap >> 1 & 1)].map(|(coordinate, side)| {
                    let weight = if side == 0 { 1.0 - coordinate.fract() } else { coordinate.fract() };
                    ((coordinate as u32 + side as u32).min(layout.size - 1), weight)
                });
            (layout.atlas_index(atlas, [x, y]), weight_x * weight_y * if tap < 4 { 1.0 } else { -1.0 })
        });
        Self { taps, cost: SEAM_WEIGHT * length, is_unobstructed }
    }
}

/// Samples the seams within an object's mesh, and its joints with other surfaces.
fn sample_seams(rays: &RayCaster, layout: &Layout, object: &Object) -> impl Iterator<Item = SeamSample> {
    let mut smooth_edges = object.shared_edges();
    smooth_edges.retain(|edge| edge.cosine > SMOOTH_COSINE);
    let mut points = sample_joints(rays, layout, object, &smooth_edges);
    for edge in &smooth_edges {
        let sides @ [first, second] = layout.edge_endpoints(object, edge);
        if first.0.max(second.0) == NONE || first == second {
            continue;
        }
        let sides = sides.map(|(chart, ends)| (layout.atlases[chart as usize], ends.map(Vector2::from)));
        let length = sides.iter().map(|(_, [from, to])| (to - from).norm()).fold(0.0, f32::max);
        let count = (SAMPLES_PER_TEXEL * length).ceil();
        for t in (0..count as u32).map(|index| (index as f32 + 0.5) / count) {
            let sides = sides.map(|(atlas, [from, to])| (atlas, from.lerp(&to, t)));
            points.push(SeamPoint { sides, length: length / count, is_unobstructed: false });
        }
    }
    points.into_iter().map(|point| SeamSample::new(layout, point))
}

impl Seams {
    pub fn find(rays: &RayCaster, layout: &Layout, grid: &TexelGrid) -> Self {
        let mut samples: Vec<_> =
            rays.level.objects.par_iter().flat_map_iter(|object| sample_seams(rays, layout, object)).collect();
        let mut unknowns = vec![NONE; layout.texel_count()];
        let mut atlas_indices = Vec::new();
        for (index, _) in samples.iter_mut().flat_map(|sample| &mut sample.taps) {
            if unknowns[*index as usize] == NONE {
                unknowns[*index as usize] = atlas_indices.len() as u32;
                atlas_indices.push(*index);
            }
            *index = unknowns[*index as usize];
        }
        let mut texel_weights = vec![MIN_TEXEL_WEIGHT; atlas_indices.len()];
        for texel in &grid.texels {
            if let Some(cost) = texel_weights.get_mut(unknowns[texel.atlas_index as usize] as usize) {
                *cost = texel.coverage.max(*cost);
            }
        }
        Self { samples, atlas_indices, texel_weights }
    }

    /// Adjusts the texels along the seams, solving each channel separately.
    pub fn stitch(&self, atlases: &mut [tandem_kernels::math::Vec3], error_metric: ErrorMetric) {
        let is_relative = error_metric == ErrorMetric::Relative;
        let solve = |channel: usize| {
            self.solve(
                &Vec::from_iter(self.atlas_indices.iter().map(|&index| f64::from(atlases[index as usize][channel]))),
                is_relative,
            )
        };
        let channels: Vec<_> = (0..3).into_par_iter().map(solve).collect();
        for (channel, values) in channels.into_iter().enumerate() {
            for (&index, value) in self.atlas_indices.iter().zip(values) {
                atlases[index as usize][channel] = value as f32;
            }
        }
    }

    /// Jacobi-preconditioned conjugate gradients on the normal equations.
    fn solve(&self, values: &[f64], is_relative: bool) -> Vec<f64> {
        let taps = |sample: &SeamSample| sample.taps.map(|(texel, weight)| (texel as usize, f64::from(weight)));
        let mean = |sample: &SeamSample| match is_relative {
            true => taps(sample).iter().map(|&(texel, weight)| 0.5 * weight.abs() * values[texel]).sum(),
            false => 1.0,
        };
        // Both sides of a seam get the same scale, so that they meet at their mean.
        let mut scales = vec![f64::from(!is_relative); values.len()];
        if is_relative {
            for sample in &self.samples {
                let mean: f64 = mean(sample);
                for (texel, _) in taps(sample) {
                    scales[texel] = scales[texel].max(mean.min(MAX_SCALE * values[texel]));
                }
            }
        }
        let mut residual = vec![0.0; values.len()];
        let mut rows = Vec::new();
        let mut diagonal = Vec::from_iter(self.texel_weights.iter().map(|&weight| f64::from(weight)));
        for (sample, mean) in self.samples.iter().map(|it| (it, mean(it))).filter(|&(_, mean)| mean > 0.0) {
            let step = taps(sample).iter().map(|&(texel, weight)| weight * values[texel]).sum::<f64>() / mean;
            let confidence = if sample.is_unobstructed { 1.0 } else { (-(step / MAX_RELATIVE_STEP).powi(2)).exp() };
            let factor = (f64::from(sample.cost) * confidence).sqrt();
            let row = taps(sample).map(|(texel, weight)| (texel, factor * weight * scales[texel] / mean));
            for (texel, weight) in row {
                residual[texel] -= weight * factor * step;
                diagonal[texel] += weight * weight;
            }
            rows.push(row.map(|(texel, weight)| (texel as u32, weight as f32)));
        }
        let dot = |a: &[f64], b: &[f64]| a.iter().zip(b).map(|(a, b)| a * b).sum::<f64>();
        let precondition =
            |residual: &[f64]| Vec::from_iter(residual.iter().zip(&diagonal).map(|(value, diagonal)| value / diagonal));
        let mut change = vec![0.0; values.len()];
        let mut direction = precondition(&residual);
        let mut error = dot(&residual, &direction);
        let tolerance = 1e-6 * error;
        for _ in 0..MAX_ITERATIONS {
            if error <= tolerance {
                break;
            }
            let mut product =
                Vec::from_iter(direction.iter().zip(&self.texel_weights).map(|(value, &cost)| value * f64::from(cost)));
            for row in &rows {
                let step: f64 = row.iter().map(|&(texel, weight)| f64::from(weight) * direction[texel as usize]).sum();
                for &(texel, weight) in row {
                    product[texel as usize] += f64::from(weight) * step;
                }
            }
            let alpha = error / dot(&direction, &product);
            change.iter_mut().zip(&direction).for_each(|(value, direction)| *value += alpha * direction);
            residual.iter_mut().zip(&product).for_each(|(value, product)| *value -= alpha * product);
            let next = precondition(&residual);
            let beta = dot(&residual, &next) / error;
            direction.iter_mut().zip(next).for_each(|(value, next)| *value = next + beta * *value);
            error *= beta;
        }
        let min_value = if is_relative { 0.0 } else { -1.0 };
        (0..values.len()).map(|texel| (values[texel] + change[texel] * scales[texel]).max(min_value)).collect()
    }
}
