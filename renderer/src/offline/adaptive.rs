//! Adaptive sampling: decides which tiles have reached the noise threshold.

use super::OfflineRender;
use crate::error::Error;
use std::time::Duration;
use tandem_kernels::frame::TILE_PIXELS;
use tandem_kernels::math::{luminance, vec3};
use tandem_kernels::post::Moments;

/// Min samples before a tile can count as converged. With fewer, it may not yet have found its rare, bright paths.
const MIN_ADAPTIVE_SAMPLES: u32 = 32;
/// Added to a pixel's luminance in the error estimate, so that near-black pixels do not dominate. Relative to display
/// white.
const LUMINANCE_FLOOR: f32 = 0.01;

impl OfflineRender {
    /// Adds the last batch to the running moments, and updates the list of unconverged tiles.
    pub(super) fn update_convergence(&mut self) -> Result<(), Error> {
        self.sync_light_passes();
        for pass in self.light_passes().filter(|pass| pass.post_settings.needs_moments()) {
            pass.update_convergence()?;
        }
        let inputs = self.image.post_inputs(&self.post_settings);
        self.pipeline.update_moments(&inputs)?;
        self.pipeline.run_passes(Duration::MAX)?;
        let Some(threshold) = self.post_settings.noise_threshold else { return Ok(()) };
        if self.image.samples < MIN_ADAPTIVE_SAMPLES {
            return Ok(());
        }
        if self.post_settings.auto_exposure {
            self.pipeline.meter_exposure(&inputs)?;
        }
        let Some(signals) = self.pipeline.signals() else { return Ok(()) };
        let film = self.pipeline.host_film();
        let [red, green, blue, variance] = [0, 1, 2, Moments::VARIANCE].map(|plane| film.plane(signals.color, plane));
        let gain = (self.post_settings.tone.exposure + self.pipeline.metered_stops()).exp2();
        // A display shows roughly `sqrt(L)`, whose variance is `var(L) / (4 L)`. Above white, use the relative variance
        // `var(L) / (4 L^2)`.
        let display_variance = |[x, y]: [u32; 2]| {
            let index = y as usize * self.image.frame.width as usize + x as usize;
            let brightness = gain * luminance(vec3(red[index], green[index], blue[index])) + LUMINANCE_FLOOR;
            if variance[index] < 0.0 {
                f32::INFINITY
            } else {
                gain * gain * variance[index] / (4.0 * brightness * brightness.max(1.0))
            }
        };
        let is_noisy = |&tile: &u32| {
            let pixels = (0..TILE_PIXELS as u32).filter_map(|pixel_index| self.image.frame.pixel(tile, pixel_index));
            pixels.map(|pixel| display_variance(pixel) - threshold * threshold).sum::<f32>() > 0.0
        };
        self.image.active_tiles = Some(match &self.image.active_tiles {
            Some(tiles) => tiles.iter().copied().filter(is_noisy).collect(),
            None => (0..self.image.frame.tile_count()).filter(is_noisy).collect(),
        });
        Ok(())
    }
}
