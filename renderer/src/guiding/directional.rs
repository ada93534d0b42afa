//! Fits one cell's directional distribution. It is stored as a table of direction bins, from which an entry is picked
//! uniformly.

use std::array::from_fn;
use std::sync::LazyLock;
use tandem_kernels::guiding::{self, WORDS_PER_CELL};

const SIDE: usize = guiding::BINS_PER_SIDE as usize;
const BINS: usize = guiding::BINS as usize;
const TABLE_SIZE: usize = guiding::TABLE_SIZE as usize;

/// Candidates for the probability of sampling this distribution instead of the BSDF.
const GUIDED_FRACTIONS: [f32; 5] = [0.0, 0.25, 0.5, 0.65, 0.8];
/// Weight of an adjacent bin in the blur kernel.
const BLUR_WEIGHT: f32 = 0.2;

/// A scattered ray that found light.
#[derive(Clone, Copy)]
pub struct DirectionalSample {
    pub bin: u8,
    /// Sampled with pdf `p`, this direction adds `second_moment / p` to the image's second moment.
    pub second_moment: f32,
    pub bsdf_pdf: f32,
}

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

/// Unnormalised pdf `mean_square^(5/8)`. The optimum is `sqrt(mean_square)`; this is a little sharper, since mixing
/// with BSDF sampling flattens it.
fn target_pdf(mean_square: f32) -> f32 {
    let root = mean_square.max(0.0).sqrt();
    root * root.sqrt().sqrt()
}

/// Returns the fraction of the table that is filled, which is the probability of guided sampling, and the cell's packed
/// table: the bin of each entry, then the entry count of each bin.
pub fn fit_distribution(samples: &[DirectionalSample]) -> (f32, [u32; WORDS_PER_CELL as usize]) {
    let solid_angles = &*SOLID_ANGLES;
    let mut second_moments = [0.0; BINS];
    for sample in samples {
        second_moments[usize::from(sample.bin)] += sample.second_moment / solid_angles[usize::from(sample.bin)];
    }
    let blurred: [f32; BINS] = from_fn(|bin| {
        let taps = [(-1, BLUR_WEIGHT), (0, 1.0), (1, BLUR_WEIGHT)];
        let row = |(dy, weight)| {
            weight * taps.map(|(dx, tap)| tap * second_moments[neighbour(bin, dx, dy)]).iter().sum::<f32>()
        };
        taps.map(row).iter().sum()
    });
    let weights: [f32; BINS] = from_fn(|bin| target_pdf(blurred[bin]) * solid_angles[bin]);
    let total: f32 = weights.iter().sum();

    // Leave-one-out cross-validation: score each sample against a distribution fitted without it. Otherwise the largest
    // fraction would always win.
    let mut losses = [0.0; GUIDED_FRACTIONS.len()];
    for &DirectionalSample { bin, second_moment, bsdf_pdf } in samples {
        let (bin, solid_angle) = (usize::from(bin), solid_angles[usize::from(bin)]);
        let held_out = target_pdf(blurred[bin] - second_moment / solid_angle);
        let guided_pdf = held_out / (total - weights[bin] + held_out * solid_angle).max(f32::MIN_POSITIVE);
        for (loss, fraction) in losses.iter_mut().zip(GUIDED_FRACTIONS) {
            *loss += second_moment / (bsdf_pdf + fraction * (guided_pdf - bsdf_pdf));
        }
    }
    let fraction = GUIDED_FRACTIONS
        [(0..GUIDED_FRACTIONS.len()).fold(0, |best, index| if losses[index] < losses[best] { index } else { best })];

    let mut bytes = [0; TABLE_SIZE + BINS];
    let mut filled = 0;
    let mut cumulative = 0.0;
    if total.is_normal() {
        for &bin in HILBERT_ORDER.iter() {
            cumulative += weights[bin] / total * fraction * TABLE_SIZE as f32;
            let count = (cumulative.round() as usize).saturating_sub(filled).min(u8::MAX.into());
            bytes[filled..filled + count].fill(bin as u8);
            bytes[TABLE_SIZE + bin] = count as u8;
            filled += count;
        }
    }
    (filled as f32 / TABLE_SIZE as f32, from_fn(|word| u32::from_le_bytes(bytes.as_chunks().0[word])))
}
