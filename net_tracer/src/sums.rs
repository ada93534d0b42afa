//! Tiles as they travel: rounded to the bits that matter, and sorted by channel and byte, which lets them compress.

use crate::blob::Compressed;
use tandem_kernels::frame::{Layer, TILE_PIXELS, TileSums};
use tandem_kernels::path::Plane;

/// Of a float's 23 bits of mantissa, those that are kept: in a file, and where 8-bit pixels are all that is made of it.
const FINE: u32 = 15;
const COARSE: u32 = 9;
const FLOATS: usize = 3 * TILE_PIXELS;

fn kept_bits(layer: Layer, plane: usize, is_for_display: bool) -> u32 {
    match layer {
        // It has whole numbers in it.
        Layer::Depth => 23,
        Layer::Surfaces if plane == Plane::Shape as usize => FINE,
        _ if is_for_display => COARSE,
        _ => FINE,
    }
}

/// To the nearest, unless that would overflow.
fn round(value: f32, kept_bits: u32) -> u32 {
    let dropped = (1 << (23 - kept_bits)) - 1;
    let nearest = value.to_bits().wrapping_add(dropped / 2) & !dropped;
    if f32::from_bits(nearest).is_finite() { nearest } else { value.to_bits() }
}

/// They must be all planes of some tiles, in order.
pub fn pack(tiles: &[TileSums], layer: Layer, is_for_display: bool) -> Compressed {
    let (planes, count) = (layer.planes() as usize, tiles.len() * FLOATS);
    let mut words = Vec::with_capacity(count);
    for plane in 0..planes {
        let bits = kept_bits(layer, plane, is_for_display);
        for tile in tiles.iter().skip(plane).step_by(planes) {
            (0..3).for_each(|channel| words.extend(tile.iter().map(|pixel| round(pixel[channel], bits))));
        }
    }
    // With the sign last, the first byte is the whole exponent.
    let byte = |shift: u32| words.iter().map(move |word: &u32| (word.rotate_left(1) >> shift) as u8);
    Compressed::of_parts(&[24, 16, 8, 0].map(|shift| Vec::from_iter(byte(shift))))
}

/// `None` if they are not whole tiles of numbers.
pub fn unpack(packed: &Compressed, layer: Layer) -> Option<Vec<TileSums>> {
    let (bytes, planes) = (packed.expand()?, layer.planes() as usize);
    let (count, len) = (bytes.len() / 4, bytes.len() / size_of::<TileSums>());
    let parts = [0, 1, 2, 3].map(|part| &bytes[part * count..][..count]);
    let float = |at: usize| f32::from_bits(u32::from_be_bytes(parts.map(|part| part[at])).rotate_right(1));
    let tile = |number: usize| {
        let first = (number % planes * (len / planes) + number / planes) * FLOATS;
        std::array::from_fn(|pixel| [0, 1, 2].map(|channel| float(first + channel * TILE_PIXELS + pixel)))
    };
    let is_whole = bytes.len().is_multiple_of(planes * size_of::<TileSums>());
    let tiles: Vec<TileSums> = is_whole.then(|| (0..len).map(tile).collect())?;
    (!tiles.as_flattened().as_flattened().iter().any(|value| value.is_nan())).then_some(tiles)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sums_come_back_within_their_rounding_and_with_no_bias() {
        let mut random = fastrand::Rng::with_seed(1);
        let mut tiles: Vec<TileSums> =
            (0..12).map(|_| [(); _].map(|()| [(); 3].map(|()| (20.0 * random.f32() - 10.0).exp()))).collect();
        tiles[7][3] = [0.0, -1.5, f32::MAX];
        for (layer, is_for_display, error) in
            [(Layer::Depth, true, 0.0), (Layer::Surfaces, false, 2e-5), (Layer::Split, true, 1e-3)]
        {
            let back = unpack(&pack(&tiles, layer, is_for_display), layer).unwrap();
            let pairs = back.as_flattened().as_flattened().iter().zip(tiles.as_flattened().as_flattened());
            let gaps = Vec::from_iter(pairs.map(|(new, old)| (new - old) / (old.abs() + 1e-30)));
            assert!(gaps.len() == 12 * FLOATS && gaps.iter().all(|gap| gap.abs() <= error));
            assert!(gaps.iter().sum::<f32>().abs() <= 0.02 * error * gaps.len() as f32);
        }
        assert!(unpack(&pack(&tiles[..1], Layer::Radiance, false), Layer::Split).is_none());
    }
}
