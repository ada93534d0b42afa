//! Exports and imports the films as named planes of means, to split a distributed render into parts and merge them.

use super::OfflineRender;
use crate::film::HostFilm;
use crate::{Error, post};
use std::ops::Range;
use tandem_kernels::frame::{Layer, TILE_SIZE};

/// A plane's name and its row-major pixels.
pub type AovPlane = (&'static str, Vec<[f32; 3]>);

/// These names are stored in files and must not change. The unnamed plane is total radiance, direct light included.
fn plane_names_of(aov: Layer) -> &'static [&'static str] {
    match aov {
        Layer::Radiance => &[""],
        Layer::Split => &["", "direct"],
        Layer::GBuffer => &["albedo", "normal", "emission", "motion", "shape", "shadow"],
        Layer::Depth => &["depth"],
        Layer::Directional => unreachable!("no picture has it"),
    }
}

impl HostFilm {
    /// Index of the first plane of the pixel's tile, and the pixel's offset within the tile.
    fn locate(&self, x: u32, y: u32) -> (usize, usize) {
        let tile = y / TILE_SIZE * (self.width as u32).div_ceil(TILE_SIZE) + x / TILE_SIZE;
        (tile as usize * self.aov.planes() as usize, (y % TILE_SIZE * TILE_SIZE + x % TILE_SIZE) as usize)
    }

    fn mean(&self, plane: usize, x: u32, y: u32) -> [f32; 3] {
        let (first, offset) = self.locate(x, y);
        let planes = if (self.aov, plane) == (Layer::Split, 0) { 0..2 } else { plane..plane + 1 };
        let sum = |channel: usize| planes.clone().map(|plane| self.sums[first + plane][offset][channel]).sum::<f32>();
        [0, 1, 2].map(|channel| sum(channel) / self.samples[first] as f32)
    }
}

impl OfflineRender {
    fn films(&mut self) -> impl Iterator<Item = &mut HostFilm> {
        let gbuffer = self.aovs.gbuffer.then_some(&mut self.host.gbuffer);
        let depth = self.aovs.depth.then_some(&mut self.depth);
        [Some(&mut self.host.radiance), gbuffer, depth].into_iter().flatten()
    }

    /// Until the next restart, renders only `tiles`, with sample indices from `first_sample` on.
    pub fn restrict_to(&mut self, first_sample: u32, tiles: Vec<u32>) {
        self.first_sample = first_sample;
        self.is_partial = true;
        self.active_tiles = (tiles.len() < self.frame.tile_count() as usize).then(|| tiles.into());
    }

    pub fn is_direct_noise_free(&self) -> bool {
        self.is_direct_noise_free
    }

    pub fn plane_names(&mut self) -> Vec<&'static str> {
        self.films().flat_map(|film| plane_names_of(film.aov)).copied().collect()
    }

    /// Appends a rectangle of each plane's means to `planes`.
    pub fn append_planes(&mut self, [columns, rows]: [Range<u32>; 2], planes: &mut Vec<AovPlane>) {
        if planes.is_empty() {
            planes.extend(self.plane_names().into_iter().map(|name| (name, Vec::new())));
        }
        let mut planes = planes.iter_mut();
        for film in self.films() {
            for (plane, (_, pixels)) in (0..film.aov.planes() as usize).zip(&mut planes) {
                for y in rows.clone() {
                    pixels.extend(columns.clone().map(|x| film.mean(plane, x, y)));
                }
            }
        }
    }

    /// Merges a row of means over `samples` into one channel of the named plane. This render must not have traced
    /// anything itself.
    pub fn add_means(&mut self, name: &str, channel: usize, [left, y]: [u32; 2], means: &[f32], samples: &Range<u32>) {
        let find = |film: &HostFilm| plane_names_of(film.aov).iter().position(|&candidate| candidate == name);
        let Some((plane, film)) = self.films().find_map(|film| Some((find(film)?, film))) else { return };
        // Depth is identical in every part, so take it only once.
        let weight = match film.aov {
            Layer::Depth if samples.start > 0 => return,
            Layer::Depth => 1.0,
            _ => samples.len() as f32,
        };
        for (x, &mean) in (left..).zip(means) {
            let (first, offset) = film.locate(x, y);
            film.sums[first + plane][offset][channel] += weight * mean;
            if (film.aov, plane) == (Layer::Split, 1) {
                film.sums[first][offset][channel] -= weight * mean;
            }
        }
    }

    /// Call this once every pixel has been given means for exactly `samples` samples in total.
    pub fn finish_merged_batch(&mut self, samples: u32, is_direct_noise_free: bool) -> Result<(), Error> {
        self.samples = samples;
        self.is_direct_noise_free = is_direct_noise_free;
        for film in self.films() {
            film.samples.fill(if film.aov == Layer::Depth { 1 } else { samples });
        }
        if post::needs_moments(&self.post_settings) { self.update_convergence() } else { Ok(()) }
    }
}
