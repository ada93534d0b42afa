//! Fits one cell's directional distribution. It is stored as a table of direction bins, from which an entry is picked
//! uniformly.

use super::histogram::{BINS, BinSums, BinnedSample, Histogram, SIDE};
use std::array::from_fn;
use std::sync::LazyLock;
use tandem_kernels::guiding;

const TABLE_SIZE: usize = guiding::TABLE_SIZE as usize;

/// Candidates for the probability of sampling this distribution instead of the BSDF.
const GUIDED_FRACTIONS: [f32; 5] = [0.0, 0.25, 0.5, 0.65, 0.8];

static SOLID_ANGLES: LazyLock<[f32; BINS]> = LazyLock::new(|| {
    from_fn(|bin| 1.0 / guiding::pdf(guiding::TABLE_SIZE, guiding::direction_in(bin as u32, [0.5; 2])))
});

/// The bins in Hilbert-curve order, so that stratified table entries give stratified directions.
static HILBERT_ORDER: LazyLock<[usize; BINS]> = LazyLock::new(|| {
    from_fn(|step| {
        let (mut column, mut row) = (0, 0);
        for level in 0..SIDE.ilog2() {
            let size = 1 << level;
            (column, row) = match step >> (2 * level) & 3 {
                0 => (row, column),
                1 => (column, row + size),
                2 => (column + size, row + size),
                _ => (2 * size - 1 - row, size - 1 - column),
            };
        }
        row * SIDE + column
    })
});

/// The adjacent bin on the octahedral map, whose edges wrap by mirroring.
fn neighbour(bin: usize, dx: isize, dy: isize) -> usize {
    let last = SIDE as isize - 1;
    let mut column = (bin % SIDE) as isize + dx;
    let mut row = (bin / SIDE) as isize + dy;
    if !(0..=last).contains(&column) {
        column = column.clamp(0, last);
        row = last - row;
    }
    if !(0..=last).contains(&row) {
        column = last - column;
        row = row.clamp(0, last);
    }
    row as usize * SIDE + column as usize
}

/// Returns the fraction of the table that is filled, which is the probability of guided sampling, and the table: the bin of
/// each entry, then the entry count of each bin.
pub fn fit_distribution(sums: &BinSums, samples: &[BinnedSample]) -> (f32, [u8; TABLE_SIZE + BINS]) {
    let histogram = Histogram::of(sums, &SOLID_ANGLES, neighbour);
    let fraction = histogram.best_fraction(samples, GUIDED_FRACTIONS, 0.0);
    let mut bytes = [0; TABLE_SIZE + BINS];
    let mut filled = 0;
    let mut cumulative = 0.0;
    for &bin in HILBERT_ORDER.iter() {
        cumulative += histogram.probability(bin) * fraction * TABLE_SIZE as f32;
        let count = (cumulative.round() as usize).saturating_sub(filled).min(u8::MAX.into());
        bytes[filled..filled + count].fill(bin as u8);
        bytes[TABLE_SIZE + bin] = count as u8;
        filled += count;
    }
    (filled as f32 / TABLE_SIZE as f32, bytes)
}
