//! Splits an image that would need too much memory into horizontal bands, which are rendered and post-processed from
//! the top down.

use super::{Compositing, Outputs};
use crate::film::AovSet;
use crate::pipeline;
use crate::post::PostSettings;
use std::ops::Range;
use tandem_kernels::frame::{Frame, TILE_SIZE};

/// An image that needs more memory than this is rendered in bands.
const MAX_UNBANDED_BYTES: usize = 1400 << 20;
/// The same, with the passes for compositing. It is more, so that asking for those seldom changes the picture.
const MAX_UNBANDED_BYTES_WITH_PASSES: usize = 3 * MAX_UNBANDED_BYTES;
/// The approximate memory of one band, without those passes.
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
    pub fn new(frame: &Frame, post_settings: &PostSettings, aovs: AovSet, compositing: &Compositing) -> Self {
        let row_bytes = frame.width as usize * pipeline::bytes_per_pixel(post_settings, aovs);
        let height = frame.height;
        let filters_neighbours = post_settings.denoise
            || post_settings.splatting
            || post_settings.outlier_rejection
            || post_settings.bloom > 0.0;
        let margin = if filters_neighbours { MARGIN_ROWS } else { 0 };
        let band_rows =
            ((BAND_BYTES / row_bytes) as u32).saturating_sub(2 * margin).max(2 * margin).next_multiple_of(TILE_SIZE);
        let bytes = row_bytes * height as usize;
        let pass_bytes = frame.pixel_count() * compositing.bytes_per_pixel(post_settings);
        let fits_one_band = bytes <= MAX_UNBANDED_BYTES && bytes + pass_bytes <= MAX_UNBANDED_BYTES_WITH_PASSES;
        Self { height, rows_per_band: if fits_one_band { height } else { band_rows }, margin }
    }

    /// Estimates the peak memory: one band's buffers plus the finished image.
    pub fn peak_bytes(
        &self,
        frame: &Frame,
        post_settings: &PostSettings,
        outputs: Outputs,
        compositing: &Compositing,
    ) -> u64 {
        let aovs = outputs.aovs;
        let traced_rows = self.height.min(self.rows_per_band + 2 * self.margin);
        let band_bytes = frame.width as usize
            * traced_rows as usize
            * (pipeline::bytes_per_pixel(post_settings, aovs) + compositing.bytes_per_pixel(post_settings));
        let buffers = [
            (aovs.radiance, 12),
            (outputs.display, 8),
            (post_settings.is_transparent, 4),
            (aovs.depth, 8),
            (aovs.gbuffer, 24),
            // The 16-bit codes, and the encoder's copy of them.
            (compositing.tone_maps_later, 16),
            (true, compositing.output_bytes_per_pixel()),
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
