//! Per-texel accumulation and adaptive sampling.

use crate::denoise::Signal;
use rayon::prelude::*;
use std::io::{self, Read, Write};
use tandem_kernels::frame::{TILE_PIXELS, TileSums};
use tandem_kernels::math::{Rgb, Vec3, luminance, splat};
use tandem_kernels::texels::DIRECTION_BASIS;
use tandem_renderer::arrays::{read_array_into, write_array};

/// Adaptive sampling starts after this many passes.
const MIN_PASSES: u32 = 3;
/// One pass in this many samples every tile, converged or not.
const FULL_PASS_INTERVAL: u32 = 6;

/// Sums over a texel's samples: RGB light, then the luminance-weighted direction, then `sum(L_pass^2 / n_pass)` for the
/// variance, where `L_pass` is a pass's summed luminance.
pub type Sums = [f32; 7];

/// Indices of the two lighting components. Direct light, from a texel's own shadow rays, has sharp edges and is kept
/// apart.
pub const SCATTERED: usize = 0;
pub const DIRECT: usize = 1;

pub struct TexelAccumulator {
    sums: Vec<[Sums; 2]>,
    /// `[samples, passes]` of each tile.
    counts: Vec<[u32; 2]>,
}

impl TexelAccumulator {
    pub fn new(texels: usize) -> Self {
        Self { sums: vec![[[0.0; 7]; 2]; texels], counts: vec![[0; 2]; texels.div_ceil(TILE_PIXELS)] }
    }

    /// `pass_sums` is indexed by tile and plane, and is valid only for `tiles`, which must be sorted.
    pub fn add_pass(&mut self, pass_sums: &[TileSums], tiles: &[u32], samples: u32) {
        let planes = pass_sums.par_chunks(pass_sums.len() / self.counts.len());
        let entries = self.sums.par_chunks_mut(TILE_PIXELS).zip(&mut self.counts).zip(planes).enumerate();
        entries.filter(|(tile, _)| tiles.binary_search(&(*tile as u32)).is_ok()).for_each(
            |(_, ((texels, counts), planes))| {
                *counts = [counts[0] + samples, counts[1] + 1];
                for (texel, components) in texels.iter_mut().enumerate() {
                    for (component, sums) in components.iter_mut().enumerate() {
                        let mut light = splat(0.0);
                        let mut direction = splat(0.0);
                        for (plane, corner) in planes[component..].iter().step_by(2).zip(DIRECTION_BASIS) {
                            light += Rgb::from(plane[texel]);
                            direction += corner * (3.0 * luminance(plane[texel].into()));
                        }
                        let new =
                            light.iter().chain(&direction).copied().chain([luminance(light).powi(2) / samples as f32]);
                        sums.iter_mut().zip(new).for_each(|(sum, new)| *sum += new);
                    }
                }
            },
        );
    }

    pub fn tiles(&self) -> std::ops::Range<u32> {
        0..self.counts.len() as u32
    }

    /// The variance of a texel's luminance over its square, at most 1.
    pub fn relative_variance(&self, texel: usize) -> f32 {
        let [first, second] = [SCATTERED, DIRECT].map(|component| self.signal(texel, component));
        let square = luminance(first.light + second.light).powi(2);
        ((first.variance + second.variance) / square.max(f32::MIN_POSITIVE)).min(1.0)
    }

    /// The tiles to sample in this pass. A tile is skipped while each of its texels has less relative variance than the
    /// level's mean: much of a level is either in the open or hidden and black.
    pub fn active_tiles(&self, pass: u32) -> Vec<u32> {
        if pass < MIN_PASSES || (pass + 1).is_multiple_of(FULL_PASS_INTERVAL) {
            return self.tiles().collect();
        }
        let relative_variance = |texel| self.relative_variance(texel);
        let sum_and_max = |tile: usize| {
            let texels = tile * TILE_PIXELS..self.sums.len().min((tile + 1) * TILE_PIXELS);
            texels.map(relative_variance).fold([0.0f32; 2], |[sum, max], variance| [sum + variance, max.max(variance)])
        };
        let tiles: Vec<_> = (0..self.counts.len()).into_par_iter().map(sum_and_max).collect();
        let mean = tiles.iter().map(|&[sum, _]| f64::from(sum)).sum::<f64>() / self.sums.len() as f64;
        let max = tiles.iter().map(|&[_, max]| max).fold(0.0, f32::max);
        self.tiles().filter(|&tile| tiles[tile as usize][1] >= max.min(mean as f32)).collect()
    }

    /// The sums divided by the sample count.
    pub fn means(&self, texel: usize, component: usize) -> Sums {
        self.sums[texel][component].map(|sum| sum / self.counts[texel / TILE_PIXELS][0] as f32)
    }

    pub fn set_means(&mut self, texel: usize, component: usize, means: Sums) {
        self.sums[texel][component] = means.map(|mean| mean * self.counts[texel / TILE_PIXELS][0] as f32);
    }

    pub fn signal(&self, texel: usize, component: usize) -> Signal {
        let [red, green, blue, .., squares] = self.means(texel, component);
        let passes = self.counts[texel / TILE_PIXELS][1];
        let light = Rgb::new(red, green, blue);
        let square = luminance(light).powi(2);
        // One pass gives no variance estimate. Clamp, because the variance can overflow where the mean does not.
        let variance = if passes > 1 { (squares - square).max(0.0) / (passes - 1) as f32 } else { square };
        Signal { light, variance: variance.min(1e36) }
    }

    /// Mean direction times luminance in `xyz`, and luminance in `w`.
    pub fn weighted_direction(&self, texel: usize) -> nalgebra::Vector4<f32> {
        let of_component = |component| {
            let [red, green, blue, x, y, z, _] = self.means(texel, component);
            Vec3::new(x, y, z).push(luminance(Rgb::new(red, green, blue)))
        };
        of_component(SCATTERED) + of_component(DIRECT)
    }

    pub fn save(&self, writer: &mut dyn Write) -> io::Result<()> {
        write_array(writer, &self.counts).and_then(|()| write_array(writer, &self.sums))
    }

    pub fn restore(&mut self, reader: &mut dyn Read) -> io::Result<()> {
        read_array_into(reader, &mut self.counts).and_then(|()| read_array_into(reader, &mut self.sums))
    }
}
