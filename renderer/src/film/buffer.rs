//! Per-tile sums of samples in host memory, and their conversion to images.

use crate::device::HostContext;
use rayon::prelude::*;
use std::ops::Range;
use std::sync::Arc;
use tandem_kernels::frame::{Frame, Layer, TILE_SIZE, TileSums};

const SIZE: usize = TILE_SIZE as usize;
/// With fewer tiles, one thread finishes before the others have woken.
const MIN_PARALLEL_TILES: usize = 256;

/// Accumulation buffer for one AOV, in host memory. An AOV has one or more planes, each of three floats per pixel.
///
/// Resolved images are row-major from the top left. Resolving leaves pixels untouched if their tile has no samples or
/// is outside the requested range.
#[derive(Clone)]
pub struct AovBuffer {
    pub width: usize,
    pub layer: Layer,
    /// Sample count per tile and plane. Where it is 0, the sums are stale.
    pub samples: Vec<u32>,
    /// Clones share this until one of them changes it. It keeps the size of the largest frame so far.
    sums: Arc<Vec<TileSums>>,
    context: HostContext,
}

impl AovBuffer {
    pub fn new(context: &HostContext, layer: Layer) -> Self {
        Self { width: 1, layer, samples: Vec::new(), sums: Arc::default(), context: context.clone() }
    }

    /// Writes `convert(mean)` for each pixel of `plane`. The direct and indirect planes of split radiance are added
    /// together first.
    pub fn resolve<P: Send + Copy>(
        &self,
        tiles: Range<u32>,
        plane: usize,
        image: &mut [P],
        convert: impl Fn([f32; 3]) -> P + Sync,
    ) {
        let tiles = tiles.start as usize..tiles.end as usize;
        let tiles_per_row = self.width.div_ceil(SIZE);
        let resolve_band = |(tile_row, band): (usize, &mut [P])| {
            for tile in tiles.start.max(tile_row * tiles_per_row)..tiles.end.min((tile_row + 1) * tiles_per_row) {
                let index = tile * self.layer.planes() as usize + plane;
                let left = tile % tiles_per_row * SIZE;
                let samples @ 1.. = self.samples[index] else { continue };
                for (y, (image_row, sums)) in
                    (tile_row * SIZE..).zip(band.chunks_mut(self.width).zip(self.sums[index].as_chunks::<SIZE>().0))
                {
                    let mut sums = *sums;
                    if self.layer == Layer::Split {
                        let direct = &self.sums[index + 1].as_chunks::<SIZE>().0[y % SIZE];
                        for (sum, direct) in sums.as_flattened_mut().iter_mut().zip(direct.as_flattened()) {
                            *sum += direct;
                        }
                    }
                    for (pixel, sum) in image_row[left..].iter_mut().zip(sums) {
                        *pixel = convert(sum.map(|channel| channel / samples as f32));
                    }
                }
            }
        };
        if tiles.len() < MIN_PARALLEL_TILES {
            image.chunks_mut(self.width * SIZE).enumerate().for_each(resolve_band);
        } else {
            self.context.pool.install(|| image.par_chunks_mut(self.width * SIZE).enumerate().for_each(resolve_band));
        }
    }

    /// Clears the film and sizes it for `frame`.
    pub fn restart(&mut self, frame: &Frame) {
        let tiles = frame.tile_count() as usize * self.layer.planes() as usize;
        self.width = frame.width as usize;
        self.samples = vec![0; tiles];
        if self.sums.len() < tiles {
            // Its pages are then first touched by the threads that add to them.
            self.sums = Arc::new(bytemuck::zeroed_vec(tiles));
        }
    }

    /// The sums of each tile and plane of the current frame.
    pub fn sums(&self) -> &[TileSums] {
        &self.sums[..self.samples.len()]
    }

    pub fn sums_mut(&mut self) -> &mut [TileSums] {
        &mut Arc::make_mut(&mut self.sums)[..self.samples.len()]
    }

    /// Accumulates `(index, sums)` pairs, each a sum over `samples` new samples.
    pub fn add(&mut self, tiles: &[(u32, &TileSums)], samples: u32) {
        let mut new_sums = vec![None; self.samples.len()];
        let is_serial = tiles.len() < MIN_PARALLEL_TILES;
        for &(index, sums) in tiles {
            new_sums[index as usize] = Some(sums);
        }
        let add_tile = |((count, sums), new): ((&mut u32, &mut TileSums), Option<&TileSums>)| {
            let Some(new) = new else { return };
            if *count == 0 {
                *sums = *new;
            } else {
                sums.as_flattened_mut().iter_mut().zip(new.as_flattened()).for_each(|(sum, new)| *sum += new);
            }
            *count += samples;
        };
        let sums = Arc::make_mut(&mut self.sums);
        if is_serial {
            self.samples.iter_mut().zip(sums).zip(new_sums).for_each(add_tile);
        } else {
            let entries = self.samples.par_iter_mut().zip(sums).zip(new_sums);
            self.context.pool.install(|| entries.with_min_len(MIN_PARALLEL_TILES / 2).for_each(add_tile));
        }
    }
}
