//! What the texels have gathered, and which of them need more.

use crate::denoise::Signal;
use rayon::prelude::*;
use std::io::{self, Read, Write};
use tandem_kernels::frame::{TILE_PIXELS, TileSums};
use tandem_kernels::math::{Rgb, Vec3, luminance, splat};
use tandem_kernels::texels::CORNERS;
use tandem_renderer::arrays::{fill_array, write_array};

/// A tile rests only once it has had so many rounds, and even then it takes part in one of so many.
const FEWEST_ROUNDS: u32 = 3;
const LONGEST_REST: u32 = 6;

/// Over a texel's samples: the light; its directions by luminance; and for each round, its luminance squared over its
/// samples.
pub type Sums = [f32; 7];

/// The light that a texel's own shadow rays bring is sharp, so it is kept apart from the rest.
pub const SCATTERED: usize = 0;
pub const DIRECT: usize = 1;

pub struct Tally {
    sums: Vec<[Sums; 2]>,
    /// For each tile: its samples and its rounds.
    counts: Vec<[u32; 2]>,
}

impl Tally {
    pub fn new(texels: usize) -> Self {
        Self { sums: vec![[[0.0; 7]; 2]; texels], counts: vec![[0; 2]; texels.div_ceil(TILE_PIXELS)] }
    }

    /// `drawn` is by tile and plane. Only the `tiles`, which are in order, have anything there.
    pub fn add_round(&mut self, drawn: &[TileSums], tiles: &[u32], samples: u32) {
        let planes = drawn.par_chunks(drawn.len() / self.counts.len());
        let all = self.sums.par_chunks_mut(TILE_PIXELS).zip(&mut self.counts).zip(planes).enumerate();
        all.filter(|(tile, _)| tiles.binary_search(&(*tile as u32)).is_ok()).for_each(
            |(_, ((texels, counts), planes))| {
                *counts = [counts[0] + samples, counts[1] + 1];
                for (texel, both) in texels.iter_mut().enumerate() {
                    for (kind, sums) in both.iter_mut().enumerate() {
                        let (mut light, mut towards) = (splat(0.0), splat(0.0));
                        for (plane, corner) in planes[kind..].iter().step_by(2).zip(CORNERS) {
                            light += Rgb::from(plane[texel]);
                            towards += corner * (3.0 * luminance(plane[texel].into()));
                        }
                        let new =
                            light.iter().chain(&towards).copied().chain([luminance(light).powi(2) / samples as f32]);
                        sums.iter_mut().zip(new).for_each(|(sum, new)| *sum += new);
                    }
                }
            },
        );
    }

    pub fn tiles(&self) -> std::ops::Range<u32> {
        0..self.counts.len() as u32
    }

    /// Those that take part in this round. A tile rests while each of its texels is cleaner than the mean of all: much of
    /// a level is in the open, or hidden and black.
    pub fn tiles_due(&self, round: u32) -> Vec<u32> {
        if round < FEWEST_ROUNDS || (round + 1).is_multiple_of(LONGEST_REST) {
            return self.tiles().collect();
        }
        let noise = |texel: usize| {
            let [first, second] = [SCATTERED, DIRECT].map(|kind| self.signal(texel, kind));
            ((first.variance + second.variance) / luminance(first.light + second.light).powi(2).max(f32::MIN_POSITIVE))
                .min(1.0)
        };
        let of_tile = |tile: usize| {
            let texels = tile * TILE_PIXELS..self.sums.len().min((tile + 1) * TILE_PIXELS);
            texels.map(noise).fold([0.0f32; 2], |[sum, most], noise| [sum + noise, most.max(noise)])
        };
        let tiles: Vec<_> = (0..self.counts.len()).into_par_iter().map(of_tile).collect();
        let mean = tiles.iter().map(|&[sum, _]| f64::from(sum)).sum::<f64>() / self.sums.len() as f64;
        let most = tiles.iter().map(|&[_, most]| most).fold(0.0, f32::max);
        self.tiles().filter(|&tile| tiles[tile as usize][1] >= most.min(mean as f32)).collect()
    }

    /// Of one sample.
    pub fn means(&self, texel: usize, kind: usize) -> Sums {
        self.sums[texel][kind].map(|sum| sum / self.counts[texel / TILE_PIXELS][0] as f32)
    }

    pub fn set_means(&mut self, texel: usize, kind: usize, means: Sums) {
        self.sums[texel][kind] = means.map(|mean| mean * self.counts[texel / TILE_PIXELS][0] as f32);
    }

    pub fn signal(&self, texel: usize, kind: usize) -> Signal {
        let ([red, green, blue, .., squares], rounds) = (self.means(texel, kind), self.counts[texel / TILE_PIXELS][1]);
        let light = Rgb::new(red, green, blue);
        let square = luminance(light).powi(2);
        // One round says nothing of the noise; and a variance may overflow where the light does not.
        let variance = if rounds > 1 { (squares - square).max(0.0) / (rounds - 1) as f32 } else { square };
        Signal { light, variance: variance.min(1e36) }
    }

    /// The mean direction times the luminance, and the luminance.
    pub fn heading(&self, texel: usize) -> nalgebra::Vector4<f32> {
        let of_kind = |kind| {
            let [red, green, blue, x, y, z, _] = self.means(texel, kind);
            Vec3::new(x, y, z).push(luminance(Rgb::new(red, green, blue)))
        };
        of_kind(SCATTERED) + of_kind(DIRECT)
    }

    pub fn save(&self, out: &mut dyn Write) -> io::Result<()> {
        write_array(out, &self.counts).and_then(|()| write_array(out, &self.sums))
    }

    pub fn restore(&mut self, from: &mut dyn Read) -> io::Result<()> {
        fill_array(from, &mut self.counts).and_then(|()| fill_array(from, &mut self.sums))
    }
}
