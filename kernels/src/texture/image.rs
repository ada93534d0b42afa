//! Image textures: texel decoding and bilinear filtering.

use super::{Format, Texture, TextureMap, Textures};
use crate::features::Feature;
use crate::math::*;

/// An image up to this size is assumed to stay in the cache.
const MAX_CACHED_WORDS: u32 = 1 << 14;

/// The two texels on either side of a repeating coordinate, and the weight of the second.
#[inline(always)]
pub(crate) fn neighbours(coordinate: f32, size: u32) -> (u32, u32, f32) {
    let position = mad(max(coordinate - floor(coordinate), 0.0), size as f32, 0.5);
    let floored = floor(position);
    let upper = floor_index(floored, 1 << 24);
    (if upper == 0 { size - 1 } else { upper - 1 }, if upper >= size { 0 } else { upper }, position - floored)
}

/// The indices and bilinear weights of the four texels around a point.
#[inline(always)]
fn bilinear_taps([width, height]: [u32; 2], [x, y]: [f32; 2]) -> [(u32, f32); 4] {
    let (left, right, fx) = neighbours(x, width);
    let (top, bottom, fy) = neighbours(y, height);
    [
        (top * width + left, (1.0 - fy) * (1.0 - fx)),
        (top * width + right, (1.0 - fy) * fx),
        (bottom * width + left, fy * (1.0 - fx)),
        (bottom * width + right, fy * fx),
    ]
}

impl Texture<'_> {
    /// Prefetches the two rows of the finest level that a bilinear lookup at `point` reads.
    #[inline(always)]
    pub(crate) fn prefetch(&self, point: [f32; 2]) {
        let bytes_per_texel = match self.format {
            Format::Grey8 => 1,
            Format::Grey16 => 2,
            Format::Srgb16 | Format::Linear16 => 8,
            Format::Float => 12,
            _ => 4,
        };
        let [(upper, _), _, (lower, _), _] = bilinear_taps([self.width, self.height], point);
        for texel in [upper, lower] {
            let word = (u64::from(texel) * bytes_per_texel / 4) as u32;
            self.words.prefetch(word);
            self.words.prefetch(word.wrapping_add(bytes_per_texel as u32 / 2));
        }
    }
}

impl Textures<'_> {
    /// Prefetches a map's texels, if it is a large image that is laid by the first UVs.
    #[inline(always)]
    pub(crate) fn prefetch(&self, map: &TextureMap, uv: [f32; 2]) {
        let texture = self.all.get(map.texture);
        if map.projection == 0 && texture.words.len() > MAX_CACHED_WORDS {
            texture.prefetch(map.transform_uv(uv));
        }
    }

    /// The fast path: the map must be [basic](TextureMap::is_basic), and so must its [format](Format::is_basic).
    #[inline(always)]
    pub(crate) fn look_up(&self, map: &TextureMap, uv: [f32; 2]) -> Rgb {
        let texture = self.all.get(map.texture);
        self.filter_bilinear::<true>(&texture, [texture.width, texture.height], 0, map.scale_uv(uv))
    }

    /// Like [`Self::look_up`], for an image of any format. `None` unless the map is an image that is laid by the first UVs.
    #[inline(always)]
    pub(crate) fn look_up_image(&self, map: &TextureMap, uv: [f32; 2]) -> Option<Rgb> {
        let texture = self.all.get(map.texture);
        if map.projection != 0 || texture.format.is_pattern() {
            return None;
        }
        Some(self.bilinear(map, &texture, 0, map.transform_uv(uv)))
    }

    /// Reads only the first channel, which keeps the code small enough for alpha tests during traversal. The map must
    /// be a UV-mapped image.
    #[inline(always)]
    pub(crate) fn look_up_mask(&self, map: &TextureMap, uv: [f32; 2]) -> f32 {
        let Texture { words, width, height, format, .. } = self.all.get(map.texture);
        let mut sum = 0.0;
        let point = if Feature::AdvancedTextures.is_on() {
            map.apply_sampler(map.transform_uv(uv), [width, height])
        } else {
            map.transform_uv(uv)
        };
        for (index, weight) in bilinear_taps([width, height], point) {
            let value = match format {
                Format::Grey8 => (words.get(index / 4) >> (index % 4 * 8) & 0xff) as f32 * (1.0 / 255.0),
                Format::Float => f32::from_bits(words.get(3 * index)),
                Format::Srgb8 => self.srgb_to_linear.get(words.get(index) & 0xff),
                _ if !Feature::AdvancedTextures.is_on() => 0.0,
                Format::Grey16 => (words.get(index / 2) >> (index % 2 * 16) & 0xffff) as f32 * (1.0 / 65_535.0),
                Format::Linear8 => (words.get(index) & 0xff) as f32 * (1.0 / 255.0),
                Format::Srgb16 => self.srgb_to_linear.get(words.get(2 * index) >> 8 & 0xff),
                _ => (words.get(2 * index) & 0xffff) as f32 * (1.0 / 65_535.0),
            };
            sum = mad(value, weight, sum);
        }
        sum
    }

    /// Bilinear lookup in one mip level. `point` is in `[0, 1]^2` from the top left, and wraps as the map says. The
    /// texture must be an image that has that level.
    #[inline(always)]
    pub(crate) fn bilinear(&self, map: &TextureMap, texture: &Texture, level: u32, point: [f32; 2]) -> Rgb {
        let level_offset = if level == 0 { 0 } else { texture.words.get(texture.words.len() - level) };
        let size = [(texture.width >> level).max(1), (texture.height >> level).max(1)];
        self.filter_bilinear::<false>(texture, size, level_offset, map.apply_sampler(point, size))
    }

    #[inline(always)]
    fn filter_bilinear<const IS_BASIC: bool>(
        &self,
        texture: &Texture,
        size: [u32; 2],
        level_offset: u32,
        point: [f32; 2],
    ) -> Rgb {
        let taps = bilinear_taps(size, point);
        // With the format as a constant, the commonest ones are tested once and not for each texel.
        let in_format = |format: Format| Texture { format, ..*texture };
        match texture.format {
            Format::Srgb8 if cfg!(not(target_arch = "nvptx64")) => {
                self.weighted_sum::<IS_BASIC>(&in_format(Format::Srgb8), level_offset, taps)
            }
            Format::Linear8 if !IS_BASIC && cfg!(not(target_arch = "nvptx64")) => {
                // With all four bytes, each tap is one vector operation.
                let mut sums = [0.0; 4];
                for (index, weight) in taps {
                    for (sum, byte) in sums.iter_mut().zip(texture.words.get(level_offset + index).to_le_bytes()) {
                        *sum = mad(byte.into(), weight, *sum);
                    }
                }
                vec3(sums[0], sums[1], sums[2]) * (1.0 / 255.0)
            }
            _ => self.weighted_sum::<IS_BASIC>(texture, level_offset, taps),
        }
    }

    #[inline(always)]
    fn weighted_sum<const IS_BASIC: bool>(&self, texture: &Texture, level_offset: u32, taps: [(u32, f32); 4]) -> Rgb {
        let mut sum = splat(0.0);
        for (index, weight) in taps {
            sum = scale_add(self.texel::<IS_BASIC>(texture, level_offset + index), weight, sum);
        }
        sum
    }

    #[inline(always)]
    pub(crate) fn texel<const IS_BASIC: bool>(&self, Texture { words, format, .. }: &Texture, index: u32) -> Rgb {
        let linear = self.srgb_to_linear;
        // One test here lets the compiler drop the bounds check of each lookup.
        #[cfg(not(target_arch = "nvptx64"))]
        assert!(linear.len() >= 256);
        match format {
            Format::Srgb8 => {
                let word = words.get(index);
                vec3(linear.get(word & 0xff), linear.get((word >> 8) & 0xff), linear.get((word >> 16) & 0xff))
            }
            Format::Float => {
                let [r, g, b] = words.get_run(3 * index);
                vec3(f32::from_bits(r), f32::from_bits(g), f32::from_bits(b))
            }
            _ if IS_BASIC || !Feature::AdvancedTextures.is_on() || *format == Format::Grey8 => {
                splat(((words.get(index / 4) >> (index % 4 * 8)) & 0xff) as f32 * (1.0 / 255.0))
            }
            Format::Linear8 => {
                let word = words.get(index);
                vec3((word & 0xff) as f32, (word >> 8 & 0xff) as f32, (word >> 16 & 0xff) as f32) * (1.0 / 255.0)
            }
            Format::Grey16 => splat((words.get(index / 2) >> (index % 2 * 16) & 0xffff) as f32 * (1.0 / 65_535.0)),
            _ => {
                let [low, high] = [words.get(2 * index), words.get(2 * index + 1)];
                let codes = vec3((low & 0xffff) as f32, (low >> 16) as f32, high as f32) * (1.0 / 65_535.0);
                // 16-bit sRGB interpolates the 8-bit table: the curve is practically linear between two codes.
                let decode = |code: f32| {
                    let lower = floor_index(255.0 * code, 255);
                    mix(linear.get(lower), linear.get(lower + 1), mad(255.0, code, -(lower as f32)))
                };
                if *format == Format::Srgb16 { vec3(decode(codes.x), decode(codes.y), decode(codes.z)) } else { codes }
            }
        }
    }
}
