//! Splits an image that would need too much memory into horizontal bands, which are rendered and post-processed from
//! the top down.

use super::Outputs;
use crate::film::AovSet;
use crate::pipeline;
use crate::post::PostSettings;
use std::ops::Range;
use tandem_kernels::frame::{Frame, TILE_SIZE};

/// An image that needs more memory than this is rendered in bands.
const MAX_UNBANDED_BYTES: usize = 1400 << 20;
/// The approximate memory of one band.
const BAND_BYTES: usize = 400 << 20;
/// Extra rows traced above and below a band when post-processing reads neighbouring pixels.
const MARGIN_ROWS: u32 = 48;

#[derive(Clone, Copy)]
pub struct Bands {
    height: u32,
    /// The last band may have fewer.
    pub rows_per_band: u32,
    margin: u32,
}

impl Bands {
    pub fn new(frame: &Frame, post_settings: &PostSettings, aovs: AovSet) -> Self {
        let row_bytes = frame.width as usize * pipeline::bytes_per_pixel(post_settings, aovs);
        let height = frame.height;
        let filters_neighbours = post_settings.denoise
            || post_settings.splatting
            || post_settings.outlier_rejection
            || post_settings.bloom > 0.0;
        let margin = if filters_neighbours { MARGIN_ROWS } else { 0 };
        let band_rows =
            ((BAND_BYTES / row_bytes) as u32).saturating_sub(2 * margin).max(2 * margin).next_multiple_of(TILE_SIZE);
        let fits_one_band = row_bytes * height as usize <= MAX_UNBANDED_BYTES;
        Self { height, rows_per_band: if fits_one_band { height } else { band_rows }, margin }
    }

    /// Estimates the peak memory: one band's buffers plus the finished image.
    pub fn peak_bytes(&self, frame: &Frame, post_settings: &PostSettings, outputs: Outputs) -> u64 {
        let aovs = outputs.aovs;
        let traced_rows = self.height.min(self.rows_per_band + 2 * self.margin);
        let band_bytes = frame.width as usize * traced_rows as usize * pipeline::bytes_per_pixel(post_settings, aovs);
        let buffers = [
            (aovs.radiance, 12),
            (outputs.display, 8),
            (post_settings.is_transparent, 4),
            (aovs.depth, 8),
            (aovs.gbuffer, 24),
        ];
        let bytes_per_pixel: usize =
            buffers.into_iter().filter(|&(is_present, _)| is_present).map(|(_, bytes)| bytes).sum();
        (band_bytes + if self.count() > 1 { bytes_per_pixel * frame.pixel_count() } else { 0 }) as u64
    }

    pub fn count(&self) -> u32 {
        self.height.div_ceil(self.rows_per_band)
    }

    /// Returns the rows that a band contributes to the image.
    pub fn output_rows(&self, band: u32) -> Range<u32> {
        band * self.rows_per_band..self.height.min((band + 1) * self.rows_per_band)
    }

    /// Returns the rows that are traced for a band, which include its margins.
    pub fn traced_rows(&self, band: u32) -> Range<u32> {
        let output_rows = self.output_rows(band);
        output_rows.start.saturating_sub(self.margin)..self.height.min(output_rows.end + self.margin)
    }
}
