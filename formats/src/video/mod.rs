//! Writes a sequence of pictures as one file: MP4 and WebM through the user's `ffmpeg`, and GIF without it.

mod ffmpeg;
mod gif;

use std::fs::File;
use std::io;
use std::path::Path;
use tandem_output::{Error, Output};
use tempfile::TempDir;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum VideoFormat {
    Mp4,
    WebM,
    Gif,
}

impl VideoFormat {
    /// Picks the format by the file's extension.
    pub fn of(path: &Path) -> Option<Self> {
        [Self::Mp4, Self::WebM, Self::Gif]
            .into_iter()
            .find(|format| format.extension() == crate::files::extension(path))
    }

    pub fn extension(self) -> &'static str {
        match self {
            Self::Mp4 => "mp4",
            Self::WebM => "webm",
            Self::Gif => "gif",
        }
    }
}

#[derive(Clone, Copy)]
pub struct VideoSettings {
    pub format: VideoFormat,
    pub size: [u32; 2],
    pub fps: f64,
    pub is_transparent: bool,
}

enum Encoder {
    Ffmpeg(ffmpeg::Ffmpeg),
    Gif(gif::GifEncoder),
}

/// Encodes into a private folder, so that the output is replaced whole, and its name is never part of a command.
pub struct VideoWriter {
    /// It is dropped before the folder.
    encoder: Encoder,
    folder: TempDir,
    settings: VideoSettings,
    output: Output,
}

/// The name of the encoded file in the folder.
const ENCODED: &str = "encoded";

/// The number of frames that fill this time, without a last one that a loop would repeat.
pub fn frame_count(seconds: f64, fps: f64) -> u32 {
    ((seconds * fps).round() as u32).max(1)
}

impl VideoWriter {
    /// Call this before rendering, since it fails if `ffmpeg` is needed and missing.
    pub fn start(output: Output, settings: VideoSettings) -> Result<Self, Error> {
        let failed = |cause: io::Error| Error::cannot_write(output.path(), cause);
        let folder = tempfile::Builder::new().prefix("tandem-").tempdir().map_err(failed)?;
        let encoder = match settings.format {
            VideoFormat::Gif => gif::GifEncoder::start(&folder.path().join(ENCODED), settings).map(Encoder::Gif),
            _ => ffmpeg::Ffmpeg::start(folder.path(), settings).map(Encoder::Ffmpeg),
        };
        Ok(Self { encoder: encoder.map_err(failed)?, folder, settings, output })
    }

    /// Adds a frame of sRGB pixels with straight alpha. A format without alpha shows them over black.
    pub fn add_frame(&mut self, mut rgba: Vec<u8>) -> Result<(), Error> {
        if self.settings.is_transparent && self.settings.format == VideoFormat::Mp4 {
            for [color @ .., alpha] in rgba.as_chunks_mut::<4>().0 {
                *color = color.map(|code| (u32::from(code) * u32::from(*alpha) / 255) as u8);
            }
        }
        let added = match &mut self.encoder {
            Encoder::Ffmpeg(ffmpeg) => ffmpeg.add_frame(&rgba),
            Encoder::Gif(gif) => gif.add_frame(&rgba),
        };
        added.map_err(|cause| Error::cannot_write(self.output.path(), cause))
    }

    pub fn finish(self) -> Result<(), Error> {
        let finished = match self.encoder {
            Encoder::Ffmpeg(mut ffmpeg) => ffmpeg.finish(),
            Encoder::Gif(gif) => gif.finish(),
        };
        finished.map_err(|cause| Error::cannot_write(self.output.path(), cause))?;
        self.output.write_with(|out| io::copy(&mut File::open(self.folder.path().join(ENCODED))?, out).map(drop))
    }
}
