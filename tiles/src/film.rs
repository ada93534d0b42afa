use tandem_kernels::frame::{Frame, TileSums};

/// Where the tracers' tiles add up to a picture. Pictures come out in rows from the top left.
pub trait Film: Send {
    /// Starts an empty picture of the frame's size.
    fn restart(&mut self, frame: &Frame);

    /// Adds tiles, by number, each a sum over `samples` more samples.
    fn add(&mut self, tiles: &[(u32, &TileSums)], samples: u32);

    /// Linear radiance. A tile with no samples is black.
    fn radiance(&self) -> Vec<[f32; 3]>;

    /// Tone-mapped sRGB, as `0x00RRGGBB`.
    fn display(&self) -> Vec<u32>;
}
