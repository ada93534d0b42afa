//! Fits the guiding field to the training records. It minimises the image's relative variance, after Rath et al.,
//! "Variance-Aware Path Guiding" (2020) and "EARS: Efficiency-Aware Russian Roulette and Splitting" (2022).

use super::directional::{self, DirectionalSample};
use super::kd_tree::{self, Point};
use super::training::{Batch, ImageStats, Record};
use rayon::prelude::*;
use std::array::from_fn;
use tandem_kernels::guiding::{self, GuidingCell};
use tandem_tiles::GuidingData;

/// The k-d tree is built from every `STRIDE`th record.
const STRIDE: usize = 16;
/// A cell holds about `CELL_SIZE_FACTOR * sqrt(records)` records.
const CELL_SIZE_FACTOR: f32 = 3.3;
/// Clamp on a record's weight when cells are sized, relative to its pixel's brightness.
const MAX_CONTRIBUTION: f32 = 30.0;
/// `sqrt(cost of a sample / cost of the rest of a path)`. This and the next factor err on the high side, since a cell's
/// estimates are noisy and terminating too many paths costs more than terminating too few.
const PATH_COST_FACTOR: f32 = 2.5;
/// `sqrt(cost of a sample / cost of a shadow ray)`.
const SHADOW_COST_FACTOR: f32 = 3.0;

/// Sums over a cell's records, each divided by its pixel's brightness.
#[derive(Clone, Copy, Default)]
struct CellStats {
    throughput: f32,
    throughput_squares: f32,
    direct: f32,
    scattered: f32,
    /// Corrected to what it would be without Russian roulette at this vertex.
    scattered_squares: f32,
    shadow_rays: f32,
    unoccluded: f32,
}

impl CellStats {
    fn of(record: &Record, importance: f32) -> Self {
        let [throughput, direct, scattered] =
            [record.vertex.reflected_throughput, record.direct, record.scattered].map(|value| value * importance);
        Self {
            throughput,
            throughput_squares: throughput * throughput,
            direct,
            scattered,
            scattered_squares: scattered * scattered * record.vertex.survival,
            shadow_rays: record.has_shadow_ray.into(),
            unoccluded: (direct > 0.0).into(),
        }
    }

    fn add(&mut self, other: &Self) {
        self.throughput += other.throughput;
        self.throughput_squares += other.throughput_squares;
        self.direct += other.direct;
        self.scattered += other.scattered;
        self.scattered_squares += other.scattered_squares;
        self.shadow_rays += other.shadow_rays;
        self.unoccluded += other.unoccluded;
    }

    /// First and second moments of a scattered ray's contribution, per unit throughput.
    fn moments(&self) -> [f32; 2] {
        [ratio_or_zero(self.scattered, self.throughput), ratio_or_zero(self.scattered_squares, self.throughput_squares)]
    }
}

fn ratio_or_zero(numerator: f32, denominator: f32) -> f32 {
    let quotient = numerator / denominator;
    if quotient.is_finite() { quotient } else { 0.0 }
}

/// Builds the k-d tree, then each cell's directional distribution and roulette factors. Empty if the tree has no
/// splits.
pub fn fit_field(batches: &[Batch], image: &ImageStats) -> GuidingData {
    let importance = |record: &Record| image.importance[usize::from(record.pixel)];
    let splits = build_cells(batches, importance);
    if splits.is_empty() {
        return GuidingData::default();
    }
    let count = splits.len() + 1;

    let assign_cells = |batch: &Batch| {
        let mut totals = vec![CellStats::default(); count];
        let find = |record: &Record| {
            let cell = guiding::find_cell(|link| splits[link as usize], |axis| record.vertex.key[axis as usize]);
            totals[cell as usize].add(&CellStats::of(record, importance(record)));
            cell
        };
        (batch.records.iter().map(find).collect::<Vec<_>>(), totals)
    };
    let (cell_indices, batch_totals): (Vec<_>, Vec<_>) = batches.par_iter().map(assign_cells).unzip();
    let mut totals = vec![CellStats::default(); count];
    for batch_total in &batch_totals {
        for (sum, batch_total) in totals.iter_mut().zip(batch_total) {
            sum.add(batch_total);
        }
    }

    let moments: Vec<_> = totals.iter().map(CellStats::moments).collect();
    let collect_samples = |(batch, cell_indices): (&Batch, &Vec<u32>)| {
        let next = |index: usize| {
            batch.records[index]
                .has_next
                .then(|| (&batch.records[index + 1], moments[cell_indices[index + 1] as usize]))
        };
        let to_sample = |(index, record): (usize, &Record)| {
            (cell_indices[index], directional_sample(record, next(index), importance(record)))
        };
        let mut samples: Vec<_> =
            batch.records.iter().enumerate().map(to_sample).filter(|(_, sample)| sample.second_moment > 0.0).collect();
        samples.sort_unstable_by_key(|(cell, _)| *cell);
        samples
    };
    let by_batch: Vec<_> = batches.par_iter().zip(&cell_indices).map(collect_samples).collect();

    let fit_cell = |(index, totals): (usize, &CellStats)| {
        let cell_samples = by_batch.iter().flat_map(|samples| {
            let [start, end] = from_fn(|end| samples.partition_point(|&(cell, _)| (cell as usize) < index + end));
            samples[start..end].iter().map(|(_, sample)| *sample)
        });
        let (guided_fraction, words) = directional::fit_distribution(&cell_samples.collect::<Vec<_>>());
        let visibility = (totals.unoccluded + 1.0) / (totals.shadow_rays + 1.0);
        let cell = GuidingCell {
            guided_fraction,
            radiance: ratio_or_zero(totals.direct + totals.scattered, totals.throughput),
            pixel_epsilon: image.brightness_floor,
            survival_scale: (PATH_COST_FACTOR * ratio_or_zero(moments[index][1], image.variance).sqrt())
                .max(f32::MIN_POSITIVE),
            shadow_ray_scale: SHADOW_COST_FACTOR * ratio_or_zero(visibility, image.variance).sqrt(),
        };
        (cell, words)
    };
    let (cells, distributions): (Vec<_>, Vec<_>) = totals.par_iter().enumerate().map(fit_cell).unzip();
    GuidingData { nodes: splits.into(), cells: cells.into(), direction_tables: distributions.as_flattened().into() }
}

/// Builds the k-d tree, weighting half by the density of path vertices and half by their contribution.
fn build_cells(batches: &[Batch], importance: impl Fn(&Record) -> f32) -> Vec<guiding::KdNode> {
    let contribution =
        |record: &Record| ((record.direct + record.scattered) * importance(record)).min(MAX_CONTRIBUTION);
    let subset = batches.iter().flat_map(|batch| batch.records.iter().step_by(STRIDE));
    let mut points: Vec<_> =
        subset.map(|record| Point { key: record.vertex.key, weight: contribution(record) }).collect();
    let mean_contribution = points.iter().map(|point| point.weight).sum::<f32>() / points.len() as f32;
    points
        .iter_mut()
        .for_each(|point| point.weight = 0.5 * STRIDE as f32 * (1.0 + ratio_or_zero(point.weight, mean_contribution)));
    let records = (STRIDE * points.len()) as f32;
    kd_tree::build(&mut points, CELL_SIZE_FACTOR * records.sqrt())
}

/// `next` is the path's next record, with the moments of that record's cell.
fn directional_sample(record: &Record, next: Option<(&Record, [f32; 2])>, importance: f32) -> DirectionalSample {
    // For the light beyond the next vertex, that cell's moments are far less noisy than this single path.
    let second_moment = next.map_or(record.scattered * record.scattered, |(next, [mean, second_moment])| {
        let known = (record.scattered - next.scattered).max(0.0);
        let throughput = next.vertex.reflected_throughput;
        known * known + 2.0 * known * throughput * mean + throughput * throughput * second_moment
    });
    // Strictly, a path should be weighted by its squared throughput. A few paths would then dominate, so use the
    // throughput itself.
    let vertex = &record.vertex;
    let second_moment =
        ratio_or_zero(second_moment * importance * vertex.mixture_pdf * vertex.survival, vertex.reflected_throughput);
    DirectionalSample { bin: vertex.bin as u8, second_moment, bsdf_pdf: vertex.bsdf_pdf }
}
