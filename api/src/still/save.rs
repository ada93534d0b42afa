//! Saves pictures.

use super::passes::{self, PassNames};
use super::picture::Content;
use super::{Layer, Picture};
use crate::error::{Error, Result};
use std::io;
use std::path::Path;
use tandem_formats::picture::cryptomatte::Cryptomatte;
use tandem_formats::picture::exr::{self, Attribute, Channel};
use tandem_formats::picture::{self, Channels, Format};
use tandem_output::{Guard, Output, Sink};
use tandem_renderer::{RANKS, RenderOutput};
use tandem_world::settings::Choice;

impl Picture {
    /// Writes the picture in the format that the file's extension names: `.png`, `.tif`, `.jpg` and `.tga` are tone
    /// mapped, and `.exr` and `.pfm` hold linear radiance. Only `.exr` holds layers, or a part. See also
    /// [`Still::bits`](crate::Still::bits). Requires the Cargo feature `formats`.
    ///
    /// The file is replaced whole or not at all. It is an error if it is one of the scene's input files, under any name.
    pub fn save(&self, path: impl AsRef<Path>) -> Result<()> {
        let output = Guard::protecting(&self.input_files).claim(path.as_ref(), "a picture").map_err(Error::file)?;
        self.write(&output)
    }

    /// Calls `use_them` with what an `.exr` of it would hold. `None` for a part.
    pub(crate) fn with_channels<T>(&self, use_them: impl FnOnce(Vec<Channel>, &[Attribute]) -> T) -> Option<T> {
        let Content::Image(image) = &self.content else { return None };
        Some(ImageFile { image, size: self.size, layers: &self.layers, names: &self.names }.with_channels(32, use_them))
    }

    pub(crate) fn write(&self, output: &Output) -> Result<()> {
        match &self.content {
            Content::Image(image) => {
                let file = ImageFile { image, size: self.size, layers: &self.layers, names: &self.names };
                file.write(Encoding::of(output.path(), self.bits)?, output)
            }
            Content::Part(part) if Encoding::of(output.path(), None)?.format == Format::Exr => part.write(output),
            Content::Part(_) => Err(Error::in_file(output.path(), "only an .exr file can hold a part")),
        }
    }
}

/// A file format, and its bits per channel.
#[derive(Clone, Copy)]
pub struct Encoding {
    pub format: Format,
    bits: u32,
}

impl Encoding {
    pub fn of(path: &Path, bits: Option<u32>) -> Result<Self> {
        Self::try_of(path, bits).map_err(|reason| Error::in_file(path, reason))
    }

    pub fn try_of(path: &Path, bits: Option<u32>) -> Result<Self, String> {
        let format = Format::of(path)?;
        Ok(Self { format, bits: format.bits(bits)? })
    }

    /// Whether it is written from the radiance, and not from the 8-bit display pixels.
    pub fn needs_radiance(self) -> bool {
        self.bits > 8
    }
}

/// All that goes into a finished picture's file.
pub struct ImageFile<'a> {
    pub image: &'a RenderOutput,
    pub size: [u32; 2],
    pub layers: &'a [Layer],
    pub names: &'a PassNames,
}

impl ImageFile<'_> {
    pub fn write(&self, encoding @ Encoding { format, bits }: Encoding, output: &Output) -> Result<()> {
        let Self { image, size, .. } = *self;
        let has_pixels = if encoding.needs_radiance() { !image.radiance.is_empty() } else { !image.display.is_empty() };
        if !has_pixels {
            return Err(Error::in_file(output.path(), "the picture was rendered for another kind of file"));
        }
        let channels = if format.has_alpha() && !image.alpha.is_empty() { Channels::Rgba } else { Channels::Rgb };
        let written = output.write_with(|out| match format {
            Format::Display(format) if bits == 16 => {
                picture::write_16_bit(&image.to_16_bit(channels == Channels::Rgba), size, channels, format, out)
            }
            Format::Display(format) => picture::write_display(&image.display, size, channels, format, out),
            Format::Exr => self.write_exr(bits, out),
            Format::Pfm => picture::write_pfm(&image.radiance, size, out),
        });
        written.map_err(Error::file)
    }

    fn write_exr(&self, bits: u32, out: &mut dyn Sink) -> io::Result<()> {
        self.with_channels(bits, |channels, attributes| {
            exr::write_with_attributes(channels, self.size, None, attributes, out)
        })
    }

    fn with_channels<T>(&self, bits: u32, use_them: impl FnOnce(Vec<Channel>, &[Attribute]) -> T) -> T {
        let Self { image, layers, names, .. } = *self;
        let type_name = |layer| if layer == Layer::CryptoObject { "CryptoObject" } else { "CryptoMaterial" };
        let mattes = passes::matte_layers(layers).zip(&names.mattes);
        let mattes = Vec::from_iter(mattes.map(|(layer, names)| Cryptomatte::new(type_name(layer), names)));

        let mut channels = self.color_channels();
        if bits == 16 {
            channels = channels.into_iter().map(Channel::into_half).collect();
        }
        // Half floats are too coarse for the rest.
        if layers.contains(&Layer::Depth) {
            channels.push(Channel::floats("Z", &image.depth));
        }
        if layers.contains(&Layer::Id) {
            channels.push(Channel::integers("id", &image.ids));
        }
        for (matte, pixels) in mattes.iter().zip(&image.passes.mattes) {
            channels.extend(matte.channels(RANKS, |pixel, rank| {
                let rank = pixels[pixel][rank];
                Some((rank.id.checked_sub(1)? as usize, rank.coverage))
            }));
        }
        let attributes = Vec::from_iter(mattes.iter().flat_map(Cryptomatte::attributes));
        use_them(channels, &attributes)
    }

    fn color_channels(&self) -> Vec<Channel<'_>> {
        let Self { image, layers, names, .. } = *self;
        let mut channels = Vec::from(Channel::vec3("", exr::RGB, &image.radiance));
        if !image.alpha.is_empty() {
            channels.push(Channel::floats("A", &image.alpha));
        }
        if layers.contains(&Layer::Albedo) {
            channels.extend(Channel::vec3("albedo", exr::RGB, &image.albedo));
        }
        if layers.contains(&Layer::Normal) {
            channels.extend(Channel::vec3("normal", ["X", "Y", "Z"], &image.normal));
        }
        for layer in passes::COMPONENTS.into_iter().filter(|layer| layers.contains(layer)) {
            if let Some(pixels) = passes::component(image, layer) {
                channels.extend(Channel::vec3(layer.name(), exr::RGB, pixels));
            }
        }
        for (name, pixels) in names.light_groups.iter().zip(&image.passes.light) {
            channels.extend(Channel::vec3(&format!("light_{name}"), exr::RGB, pixels));
        }
        channels
    }
}
