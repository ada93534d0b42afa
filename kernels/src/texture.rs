use crate::NONE;
use crate::math::*;
use tandem_intrinsics::Buffer;

#[derive(Clone, Copy, Debug, PartialEq)]
#[repr(u32)]
pub enum Format {
    /// A word for each texel: red in the low byte, then green and blue, coded as sRGB.
    Srgb8,
    /// Three words for each texel: linear floats.
    Float,
    /// Four texels to a word, lowest byte first: linear grey.
    Grey8,
}

/// Texels in rows from the top left.
#[derive(Clone, Copy, PartialEq)]
#[repr(C)]
pub struct Texture {
    pub words: Buffer<u32>,
    pub width: u32,
    pub height: u32,
    pub format: Format,
}

/// A texture as a material uses it, at `uv * scale + offset`.
#[derive(Clone, Copy, Debug, PartialEq)]
#[repr(C)]
pub struct Map {
    /// Or [`NONE`].
    pub texture: u32,
    pub scale: [f32; 2],
    pub offset: [f32; 2],
}

impl Map {
    pub const NONE: Self = Self::of(NONE);

    pub const fn of(texture: u32) -> Self {
        Self { texture, scale: [1.0; 2], offset: [0.0; 2] }
    }

    #[inline(always)]
    pub fn is_some(&self) -> bool {
        self.texture != NONE
    }
}

#[derive(Clone, Copy)]
#[repr(C)]
pub struct Textures {
    pub all: Buffer<Texture>,
    /// The linear value of each of the 256 sRGB codes.
    pub srgb_to_linear: Buffer<f32>,
}

/// The two texels about a coordinate that repeats, and the weight of the second.
#[inline(always)]
fn neighbours(coordinate: f32, size: u32) -> (u32, u32, f32) {
    let position = mad(max(coordinate - floor(coordinate), 0.0), size as f32, 0.5);
    let whole = floor(position);
    let after = whole as u32;
    (if after == 0 { size - 1 } else { after - 1 }, if after >= size { 0 } else { after }, position - whole)
}

impl Textures {
    /// The map must have a texture.
    #[inline(always)]
    pub(crate) fn look_up(&self, map: &Map, [u, v]: [f32; 2]) -> Rgb {
        let (u, v) = (mad(u, map.scale[0], map.offset[0]), mad(v, map.scale[1], map.offset[1]));
        self.bilinear(&self.all.get(map.texture), u, -v)
    }

    /// `x` and `y` run from 0 to 1 from the top left, and repeat.
    #[inline(always)]
    pub(crate) fn bilinear(&self, texture: &Texture, x: f32, y: f32) -> Rgb {
        let (left, right, across) = neighbours(x, texture.width);
        let (top, bottom, down) = neighbours(y, texture.height);
        let mut sum = splat(0.0);
        for (row, weight) in [(top * texture.width, 1.0 - down), (bottom * texture.width, down)] {
            sum = scale_add(self.texel(texture, row + left), weight * (1.0 - across), sum);
            sum = scale_add(self.texel(texture, row + right), weight * across, sum);
        }
        sum
    }

    #[inline(always)]
    fn texel(&self, Texture { words, format, .. }: &Texture, index: u32) -> Rgb {
        match format {
            Format::Srgb8 => {
                let (word, linear) = (words.get(index), self.srgb_to_linear);
                vec3(linear.get(word & 0xff), linear.get((word >> 8) & 0xff), linear.get((word >> 16) & 0xff))
            }
            Format::Float => {
                let [r, g, b] = [words.get(3 * index), words.get(3 * index + 1), words.get(3 * index + 2)];
                vec3(f32::from_bits(r), f32::from_bits(g), f32::from_bits(b))
            }
            Format::Grey8 => splat(((words.get(index / 4) >> (index % 4 * 8)) & 0xff) as f32 * (1.0 / 255.0)),
        }
    }
}
