use rayon::ThreadPool;
use rayon::prelude::*;
use std::ops::Range;
use std::sync::Arc;
use tandem_kernels::frame::{Frame, TILE_PIXELS, TILE_SIZE, TileSums};
use tandem_kernels::tone::tone_map;
use tandem_tiles::SRGB_CODES;

const SIZE: usize = TILE_SIZE as usize;
/// Fewer tiles are done sooner than other threads wake.
const PARALLEL_TILES: usize = 256;

/// Where the tracers' tiles add up to a picture, in the host's memory. Pictures are in rows from the top left, and
/// developing one leaves alone the pixels of tiles that have no samples or were not asked for.
pub struct HostFilm {
    width: usize,
    /// By tile. Where it is 0, the sums are left over from another picture.
    samples: Vec<u32>,
    sums: Vec<TileSums>,
    pool: Arc<ThreadPool>,
}

impl HostFilm {
    pub fn new(pool: Arc<ThreadPool>) -> Self {
        Self { width: 1, samples: Vec::new(), sums: Vec::new(), pool }
    }

    fn develop<P: Send>(&self, tiles: Range<u32>, picture: &mut [P], pixel: impl Fn([f32; 3]) -> P + Sync) {
        let (tiles, across) = (tiles.start as usize..tiles.end as usize, self.width.div_ceil(SIZE));
        let develop_band = |(row, band): (usize, &mut [P])| {
            for tile in tiles.start.max(row * across)..tiles.end.min((row + 1) * across) {
                let (samples @ 1.., left) = (self.samples[tile], tile % across * SIZE) else { continue };
                for (line, sums) in band.chunks_mut(self.width).zip(self.sums[tile].chunks(SIZE)) {
                    for (out, &[r, g, b]) in line[left..].iter_mut().zip(sums) {
                        *out = pixel([r / samples as f32, g / samples as f32, b / samples as f32]);
                    }
                }
            }
        };
        if tiles.len() < PARALLEL_TILES {
            picture.chunks_mut(self.width * SIZE).enumerate().for_each(develop_band);
        } else {
            self.pool.install(|| picture.par_chunks_mut(self.width * SIZE).enumerate().for_each(develop_band));
        }
    }

    /// Starts an empty picture of the frame's size.
    pub fn restart(&mut self, frame: &Frame) {
        let tiles = frame.tile_count() as usize;
        (self.width, self.samples) = (frame.width as usize, vec![0; tiles]);
        self.sums.resize(tiles.max(self.sums.len()), [[0.0; 3]; TILE_PIXELS]);
    }

    /// Adds tiles, by number, each a sum over `samples` more samples.
    pub fn add(&mut self, tiles: &[(u32, &TileSums)], samples: u32) {
        let mut by_number = vec![None; self.samples.len()];
        for &(number, sums) in tiles {
            by_number[number as usize] = Some(sums);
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
        if tiles.len() < PARALLEL_TILES {
            self.samples.iter_mut().zip(&mut self.sums).zip(by_number).for_each(add_tile);
        } else {
            let all = self.samples.par_iter_mut().zip(&mut self.sums).zip(by_number);
            self.pool.install(|| all.with_min_len(PARALLEL_TILES / 2).for_each(add_tile));
        }
    }

    pub fn develop_radiance(&self, tiles: Range<u32>, picture: &mut [[f32; 3]]) {
        self.develop(tiles, picture, |radiance| radiance);
    }

    /// Tone-mapped sRGB, as `0x00RRGGBB`.
    pub fn develop_display(&self, tiles: Range<u32>, picture: &mut [u32]) {
        let codes: &[u32] = &SRGB_CODES;
        self.develop(tiles, picture, |radiance| tone_map(radiance.into(), |step| codes[step as usize]));
    }

    /// What was added from jobs for the depth.
    pub fn develop_depth(&self, tiles: Range<u32>, picture: &mut [f32]) {
        self.develop(tiles, picture, |[depth, ..]| depth);
    }
}
