//! Reading and filtering texels.

use super::{Format, Map, Texture, Textures};
use crate::features::Feature;
use crate::math::*;

/// The two texels about a coordinate that repeats, and the weight of the second.
#[inline(always)]
fn neighbours(coordinate: f32, size: u32) -> (u32, u32, f32) {
    let position = mad(max(coordinate - floor(coordinate), 0.0), size as f32, 0.5);
    let whole = floor(position);
    let after = whole as u32;
    (if after == 0 { size - 1 } else { after - 1 }, if after >= size { 0 } else { after }, position - whole)
}

/// The four texels about a point, and their weights.
#[inline(always)]
fn corners([width, height]: [u32; 2], [x, y]: [f32; 2]) -> [(u32, f32); 4] {
    let ((left, right, across), (top, bottom, down)) = (neighbours(x, width), neighbours(y, height));
    [
        (top * width + left, (1.0 - down) * (1.0 - across)),
        (top * width + right, (1.0 - down) * across),
        (bottom * width + left, down * (1.0 - across)),
        (bottom * width + right, down * across),
    ]
}

impl Textures {
    /// The map must lay an image of a plain format by UVs.
    #[inline(always)]
    pub(crate) fn look_up(&self, map: &Map, uv: [f32; 2]) -> Rgb {
        let texture = self.all.get(map.texture);
        self.filter::<true>(&texture, [texture.width, texture.height], 0, map.place(uv))
    }

    /// The first channel alone, which is little enough code for a traversal. The map must lay an image by UVs.
    #[inline(always)]
    pub(crate) fn look_up_mask(&self, map: &Map, uv: [f32; 2]) -> f32 {
        let Texture { words, width, height, format, .. } = self.all.get(map.texture);
        let mut sum = 0.0;
        let point = if Feature::Maps.is_on() { map.confine(map.place(uv), [width, height]) } else { map.place(uv) };
        for (index, weight) in corners([width, height], point) {
            let level = match format {
                Format::Grey8 => (words.get(index / 4) >> (index % 4 * 8) & 0xff) as f32 * (1.0 / 255.0),
                Format::Float => f32::from_bits(words.get(3 * index)),
                Format::Srgb8 => self.srgb_to_linear.get(words.get(index) & 0xff),
                _ if !Feature::Maps.is_on() => 0.0,
                Format::Grey16 => (words.get(index / 2) >> (index % 2 * 16) & 0xffff) as f32 * (1.0 / 65_535.0),
                Format::Linear8 => (words.get(index) & 0xff) as f32 * (1.0 / 255.0),
                Format::Srgb16 => self.srgb_to_linear.get(words.get(2 * index) >> 8 & 0xff),
                _ => (words.get(2 * index) & 0xffff) as f32 * (1.0 / 65_535.0),
            };
            sum = mad(level, weight, sum);
        }
        sum
    }

    /// `point` runs from 0 to 1 from the top left, and repeats. The texture must be an image that has that level.
    #[inline(always)]
    pub(crate) fn bilinear(&self, map: &Map, texture: &Texture, level: u32, point: [f32; 2]) -> Rgb {
        let first = if level == 0 { 0 } else { texture.words.get(texture.words.len() - level) };
        let size = [(texture.width >> level).max(1), (texture.height >> level).max(1)];
        self.filter::<false>(texture, size, first, map.confine(point, size))
    }

    #[inline(always)]
    fn filter<const IS_PLAIN: bool>(&self, texture: &Texture, size: [u32; 2], first: u32, point: [f32; 2]) -> Rgb {
        let mut sum = splat(0.0);
        for (index, weight) in corners(size, point) {
            sum = scale_add(self.texel::<IS_PLAIN>(texture, first + index), weight, sum);
        }
        sum
    }

    #[inline(always)]
    fn texel<const IS_PLAIN: bool>(&self, Texture { words, format, .. }: &Texture, index: u32) -> Rgb {
        let linear = self.srgb_to_linear;
        match format {
            Format::Srgb8 => {
                let word = words.get(index);
                vec3(linear.get(word & 0xff), linear.get((word >> 8) & 0xff), linear.get((word >> 16) & 0xff))
            }
            Format::Float => {
                let [r, g, b] = [words.get(3 * index), words.get(3 * index + 1), words.get(3 * index + 2)];
                vec3(f32::from_bits(r), f32::from_bits(g), f32::from_bits(b))
            }
            _ if IS_PLAIN || !Feature::Maps.is_on() || *format == Format::Grey8 => {
                splat(((words.get(index / 4) >> (index % 4 * 8)) & 0xff) as f32 * (1.0 / 255.0))
            }
            Format::Linear8 => {
                let word = words.get(index);
                vec3((word & 0xff) as f32, (word >> 8 & 0xff) as f32, (word >> 16 & 0xff) as f32) * (1.0 / 255.0)
            }
            Format::Grey16 => splat((words.get(index / 2) >> (index % 2 * 16) & 0xffff) as f32 * (1.0 / 65_535.0)),
            _ => {
                let (low, high) = (words.get(2 * index), words.get(2 * index + 1));
                let codes = vec3((low & 0xffff) as f32, (low >> 16) as f32, high as f32) * (1.0 / 65_535.0);
                // The curve is as good as straight between two 8-bit codes.
                let decode = |code: f32| {
                    let below = whole_below(255.0 * code, 255);
                    mix(linear.get(below), linear.get(below + 1), mad(255.0, code, -(below as f32)))
                };
                if *format == Format::Srgb16 { vec3(decode(codes.x), decode(codes.y), decode(codes.z)) } else { codes }
            }
        }
    }
}
