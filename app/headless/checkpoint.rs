//! A file from which a picture goes on after its program was killed. `docs/architecture.md` has the format.

use super::studio::{Studio, Work};
use crate::flags::Flags;
use crate::subject::{self, Hashed, hash};
use crate::{console, output};
use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};
use std::fs::File;
use std::hash::Hasher;
use std::io::{BufRead, BufReader, Read, Write};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};
use tandem_renderer::{Developed, Exposure};
use tandem_world::store::Files;
use twox_hash::XxHash64;

const SIGNATURE: &[u8] = b"tandem checkpoint\n";
const VERSION: u64 = 1;
const LONGEST_HEADER: u64 = 1 << 16;
/// It is written no more often than this, and for no more than one part in so many of the time.
const LEAST_INTERVAL: Duration = Duration::from_secs(3);
const PARTS: u32 = 30;

pub struct Checkpoint {
    path: PathBuf,
    is_resumed: bool,
    /// All that must be the same for its samples to belong to the picture.
    subject: Value,
    bands: u32,
    pixels: usize,
    due: Instant,
}

impl Checkpoint {
    /// Before anything is loaded. It replaces no file but a checkpoint, and that only to go on from it.
    pub fn check(path: &Path, is_resumed: bool) -> Result<()> {
        let name = path.display();
        if path.exists() {
            let mut start = Vec::new();
            ensure!(path.is_file(), "{name}: is not a regular file");
            File::open(path)
                .and_then(|file| file.take(SIGNATURE.len() as u64).read_to_end(&mut start))
                .with_context(|| format!("{name}: cannot be read"))?;
            ensure!(start == SIGNATURE, "{name}: is not a checkpoint");
            ensure!(is_resumed, "{name}: there is a checkpoint already; add --resume to go on from it, or delete it");
        }
        output::sweep_drafts(path);
        output::check_writable(path)
    }

    pub fn new(path: &Path, flags: &Flags, files: &Files, studio: &Studio) -> Result<Self> {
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
        let (path, due) = (path.into(), Instant::now() + LEAST_INTERVAL);
        Ok(Self { path, is_resumed: flags.resume, subject, bands: bands.count(), pixels: frame.pixel_count(), due })
    }

    /// Writes it, if that is due. If that fails the picture still goes on.
    pub(super) fn keep(&mut self, work: &Work, exposure: &Exposure, is_end: bool) {
        let started = Instant::now();
        if !is_end && started < self.due {
            return;
        }
        let header = json!({"version": VERSION, "subject": self.subject, "band": work.band, "samples": work.samples, "milliseconds": work.spent.as_millis() as u64});
        let written = output::write_with(&self.path, |out| {
            let mut out = Hashed(out, XxHash64::with_seed(0));
            out.write_all(SIGNATURE)?;
            writeln!(out, "{header}")?;
            work.picture.save(&mut out)?;
            exposure.save(&mut out)?;
            Ok(out.0.write_all(&out.1.finish().to_le_bytes())?)
        });
        if let Err(error) = written {
            console::say(&format!("warning: {error:#}"));
        }
        self.due = Instant::now() + (PARTS * started.elapsed()).max(LEAST_INTERVAL);
    }

    /// Says whether there was anything to go on from. `start` starts the band with that number.
    pub(super) fn resume(
        &self,
        work: &mut Work,
        exposure: &mut Exposure,
        start: impl FnOnce(&mut Exposure, u32),
    ) -> Result<bool> {
        const DAMAGED: &str = "it is damaged";
        if !self.is_resumed || !self.path.exists() {
            self.is_resumed
                .then(|| console::note(&format!("{} is not there yet; starting afresh", self.path.display())));
            return Ok(false);
        }
        let read = || {
            let (mut from, mut line) = (BufReader::new(File::open(&self.path)?), Vec::new());
            from.seek_relative(SIGNATURE.len() as i64)?;
            from.by_ref().take(LONGEST_HEADER).read_until(b'\n', &mut line)?;
            let header: Value = serde_json::from_slice(&line).ok().context(DAMAGED)?;
            let version = header["version"].as_u64().context(DAMAGED)?;
            ensure!(version == VERSION, "it is of version {version}, and this tandem reads only version {VERSION}");
            let (mut whole, mut sum) = (File::open(&self.path)?, [0; 8]);
            let length = whole.metadata()?.len().saturating_sub(8);
            let found = hash(Read::by_ref(&mut whole).take(length))?;
            ensure!(whole.read_exact(&mut sum).is_ok() && u64::from_le_bytes(sum) == found, DAMAGED);
            subject::compare(&header["subject"], &self.subject)?;
            work.band = header["band"].as_u64().filter(|&band| band < self.bands.into()).context(DAMAGED)? as u32;
            work.samples = header["samples"].as_u64().map(|samples| samples as u32);
            work.spent = Duration::from_millis(header["milliseconds"].as_u64().context(DAMAGED)?);
            work.picture = Developed::restore(&mut from, self.pixels).ok().context(DAMAGED)?;
            start(exposure, work.band);
            exposure.restore(&mut from).ok().context(DAMAGED)
        };
        read().with_context(|| format!("{}: cannot be resumed", self.path.display()))?;
        let band = if self.bands > 1 { format!(" in band {} of {}", work.band + 1, self.bands) } else { String::new() };
        console::note(&format!("going on from {} spp{band}", exposure.samples()));
        Ok(true)
    }
}
