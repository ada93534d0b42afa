//! Deals one cell's tickets among its directions.

use std::array::from_fn;
use std::sync::LazyLock;
use tandem_kernels::guide::{self, LOTTERY_WORDS};

const SIDE: usize = guide::SIDE as usize;
const BINS: usize = guide::BINS as usize;
const TICKETS: usize = guide::TICKETS as usize;

/// The shares of the tickets that are tried.
const SHARES: [f32; 5] = [0.0, 0.25, 0.5, 0.65, 0.8];
/// How much a bin hears of the one beside it.
const BLUR: f32 = 0.2;

/// A scattered ray that led to light.
#[derive(Clone, Copy)]
pub struct Evidence {
    pub bin: u8,
    /// Over a density with which its direction might be sampled, this is what it adds to the picture's mean square.
    pub square: f32,
    /// The material's own density.
    pub pdf: f32,
}

static SOLID_ANGLES: LazyLock<[f32; BINS]> =
    LazyLock::new(|| from_fn(|bin| 1.0 / guide::density(guide::TICKETS, guide::direction_in(bin as u32, [0.5; 2]))));

/// The bins along a Hilbert curve, so that tickets that are spread evenly give directions that are.
static CURVE: LazyLock<[usize; BINS]> = LazyLock::new(|| {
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

/// The map's edges fold back on themselves.
fn neighbour(bin: usize, right: isize, down: isize) -> usize {
    let last = SIDE as isize - 1;
    let (mut column, mut row) = ((bin % SIDE) as isize + right, (bin / SIDE) as isize + down);
    if !(0..=last).contains(&column) {
        (column, row) = (column.clamp(0, last), last - row);
    }
    if !(0..=last).contains(&row) {
        (column, row) = (last - column, row.clamp(0, last));
    }
    row as usize * SIDE + column as usize
}

/// The best density goes by the root of the mean square. This is a little sharper, since the material's share blunts it.
fn density_for(mean_square: f32) -> f32 {
    let root = mean_square.max(0.0).sqrt();
    root * root.sqrt().sqrt()
}

/// The share of the tickets that it has dealt, and the cell's words of `Guide::lotteries`.
pub fn deal(all: &[Evidence]) -> (f32, [u32; LOTTERY_WORDS as usize]) {
    let (solid_angles, mut squares) = (&*SOLID_ANGLES, [0.0; BINS]);
    all.iter().for_each(|it| squares[usize::from(it.bin)] += it.square / solid_angles[usize::from(it.bin)]);
    let blurred: [f32; BINS] = from_fn(|bin| {
        let taps = [(-1, BLUR), (0, 1.0), (1, BLUR)];
        let row = |(down, weight)| {
            weight * taps.map(|(right, tap)| tap * squares[neighbour(bin, right, down)]).iter().sum::<f32>()
        };
        taps.map(row).iter().sum()
    });
    let weights: [f32; BINS] = from_fn(|bin| density_for(blurred[bin]) * solid_angles[bin]);
    let total: f32 = weights.iter().sum();

    // Each ray is judged by a lottery that has not heard of it, or the largest share would always win.
    let mut losses = [0.0; SHARES.len()];
    for &Evidence { bin, square, pdf } in all {
        let (bin, solid_angle) = (usize::from(bin), solid_angles[usize::from(bin)]);
        let unheard = density_for(blurred[bin] - square / solid_angle);
        let density = unheard / (total - weights[bin] + unheard * solid_angle).max(f32::MIN_POSITIVE);
        losses.iter_mut().zip(SHARES).for_each(|(loss, share)| *loss += square / (pdf + share * (density - pdf)));
    }
    let share = SHARES[(0..SHARES.len()).fold(0, |best, at| if losses[at] < losses[best] { at } else { best })];

    let (mut bytes, mut dealt, mut due) = ([0; TICKETS + BINS], 0, 0.0);
    for &bin in CURVE.iter().filter(|_| total.is_normal()) {
        due += weights[bin] / total * share * TICKETS as f32;
        let count = (due.round() as usize).saturating_sub(dealt).min(u8::MAX.into());
        bytes[dealt..dealt + count].fill(bin as u8);
        (bytes[TICKETS + bin], dealt) = (count as u8, dealt + count);
    }
    (dealt as f32 / TICKETS as f32, from_fn(|word| u32::from_le_bytes(bytes.as_chunks().0[word])))
}
