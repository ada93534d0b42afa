//! Traces the survey's paths, and keeps what each met.

use rayon::prelude::*;
use std::ops::Range;
use tandem_cpu_tracer::{InstructionSet, Visit, Wave};
use tandem_kernels::frame::{Frame, TILE_PIXELS, TILE_SIZE};
use tandem_kernels::math::mean;
use tandem_kernels::path::Trail;
use tandem_tiles::HostScene;

const SIZE: [u32; 2] = [96, 48];
pub const PIXELS: usize = (SIZE[0] * SIZE[1]) as usize;
const TILES: usize = PIXELS / TILE_PIXELS;
const BATCH_SAMPLES: u32 = 4;
/// Of a path. This bounds the memory where paths hardly ever end.
const MOST_RECORDS: usize = 8;
/// Of the picture's mean brightness. Noise in a darker pixel counts as if it were so bright.
const DARK: f32 = 0.1;

/// One bounce. Light is the mean of its three colours, as it reaches the pixel.
pub struct Record {
    pub trail: Trail,
    /// In the survey's picture.
    pub pixel: u16,
    pub has_shadow_ray: bool,
    /// Whether the next record is of the same path.
    pub has_next: bool,
    /// By the shadow ray, and by all that the scattered ray led to.
    pub direct: f32,
    pub scattered: f32,
}

/// A few samples of one tile.
pub struct Batch {
    pub records: Vec<Record>,
    /// By pixel: of whole paths, and of what the first scattered rays led to.
    whole: [Moments; TILE_PIXELS],
    scattered: [Moments; TILE_PIXELS],
    rays: u64,
}

#[derive(Clone, Copy, Default)]
struct Moments {
    sum: f32,
    squares: f32,
}

impl Moments {
    fn add(&mut self, value: f32) {
        (self.sum, self.squares) = (self.sum + value, self.squares + value * value);
    }
}

pub struct Picture {
    /// By pixel: one over its brightness plus `dark`.
    pub importance: Vec<f32>,
    pub dark: f32,
    /// Of one sample, relative to its pixel, in the mean.
    pub variance: f32,
    pub scattered_variance: f32,
}

pub struct Survey {
    frame: Frame,
    /// All tiles' first samples, then their next, and so on.
    pub batches: Vec<Batch>,
    pub rays: u64,
}

impl Survey {
    pub fn new(of: &Frame) -> Self {
        let [width, height] = SIZE;
        let pixel_aspect = of.pixel_aspect * (of.width as f32 / width as f32) / (of.height as f32 / height as f32);
        // Paths that had taught the guide would not be fair samples of the picture.
        let frame = Frame { width, height, pixel_aspect, survival: 1.0, seed: !of.seed, ..*of };
        Self { frame, batches: Vec::new(), rays: 0 }
    }

    /// Says whether it got to that many samples per pixel. If it is interrupted it has still made some progress.
    pub fn extend_to(
        &mut self,
        samples: u32,
        instructions: InstructionSet,
        resident: &HostScene,
        is_interrupted: &(impl Fn() -> bool + Sync),
    ) -> bool {
        let due = self.batches.len()..samples.div_ceil(BATCH_SAMPLES) as usize * TILES;
        // Handed out in order, so that an interruption leaves no gaps.
        let next = due.clone().take_while(|&number| number == due.start || !is_interrupted()).fuse().par_bridge();
        let trace = |wave: &mut Wave, number: usize| {
            let first = (number / TILES) as u32 * BATCH_SAMPLES;
            (number, self.trace(wave, instructions, resident, number % TILES, first..first + BATCH_SAMPLES))
        };
        let mut traced: Vec<_> = next.map_init(Wave::default, trace).collect();
        traced.sort_unstable_by_key(|(number, _)| *number);
        self.rays += traced.iter().map(|(_, batch)| batch.rays).sum::<u64>();
        self.batches.extend(traced.into_iter().map(|(_, batch)| batch));
        self.batches.len() >= due.end
    }

    fn trace(
        &self,
        wave: &mut Wave,
        instructions: InstructionSet,
        resident: &HostScene,
        tile: usize,
        samples: Range<u32>,
    ) -> Batch {
        let none = [Moments::default(); TILE_PIXELS];
        let mut batch = Batch { records: Vec::new(), whole: none, scattered: none, rays: 0 };
        for sample in samples {
            wave.visits.get_or_insert_default();
            batch.rays += instructions.draw(wave, resident, &self.frame, tile as u32, sample..sample + 1);
            batch.whole.iter_mut().zip(&wave.tile.sums).for_each(|(moments, &sum)| moments.add(mean(sum)));
            let visits = wave.visits.get_or_insert_default();
            visits.sort_by_cached_key(|visit| visit.pixel);
            for path in visits.chunk_by(|a, b| a.pixel == b.pixel) {
                let (path, pixel) = (&path[..path.len().min(MOST_RECORDS)], usize::from(path[0].pixel));
                let beyond = |visit: &Visit| (mean(wave.tile.sums[pixel]) - visit.gathered[1]).max(0.0);
                batch.scattered[pixel].add(beyond(&path[0]));
                batch.records.extend(path.iter().enumerate().map(|(at, visit)| Record {
                    trail: visit.trail,
                    pixel: (tile * TILE_PIXELS + pixel) as u16,
                    has_shadow_ray: visit.has_shadow_ray,
                    has_next: at + 1 < path.len(),
                    direct: visit.gathered[1] - visit.gathered[0],
                    scattered: beyond(visit),
                }));
            }
        }
        batch.records.shrink_to_fit();
        batch
    }

    /// All pixels must have the same number of samples.
    pub fn picture(&self) -> Picture {
        let samples = (self.batches.len() / TILES) as f32 * BATCH_SAMPLES as f32;
        let means = |of: fn(&Batch) -> &[Moments; TILE_PIXELS]| {
            let mut all = vec![Moments::default(); PIXELS];
            for (pixel, moments) in (0..PIXELS).cycle().zip(self.batches.iter().flat_map(of)) {
                all[pixel].sum += moments.sum / samples;
                all[pixel].squares += moments.squares / samples;
            }
            all
        };
        let (whole, scattered) = (means(|batch| &batch.whole), means(|batch| &batch.scattered));
        let dark = DARK * whole.iter().map(|pixel| pixel.sum).sum::<f32>() / PIXELS as f32;
        // Going by its own brightness alone, a pixel that has caught a firefly would make light of it.
        let around = |pixel: usize| {
            let (side, corner) = (TILE_SIZE as usize, pixel & !(3 * TILE_SIZE as usize + 3));
            (0..16).map(|at| whole[corner + at / 4 * side + at % 4].sum).sum::<f32>() / 16.0
        };
        let importance: Vec<_> =
            (0..PIXELS).map(|pixel| 1.0 / (0.5 * (whole[pixel].sum + around(pixel)) + dark)).collect();
        let variance = |all: &[Moments]| {
            let relative = |(pixel, scale): (&Moments, &f32)| (pixel.squares - pixel.sum * pixel.sum) * scale * scale;
            all.iter().zip(&importance).map(relative).sum::<f32>() / PIXELS as f32 * samples / (samples - 1.0)
        };
        Picture { variance: variance(&whole), scattered_variance: variance(&scattered), importance, dark }
    }
}
