//! Fits the guiding field to the training records. It minimises the image's relative variance, after Rath et al.,
//! "Variance-Aware Path Guiding" (2020) and "EARS: Efficiency-Aware Russian Roulette and Splitting" (2022).

use super::histogram::{BinSums, BinnedSample};
use super::kd_tree::{self, Point};
use super::training::{Batch, ImageStats, Record};
use super::{directional, lights};
use rayon::prelude::*;
use std::array::from_fn;
use std::hint::select_unpredictable;
use tandem_kernels::guiding::{self, GuidingCell, LEAF_FLAG};
use tandem_tiles::GuidingData;

/// The k-d tree is built from every `STRIDE`th record.
const STRIDE: usize = 16;
/// A cell holds about `CELL_SIZE_FACTOR * sqrt(records)` of the records of all rounds.
const CELL_SIZE_FACTOR: f32 = 2.4;
/// Clamp on a record's weight when cells are sized, relative to its pixel's brightness.
const MAX_CONTRIBUTION: f32 = 30.0;
/// `sqrt(cost of a sample / cost of the rest of a path)`. This and the next two factors err on the high side, since a cell's
/// estimates are noisy and terminating too many paths costs more than terminating too few.
const PATH_COST_FACTOR: f32 = 2.0;
/// `sqrt(cost of a sample / cost of sampling a light and tracing its shadow ray)`.
const LIGHT_COST_FACTOR: f32 = 6.0;
/// `sqrt(cost of a sample / cost of a shadow ray)`.
const SHADOW_COST_FACTOR: f32 = 3.0;

/// A cell where fewer vertices than this have a shadow ray always samples a light: skipping would save little there, and
/// what light it gets is rare and bright, as at the edge of a spot light.
const MIN_SHADOW_RAY_SHARE: f32 = 0.05;

/// Sums over a cell's records, each divided by its pixel's brightness.
#[derive(Clone, Copy, Default)]
struct CellStats {
    records: f32,
    throughput: f32,
    throughput_squares: f32,
    direct: f32,
    /// Corrected to what it would be without guided light sampling.
    direct_squares: f32,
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
            records: 1.0,
            throughput,
            throughput_squares: throughput * throughput,
            direct,
            direct_squares: ratio_or_zero(direct * direct, record.vertex.light_weight),
            scattered,
            scattered_squares: scattered * scattered * record.vertex.survival,
            shadow_rays: record.has_shadow_ray.into(),
            unoccluded: (direct > 0.0).into(),
        }
    }

    fn add(&mut self, other: &Self) {
        self.records += other.records;
        self.throughput += other.throughput;
        self.throughput_squares += other.throughput_squares;
        self.direct += other.direct;
        self.direct_squares += other.direct_squares;
        self.scattered += other.scattered;
        self.scattered_squares += other.scattered_squares;
        self.shadow_rays += other.shadow_rays;
        self.unoccluded += other.unoccluded;
    }

    /// See [`GuidingCell::light_scale`].
    fn light_scale(&self, image: &ImageStats) -> f32 {
        if self.shadow_rays < MIN_SHADOW_RAY_SHARE * self.records {
            return f32::MAX;
        }
        LIGHT_COST_FACTOR * ratio_or_zero(self.direct_squares, self.throughput_squares * image.variance).sqrt()
    }

    /// First and second moments of a scattered ray's contribution, per unit throughput.
    fn moments(&self) -> [f32; 2] {
        [ratio_or_zero(self.scattered, self.throughput), ratio_or_zero(self.scattered_squares, self.throughput_squares)]
    }
}

/// For each batch, its samples that found light, sorted by their cell.
struct SamplesByCell(Vec<Vec<(u32, BinnedSample)>>);

impl SamplesByCell {
    /// `sample` is given a batch's records, their cells, and the index of one of them.
    fn collect(
        batches: &[Batch],
        cell_indices: &[Vec<u32>],
        sample: impl Fn(&[Record], &[u32], usize) -> BinnedSample + Sync,
    ) -> Self {
        let of_batch = |(batch, cells): (&Batch, &Vec<u32>)| {
            let all = (0..cells.len()).map(|index| (cells[index], sample(&batch.records, cells, index)));
            let mut samples = Vec::from_iter(all.filter(|(_, sample)| sample.second_moment > 0.0));
            samples.sort_unstable_by_key(|(cell, _)| *cell);
            samples
        };
        Self(batches.par_iter().zip(cell_indices).map(of_batch).collect())
    }

    fn in_cell(&self, index: usize) -> Vec<BinnedSample> {
        let in_batches = self.0.iter().flat_map(|samples| {
            let [start, end] = from_fn(|end| samples.partition_point(|&(cell, _)| (cell as usize) < index + end));
            samples[start..end].iter().map(|(_, sample)| *sample)
        });
        in_batches.collect()
    }
}

fn ratio_or_zero(numerator: f32, denominator: f32) -> f32 {
    let quotient = numerator / denominator;
    if quotient.is_finite() { quotient } else { 0.0 }
}

/// What a cell has learnt from all rounds so far.
#[derive(Clone, Default)]
struct CellSums {
    stats: CellStats,
    directions: BinSums,
    lights: BinSums,
}

/// Fits a field to one round of records after another. It keeps only their sums, so more rounds take no more memory.
pub struct FieldFitter {
    splits: Vec<guiding::KdNode>,
    cells: Vec<CellSums>,
}

impl FieldFitter {
    /// Builds the k-d tree from the first of `rounds` rounds. `None` if it has no splits.
    pub fn new(batches: &[Batch], image: &ImageStats, rounds: u32) -> Option<Self> {
        let splits = build_cells(batches, image, rounds);
        (!splits.is_empty()).then(|| Self { cells: vec![CellSums::default(); splits.len() + 1], splits })
    }

    /// Adds a round, and returns each cell's distributions and roulette factors.
    pub fn fit(&mut self, batches: &[Batch], image: &ImageStats) -> GuidingData {
        let cell_indices = self.add_stats(batches, image);
        let moments = Vec::from_iter(self.cells.iter().map(|sums| sums.stats.moments()));
        let scattered_rays = SamplesByCell::collect(batches, &cell_indices, |records, cell_indices, index| {
            let next =
                records[index].has_next.then(|| (&records[index + 1], moments[cell_indices[index + 1] as usize]));
            directional_sample(&records[index], next, image.importance_of(&records[index]))
        });
        let shadow_rays = SamplesByCell::collect(batches, &cell_indices, |records, _, index| {
            light_sample(&records[index], image.importance_of(&records[index]))
        });
        let fit_cell = |(index, sums): (usize, &mut CellSums)| {
            sums.fit(&scattered_rays.in_cell(index), &shadow_rays.in_cell(index), image)
        };
        let (cells, tables): (Vec<_>, Vec<_>) = self.cells.par_iter_mut().enumerate().map(fit_cell).unzip();
        GuidingData { nodes: self.splits[..].into(), cells: cells.into(), direction_tables: tables.concat().into() }
    }

    /// Takes a group of records down the tree together, so that their dependent loads overlap.
    fn find_cells(&self, records: &[Record]) -> Vec<u32> {
        const GROUP: usize = 16;
        let mut cells = Vec::with_capacity(records.len());
        for group in records.chunks(GROUP) {
            let mut links = [0; GROUP];
            let links = &mut links[..group.len()];
            while links.iter().any(|&link| link < LEAF_FLAG) {
                for (link, record) in links.iter_mut().zip(group) {
                    let is_leaf = *link >= LEAF_FLAG;
                    let node = &self.splits[select_unpredictable(is_leaf, 0, *link) as usize];
                    let child = node.children[node.side(record.vertex.key[node.axis as usize])];
                    *link = select_unpredictable(is_leaf, *link, child);
                }
            }
            cells.extend(links.iter().map(|link| link - LEAF_FLAG));
        }
        cells
    }

    /// Adds each record to its cell's stats. Returns the records' cells, batch by batch.
    fn add_stats(&mut self, batches: &[Batch], image: &ImageStats) -> Vec<Vec<u32>> {
        let assign_cells = |batch: &Batch| {
            let mut stats = vec![CellStats::default(); self.cells.len()];
            let cells = self.find_cells(&batch.records);
            for (record, &cell) in batch.records.iter().zip(&cells) {
                stats[cell as usize].add(&CellStats::of(record, image.importance_of(record)));
            }
            (cells, stats)
        };
        let (cell_indices, batch_stats): (Vec<_>, Vec<_>) = batches.par_iter().map(assign_cells).unzip();
        self.cells.par_iter_mut().enumerate().for_each(|(index, sums)| {
            for stats in &batch_stats {
                sums.stats.add(&stats[index]);
            }
        });
        cell_indices
    }
}

impl CellSums {
    /// Adds a round's samples, and returns the cell and the words of its tables.
    fn fit(
        &mut self,
        scattered_rays: &[BinnedSample],
        shadow_rays: &[BinnedSample],
        image: &ImageStats,
    ) -> (GuidingCell, Vec<u32>) {
        self.directions.add(scattered_rays);
        self.lights.add(shadow_rays);
        let (guided_fraction, direction_table) = directional::fit_distribution(&self.directions, scattered_rays);
        let (light_fraction, light_cdfs) = lights::fit_distribution(&self.lights, shadow_rays);
        let bytes = [&direction_table[..], light_cdfs.as_flattened()].concat();
        let words = Vec::from_iter(bytes.as_chunks().0.iter().map(|&word| u32::from_le_bytes(word)));

        let stats = &self.stats;
        let [_, second_moment] = stats.moments();
        let visibility = (stats.unoccluded + 1.0) / (stats.shadow_rays + 1.0);
        let cell = GuidingCell {
            guided_fraction,
            light_fraction,
            radiance: ratio_or_zero(stats.direct + stats.scattered, stats.throughput),
            pixel_epsilon: image.brightness_floor,
            survival_scale: (PATH_COST_FACTOR * ratio_or_zero(second_moment, image.variance).sqrt())
                .max(f32::MIN_POSITIVE),
            light_scale: stats.light_scale(image),
            shadow_ray_scale: SHADOW_COST_FACTOR * ratio_or_zero(visibility, image.variance).sqrt(),
        };
        (cell, words)
    }
}

/// Builds the k-d tree, weighting half by the density of path vertices and half by their contribution.
fn build_cells(batches: &[Batch], image: &ImageStats, rounds: u32) -> Vec<guiding::KdNode> {
    let contribution =
        |record: &Record| ((record.direct + record.scattered) * image.importance_of(record)).min(MAX_CONTRIBUTION);
    let subset = batches.iter().flat_map(|batch| batch.records.iter().step_by(STRIDE));
    let mut points: Vec<_> =
        subset.map(|record| Point { key: record.vertex.key, weight: contribution(record) }).collect();
    let mean_contribution = points.iter().map(|point| point.weight).sum::<f32>() / points.len() as f32;
    points
        .iter_mut()
        .for_each(|point| point.weight = 0.5 * STRIDE as f32 * (1.0 + ratio_or_zero(point.weight, mean_contribution)));
    let records = (STRIDE * points.len()) as f32;
    kd_tree::build(&mut points, CELL_SIZE_FACTOR * (records / rounds as f32).sqrt())
}

/// `next` is the path's next record, with the moments of that record's cell.
fn directional_sample(record: &Record, next: Option<(&Record, [f32; 2])>, importance: f32) -> BinnedSample {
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
    BinnedSample { bin: vertex.bin as u8, second_moment, unguided_pdf: vertex.bsdf_pdf }
}

fn light_sample(record: &Record, importance: f32) -> BinnedSample {
    let vertex = &record.vertex;
    let second_moment =
        ratio_or_zero(record.direct * record.direct * importance, vertex.reflected_throughput * vertex.light_weight);
    BinnedSample { bin: vertex.light_bin as u8, second_moment, unguided_pdf: 1.0 }
}
