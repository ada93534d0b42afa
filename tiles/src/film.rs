use std::ops::Range;
use tandem_kernels::frame::{Frame, TileSums};

/// Where the tracers' tiles add up to a picture. Pictures are in rows from the top left, and developing one leaves
/// alone the pixels of tiles that have no samples or were not asked for.
pub trait Film: Send {
    /// Starts an empty picture of the frame's size.
    fn restart(&mut self, frame: &Frame);

    /// Adds tiles, by number, each a sum over `samples` more samples.
    fn add(&mut self, tiles: &[(u32, &TileSums)], samples: u32);

    /// Linear radiance.
    fn develop_radiance(&self, tiles: Range<u32>, picture: &mut [[f32; 3]]);

    /// Tone-mapped sRGB, as `0x00RRGGBB`.
    fn develop_display(&self, tiles: Range<u32>, picture: &mut [u32]);

    /// What was added from jobs for the depth.
    fn develop_depth(&self, tiles: Range<u32>, picture: &mut [f32]);
}
