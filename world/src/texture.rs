//! Texture images and procedural patterns, and scaling them down to fit a memory budget.

use crate::math::{Rgb, splat, vec3};
use std::collections::BinaryHeap;
use tandem_kernels::texture::Pattern;
// A snapshot shares a texture's texels, so they have the kernels' layout from the start.
pub use tandem_kernels::texture::Format;
pub use tandem_tiles::{Lut, TextureData};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum PatternKind {
    Checker,
    Turbulence,
    Marble,
    Wood,
}

/// A procedural 3D texture that blends two colours.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct PatternDesc {
    pub kind: PatternKind,
    pub colors: [Rgb; 2],
    pub octaves: u32,
    /// How strongly the noise displaces marble's veins and wood's rings.
    pub distortion: f32,
}

impl PatternDesc {
    /// A pattern with the defaults of its kind.
    pub fn new(kind: PatternKind) -> Self {
        let (colors, octaves, distortion) = match kind {
            PatternKind::Checker => ([splat(0.8), splat(0.1)], 0, 0.0),
            PatternKind::Turbulence => ([splat(0.0), splat(1.0)], 5, 0.0),
            PatternKind::Marble => ([vec3(0.85, 0.83, 0.8), vec3(0.12, 0.13, 0.16)], 6, 2.5),
            PatternKind::Wood => ([vec3(0.55, 0.3, 0.12), vec3(0.2, 0.08, 0.025)], 3, 1.0),
        };
        Self { kind, colors, octaves, distortion }
    }

    pub fn texture(self) -> TextureData {
        let Self { kind, colors, octaves, distortion } = self;
        let format = match kind {
            PatternKind::Checker => Format::Checker,
            PatternKind::Turbulence => Format::Turbulence,
            PatternKind::Marble => Format::Marble,
            PatternKind::Wood => Format::Wood,
        };
        TextureData::pattern(format, &Pattern { colors, octaves, distortion })
    }
}

/// How many times to halve each texture, given their sizes in bytes. The largest is halved repeatedly until all fit
/// with their mip maps.
pub fn plan_halvings(bytes: Vec<u64>, mebibytes: u32) -> Vec<u32> {
    const MIN_BYTES: u64 = 64;
    let mut total: u64 = bytes.iter().sum();
    let mut halvings = vec![0; bytes.len()];
    let mut largest: BinaryHeap<_> = bytes.into_iter().zip(0..).collect();
    while total / 3 * 4 > u64::from(mebibytes) << 20
        && let Some((bytes @ MIN_BYTES.., index)) = largest.pop()
    {
        total = total - bytes + bytes / 4;
        halvings[index] += 1;
        largest.push((bytes / 4, index));
    }
    halvings
}

pub fn shrink(texture: TextureData, halvings: u32) -> TextureData {
    let halvings = if texture.format.is_image() { halvings } else { 0 };
    (0..halvings).fold(texture, |texture, _| texture.downsampled())
}

/// The mean of `map` over a few thousand evenly spaced texels.
pub fn approximate_mean(texture: &TextureData, map: impl Fn(Rgb) -> Rgb) -> Rgb {
    let indices = (0..texture.texel_count()).step_by((texture.texel_count() / 4096) | 1);
    indices.clone().fold(splat(0.0), |sum, index| sum + map(texture.texel(index))) / indices.len() as f32
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn largest_textures_are_halved_first() {
        assert_eq!(plan_halvings(vec![64 << 20, 4 << 20, 1 << 20], 200), [0, 0, 0]);
        assert_eq!(plan_halvings(vec![64 << 20, 4 << 20, 1 << 20], 30), [1, 0, 0]);
        assert_eq!(plan_halvings(vec![64 << 20, 4 << 20, 1 << 20], 5), [3, 1, 0]);
    }

    #[test]
    fn mipmaps_preserve_the_mean_in_every_format() {
        use Format::*;
        for format in [Srgb8, Float, Grey8, Linear8, Srgb16, Linear16, Grey16] {
            let texture = TextureData::from_fn([13, 6], format, |x, y| splat(((x * y) % 3) as f32 / 2.0));
            let mean = approximate_mean(&texture, |texel| texel);
            let mipmapped = texture.mipmapped();
            let last = mipmapped.texel(mipmapped.words[mipmapped.words.len() - 3] as usize);
            assert!(mipmapped.levels == 4 && (last - mean).amax() < 0.006, "{format:?}: {last} but {mean}");
        }
    }
}
