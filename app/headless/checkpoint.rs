//! What a picture keeps in a checkpoint.

use super::studio::{Studio, Work};
use crate::checkpoint::Checkpoint;
use crate::flags::Flags;
use crate::{console, subject};
use anyhow::Result;
use serde_json::json;
use std::time::Duration;
use tandem_output::Output;
use tandem_renderer::{Developed, Exposure};
use tandem_world::store::Files;

pub struct Keeper {
    file: Checkpoint,
    bands: u32,
    pixels: usize,
}

impl Keeper {
    pub fn new(output: Output, flags: &Flags, files: &Files, studio: &Studio) -> Result<Self> {
        let (frame, treatment, bands) = (studio.stage.frame, &studio.treatment, studio.bands);
        let mut subject = subject::of(flags, files, studio, "--checkpoint")?;
        // Finished bands are kept as they were developed; and slices of a shutter depend on the samples.
        if bands.count() > 1 {
            let (tone, lut) = (
                &treatment.tone,
                treatment.tone.lut.as_ref().map(|lut| lut.colors.iter().map(|it| it.sum()).sum::<f32>()),
            );
            let film = [
                tone.exposure,
                treatment.glow,
                f32::from(treatment.meters),
                tone.curve as u32 as f32,
                f32::from(tone.is_dithered),
                lut.unwrap_or(0.0),
            ];
            (subject["film"], subject["bands"]) = (json!(film.map(|it| it.to_string())), json!(bands.rows));
            subject["kind of file"] = json!(if studio.order.layers.radiance { "linear" } else { "tone mapped" });
        }
        if bands.count() > 1 || studio.open_for > 0.0 {
            subject["--spp"] = json!(studio.spp);
        }
        Ok(Self {
            file: Checkpoint::new(output, flags.resume, subject),
            bands: bands.count(),
            pixels: frame.pixel_count(),
        })
    }

    pub(super) fn keep(&mut self, work: &Work, exposure: &Exposure, is_end: bool) {
        let header = json!({"band": work.band, "samples": work.samples, "milliseconds": work.spent.as_millis() as u64});
        self.file.keep(is_end, header, |out| work.picture.save(out).and_then(|()| exposure.save(out)));
    }

    /// Says whether there was anything to go on from. `start` starts the band with that number.
    pub(super) fn resume(
        &self,
        work: &mut Work,
        exposure: &mut Exposure,
        start: impl FnOnce(&mut Exposure, u32),
    ) -> Result<bool> {
        let Some((header, mut from)) = self.file.open()? else { return Ok(false) };
        let read = || {
            work.band = header["band"].as_u64().filter(|&band| band < self.bands.into())? as u32;
            work.samples = header["samples"].as_u64().map(|samples| samples as u32);
            work.spent = Duration::from_millis(header["milliseconds"].as_u64()?);
            work.picture = Developed::restore(&mut from, self.pixels).ok()?;
            start(exposure, work.band);
            exposure.restore(&mut from).ok()
        };
        read().ok_or_else(|| self.file.damaged())?;
        let band = if self.bands > 1 { format!(" in band {} of {}", work.band + 1, self.bands) } else { String::new() };
        console::note(&format!("going on from {} spp{band}", exposure.samples()));
        Ok(true)
    }
}
