use rayon::ThreadPool;
use rayon::prelude::*;
use std::ops::Range;
use std::sync::Arc;
use tandem_cpu_tracer::InstructionSet;
use tandem_kernels::frame::{Frame, Layer, TILE_PIXELS, TILE_SIZE, TileSums};
use tandem_tiles::{HostMemory, ToneData};

const SIZE: usize = TILE_SIZE as usize;
/// Fewer tiles are done sooner than other threads wake.
const PARALLEL_TILES: usize = 256;

/// The threads for what the host does besides tracing.
#[derive(Clone)]
pub struct Hands {
    pub pool: Arc<ThreadPool>,
    pub instructions: InstructionSet,
}

/// Where the tracers' tiles of one layer add up to a picture, in the host's memory. Pictures are in rows from the top
/// left, and developing one leaves alone the pixels of tiles that have no samples or were not asked for.
#[derive(Clone)]
pub struct HostFilm {
    pub(crate) width: usize,
    pub(crate) layer: Layer,
    /// By tile and plane. Where it is 0, the sums are left over from another picture.
    pub(crate) samples: Vec<u32>,
    pub(crate) sums: Vec<TileSums>,
    hands: Hands,
}

impl HostFilm {
    pub fn new(hands: &Hands, layer: Layer) -> Self {
        Self { width: 1, layer, samples: Vec::new(), sums: Vec::new(), hands: hands.clone() }
    }

    /// `row` is handed a row of a tile's plane, its samples, and its first pixel. Split radiance is one plane again.
    fn develop<P: Send + Copy>(
        &self,
        tiles: Range<u32>,
        plane: usize,
        picture: &mut [P],
        row: impl Fn(&[[f32; 3]; SIZE], u32, [u32; 2]) -> [P; SIZE] + Sync,
    ) {
        let (tiles, across) = (tiles.start as usize..tiles.end as usize, self.width.div_ceil(SIZE));
        let develop_band = |(number, band): (usize, &mut [P])| {
            for tile in tiles.start.max(number * across)..tiles.end.min((number + 1) * across) {
                let (at, left) = (tile * self.layer.planes() as usize + plane, tile % across * SIZE);
                let samples @ 1.. = self.samples[at] else { continue };
                for (y, (line, sums)) in
                    (number * SIZE..).zip(band.chunks_mut(self.width).zip(self.sums[at].as_chunks().0))
                {
                    let mut sums = *sums;
                    if self.layer == Layer::Split {
                        let direct = &self.sums[at + 1].as_chunks::<SIZE>().0[y % SIZE];
                        sums.as_flattened_mut()
                            .iter_mut()
                            .zip(direct.as_flattened())
                            .for_each(|(sum, direct)| *sum += direct);
                    }
                    let pixels = row(&sums, samples, [left as u32, y as u32]);
                    line[left..].iter_mut().zip(pixels).for_each(|(out, pixel)| *out = pixel);
                }
            }
        };
        if tiles.len() < PARALLEL_TILES {
            picture.chunks_mut(self.width * SIZE).enumerate().for_each(develop_band);
        } else {
            self.hands.pool.install(|| picture.par_chunks_mut(self.width * SIZE).enumerate().for_each(develop_band));
        }
    }

    /// Starts an empty picture of the frame's size.
    pub fn restart(&mut self, frame: &Frame) {
        let tiles = frame.tile_count() as usize * self.layer.planes() as usize;
        (self.width, self.samples) = (frame.width as usize, vec![0; tiles]);
        self.sums.resize(tiles.max(self.sums.len()), [[0.0; 3]; TILE_PIXELS]);
    }

    /// Adds tiles, by number, each a sum over `samples` more samples.
    pub fn add<'a>(&mut self, tiles: impl ExactSizeIterator<Item = (u32, &'a TileSums)>, samples: u32) {
        let (mut by_number, is_quick) = (vec![None; self.samples.len()], tiles.len() < PARALLEL_TILES);
        tiles.for_each(|(number, sums)| by_number[number as usize] = Some(sums));
        let add_tile = |((count, sums), new): ((&mut u32, &mut TileSums), Option<&TileSums>)| {
            let Some(new) = new else { return };
            if *count == 0 {
                *sums = *new;
            } else {
                sums.as_flattened_mut().iter_mut().zip(new.as_flattened()).for_each(|(sum, new)| *sum += new);
            }
            *count += samples;
        };
        if is_quick {
            self.samples.iter_mut().zip(&mut self.sums).zip(by_number).for_each(add_tile);
        } else {
            let all = self.samples.par_iter_mut().zip(&mut self.sums).zip(by_number);
            self.hands.pool.install(|| all.with_min_len(PARALLEL_TILES / 2).for_each(add_tile));
        }
    }

    /// Hands `convert` each pixel's mean in that plane.
    pub fn develop_means<P: Send + Copy>(
        &self,
        tiles: Range<u32>,
        plane: usize,
        picture: &mut [P],
        convert: impl Fn([f32; 3]) -> P + Sync,
    ) {
        self.develop(tiles, plane, picture, |sums, samples, _| {
            sums.map(|sum| convert(sum.map(|it| it / samples as f32)))
        });
    }

    /// Tone-mapped sRGB, as `0x00RRGGBB`.
    pub fn develop_display(&self, tiles: Range<u32>, picture: &mut [u32], tone: &ToneData) {
        let mut memory = HostMemory::default();
        // SAFETY: the memory lasts to the end.
        let Ok(tone) = unsafe { tone.bind(&mut memory) };
        self.develop(tiles, 0, picture, |sums, samples, first| {
            self.hands.instructions.show(&tone, sums, samples, first)
        });
    }
}
