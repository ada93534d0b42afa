//! Hashes and Perlin noise in one to four dimensions. They give Blender's values, so that a material keeps its pattern.

use crate::math::*;

/// Jenkins' lookup3 (2006) of the first `dimensions` keys.
#[inline(always)]
fn lookup3(dimensions: u32, keys: [u32; 4]) -> u32 {
    let seed = 0xdead_beef_u32 + 4 * dimensions + 13;
    let key = |index: usize| if index < dimensions as usize { keys[index] } else { 0 };
    let mut state = [seed.wrapping_add(key(0)), seed.wrapping_add(key(1)), seed.wrapping_add(key(2))];
    if dimensions == 4 {
        let mut mix = |target: usize, rotation: u32| {
            let [other, source] = [(target + 1) % 3, (target + 2) % 3];
            state[target] = state[target].wrapping_sub(state[source]) ^ state[source].rotate_left(rotation);
            state[source] = state[source].wrapping_add(state[other]);
        };
        mix(0, 4);
        mix(1, 6);
        mix(2, 8);
        mix(0, 16);
        mix(1, 19);
        mix(2, 4);
        state[0] = state[0].wrapping_add(keys[3]);
    }
    let round = |target: u32, source: u32, rotation: u32| (target ^ source).wrapping_sub(source.rotate_left(rotation));
    let [a, b, c] = state;
    let c = round(c, b, 14);
    let a = round(a, c, 11);
    let b = round(b, a, 25);
    let c = round(c, b, 16);
    let a = round(a, c, 4);
    let b = round(b, a, 14);
    round(c, b, 24)
}

/// From 0 to 1.
#[inline(always)]
pub fn hash_floats(dimensions: u32, [x, y, z, w]: [f32; 4]) -> f32 {
    lookup3(dimensions, [x.to_bits(), y.to_bits(), z.to_bits(), w.to_bits()]) as f32 * (1.0 / u32::MAX as f32)
}

/// Hugo Elias' integer noise, from 0 to 1, keyed as Blender's Brick Texture keys it.
#[inline(always)]
pub fn hash_brick(column: f32, row: f32) -> f32 {
    const MASK: u32 = 0x7fff_ffff;
    let key = ((row as i32 as u32) << 16 | column as i32 as u32 & 0xffff).wrapping_add(1013) & MASK;
    let n = key >> 13 ^ key;
    let quadratic = n.wrapping_mul(n).wrapping_mul(60_493).wrapping_add(19_990_303);
    (n.wrapping_mul(quadratic).wrapping_add(1_376_312_589) & MASK) as f32 * (1.0 / MASK as f32)
}

/// The `pcg2d`, `pcg3d` and `pcg4d` of Jarzynski and Olano, "Hash Functions for GPU Rendering" (2020), from 0 to 1.
#[inline(always)]
pub fn pcg<const N: usize>(cell: [i32; 4]) -> [f32; N] {
    const MULTIPLIER: i32 = 1_664_525;
    let mut state = [0i32; N];
    for axis in 0..N {
        state[axis] = cell[axis].wrapping_mul(MULTIPLIER).wrapping_add(1_013_904_223);
    }
    let stir = |state: &mut [i32; N]| {
        for axis in 0..N {
            let product = match N {
                2 => state[1 - axis].wrapping_mul(MULTIPLIER),
                3 => state[(axis + 1) % N].wrapping_mul(state[(axis + 2) % N]),
                _ => state[[1, 2, 0, 1][axis]].wrapping_mul(state[(axis + 3) % N]),
            };
            state[axis] = state[axis].wrapping_add(product);
        }
    };
    stir(&mut state);
    for axis in 0..N {
        state[axis] ^= state[axis] >> 16;
    }
    stir(&mut state);
    let mut result = [0.0; N];
    for axis in 0..N {
        result[axis] = (state[axis] & i32::MAX) as f32 * (1.0 / i32::MAX as f32);
    }
    result
}

/// A point's lattice cell, and its position within that. This avoids `floor`, which is a library call before SSE 4.1.
#[inline(always)]
pub fn split_at_lattice(point: [f32; 4]) -> ([i32; 4], [f32; 4]) {
    const LIMIT: f32 = 1e9;
    let mut cell = [0; 4];
    let mut fraction = [0.0; 4];
    for axis in 0..4 {
        let coordinate = clamp(point[axis], -LIMIT, LIMIT);
        let truncated = coordinate as i32;
        cell[axis] = truncated - i32::from(truncated as f32 > coordinate);
        fraction[axis] = coordinate - cell[axis] as f32;
    }
    (cell, fraction)
}

/// The dot product of an offset with the gradient that the hash picks: Perlin, "Improving Noise" (2002).
#[inline(always)]
fn gradient(dimensions: u32, hash: u32, [x, y, z, w]: [f32; 4]) -> f32 {
    let signed = |value: f32, bit: u32| f32::from_bits(value.to_bits() ^ hash >> bit << 31);
    let pick = |condition: bool, if_true: f32, if_false: f32| if condition { if_true } else { if_false };
    match dimensions {
        1 => signed((1 + (hash & 7)) as f32 * x, 3),
        2 => signed(pick(hash & 4 == 0, x, y), 0) + signed(2.0 * pick(hash & 4 == 0, y, x), 1),
        3 => signed(pick(hash & 8 == 0, x, y), 0) + signed(pick(hash & 12 == 0, y, pick(hash & 13 == 12, x, z)), 1),
        _ => {
            signed(pick(hash & 24 != 24, x, y), 0)
                + signed(pick(hash & 16 == 0, y, z), 1)
                + signed(pick(hash & 24 == 0, z, w), 2)
        }
    }
}

/// A point within its lattice cell.
struct LatticePoint {
    cell: [i32; 4],
    fraction: [f32; 4],
    /// The weight of the upper corner on each axis.
    fade: [f32; 4],
}

impl LatticePoint {
    /// Bit `n` of `corner` says which side of the cell it is on along axis `n`.
    #[inline(always)]
    fn contribution(&self, dimensions: u32, corner: u32) -> f32 {
        let mut keys = [0; 4];
        let mut offset = [0.0; 4];
        let mut weight = 1.0;
        for axis in 0..4 {
            let step = (corner >> axis & 1) as i32;
            keys[axis] = (self.cell[axis] + step) as u32;
            offset[axis] = self.fraction[axis] - step as f32;
            weight *= if step == 1 { self.fade[axis] } else { 1.0 - self.fade[axis] };
        }
        weight * gradient(dimensions, lookup3(dimensions, keys), offset)
    }
}

/// From about -1 to 1. The coordinates beyond `dimensions` must be 0.
#[inline(always)]
pub fn perlin(dimensions: u32, point: [f32; 4]) -> f32 {
    let (cell, fraction @ [x, y, z, w]) = split_at_lattice(point);
    let fade = |t: f32| t * t * t * mad(mad(t, 6.0, -15.0), t, 10.0);
    let point = LatticePoint { cell, fraction, fade: [fade(x), fade(y), fade(z), fade(w)] };
    let mut sum = 0.0;
    // A CPU gets a copy for the usual case, whose corners it evaluates side by side.
    if cfg!(not(target_arch = "nvptx64")) && dimensions == 3 {
        let mut corners = [0.0; 8];
        for corner in 0..8 {
            corners[corner] = point.contribution(3, corner as u32);
        }
        sum = corners.iter().sum();
    } else {
        for corner in set_bits((1 << (1 << dimensions.min(4))) - 1) {
            sum += point.contribution(dimensions, corner);
        }
    }
    let pick = |expected: u32, scale: f32, otherwise: f32| if dimensions == expected { scale } else { otherwise };
    sum * pick(1, 0.25, pick(2, 0.6616, pick(3, 0.982, 0.8344)))
}
