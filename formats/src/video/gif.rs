//! Writes a looping GIF, with a palette for each frame.

use super::VideoSettings;
use color_quant::NeuQuant;
use gif::{DisposalMethod, Encoder, Frame, Repeat};
use rayon::prelude::*;
use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::path::Path;

/// The palette has this many colours, and the next index is transparent.
const COLORS: u8 = 255;
/// The palette is trained on about this many pixels.
const TRAINING_PIXELS: usize = 50_000;
/// In hundredths of a second. Browsers replace a shorter delay with a tenth of a second.
const MIN_DELAY: u64 = 2;
/// Ordered dithering stays the same from frame to frame, whereas error diffusion would flicker.
const BAYER: [[i16; 4]; 4] = [[0, 8, 2, 10], [12, 4, 14, 6], [3, 11, 1, 9], [15, 7, 13, 5]];

pub struct GifEncoder {
    encoder: Encoder<BufWriter<File>>,
    settings: VideoSettings,
    frame_count: u32,
    /// The sum of the delays so far.
    centiseconds: u64,
}

impl GifEncoder {
    pub fn start(path: &Path, settings: VideoSettings) -> io::Result<Self> {
        // A picture has at most 65,535 pixels on a side.
        let [width, height] = settings.size.map(|side| side as u16);
        let mut encoder =
            Encoder::new(BufWriter::new(File::create(path)?), width, height, &[]).map_err(io::Error::other)?;
        encoder.set_repeat(Repeat::Infinite).map_err(io::Error::other)?;
        Ok(Self { encoder, settings, frame_count: 0, centiseconds: 0 })
    }

    pub fn add_frame(&mut self, rgba: &[u8]) -> io::Result<()> {
        self.frame_count += 1;
        let end = (100.0 * f64::from(self.frame_count) / self.settings.fps).round() as u64;
        let mut delay = end.saturating_sub(self.centiseconds);
        if delay < MIN_DELAY && self.frame_count > 1 {
            return Ok(());
        }
        delay = delay.clamp(MIN_DELAY, u16::MAX.into());
        self.centiseconds += delay;

        let [width, height] = self.settings.size.map(|side| side as u16);
        let (indices, palette) = quantize(rgba.as_chunks().0, width.into());
        let transparent = self.settings.is_transparent.then_some(COLORS);
        let frame = Frame {
            delay: delay as u16,
            dispose: if transparent.is_some() { DisposalMethod::Background } else { DisposalMethod::Keep },
            ..Frame::from_palette_pixels(width, height, indices, palette, transparent)
        };
        self.encoder.write_frame(&frame).map_err(io::Error::other)
    }

    pub fn finish(self) -> io::Result<()> {
        self.encoder.into_inner().map_err(io::Error::other)?.flush()
    }
}

/// Returns each pixel's index, and the palette's RGB bytes.
fn quantize(pixels: &[[u8; 4]], width: usize) -> (Vec<u8>, Vec<u8>) {
    let opaque = Vec::from_iter(pixels.iter().filter(|pixel| pixel[3] > 0).map(|&[r, g, b, _]| [r, g, b, 255]));
    // A small picture is repeated, since the training needs many steps.
    let step = (opaque.len() / TRAINING_PIXELS) | 1;
    let training = Vec::from_iter(opaque.iter().step_by(step).cycle().take(2 * TRAINING_PIXELS).flatten().copied());
    let quantizer = NeuQuant::new(1, COLORS.into(), if training.is_empty() { &[0; 4] } else { &training });

    let index_of = |(index, pixel): (usize, &[u8; 4])| {
        let threshold = BAYER[index / width % 4][index % width % 4];
        // Alpha is dithered too, or a soft shadow would be solid black.
        if i16::from(pixel[3]) < 16 * threshold + 8 {
            return COLORS;
        }
        let offset = (threshold - 7) / 3;
        let [red, green, blue, _] = pixel.map(|code| (i16::from(code) + offset).clamp(0, 255) as u8);
        quantizer.index_of(&[red, green, blue, 255]) as u8
    };
    let mut palette = quantizer.color_map_rgb();
    palette.extend([0; 3]);
    (pixels.par_iter().enumerate().map(index_of).collect(), palette)
}
