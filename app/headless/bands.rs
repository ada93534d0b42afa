//! A picture that would take too much memory is drawn and developed in bands, from the top.

use std::ops::Range;
use tandem_kernels::frame::{Frame, TILE_SIZE};
use tandem_renderer::{Exposure, Layers};
use tandem_world::style::Treatment;

/// In bytes: the most for a picture in one piece, and about what a band takes.
const MOST_WHOLE: usize = 1400 << 20;
const BAND: usize = 400 << 20;
/// Rows that a band is also traced for, above and below, if its pixels depend on their neighbours.
const MARGIN: u32 = 48;

#[derive(Clone, Copy)]
pub struct Bands {
    height: u32,
    /// In each but the last.
    pub rows: u32,
    margin: u32,
}

impl Bands {
    pub fn of(frame: &Frame, treatment: &Treatment, layers: Layers) -> Self {
        let (row, height) = (frame.width as usize * Exposure::bytes_for_each_pixel(treatment, layers), frame.height);
        let spreads = treatment.denoises || treatment.draws_discs || treatment.rejects_outliers || treatment.glow > 0.0;
        let margin = if spreads { MARGIN } else { 0 };
        let fitting = ((BAND / row) as u32).saturating_sub(2 * margin).max(2 * margin).next_multiple_of(TILE_SIZE);
        let is_whole = row * height as usize <= MOST_WHOLE;
        Self { height, rows: if is_whole { height } else { fitting }, margin }
    }

    /// About the most bytes in use: one band's buffers, and the finished picture.
    pub fn memory(&self, frame: &Frame, treatment: &Treatment, layers: Layers) -> u64 {
        let traced_rows = self.height.min(self.rows + 2 * self.margin);
        let band = frame.width as usize * traced_rows as usize * Exposure::bytes_for_each_pixel(treatment, layers);
        let parts = [
            (true, if layers.radiance { 12 } else { 8 }),
            (treatment.is_transparent, 4),
            (layers.depth, 8),
            (layers.surfaces, 24),
        ];
        let finished: usize = parts.into_iter().filter(|&(is_kept, _)| is_kept).map(|(_, bytes)| bytes).sum();
        (band + if self.count() > 1 { finished * frame.pixel_count() } else { 0 }) as u64
    }

    pub fn count(&self) -> u32 {
        self.height.div_ceil(self.rows)
    }

    pub fn kept(&self, band: u32) -> Range<u32> {
        band * self.rows..self.height.min((band + 1) * self.rows)
    }

    pub fn traced(&self, band: u32) -> Range<u32> {
        let kept = self.kept(band);
        kept.start.saturating_sub(self.margin)..self.height.min(kept.end + self.margin)
    }
}
