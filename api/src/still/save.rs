//! Saves pictures.

use super::picture::Content;
use super::{Layer, Picture};
use crate::error::{Error, Result};
use std::path::Path;
use tandem_formats::picture::exr::{self, Channel};
use tandem_formats::picture::{self, Channels, Format};
use tandem_output::{Guard, Output};
use tandem_renderer::RenderOutput;

impl Picture {
    /// Writes the picture in the format that the file's extension names: `.png`, `.jpg` and `.tga` are tone mapped, and
    /// `.exr` and `.pfm` hold linear radiance. Only `.exr` holds layers, or a part. Requires the Cargo feature
    /// `formats`.
    ///
    /// The file is replaced whole or not at all. It is an error if it is one of the scene's input files, under any name.
    pub fn save(&self, path: impl AsRef<Path>) -> Result<()> {
        let output = Guard::protecting(&self.input_files).claim(path.as_ref(), "a picture").map_err(Error::file)?;
        self.write(&output)
    }

    pub(crate) fn write(&self, output: &Output) -> Result<()> {
        match &self.content {
            Content::Image(image) => write_image(image, self.size, &self.layers, output),
            Content::Part(part) if format_of(output.path())? == Format::Exr => part.write(output),
            Content::Part(_) => Err(Error::in_file(output.path(), "only an .exr file can hold a part")),
        }
    }
}

pub fn format_of(path: &Path) -> Result<Format> {
    Format::of(path).map_err(|reason| Error::in_file(path, reason))
}

pub fn write_image(image: &RenderOutput, size: [u32; 2], layers: &[Layer], output: &Output) -> Result<()> {
    let format = format_of(output.path())?;
    let has_pixels = if format.is_linear() { !image.radiance.is_empty() } else { !image.display.is_empty() };
    if !has_pixels {
        return Err(Error::in_file(output.path(), "the picture was rendered for another kind of file"));
    }
    let channels = if format.has_alpha() && !image.alpha.is_empty() { Channels::Rgba } else { Channels::Rgb };
    let written = output.write_with(|out| match format {
        Format::Display(format) => picture::write_display(&image.display, size, channels, format, out),
        Format::Exr => exr::write(exr_channels(image, layers), size, None, out),
        Format::Pfm => picture::write_pfm(&image.radiance, size, out),
    });
    written.map_err(Error::file)
}

fn exr_channels<'a>(image: &'a RenderOutput, layers: &[Layer]) -> Vec<Channel<'a>> {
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
    if layers.contains(&Layer::Depth) {
        channels.push(Channel::floats("Z", &image.depth));
    }
    if layers.contains(&Layer::Id) {
        channels.push(Channel::integers("id", &image.ids));
    }
    channels
}
