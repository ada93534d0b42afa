//! Renders one part of an image: a subset of its samples, its pixels, or both.

use super::offline_session::{OfflineSession, ProgressCallback, RenderProgress};
use crate::part::{Extent, FilmSettings, InputFile, Part, PartMetadata};
use crate::startup::describe_throughput;
use anyhow::{Result, ensure};
use serde_json::Value;
use std::time::Duration;
use tandem_kernels::frame::TILE_SIZE;
use tandem_renderer::DeviceStats;

/// What the parts of all frames in a run have in common.
pub struct PartSpec {
    pub extent: Extent,
    pub fingerprint: Value,
    pub inputs: Vec<InputFile>,
}

impl OfflineSession {
    /// Validates the extent, and limits rendering to its samples. Call this before `render_part`.
    pub fn restrict_to(&mut self, Extent([columns, rows, samples]): &Extent) -> Result<()> {
        let [width, height] = self.scene.frame.size();
        ensure!(columns.end <= width && rows.end <= height, "--region reaches past the picture's {width}x{height}");
        ensure!(self.post_settings.noise_threshold.is_none(), "a part cannot be rendered to a `noise`");
        ensure!(
            samples.end <= self.spp,
            "--samples goes past the picture's {} samples; give every part the --spp of the whole picture",
            self.spp
        );
        self.sample_range = samples.clone();
        Ok(())
    }

    /// Like `render_frame`, but returns a part, its render time and a summary line. Returns `None` if it was stopped.
    pub fn render_part(
        &mut self,
        spec: &PartSpec,
        number: u32,
        shutter_open: f64,
        on_progress: ProgressCallback,
    ) -> Result<Option<(Part, Duration, String)>> {
        let full_frame = self.frame(number);
        let bands = self.bands;
        let Extent([columns, rows, samples]) = &spec.extent;
        let mut aov_planes = Vec::new();
        let mut progress = RenderProgress::default();
        let stats_before = self.render.device_stats().to_vec();
        let summary = |session: &Self, elapsed| {
            format!(
                "{} spp, {}",
                session.render.samples(),
                describe_throughput(&DeviceStats::since(session.render.device_stats(), &stats_before), elapsed)
            )
        };
        for band in 0..bands.count() {
            let output_rows = bands.output_rows(band);
            let traced_rows = bands.traced_rows(band);
            let top = output_rows.start.max(rows.start);
            let bottom = output_rows.end.min(rows.end);
            if top >= bottom {
                continue;
            }
            let frame = full_frame.band(traced_rows.clone());
            let band_rows = top - traced_rows.start..bottom - traced_rows.start;
            let [tile_columns, tile_rows] =
                [columns, &band_rows].map(|pixels| pixels.start / TILE_SIZE..pixels.end.div_ceil(TILE_SIZE));
            let tiles =
                tile_rows.flat_map(|row| tile_columns.clone().map(move |column| row * frame.tiles_across() + column));
            progress.band = band;
            self.render.restart(frame);
            self.render.restrict_to(samples.start, tiles.collect());
            while self.add_batch(&mut progress, shutter_open, None)? {
                let rows_done = f64::from(self.render.samples()) / samples.len() as f64 * band_rows.len() as f64;
                on_progress(
                    (f64::from(top - rows.start) + rows_done) / rows.len() as f64,
                    summary(self, progress.elapsed),
                );
            }
            if self.samples_left(&progress) > 0 {
                return Ok(None);
            }
            self.render.append_planes([columns.clone(), band_rows], &mut aov_planes);
        }
        self.stats.spp = samples.len() as u32;
        let mut fingerprint = spec.fingerprint.clone();
        fingerprint["frame"] = number.into();
        fingerprint["time"] = shutter_open.to_string().into();
        let film = FilmSettings::new(
            &self.post_settings,
            &self.options,
            self.scene.commit_at(shutter_open).1,
            self.render.is_direct_noise_free(),
        );
        let metadata = PartMetadata::new(fingerprint, spec.extent.clone(), self.spp, film, spec.inputs.clone());
        Ok(Some((Part { metadata, aov_planes }, progress.elapsed, summary(self, progress.elapsed))))
    }
}
