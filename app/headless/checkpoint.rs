//! Saves and restores the state of an offline render.

use super::offline_session::{OfflineSession, RenderProgress};
use crate::checkpoint::Checkpoint;
use crate::flags::Flags;
use crate::{console, fingerprint};
use anyhow::Result;
use serde_json::json;
use std::time::Duration;
use tandem_formats::asset_cache::FileStamps;
use tandem_output::Output;
use tandem_renderer::{OfflineRender, RenderOutput};

pub struct CheckpointWriter {
    file: Checkpoint,
    band_count: u32,
    pixel_count: usize,
}

impl CheckpointWriter {
    pub fn new(output: Output, flags: &Flags, files: &FileStamps, session: &OfflineSession) -> Result<Self> {
        let frame = session.scene.frame;
        let post_settings = &session.post_settings;
        let bands = session.bands;
        let mut fingerprint = fingerprint::of_render(flags, files, session, "--checkpoint")?;
        // Finished bands are stored after post-processing, so those settings must match too.
        if bands.count() > 1 {
            let tone = &post_settings.tone;
            let lut =
                post_settings.tone.lut.as_ref().map(|lut| lut.colors.iter().map(|color| color.sum()).sum::<f32>());
            let film = [
                tone.exposure,
                post_settings.bloom,
                f32::from(post_settings.auto_exposure),
                tone.curve as u32 as f32,
                f32::from(tone.is_dithered),
                lut.unwrap_or(0.0),
            ];
            fingerprint["film"] = json!(film.map(|value| value.to_string()));
            fingerprint["bands"] = json!(bands.rows_per_band);
            fingerprint["kind of file"] = json!(if session.options.aovs.radiance { "linear" } else { "tone mapped" });
        }
        // Finished bands and the shutter's time slices both depend on the sample count.
        if bands.count() > 1 || session.shutter_duration > 0.0 {
            fingerprint["--spp"] = json!(session.spp);
        }
        Ok(Self {
            file: Checkpoint::new(output, flags.resume, fingerprint),
            band_count: bands.count(),
            pixel_count: frame.pixel_count(),
        })
    }

    pub(super) fn is_write_due(&self) -> bool {
        self.file.is_write_due()
    }

    pub(super) fn write(&mut self, progress: &RenderProgress, render: &OfflineRender) {
        let header = json!({"band": progress.band, "samples": progress.target_spp, "milliseconds": progress.elapsed.as_millis() as u64});
        self.file.write(header, |out| progress.image.save(out).and_then(|()| render.save(out)));
    }

    /// Restores the render, and returns whether there was a checkpoint to resume from. `start_band` restarts `render`
    /// on the given band.
    pub(super) fn resume(
        &self,
        progress: &mut RenderProgress,
        render: &mut OfflineRender,
        start_band: impl FnOnce(&mut OfflineRender, u32),
    ) -> Result<bool> {
        let Some((header, mut reader)) = self.file.open()? else { return Ok(false) };
        let read = || {
            progress.band = header["band"].as_u64().filter(|&band| band < self.band_count.into())? as u32;
            progress.target_spp = header["samples"].as_u64().map(|samples| samples as u32);
            progress.elapsed = Duration::from_millis(header["milliseconds"].as_u64()?);
            progress.image = RenderOutput::restore(&mut reader, self.pixel_count).ok()?;
            start_band(render, progress.band);
            render.restore(&mut reader).ok()
        };
        read().ok_or_else(|| self.file.damaged_error())?;
        let band = if self.band_count > 1 {
            format!(" in band {} of {}", progress.band + 1, self.band_count)
        } else {
            String::new()
        };
        console::note(&format!("going on from {} spp{band}", render.samples()));
        Ok(true)
    }
}
