//! A picture's films as named planes of means, which is how it is cut into parts and joined again.

use super::Exposure;
use crate::film::HostFilm;
use crate::{Error, darkroom};
use std::ops::Range;
use tandem_kernels::frame::{Layer, TILE_SIZE};

/// Its name, and its pixels in rows.
pub type Plane = (&'static str, Vec<[f32; 3]>);

/// Files have these names, so they must not change. The radiance has none, and includes what is direct.
fn names(layer: Layer) -> &'static [&'static str] {
    match layer {
        Layer::Radiance => &[""],
        Layer::Split => &["", "direct"],
        Layer::Surfaces => &["albedo", "normal", "emission", "motion", "shape", "shadow"],
        Layer::Depth => &["depth"],
        Layer::Directional => unreachable!("no picture has it"),
    }
}

impl HostFilm {
    /// The number of the pixel's sums in its first plane, and its place among them.
    fn place_of(&self, x: u32, y: u32) -> (usize, usize) {
        let tile = y / TILE_SIZE * (self.width as u32).div_ceil(TILE_SIZE) + x / TILE_SIZE;
        (tile as usize * self.layer.planes() as usize, (y % TILE_SIZE * TILE_SIZE + x % TILE_SIZE) as usize)
    }

    fn mean(&self, plane: usize, x: u32, y: u32) -> [f32; 3] {
        let (first, at) = self.place_of(x, y);
        let planes = if (self.layer, plane) == (Layer::Split, 0) { 0..2 } else { plane..plane + 1 };
        let sum = |channel: usize| planes.clone().map(|plane| self.sums[first + plane][at][channel]).sum::<f32>();
        [0, 1, 2].map(|channel| sum(channel) / self.samples[first] as f32)
    }
}

impl Exposure {
    fn films(&mut self) -> impl Iterator<Item = &mut HostFilm> {
        let (surfaces, depth) =
            (self.layers.surfaces.then_some(&mut self.bench.surfaces), self.layers.depth.then_some(&mut self.depth));
        [Some(&mut self.bench.radiance), surfaces, depth].into_iter().flatten()
    }

    /// Until it is restarted, only these tiles get samples, from that one on.
    pub fn confine(&mut self, first_sample: u32, tiles: Vec<u32>) {
        (self.first_sample, self.is_part) = (first_sample, true);
        self.noisy = (tiles.len() < self.frame.tile_count() as usize).then(|| tiles.into());
    }

    pub fn is_direct_exact(&self) -> bool {
        self.is_direct_exact
    }

    pub fn plane_names(&mut self) -> Vec<&'static str> {
        self.films().flat_map(|film| names(film.layer)).copied().collect()
    }

    /// These columns and rows of each.
    pub fn append_planes(&mut self, [columns, rows]: [Range<u32>; 2], planes: &mut Vec<Plane>) {
        if planes.is_empty() {
            planes.extend(self.plane_names().into_iter().map(|name| (name, Vec::new())));
        }
        let mut planes = planes.iter_mut();
        for film in self.films() {
            for (plane, (_, pixels)) in (0..film.layer.planes() as usize).zip(&mut planes) {
                rows.clone().for_each(|y| pixels.extend(columns.clone().map(|x| film.mean(plane, x, y))));
            }
        }
    }

    /// Adds a run of means to one channel of a plane of a picture that has traced nothing. They are of those samples.
    pub fn add_means(&mut self, name: &str, channel: usize, [left, y]: [u32; 2], means: &[f32], samples: &Range<u32>) {
        let find = |film: &HostFilm| names(film.layer).iter().position(|&own| own == name);
        let Some((plane, film)) = self.films().find_map(|film| Some((find(film)?, film))) else { return };
        // Each part has the very same depth.
        let weight = match film.layer {
            Layer::Depth if samples.start > 0 => return,
            Layer::Depth => 1.0,
            _ => samples.len() as f32,
        };
        for (x, &mean) in (left..).zip(means) {
            let (first, at) = film.place_of(x, y);
            film.sums[first + plane][at][channel] += weight * mean;
            if (film.layer, plane) == (Layer::Split, 1) {
                film.sums[first][at][channel] -= weight * mean;
            }
        }
    }

    /// Once means have been added for so many samples of every pixel, and no more.
    pub fn close_block(&mut self, samples: u32, is_direct_exact: bool) -> Result<(), Error> {
        (self.samples, self.is_direct_exact) = (samples, is_direct_exact);
        self.films().for_each(|film| film.samples.fill(if film.layer == Layer::Depth { 1 } else { samples }));
        if darkroom::needs_tally(&self.treatment) { self.take_stock() } else { Ok(()) }
    }
}
