//! A picture that is under way, as bytes for a checkpoint. `docs/architecture.md` has their order, which must not change.

use super::{Developed, Exposure};
use crate::arrays::{fill_array, read_array, write_array};
use crate::darkroom;
use std::io::{self, Read, Write};
use tandem_kernels::darkroom::Tally;

impl Developed {
    pub fn save(&self, out: &mut dyn Write) -> io::Result<()> {
        [&self.radiance, &self.albedo, &self.normal].into_iter().try_for_each(|it| write_array(out, it))?;
        [&self.alpha, &self.depth].into_iter().try_for_each(|it| write_array(out, it))?;
        [&self.display, &self.ids].into_iter().try_for_each(|it| write_array(out, it))
    }

    /// Of no more than so many pixels.
    pub fn restore(from: &mut dyn Read, pixels: usize) -> io::Result<Self> {
        Ok(Self {
            radiance: read_array(from, pixels)?,
            albedo: read_array(from, pixels)?,
            normal: read_array(from, pixels)?,
            alpha: read_array(from, pixels)?,
            depth: read_array(from, pixels)?,
            display: read_array(from, pixels)?,
            ids: read_array(from, pixels)?,
        })
    }
}

impl Exposure {
    /// Every tile must have had the last samples that were added.
    pub fn save(&self, out: &mut dyn Write) -> io::Result<()> {
        write_array(out, &[self.samples, self.noisy.is_some().into()])?;
        write_array(out, self.noisy.as_deref().unwrap_or_default())?;
        for film in [&self.bench.radiance, &self.bench.surfaces, &self.depth] {
            write_array(out, &film.samples)?;
            write_array(out, film.sums[..film.samples.len()].as_flattened())?;
        }
        for tally in
            self.tally.iter().flat_map(|it| [it.color, it.direct]).take(1 + usize::from(self.treatment.denoises))
        {
            (0..Tally::PLANES).try_for_each(|plane| write_array(out, self.bench.plane(tally, plane)))?;
        }
        Ok(())
    }

    /// It must just have been started, with the frame and the treatment that it was saved with.
    pub fn restore(&mut self, from: &mut dyn Read) -> io::Result<()> {
        let (mut counts, tiles) = ([0u32; 2], self.frame.tile_count());
        fill_array(from, &mut counts)?;
        let noisy: Vec<u32> = read_array(from, tiles as usize)?;
        if noisy.iter().any(|&tile| tile >= tiles) {
            return Err(io::ErrorKind::InvalidData.into());
        }
        (self.samples, self.noisy) = (counts[0], (counts[1] != 0).then(|| noisy.into()));
        for film in [&mut self.bench.radiance, &mut self.bench.surfaces, &mut self.depth] {
            fill_array(from, &mut film.samples)?;
            fill_array(from, film.sums[..film.samples.len()].as_flattened_mut())?;
        }
        if darkroom::needs_tally(&self.treatment) && self.samples > 0 {
            let signals = self
                .darkroom
                .resume(&mut self.bench, &self.treatment, self.frame.size())
                .map_err(|it| io::Error::other(it.0))?;
            for tally in [signals.color, signals.direct].into_iter().take(1 + usize::from(self.treatment.denoises)) {
                (0..Tally::PLANES).try_for_each(|plane| fill_array(from, self.bench.plane_mut(tally, plane)))?;
            }
            self.tally = Some(signals);
        }
        Ok(())
    }
}
