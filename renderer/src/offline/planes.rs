//! Exports and imports the films as named planes of means, to split a distributed render into parts and merge them.

use super::{Extent, OfflineRender};
use crate::error::Error;
use crate::film::AovBuffer;
use std::ops::Range;
use std::slice::IterMut;
use tandem_kernels::frame::{Layer, TILE_SIZE};

/// A plane's name and its row-major pixels.
pub type AovPlane = (String, Vec<[f32; 3]>);

/// These names are stored in files and must not change. The unnamed plane is total radiance, direct light included.
pub(super) fn plane_names_of(layer: Layer) -> &'static [&'static str] {
    match layer {
        Layer::Radiance => &[""],
        Layer::Split => &["", "direct"],
        Layer::GBuffer => &["albedo", "normal", "emission", "motion", "shape", "shadow"],
        Layer::Depth => &["depth"],
        Layer::Directional => unreachable!("only a lightmap has directional radiance"),
    }
}

/// What the names of a light pass's planes start with.
fn prefix_of_pass(index: usize) -> String {
    format!("pass{index}_")
}

impl AovBuffer {
    /// Index of the first plane of the pixel's tile, and the pixel's offset within the tile.
    pub(super) fn locate(&self, x: u32, y: u32) -> (usize, usize) {
        let tile = y / TILE_SIZE * (self.width as u32).div_ceil(TILE_SIZE) + x / TILE_SIZE;
        (tile as usize * self.layer.planes() as usize, (y % TILE_SIZE * TILE_SIZE + x % TILE_SIZE) as usize)
    }

    pub(super) fn append_means(&self, plane: usize, [columns, rows]: &[Range<u32>; 2], pixels: &mut Vec<[f32; 3]>) {
        for y in rows.clone() {
            pixels.extend(columns.clone().map(|x| self.mean(plane, x, y)));
        }
    }

    fn mean(&self, plane: usize, x: u32, y: u32) -> [f32; 3] {
        let (first, offset) = self.locate(x, y);
        let planes = if (self.layer, plane) == (Layer::Split, 0) { 0..2 } else { plane..plane + 1 };
        let sum = |channel: usize| planes.clone().map(|plane| self.sums()[first + plane][offset][channel]).sum::<f32>();
        [0, 1, 2].map(|channel| sum(channel) / self.samples[first] as f32)
    }
}

impl OfflineRender {
    fn buffers(&mut self) -> impl Iterator<Item = &mut AovBuffer> {
        let layout = self.pipeline.layout();
        let film = self.pipeline.host_film_mut();
        let gbuffer = (layout.has_gbuffer && !self.borrows_gbuffer).then_some(&mut film.gbuffer);
        let depth = layout.has_depth.then_some(&mut film.depth);
        [Some(&mut film.radiance), gbuffer, depth].into_iter().flatten()
    }

    /// Until the next restart, renders only `tiles`, with sample indices from `first_sample` on.
    pub fn restrict_to(&mut self, first_sample: u32, tiles: Vec<u32>) {
        self.image.first_sample = first_sample;
        self.image.is_partial = true;
        self.image.active_tiles = (tiles.len() < self.image.frame.tile_count() as usize).then(|| tiles.into());
    }

    pub fn is_direct_noise_free(&self) -> bool {
        self.image.is_direct_noise_free
    }

    /// The picture's planes, then those of each light pass, then those of the mattes.
    pub fn plane_names(&mut self) -> Vec<String> {
        let mut names =
            Vec::from_iter(self.buffers().flat_map(|buffer| plane_names_of(buffer.layer)).map(|&name| name.into()));
        for (index, pass) in self.light_passes().enumerate() {
            names.extend(pass.plane_names().iter().map(|name| prefix_of_pass(index) + name));
        }
        names.extend(self.passes.coverage.plane_names());
        names
    }

    /// Appends a rectangle of each plane's means to `planes`.
    pub fn append_planes(&mut self, rectangle: [Range<u32>; 2], planes: &mut Vec<AovPlane>) {
        if planes.is_empty() {
            planes.extend(self.plane_names().into_iter().map(|name| (name, Vec::new())));
        }
        let mut planes = planes.iter_mut();
        self.append_own_planes(&rectangle, &mut planes);
        for pass in self.light_passes() {
            pass.append_own_planes(&rectangle, &mut planes);
        }
        self.passes.coverage.append_planes(rectangle, planes.into_slice());
    }

    fn append_own_planes(&mut self, rectangle: &[Range<u32>; 2], planes: &mut IterMut<AovPlane>) {
        for buffer in self.buffers() {
            for (plane, (_, pixels)) in (0..buffer.layer.planes() as usize).zip(&mut *planes) {
                buffer.append_means(plane, rectangle, pixels);
            }
        }
    }

    /// Merges a row of means over `samples` into one channel of the named plane. This render must not have traced
    /// anything itself.
    pub fn add_means(&mut self, name: &str, channel: usize, [left, y]: [u32; 2], means: &[f32], samples: &Range<u32>) {
        if let Some(name) = name.strip_prefix(super::detail::PLANE_PREFIX) {
            return self.add_detail_means(name, channel, [left, y], means);
        }
        if let Some(plane) = self.passes.coverage.plane_names().iter().position(|candidate| candidate == name) {
            return self.passes.coverage.receive_row(plane, channel, [left, y], means);
        }
        for (index, pass) in self.light_passes().enumerate() {
            if let Some(name) = name.strip_prefix(&prefix_of_pass(index)) {
                return pass.add_means(name, channel, [left, y], means, samples);
            }
        }
        let find = |buffer: &AovBuffer| plane_names_of(buffer.layer).iter().position(|&candidate| candidate == name);
        let Some((plane, buffer)) = self.buffers().find_map(|buffer| Some((find(buffer)?, buffer))) else { return };
        // Depth is identical in every part, so take it only once.
        let weight = match buffer.layer {
            Layer::Depth if samples.start > 0 => return,
            Layer::Depth => 1.0,
            _ => samples.len() as f32,
        };
        for (x, &mean) in (left..).zip(means) {
            let (first, offset) = buffer.locate(x, y);
            let is_direct_light = (buffer.layer, plane) == (Layer::Split, 1);
            let sums = buffer.sums_mut();
            sums[first + plane][offset][channel] += weight * mean;
            // A part stores total light where the film holds indirect light.
            if is_direct_light {
                sums[first][offset][channel] -= weight * mean;
            }
        }
    }

    /// Call this once all of a part's means have been added.
    pub fn finish_part(&mut self, extent: &Extent) {
        self.passes.coverage.add_received([extent.columns.clone(), extent.rows.clone()]);
    }

    /// Call this once every pixel has been given means for exactly `samples` samples in total.
    pub fn finish_merged_batch(&mut self, samples: u32, is_direct_noise_free: bool) -> Result<(), Error> {
        self.image.samples = samples;
        self.image.is_direct_noise_free = is_direct_noise_free;
        for buffer in self.buffers() {
            buffer.samples.fill(if buffer.layer == Layer::Depth { 1 } else { samples });
        }
        for pass in self.light_passes() {
            for buffer in pass.buffers() {
                buffer.samples.fill(samples);
            }
        }
        if self.post_settings.needs_moments() { self.update_convergence() } else { Ok(()) }
    }
}
