//! Draws some of a picture's samples, or some of its pixels.

use super::studio::{Report, Studio, Work};
use crate::part::{Extent, Film, InputFile, Label, Part};
use crate::session::describe_work;
use anyhow::{Result, ensure};
use serde_json::Value;
use std::time::Duration;
use tandem_kernels::frame::TILE_SIZE;
use tandem_renderer::Tally;

/// What all parts of a run have in common.
pub struct Cut {
    pub extent: Extent,
    pub subject: Value,
    pub inputs: Vec<InputFile>,
}

impl Studio {
    /// Before `shoot_part`.
    pub fn confine(&mut self, Extent([columns, rows, samples]): &Extent) -> Result<()> {
        let [width, height] = self.stage.frame.size();
        ensure!(columns.end <= width && rows.end <= height, "--region reaches past the picture's {width}x{height}");
        ensure!(self.treatment.noise.is_none(), "a part cannot be rendered to a `noise`");
        ensure!(
            samples.end <= self.spp,
            "--samples goes past the picture's {} samples; give every part the --spp of the whole picture",
            self.spp
        );
        self.samples = samples.clone();
        Ok(())
    }

    /// As `shoot`, with the time and a line about it. `None` if it was stopped.
    pub fn shoot_part(
        &mut self,
        cut: &Cut,
        number: u32,
        opening: f64,
        report: Report,
    ) -> Result<Option<(Part, Duration, String)>> {
        let (whole, bands, Extent([columns, rows, samples])) = (self.frame(number), self.bands, &cut.extent);
        let (mut planes, mut work, before) = (Vec::new(), Work::default(), self.exposure.tallies().to_vec());
        let summary = |studio: &Self, spent| {
            format!(
                "{} spp, {}",
                studio.exposure.samples(),
                describe_work(&Tally::since(studio.exposure.tallies(), &before), spent)
            )
        };
        for band in 0..bands.count() {
            let (kept, traced) = (bands.kept(band), bands.traced(band));
            let (top, bottom) = (kept.start.max(rows.start), kept.end.min(rows.end));
            if top >= bottom {
                continue;
            }
            let (frame, own_rows) = (whole.band(traced.clone()), top - traced.start..bottom - traced.start);
            let [across, down] =
                [columns, &own_rows].map(|pixels| pixels.start / TILE_SIZE..pixels.end.div_ceil(TILE_SIZE));
            let tiles = down.flat_map(|row| across.clone().map(move |column| row * frame.tiles_across() + column));
            work.band = band;
            self.exposure.restart(frame);
            self.exposure.confine(samples.start, tiles.collect());
            while self.add_block(&mut work, opening, None)? {
                let drawn = f64::from(self.exposure.samples()) / samples.len() as f64 * own_rows.len() as f64;
                report((f64::from(top - rows.start) + drawn) / rows.len() as f64, summary(self, work.spent));
            }
            if self.samples_left(&work) > 0 {
                return Ok(None);
            }
            self.exposure.append_planes([columns.clone(), own_rows], &mut planes);
        }
        self.stats.spp = samples.len() as u32;
        let mut subject = cut.subject.clone();
        (subject["frame"], subject["time"]) = (number.into(), opening.to_string().into());
        let film = Film::new(&self.treatment, &self.order, self.stage.pose(opening).1, self.exposure.is_direct_exact());
        let label = Label::new(subject, cut.extent.clone(), self.spp, film, cut.inputs.clone());
        Ok(Some((Part { label, planes }, work.spent, summary(self, work.spent))))
    }
}
