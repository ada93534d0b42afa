//! Textures in host memory, and their mip maps.

use crate::srgb::{SRGB_CODES, linear_to_srgb, srgb_table, srgb_to_linear};
use rayon::prelude::*;
use std::sync::Arc;
use tandem_kernels::math::{Rgb, splat};
use tandem_kernels::texture::{Format, Pattern};

/// The host's copy of a `Texture`.
#[derive(Clone)]
pub struct TextureData {
    pub words: Arc<[u32]>,
    pub width: u32,
    pub height: u32,
    pub format: Format,
    pub levels: u32,
    /// The columns and rows of UDIM tiles that it holds. Each covers one unit of UV.
    pub tiles: [u8; 2],
}

impl TextureData {
    /// `bytes` holds the texels in the given format, little-endian.
    pub fn new([width, height]: [u32; 2], format: Format, bytes: &[u8]) -> Self {
        let (whole, rest) = bytes.as_chunks();
        let last = (!rest.is_empty()).then(|| std::array::from_fn(|index| rest.get(index).copied().unwrap_or(0)));
        let words = whole.iter().copied().chain(last).map(u32::from_le_bytes).collect();
        Self { words, width, height, format, levels: 1, tiles: [1; 2] }
    }

    pub fn pattern(format: Format, pattern: &Pattern) -> Self {
        Self { words: pattern.words().into(), width: 1, height: 1, format, levels: 1, tiles: [1; 2] }
    }

    pub const fn texel_bytes(format: Format) -> usize {
        match format {
            Format::Grey8 => 1,
            Format::Grey16 => 2,
            Format::Srgb8 | Format::Linear8 => 4,
            Format::Srgb16 | Format::Linear16 => 8,
            _ => 12,
        }
    }

    /// Number of texels in the base level.
    pub fn texel_count(&self) -> usize {
        self.width as usize * self.height as usize
    }

    /// A texel's linear colour. A pattern has one texel, its first colour, and a shader graph its mean.
    #[inline]
    pub fn texel(&self, index: usize) -> Rgb {
        let words = &self.words;
        let bytes = || Rgb::from_fn(|channel, _| words[index].to_le_bytes()[channel].into());
        let shorts =
            || Rgb::from_fn(|channel, _| (words[2 * index + channel / 2] >> (channel % 2 * 16) & 0xffff) as f32);
        match self.format {
            Format::Srgb8 => Rgb::from_fn(|channel, _| srgb_table()[usize::from(words[index].to_le_bytes()[channel])]),
            Format::Linear8 => bytes() / 255.0,
            Format::Srgb16 => (shorts() / 65_535.0).map(srgb_to_linear),
            Format::Linear16 => shorts() / 65_535.0,
            Format::Grey8 => splat(f32::from(words[index / 4].to_le_bytes()[index % 4]) / 255.0),
            Format::Grey16 => splat((words[index / 2] >> (index % 2 * 16) & 0xffff) as f32 / 65_535.0),
            _ => Rgb::from_fn(|channel, _| f32::from_bits(words[3 * index + channel])),
        }
    }

    /// Builds an image from a function that gives the linear colour at each column and row.
    pub fn from_fn(size @ [width, height]: [u32; 2], format: Format, texel: impl Fn(u32, u32) -> Rgb + Sync) -> Self {
        let texel_size = Self::texel_bytes(format);
        let codes = &**SRGB_CODES;
        let mut bytes = vec![0; width as usize * height as usize * texel_size];
        bytes.par_chunks_mut(width as usize * texel_size).enumerate().for_each(|(y, row)| {
            for (x, out) in (0..).zip(row.chunks_mut(texel_size)) {
                let channels: [f32; 3] = texel(x, y as u32).into();
                let mut write = |bytes: &[u8]| out.iter_mut().zip(bytes).for_each(|(out, &byte)| *out = byte);
                let to_u16_bytes = |value: f32| ((65_535.0 * value + 0.5) as u16).to_le_bytes();
                match format {
                    Format::Srgb8 => {
                        write(&channels.map(|value| {
                            (255.0 * codes[(value * (codes.len() - 1) as f32 + 0.5) as usize] + 0.5) as u8
                        }))
                    }
                    Format::Linear8 | Format::Grey8 => write(&channels.map(|value| (255.0 * value + 0.5) as u8)),
                    Format::Srgb16 => write(channels.map(linear_to_srgb).map(to_u16_bytes).as_flattened()),
                    Format::Linear16 | Format::Grey16 => write(channels.map(to_u16_bytes).as_flattened()),
                    _ => write(channels.map(f32::to_le_bytes).as_flattened()),
                }
            }
        });
        Self::new(size, format, &bytes)
    }

    /// The base level at half the size, by a box filter that weighs partly covered texels by their coverage.
    pub fn downsampled(&self) -> Self {
        let size @ [width, height] = [self.width, self.height].map(|side| (side / 2).max(1));
        let taps = |index: u32, new_size: u32, old_size: u32| {
            let weights = match old_size {
                1 => [1.0, 0.0, 0.0],
                _ if old_size.is_multiple_of(2) => [0.5, 0.5, 0.0],
                _ => [new_size - index, new_size, index + 1].map(|part| part as f32 / old_size as f32),
            };
            (2 * index as usize..).zip(weights).filter(|&(_, weight)| weight > 0.0)
        };
        Self::from_fn(size, self.format, |x, y| {
            let mut sum = splat(0.0);
            for (row, row_weight) in taps(y, height, self.height) {
                for (column, column_weight) in taps(x, width, self.width) {
                    sum += self.texel(row * self.width as usize + column) * (row_weight * column_weight);
                }
            }
            sum
        })
    }

    pub fn lacks_mipmaps(&self) -> bool {
        self.levels == 1 && self.texel_count() > 1
    }

    /// A copy with the full mip chain, down to one texel.
    pub fn mipmapped(&self) -> Self {
        let mut words = self.words.to_vec();
        let mut starts = Vec::new();
        let mut level = self.clone();
        while level.texel_count() > 1 {
            level = level.downsampled();
            starts.push((4 * words.len() / Self::texel_bytes(self.format)) as u32);
            words.extend(&*level.words);
        }
        words.extend(starts.iter().rev());
        Self { words: words.into(), levels: 1 + starts.len() as u32, ..*self }
    }
}
