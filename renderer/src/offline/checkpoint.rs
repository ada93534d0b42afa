//! Saves and restores a render in progress, for checkpoints. The order of the arrays is given in `docs/architecture.md`
//! and must not change.

use super::{OfflineRender, RenderOutput};
use crate::arrays::{read_array, read_array_into, write_array};
use std::io::{self, Read, Write};
use std::time::Duration;
use tandem_kernels::post::Moments;

/// How far an image has got. A checkpoint stores this beside the arrays.
#[derive(Clone, Copy, Default)]
pub struct CheckpointPosition {
    pub band: u32,
    /// Set with a time limit, once the first band is done: every other band gets as many samples as it did.
    pub target_spp: Option<u32>,
    /// Render time over all bands, including the current one.
    pub elapsed: Duration,
}

/// Stores a session's state, wherever and as often as it likes.
pub trait CheckpointWriter {
    /// Whether a periodic write is due. The session also writes when an image ends or is interrupted.
    fn is_due(&self) -> bool;

    /// A failure must not end the render, so the writer reports it itself.
    fn write(&mut self, position: CheckpointPosition, write_arrays: &dyn Fn(&mut dyn Write) -> io::Result<()>);
}

impl RenderOutput {
    pub fn save(&self, writer: &mut dyn Write) -> io::Result<()> {
        write_array(writer, &self.radiance)?;
        write_array(writer, &self.albedo)?;
        write_array(writer, &self.normal)?;
        write_array(writer, &self.alpha)?;
        write_array(writer, &self.depth)?;
        write_array(writer, &self.display)?;
        write_array(writer, &self.ids)
    }

    /// Fails if any buffer has more than `pixels` entries.
    pub fn restore(reader: &mut dyn Read, pixels: usize) -> io::Result<Self> {
        Ok(Self {
            radiance: read_array(reader, pixels)?,
            albedo: read_array(reader, pixels)?,
            normal: read_array(reader, pixels)?,
            alpha: read_array(reader, pixels)?,
            depth: read_array(reader, pixels)?,
            display: read_array(reader, pixels)?,
            ids: read_array(reader, pixels)?,
            ..Self::default()
        })
    }
}

impl OfflineRender {
    /// The last batch must have completed on every tile.
    pub fn save(&self, writer: &mut dyn Write) -> io::Result<()> {
        let active_tiles = self.image.active_tiles.as_deref();
        write_array(writer, &[self.image.samples, active_tiles.is_some().into()])?;
        write_array(writer, active_tiles.unwrap_or_default())?;
        let film = self.pipeline.host_film();
        let gbuffer = (!self.borrows_gbuffer).then_some(&film.gbuffer);
        for buffer in [Some(&film.radiance), gbuffer, Some(&film.depth)].into_iter().flatten() {
            write_array(writer, &buffer.samples)?;
            write_array(writer, buffer.sums().as_flattened())?;
        }
        if let Some(signals) = self.pipeline.signals() {
            for moments in signals.moment_images(&self.post_settings) {
                for plane in 0..Moments::PLANES {
                    write_array(writer, film.plane(moments, plane))?;
                }
            }
        }
        for pass in &self.passes.light {
            pass.render.save(writer)?;
        }
        if !self.compositing.mattes.is_empty() {
            self.passes.coverage.save(writer)?;
        }
        Ok(())
    }

    /// The render must have just been restarted, with the frame and post settings that it was saved with.
    pub fn restore(&mut self, reader: &mut dyn Read) -> io::Result<()> {
        let mut counts = [0u32; 2];
        read_array_into(reader, &mut counts)?;
        let [samples, has_active_tiles] = counts;
        let tile_count = self.image.frame.tile_count();
        let active_tiles: Vec<u32> = read_array(reader, tile_count as usize)?;
        if active_tiles.iter().any(|&tile| tile >= tile_count) {
            return Err(io::ErrorKind::InvalidData.into());
        }
        self.image.samples = samples;
        self.image.active_tiles = (has_active_tiles != 0).then(|| active_tiles.into());
        let film = self.pipeline.host_film_mut();
        let gbuffer = (!self.borrows_gbuffer).then_some(&mut film.gbuffer);
        for buffer in [Some(&mut film.radiance), gbuffer, Some(&mut film.depth)].into_iter().flatten() {
            read_array_into(reader, &mut buffer.samples)?;
            read_array_into(reader, buffer.sums_mut().as_flattened_mut())?;
        }
        if self.post_settings.needs_moments() && samples > 0 {
            let size = self.image.frame.size();
            let signals = self.pipeline.allocate_moments(&self.post_settings, size).map_err(io::Error::other)?;
            for moments in signals.moment_images(&self.post_settings) {
                for plane in 0..Moments::PLANES {
                    read_array_into(reader, self.pipeline.host_film_mut().plane_mut(moments, plane))?;
                }
            }
        }
        for pass in &mut self.passes.light {
            pass.render.restore(reader)?;
        }
        if !self.compositing.mattes.is_empty() {
            self.passes.coverage.restore(reader)?;
        }
        Ok(())
    }
}
