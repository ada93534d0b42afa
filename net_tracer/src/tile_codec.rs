//! Lossy compression of tiles. Mantissas are rounded, and the floats are grouped by channel and split into byte planes,
//! so that Zstandard can compress them.

use crate::blob::Compressed;
use tandem_kernels::frame::{Layer, TILE_PIXELS, TileSums};
use tandem_kernels::path::Aov;

/// Mantissa bits kept, out of 23, when rendering to a file.
const FILE_MANTISSA_BITS: u32 = 15;
/// Mantissa bits kept when only 8-bit display pixels are needed.
const DISPLAY_MANTISSA_BITS: u32 = 9;
const FLOATS_PER_TILE: usize = 3 * TILE_PIXELS;

fn mantissa_bits(aov: Layer, plane: usize, is_for_display: bool) -> u32 {
    match aov {
        // It also holds integer ids, which must be exact.
        Layer::Depth => 23,
        Layer::GBuffer if plane == Aov::Geometry as usize => FILE_MANTISSA_BITS,
        _ if is_for_display => DISPLAY_MANTISSA_BITS,
        _ => FILE_MANTISSA_BITS,
    }
}

/// Rounds the mantissa to nearest, and returns the float's bits. A value that would overflow is left unchanged.
fn round(value: f32, mantissa_bits: u32) -> u32 {
    let dropped_mask = (1 << (23 - mantissa_bits)) - 1;
    let nearest = value.to_bits().wrapping_add(dropped_mask / 2) & !dropped_mask;
    if f32::from_bits(nearest).is_finite() { nearest } else { value.to_bits() }
}

/// `tiles` must hold every plane of each tile, in order.
pub fn pack(tiles: &[TileSums], aov: Layer, is_for_display: bool) -> Compressed {
    let planes = aov.planes() as usize;
    let count = tiles.len() * FLOATS_PER_TILE;
    let mut words = Vec::with_capacity(count);
    for plane in 0..planes {
        let bits = mantissa_bits(aov, plane, is_for_display);
        for tile in tiles.iter().skip(plane).step_by(planes) {
            for channel in 0..3 {
                words.extend(tile.iter().map(|pixel| round(pixel[channel], bits)));
            }
        }
    }
    // Rotating the sign bit to the end puts the whole exponent in the first byte.
    let byte = |shift: u32| words.iter().map(move |word: &u32| (word.rotate_left(1) >> shift) as u8);
    Compressed::of_parts(&[24, 16, 8, 0].map(|shift| Vec::from_iter(byte(shift))))
}

/// `None` if the data is corrupt, is not a whole number of tiles, or contains a NaN.
pub fn unpack(packed: &Compressed, aov: Layer) -> Option<Vec<TileSums>> {
    let bytes = packed.decompress()?;
    let planes = aov.planes() as usize;
    let count = bytes.len() / 4;
    let len = bytes.len() / size_of::<TileSums>();
    let byte_planes = [0, 1, 2, 3].map(|byte_plane| &bytes[byte_plane * count..][..count]);
    let float = |index: usize| {
        f32::from_bits(u32::from_be_bytes(byte_planes.map(|byte_plane| byte_plane[index])).rotate_right(1))
    };
    let tile = |tile_index: usize| {
        let first = (tile_index % planes * (len / planes) + tile_index / planes) * FLOATS_PER_TILE;
        std::array::from_fn(|pixel| [0, 1, 2].map(|channel| float(first + channel * TILE_PIXELS + pixel)))
    };
    let has_whole_tiles = bytes.len().is_multiple_of(planes * size_of::<TileSums>());
    if !has_whole_tiles {
        return None;
    }
    let tiles: Vec<TileSums> = (0..len).map(tile).collect();
    (!tiles.as_flattened().as_flattened().iter().any(|value| value.is_nan())).then_some(tiles)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn round_trip_error_is_bounded_and_unbiased() {
        let mut rng = fastrand::Rng::with_seed(1);
        let mut tiles: Vec<TileSums> =
            (0..12).map(|_| [(); _].map(|()| [(); 3].map(|()| (20.0 * rng.f32() - 10.0).exp()))).collect();
        tiles[7][3] = [0.0, -1.5, f32::MAX];
        for (aov, is_for_display, tolerance) in
            [(Layer::Depth, true, 0.0), (Layer::GBuffer, false, 2e-5), (Layer::Split, true, 1e-3)]
        {
            let unpacked = unpack(&pack(&tiles, aov, is_for_display), aov).unwrap();
            let pairs = unpacked.as_flattened().as_flattened().iter().zip(tiles.as_flattened().as_flattened());
            let errors = Vec::from_iter(pairs.map(|(new, old)| (new - old) / (old.abs() + 1e-30)));
            assert!(errors.len() == 12 * FLOATS_PER_TILE && errors.iter().all(|value| value.abs() <= tolerance));
            assert!(errors.iter().sum::<f32>().abs() <= 0.02 * tolerance * errors.len() as f32);
        }
        assert!(unpack(&pack(&tiles[..1], Layer::Radiance, false), Layer::Split).is_none());
    }
}
