//! What an offline render adds for a compositor: [light passes](super::light_passes) and [mattes](super::mattes).

use super::light_passes::{self, LightPass};
use super::mattes::{Coverage, MatteSource, Ranks};
use crate::arrays::{read_array, read_array_into, write_array};
use crate::post::PostSettings;
use std::io::{self, Read, Write};
use std::ops::Range;
use tandem_world::description::LightGroup;

/// The passes that are wanted. The default is none.
#[derive(Clone, Default)]
pub struct Compositing {
    /// Emitted, direct and indirect light.
    pub has_components: bool,
    /// If there are any, they must hold all of the world's lights between them.
    pub light_groups: Vec<LightGroup>,
    pub mattes: Vec<MatteSource>,
    /// Whether [`RenderOutput::tone`](super::RenderOutput::tone) must be complete.
    pub tone_maps_later: bool,
}

impl Compositing {
    pub fn light_pass_count(&self) -> usize {
        self.light_groups.len() + if self.has_components { light_passes::COMPONENTS } else { 0 }
    }

    /// Such an image keeps its film on the host.
    pub fn has_passes(&self) -> bool {
        self.light_pass_count() + self.mattes.len() > 0
    }

    /// Approximate peak memory use, on top of that of the picture itself.
    pub fn bytes_per_pixel(&self, settings: &PostSettings) -> usize {
        light_passes::bytes_per_pixel(self.light_pass_count(), settings)
            + self.mattes.len() * Coverage::BYTES_PER_PIXEL
            + self.output_bytes_per_pixel()
    }

    pub fn output_bytes_per_pixel(&self) -> usize {
        self.light_pass_count() * size_of::<[f32; 3]>() + self.mattes.len() * size_of::<Ranks>()
    }
}

/// What the passes of one image have accumulated so far.
#[derive(Default)]
pub(super) struct PassFilms {
    /// In the order of [`PassImages::light`].
    pub light: Vec<LightPass>,
    pub coverage: Coverage,
}

/// The finished passes, row-major from the top left.
#[derive(Default)]
pub struct PassImages {
    /// The light groups, and then emitted, direct and indirect light. Each of the two sets adds up to the picture.
    pub light: Vec<Vec<[f32; 3]>>,
    pub mattes: Vec<Vec<Ranks>>,
}

impl PassImages {
    /// See [`RenderOutput::append`](super::RenderOutput::append).
    pub(super) fn append(&mut self, other: &Self, pixels: Range<usize>, total: usize) {
        append_each(&mut self.light, &other.light, pixels.clone(), total);
        append_each(&mut self.mattes, &other.mattes, pixels, total);
    }

    pub(super) fn save(&self, writer: &mut dyn Write) -> io::Result<()> {
        write_array(writer, &[self.light.len() as u32, self.mattes.len() as u32])?;
        for image in &self.light {
            write_array(writer, image)?;
        }
        for image in &self.mattes {
            write_array(writer, image)?;
        }
        Ok(())
    }

    /// Fails if there are more images than `compositing` asks for, or any has more than `pixels` entries.
    pub(super) fn restore(reader: &mut dyn Read, compositing: &Compositing, pixels: usize) -> io::Result<Self> {
        let mut counts = [0u32; 2];
        read_array_into(reader, &mut counts)?;
        let [light, mattes] = counts.map(|count| count as usize);
        if light > compositing.light_pass_count() || mattes > compositing.mattes.len() {
            return Err(io::ErrorKind::InvalidData.into());
        }
        Ok(Self {
            light: (0..light).map(|_| read_array(reader, pixels)).collect::<io::Result<_>>()?,
            mattes: (0..mattes).map(|_| read_array(reader, pixels)).collect::<io::Result<_>>()?,
        })
    }
}

fn append_each<T: Copy>(images: &mut Vec<Vec<T>>, bands: &[Vec<T>], pixels: Range<usize>, total: usize) {
    images.resize(bands.len(), Vec::new());
    for (image, band) in images.iter_mut().zip(bands) {
        image.reserve_exact(total - image.len());
        image.extend_from_slice(&band[pixels.clone()]);
    }
}
