use crate::tone::ToneMap;
use rayon::prelude::*;
use tandem_kernels::frame::{Frame, TILE_PIXELS, TILE_SIZE, TileSums};
use tandem_tiles::Film;

const SIZE: usize = TILE_SIZE as usize;

/// A film in the host's memory.
#[derive(Default)]
pub struct HostFilm {
    width: usize,
    height: usize,
    tiles: Vec<Tile>,
    tone_map: ToneMap,
}

#[derive(Clone)]
struct Tile {
    sums: TileSums,
    samples: u32,
}

impl HostFilm {
    fn develop<P: Copy + Default + Send>(&self, pixel: impl Fn([f32; 3]) -> P + Sync) -> Vec<P> {
        let mut picture = vec![P::default(); self.width * self.height];
        let bands = picture.par_chunks_mut(self.width * SIZE).zip(self.tiles.par_chunks(self.width.div_ceil(SIZE)));
        bands.for_each(|(band, tiles)| {
            for (y, row) in band.chunks_mut(self.width).enumerate() {
                for (run, tile) in row.chunks_mut(SIZE).zip(tiles) {
                    let samples = tile.samples.max(1) as f32;
                    for (out, sum) in run.iter_mut().zip(&tile.sums[y * SIZE..]) {
                        *out = pixel(sum.map(|channel| channel / samples));
                    }
                }
            }
        });
        picture
    }
}

impl Film for HostFilm {
    fn restart(&mut self, frame: &Frame) {
        (self.width, self.height) = (frame.width as usize, frame.height as usize);
        self.tiles.clear();
        self.tiles.resize(frame.tile_count() as usize, Tile { sums: [[0.0; 3]; TILE_PIXELS], samples: 0 });
    }

    fn add(&mut self, tiles: &[(u32, &TileSums)], samples: u32) {
        let mut by_number = vec![None; self.tiles.len()];
        for &(number, sums) in tiles {
            by_number[number as usize] = Some(sums);
        }
        self.tiles.par_iter_mut().zip(by_number).with_min_len(256).for_each(|(tile, new)| {
            if let Some(new) = new {
                tile.sums.as_flattened_mut().iter_mut().zip(new.as_flattened()).for_each(|(sum, new)| *sum += new);
                tile.samples += samples;
            }
        });
    }

    fn radiance(&self) -> Vec<[f32; 3]> {
        self.develop(|radiance| radiance)
    }

    fn display(&self) -> Vec<u32> {
        self.develop(|radiance| self.tone_map.apply(radiance))
    }
}
