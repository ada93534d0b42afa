//! From a survey's records to a guide. It aims at the least relative variance in the picture, after Rath et al.,
//! "Variance-Aware Path Guiding" (2020) and "EARS: Efficiency-Aware Russian Roulette and Splitting" (2022).

use super::cells::{self, Point};
use super::lottery::{self, Evidence};
use super::survey::{Batch, Picture, Record};
use rayon::prelude::*;
use std::array::from_fn;
use tandem_kernels::guide::{self, Cell};
use tandem_tiles::GuideData;

/// One record in so many shapes the cells.
const STRIDE: usize = 16;
/// A cell has this many records, times the root of their number.
const CELL_SIZE: f32 = 3.3;
/// Relative to its pixel: the most light for which a record makes its cell smaller.
const MOST_WORTH: f32 = 30.0;
/// The root of what a sample costs, over what the rest of a path does, and over what a shadow ray does. Both are
/// on the high side, since a cell's figures are noisy and ending too many paths costs more than ending too few.
const PATH_BARGAIN: f32 = 2.5;
const SHADOW_BARGAIN: f32 = 3.0;

/// Sums over a cell's records, with light relative to each one's pixel.
#[derive(Clone, Copy, Default)]
struct Totals {
    carried: f32,
    carried_squares: f32,
    direct: f32,
    scattered: f32,
    /// As it would be without roulette here.
    scattered_squares: f32,
    shadow_rays: f32,
    unblocked: f32,
}

impl Totals {
    fn of(record: &Record, importance: f32) -> Self {
        let [carried, direct, scattered] =
            [record.trail.carried, record.direct, record.scattered].map(|it| it * importance);
        Self {
            carried,
            carried_squares: carried * carried,
            direct,
            scattered,
            scattered_squares: scattered * scattered * record.trail.survival,
            shadow_rays: record.has_shadow_ray.into(),
            unblocked: (direct > 0.0).into(),
        }
    }

    fn add(&mut self, more: &Self) {
        self.carried += more.carried;
        self.carried_squares += more.carried_squares;
        self.direct += more.direct;
        self.scattered += more.scattered;
        self.scattered_squares += more.scattered_squares;
        self.shadow_rays += more.shadow_rays;
        self.unblocked += more.unblocked;
    }

    /// The mean and the mean square of what a scattered ray leads to, for a path that carries 1.
    fn moments(&self) -> [f32; 2] {
        [ratio(self.scattered, self.carried), ratio(self.scattered_squares, self.carried_squares)]
    }
}

fn ratio(over: f32, under: f32) -> f32 {
    Some(over / under).filter(|ratio| ratio.is_finite()).unwrap_or(0.0)
}

pub fn guide(batches: &[Batch], picture: &Picture) -> GuideData {
    let importance = |record: &Record| picture.importance[usize::from(record.pixel)];
    let splits = shape_cells(batches, importance);
    if splits.is_empty() {
        return GuideData::default();
    }
    let count = splits.len() + 1;

    let place = |batch: &Batch| {
        let mut totals = vec![Totals::default(); count];
        let find = |record: &Record| {
            let cell = guide::find(|link| splits[link as usize], |axis| record.trail.key[axis as usize]);
            totals[cell as usize].add(&Totals::of(record, importance(record)));
            cell
        };
        (batch.records.iter().map(find).collect::<Vec<_>>(), totals)
    };
    let (places, parts): (Vec<_>, Vec<_>) = batches.par_iter().map(place).unzip();
    let mut totals = vec![Totals::default(); count];
    parts.iter().for_each(|part| totals.iter_mut().zip(part).for_each(|(all, part)| all.add(part)));

    let moments: Vec<_> = totals.iter().map(Totals::moments).collect();
    let weigh = |(batch, places): (&Batch, &Vec<u32>)| {
        let next =
            |at: usize| batch.records[at].has_next.then(|| (&batch.records[at + 1], moments[places[at + 1] as usize]));
        let of = |(at, record): (usize, &Record)| (places[at], evidence(record, next(at), importance(record)));
        let mut all: Vec<_> = batch.records.iter().enumerate().map(of).filter(|(_, it)| it.square > 0.0).collect();
        all.sort_unstable_by_key(|(cell, _)| *cell);
        all
    };
    let by_batch: Vec<_> = batches.par_iter().zip(&places).map(weigh).collect();

    let fit_cell = |(index, totals): (usize, &Totals)| {
        let own = by_batch.iter().flat_map(|all| {
            let [start, end] = from_fn(|end| all.partition_point(|&(cell, _)| (cell as usize) < index + end));
            all[start..end].iter().map(|(_, evidence)| *evidence)
        });
        let (share, words) = lottery::deal(&own.collect::<Vec<_>>());
        let openness = (totals.unblocked + 1.0) / (totals.shadow_rays + 1.0);
        let cell = Cell {
            share,
            brightness: ratio(totals.direct + totals.scattered, totals.carried),
            dark: picture.dark,
            promise: (PATH_BARGAIN * ratio(moments[index][1], picture.variance).sqrt()).max(f32::MIN_POSITIVE),
            openness: SHADOW_BARGAIN * ratio(openness, picture.variance).sqrt(),
        };
        (cell, words)
    };
    let (cells, lotteries): (Vec<_>, Vec<_>) = totals.par_iter().enumerate().map(fit_cell).unzip();
    GuideData { splits: splits.into(), cells: cells.into(), lotteries: lotteries.as_flattened().into() }
}

/// Half by where the paths go, and half by where they find light.
fn shape_cells(batches: &[Batch], importance: impl Fn(&Record) -> f32) -> Vec<guide::Split> {
    let worth = |record: &Record| ((record.direct + record.scattered) * importance(record)).min(MOST_WORTH);
    let chosen = batches.iter().flat_map(|batch| batch.records.iter().step_by(STRIDE));
    let mut points: Vec<_> = chosen.map(|record| Point { key: record.trail.key, weight: worth(record) }).collect();
    let mean_worth = points.iter().map(|point| point.weight).sum::<f32>() / points.len() as f32;
    points.iter_mut().for_each(|point| point.weight = 0.5 * STRIDE as f32 * (1.0 + ratio(point.weight, mean_worth)));
    let records = (STRIDE * points.len()) as f32;
    cells::split(&mut points, CELL_SIZE * records.sqrt())
}

/// `next` is the path's next record, and the moments of that one's cell.
fn evidence(record: &Record, next: Option<(&Record, [f32; 2])>, importance: f32) -> Evidence {
    // What lay beyond the next bounce is far less noisy by that cell's figures than by this one path's.
    let square = next.map_or(record.scattered * record.scattered, |(next, [mean, square])| {
        let (known, carried) = ((record.scattered - next.scattered).max(0.0), next.trail.carried);
        known * known + 2.0 * known * carried * mean + carried * carried * square
    });
    // By rights a path counts by the square of what it carries. Then a few would decide, so it counts by that itself.
    let trail = &record.trail;
    let square = ratio(square * importance * trail.density * trail.survival, trail.carried);
    Evidence { bin: trail.bin as u8, square, pdf: trail.pdf }
}
