//! Saves and restores a render in progress, for checkpoints. The order of the arrays is given in `docs/architecture.md`
//! and must not change.

use super::{OfflineRender, RenderOutput};
use crate::arrays::{read_array, read_array_into, write_array};
use crate::post;
use std::io::{self, Read, Write};
use tandem_kernels::post::Moments;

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
        })
    }
}

impl OfflineRender {
    /// The last batch must have completed on every tile.
    pub fn save(&self, writer: &mut dyn Write) -> io::Result<()> {
        write_array(writer, &[self.samples, self.active_tiles.is_some().into()])?;
        write_array(writer, self.active_tiles.as_deref().unwrap_or_default())?;
        for film in [&self.host.radiance, &self.host.gbuffer, &self.depth] {
            write_array(writer, &film.samples)?;
            write_array(writer, film.sums[..film.samples.len()].as_flattened())?;
        }
        for moments in self
            .moments
            .iter()
            .flat_map(|signals| [signals.color, signals.direct])
            .take(1 + usize::from(self.post_settings.denoise))
        {
            for plane in 0..Moments::PLANES {
                write_array(writer, self.host.plane(moments, plane))?;
            }
        }
        Ok(())
    }

    /// The render must have just been restarted, with the frame and post settings that it was saved with.
    pub fn restore(&mut self, reader: &mut dyn Read) -> io::Result<()> {
        let mut counts = [0u32; 2];
        let tiles = self.frame.tile_count();
        read_array_into(reader, &mut counts)?;
        let active_tiles: Vec<u32> = read_array(reader, tiles as usize)?;
        if active_tiles.iter().any(|&tile| tile >= tiles) {
            return Err(io::ErrorKind::InvalidData.into());
        }
        self.samples = counts[0];
        self.active_tiles = (counts[1] != 0).then(|| active_tiles.into());
        for film in [&mut self.host.radiance, &mut self.host.gbuffer, &mut self.depth] {
            read_array_into(reader, &mut film.samples)?;
            read_array_into(reader, film.sums[..film.samples.len()].as_flattened_mut())?;
        }
        if post::needs_moments(&self.post_settings) && self.samples > 0 {
            let signals = self
                .post
                .allocate_for_resume(&mut self.host, &self.post_settings, self.frame.size())
                .map_err(|error| io::Error::other(error.0))?;
            for moments in [signals.color, signals.direct].into_iter().take(1 + usize::from(self.post_settings.denoise))
            {
                for plane in 0..Moments::PLANES {
                    read_array_into(reader, self.host.plane_mut(moments, plane))?;
                }
            }
            self.moments = Some(signals);
        }
        Ok(())
    }
}
