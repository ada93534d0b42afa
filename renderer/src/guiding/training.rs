//! The training pass of path guiding: traces a small image and records every guided vertex.

use rayon::prelude::*;
use std::ops::Range;
use tandem_cpu_tracer::{GuidingVertex, InstructionSet, Wave};
use tandem_kernels::frame::{Frame, TILE_PIXELS, TILE_SIZE};
use tandem_kernels::math::mean;
use tandem_kernels::path::GuidingRecord;
use tandem_tiles::HostScene;

const SIZE: [u32; 2] = [96, 48];
pub const PIXELS: usize = (SIZE[0] * SIZE[1]) as usize;
pub const TILES: usize = PIXELS / TILE_PIXELS;
/// The samples of a [`Batch`].
pub const SAMPLE_STEP: u32 = 4;
/// Bounds the memory in scenes where paths rarely terminate.
const MAX_RECORDS_PER_PATH: usize = 8;
/// Added to each pixel's brightness in the relative variance, as a fraction of the image's mean brightness.
const BRIGHTNESS_FLOOR: f32 = 0.1;

/// One guided path vertex. Radiance values are the mean of R, G and B, as contributions to the pixel.
pub struct Record {
    pub vertex: GuidingRecord,
    /// Index in the training image.
    pub pixel: u16,
    pub has_shadow_ray: bool,
    /// Whether the next record belongs to the same path.
    pub has_next: bool,
    /// Contribution of the shadow ray.
    pub direct: f32,
    /// Contribution of the rest of the path, from the scattered ray on.
    pub scattered: f32,
}

/// The records of a few samples of one tile.
pub struct Batch {
    pub records: Vec<Record>,
    /// Per-pixel moments of whole paths.
    total: [Moments; TILE_PIXELS],
    /// Per-pixel moments of the light that the first scattered ray found.
    scattered: [Moments; TILE_PIXELS],
    rays: u64,
}

/// The light that a path has found at one of its vertices, as in a [`Record`].
pub struct Contributions {
    pub has_shadow_ray: bool,
    pub direct: f32,
    /// All that the path has found up to here, with `direct`.
    pub sum_so_far: f32,
}

impl Default for Batch {
    fn default() -> Self {
        let zeroed = [Moments::default(); TILE_PIXELS];
        Self { records: Vec::new(), total: zeroed, scattered: zeroed, rays: 0 }
    }
}

impl Batch {
    pub fn add_total(&mut self, pixel: usize, total: f32) {
        self.total[pixel].add(total);
    }

    /// Adds the vertices of one path, in order.
    pub fn add_vertices(
        &mut self,
        tile: usize,
        pixel: usize,
        total: f32,
        vertices: impl ExactSizeIterator<Item = (GuidingRecord, Contributions)>,
    ) {
        let count = vertices.len().min(MAX_RECORDS_PER_PATH);
        for (index, (vertex, Contributions { has_shadow_ray, direct, sum_so_far })) in vertices.take(count).enumerate()
        {
            let scattered = (total - sum_so_far).max(0.0);
            if index == 0 {
                self.scattered[pixel].add(scattered);
            }
            let pixel = (tile * TILE_PIXELS + pixel) as u16;
            self.records.push(Record { vertex, pixel, has_shadow_ray, has_next: index + 1 < count, direct, scattered });
        }
    }
}

#[derive(Clone, Copy, Default)]
struct Moments {
    sum: f32,
    squares: f32,
}

impl Moments {
    fn add(&mut self, value: f32) {
        self.sum += value;
        self.squares += value * value;
    }
}

/// Brightness and variance of the training image.
pub struct ImageStats {
    /// Per pixel: `1 / (brightness + brightness_floor)`.
    importance: Vec<f32>,
    pub brightness_floor: f32,
    /// Relative variance of one sample, averaged over the pixels.
    pub variance: f32,
    pub scattered_variance: f32,
}

impl ImageStats {
    pub fn importance_of(&self, record: &Record) -> f32 {
        self.importance[usize::from(record.pixel)]
    }
}

pub struct TrainingPass {
    pub frame: Frame,
    /// The latest batches, ordered by sample range and then by tile. The caller drops those that it has used.
    pub batches: Vec<Batch>,
    batches_traced: usize,
    /// As in a [`Batch`], for all samples and pixels.
    total: Vec<Moments>,
    scattered: Vec<Moments>,
    pub rays: u64,
}

impl TrainingPass {
    pub fn new(view: &Frame) -> Self {
        let [width, height] = SIZE;
        let pixel_aspect =
            view.pixel_aspect * (view.width as f32 / width as f32) / (view.height as f32 / height as f32);
        // Use another seed: reusing the paths that trained the field would bias the final image.
        let frame = Frame { width, height, pixel_aspect, first_hit_survival: 1.0, seed: !view.seed, ..*view };
        let zeroed = vec![Moments::default(); PIXELS];
        Self { frame, batches: Vec::new(), batches_traced: 0, total: zeroed.clone(), scattered: zeroed, rays: 0 }
    }

    /// Traces up to `samples` per pixel, and returns whether it got there. Makes some progress even if interrupted.
    pub fn extend_to(
        &mut self,
        samples: u32,
        instructions: InstructionSet,
        host_scene: &HostScene,
        is_interrupted: &(impl Fn() -> bool + Sync),
    ) -> bool {
        let remaining = self.batches_traced..samples.div_ceil(SAMPLE_STEP) as usize * TILES;
        // Batches are handed out in order, so that an interruption leaves no gaps.
        let indices =
            remaining.clone().take_while(|&index| index == remaining.start || !is_interrupted()).fuse().par_bridge();
        let trace = |wave: &mut Wave, index: usize| {
            let first = (index / TILES) as u32 * SAMPLE_STEP;
            (index, self.trace(wave, instructions, host_scene, index % TILES, first..first + SAMPLE_STEP))
        };
        let mut traced: Vec<_> = indices.map_init(Wave::default, trace).collect();
        traced.sort_unstable_by_key(|(index, _)| *index);
        for (_, batch) in traced {
            self.add(batch);
        }
        self.batches_traced >= remaining.end
    }

    /// The samples that are missing up to `samples`, unless the last ones are only partly traced.
    pub fn whole_samples_until(&self, samples: u32) -> Option<Range<u32>> {
        let missing = (self.batches_traced / TILES) as u32 * SAMPLE_STEP..samples.next_multiple_of(SAMPLE_STEP);
        (self.batches_traced.is_multiple_of(TILES) && !missing.is_empty()).then_some(missing)
    }

    /// It must be the next in order.
    pub fn add(&mut self, batch: Batch) {
        let first_pixel = self.batches_traced % TILES * TILE_PIXELS;
        for (sums, new) in [(&mut self.total, &batch.total), (&mut self.scattered, &batch.scattered)] {
            for (sum, moments) in sums[first_pixel..].iter_mut().zip(new) {
                sum.sum += moments.sum;
                sum.squares += moments.squares;
            }
        }
        self.rays += batch.rays;
        self.batches_traced += 1;
        self.batches.push(batch);
    }

    fn trace(
        &self,
        wave: &mut Wave,
        instructions: InstructionSet,
        host_scene: &HostScene,
        tile: usize,
        samples: Range<u32>,
    ) -> Batch {
        let mut batch = Batch::default();
        for sample in samples {
            wave.guiding_vertices.get_or_insert_default();
            batch.rays += instructions.render_tile(wave, host_scene, &self.frame, tile as u32, sample..sample + 1);
            for pixel in 0..TILE_PIXELS {
                batch.add_total(pixel, mean(wave.tile.sums[pixel]));
            }
            let visits = wave.guiding_vertices.get_or_insert_default();
            visits.sort_by_cached_key(|visit| visit.pixel);
            for path in visits.chunk_by(|a, b| a.pixel == b.pixel) {
                let pixel = usize::from(path[0].pixel);
                let vertex = |visit: &GuidingVertex| {
                    let direct = visit.sum_after_direct - visit.sum_before_direct;
                    let sum_so_far = visit.sum_after_direct;
                    (visit.scatter, Contributions { has_shadow_ray: visit.has_shadow_ray, direct, sum_so_far })
                };
                batch.add_vertices(tile, pixel, mean(wave.tile.sums[pixel]), path.iter().map(vertex));
            }
        }
        batch.records.shrink_to_fit();
        batch
    }

    /// All pixels must have the same number of samples.
    pub fn image_stats(&self) -> ImageStats {
        let samples = (self.batches_traced / TILES) as f32 * SAMPLE_STEP as f32;
        let mean = |moments: &Moments| Moments { sum: moments.sum / samples, squares: moments.squares / samples };
        let total = Vec::from_iter(self.total.iter().map(mean));
        let scattered = Vec::from_iter(self.scattered.iter().map(mean));
        let brightness_floor = BRIGHTNESS_FLOOR * total.iter().map(|pixel| pixel.sum).sum::<f32>() / PIXELS as f32;
        // Blend in the mean of the 4x4 block. Normalised by its own brightness alone, a pixel would hide its own
        // firefly.
        let block_mean = |pixel: usize| {
            let side = TILE_SIZE as usize;
            let corner = pixel & !(3 * TILE_SIZE as usize + 3);
            (0..16).map(|offset| total[corner + offset / 4 * side + offset % 4].sum).sum::<f32>() / 16.0
        };
        let importance: Vec<_> =
            (0..PIXELS).map(|pixel| 1.0 / (0.5 * (total[pixel].sum + block_mean(pixel)) + brightness_floor)).collect();
        let variance = |pixels: &[Moments]| {
            let relative = |(pixel, scale): (&Moments, &f32)| (pixel.squares - pixel.sum * pixel.sum) * scale * scale;
            pixels.iter().zip(&importance).map(relative).sum::<f32>() / PIXELS as f32 * samples / (samples - 1.0)
        };
        ImageStats {
            variance: variance(&total),
            scattered_variance: variance(&scattered),
            importance,
            brightness_floor,
        }
    }
}
