//! Procedural solid textures: checker, turbulence, marble and wood.

use super::{Format, Texture};
use crate::math::*;
use crate::sampler::hash;

/// Parameters of a pattern, which interpolates between two colours.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Pattern {
    pub colors: [Rgb; 2],
    /// Noise octaves, each with twice the frequency and half the amplitude of the last.
    pub octaves: u32,
    /// How far turbulence displaces the marble's veins and the wood's rings.
    pub distortion: f32,
}

impl Pattern {
    pub const WORDS: usize = 8;
    /// Indices into [`Self::words`], which start with the two colours.
    pub const OCTAVES_WORD: u32 = 6;
    const DISTORTION_WORD: u32 = 7;

    pub fn words(&self) -> [u32; Self::WORDS] {
        let [[r, g, b], [red, green, blue]] = self.colors.map(|color| <[f32; 3]>::from(color).map(f32::to_bits));
        [r, g, b, red, green, blue, self.octaves, self.distortion.to_bits()]
    }

    #[inline(always)]
    pub(crate) fn color_at(Texture { words, format, .. }: &Texture, point: Vec3) -> Rgb {
        let parameter = |index: u32| f32::from_bits(words.get(index));
        let mut turbulence = 0.0;
        let mut amplitude = 1.0;
        for octave in 0..words.get(Self::OCTAVES_WORD) {
            turbulence = mad(noise(point * rcp(amplitude), octave).abs(), amplitude, turbulence);
            amplitude *= 0.5;
        }
        let displacement = parameter(Self::DISTORTION_WORD) * turbulence;
        let t = match format {
            Format::Checker => {
                // The bias keeps a face that lies on a cell boundary in one cell, despite rounding.
                let cell = |coordinate: f32| floor(coordinate + 1e-3) as i32;
                ((cell(point.x) ^ cell(point.y) ^ cell(point.z)) & 1) as f32
            }
            Format::Turbulence => min(1.3 * turbulence, 1.0),
            Format::Marble => {
                let vein = 1.0 - sin_cos_turns(0.5 * (point.x + displacement)).0.abs();
                vein * vein * vein
            }
            _ => {
                // Each growth ring darkens gradually and ends abruptly.
                let rings = mad(sqrt(mad(point.x, point.x, point.z * point.z)), 4.0, displacement);
                let phase = rings - floor(rings);
                min(1.4 * phase * phase, 8.0 * (1.0 - phase))
            }
        };
        lerp(vec3(parameter(0), parameter(1), parameter(2)), vec3(parameter(3), parameter(4), parameter(5)), t)
    }
}

/// Perlin's gradient noise, from about -1 to 1.
#[inline(always)]
pub fn noise(point: Vec3, seed: u32) -> f32 {
    // Gradient noise is zero at lattice points, so each octave shifts the lattice.
    let point = point + vec3(0.37, 0.61, 0.19) * (seed + 1) as f32;
    let cell = vec3(floor(point.x), floor(point.y), floor(point.z));
    let fraction = point - cell;
    let corner = |x: i32, y: i32, z: i32| {
        let index = |coordinate: f32, step: i32, prime: u32| {
            ((coordinate as i32).wrapping_add(step) as u32).wrapping_mul(prime)
        };
        let bits = hash(index(cell.x, x, 0x8da6_b343) ^ index(cell.y, y, 0xd816_3841) ^ index(cell.z, z, 0xcb1a_b31f));
        let gradient = |shift: u32| mad((bits >> shift & 0x3ff) as f32, 2.4 / 1023.0, -1.2);
        dot(vec3(gradient(0), gradient(10), gradient(20)), fraction - vec3(x as f32, y as f32, z as f32))
    };
    let fade = |t: f32| t * t * t * mad(mad(t, 6.0, -15.0), t, 10.0);
    let row = |y, z| mix(corner(0, y, z), corner(1, y, z), fade(fraction.x));
    let layer = |z| mix(row(0, z), row(1, z), fade(fraction.y));
    mix(layer(0), layer(1), fade(fraction.z))
}
