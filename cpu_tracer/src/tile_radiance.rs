//! The radiance that a thread accumulates for one tile.

use tandem_kernels::frame::{Layer, TILE_PIXELS};
use tandem_kernels::math::Rgb;

/// Room for the layer with the most planes.
pub const MAX_SUMS: usize = Layer::Directional.planes() as usize * TILE_PIXELS;

/// The tile being rendered, or the last one rendered.
pub struct TileRadiance {
    pub number: u32,
    /// Radiance sums, row by row, for each plane of the frame's layer.
    pub sums: [Rgb; MAX_SUMS],
}
