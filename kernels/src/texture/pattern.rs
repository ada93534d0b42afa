//! Textures that are functions of a point in space.

use super::{Format, Texture};
use crate::math::*;
use crate::sampler::hash;

/// Blends two colours.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Pattern {
    pub colors: [Rgb; 2],
    /// Of the noise, each at twice the frequency and half the height of the one before.
    pub octaves: u32,
    /// How far the noise bends the veins of marble and the rings of wood.
    pub distortion: f32,
}

impl Pattern {
    pub fn words(&self) -> [u32; 8] {
        let [[r, g, b], [red, green, blue]] = self.colors.map(|color| <[f32; 3]>::from(color).map(f32::to_bits));
        [r, g, b, red, green, blue, self.octaves, self.distortion.to_bits()]
    }

    #[inline(always)]
    pub(super) fn color_at(Texture { words, format, .. }: &Texture, point: Vec3) -> Rgb {
        let number = |at: u32| f32::from_bits(words.get(at));
        let (mut turbulence, mut height) = (0.0, 1.0);
        for octave in 0..words.get(6) {
            turbulence = mad(noise(point * rcp(height), octave).abs(), height, turbulence);
            height *= 0.5;
        }
        let bend = number(7) * turbulence;
        let share = match format {
            Format::Checker => {
                // A face that lies between two cells belongs to one of them, however its points are rounded.
                let cell = |along: f32| floor(along + 1e-3) as i32;
                ((cell(point.x) ^ cell(point.y) ^ cell(point.z)) & 1) as f32
            }
            Format::Turbulence => min(1.3 * turbulence, 1.0),
            Format::Marble => {
                let nearness = 1.0 - sin_cos_turns(0.5 * (point.x + bend)).0.abs();
                nearness * nearness * nearness
            }
            _ => {
                // Each year's wood darkens slowly, and ends at once.
                let years = mad(sqrt(mad(point.x, point.x, point.z * point.z)), 4.0, bend);
                let season = years - floor(years);
                min(1.4 * season * season, 8.0 * (1.0 - season))
            }
        };
        blend(vec3(number(0), number(1), number(2)), vec3(number(3), number(4), number(5)), share)
    }
}

/// Perlin's gradient noise, from about -1 to 1.
#[inline(always)]
pub fn noise(point: Vec3, seed: u32) -> f32 {
    // The noise is zero on its lattice, so each octave has another.
    let point = point + vec3(0.37, 0.61, 0.19) * (seed + 1) as f32;
    let cell = vec3(floor(point.x), floor(point.y), floor(point.z));
    let within = point - cell;
    let corner = |x: i32, y: i32, z: i32| {
        let index = |along: f32, step: i32, prime: u32| ((along as i32).wrapping_add(step) as u32).wrapping_mul(prime);
        let bits = hash(index(cell.x, x, 0x8da6_b343) ^ index(cell.y, y, 0xd816_3841) ^ index(cell.z, z, 0xcb1a_b31f));
        let part = |shift: u32| mad((bits >> shift & 0x3ff) as f32, 2.4 / 1023.0, -1.2);
        dot(vec3(part(0), part(10), part(20)), within - vec3(x as f32, y as f32, z as f32))
    };
    let ease = |t: f32| t * t * t * mad(mad(t, 6.0, -15.0), t, 10.0);
    let row = |y, z| mix(corner(0, y, z), corner(1, y, z), ease(within.x));
    let layer = |z| mix(row(0, z), row(1, z), ease(within.y));
    mix(layer(0), layer(1), ease(within.z))
}
