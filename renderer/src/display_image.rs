use crate::DeviceStats;
use std::sync::Arc;
use std::time::Duration;
use tandem_tiles::{Readback, TracerError};

/// What is wanted besides the colours for a display.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct AovSet {
    pub radiance: bool,
    pub depth: bool,
    /// The albedo and the normal.
    pub gbuffer: bool,
}

impl AovSet {
    pub fn contains(self, other: Self) -> bool {
        self.radiance >= other.radiance && self.depth >= other.depth && self.gbuffer >= other.gbuffer
    }
}

/// A frame for a screen. Its layers are in rows from the top left, and empty if they were not asked for.
#[derive(Clone, Default)]
pub struct DisplayImage {
    /// Its request's.
    pub number: u64,
    /// As it was traced; of the display and the radiance, which a denoiser may have scaled up; and as it was asked for.
    pub size: [u32; 2],
    pub display_size: [u32; 2],
    pub full_size: [u32; 2],
    /// Tone-mapped sRGB, as `0xTTRRGGBB`, where `TT` is 255 less the alpha.
    pub display: Arc<Vec<u32>>,
    /// What has yet to be pasted into that. A picture that a `Painter` gives has none.
    pub(crate) readback: Option<Arc<dyn Readback>>,
    pub radiance: Arc<Vec<[f32; 3]>>,
    pub depth: Arc<Vec<f32>>,
    pub albedo: Arc<Vec<[f32; 3]>>,
    pub normal: Arc<Vec<[f32; 3]>>,
    /// That every pixel has, at `size`.
    pub samples: u32,
    /// As in a `Frame`.
    pub survival: f32,
    /// It differs from the picture before by more than being refined.
    pub is_new: bool,
    /// It has all the samples that it is to get.
    pub is_finished: bool,
    pub times: FrameTimes,
    /// Of this frame alone.
    pub device_stats: Vec<DeviceStats>,
    /// For each tile at `size`, the index among those of the device that last drew it.
    pub tile_owners: Vec<u8>,
}

impl DisplayImage {
    pub fn black(size: [u32; 2]) -> Self {
        let mut image = Self { size, display_size: size, ..Self::default() };
        image.display_mut();
        image
    }

    /// Black, if it has had no pixels yet.
    pub(crate) fn display_mut(&mut self) -> &mut [u32] {
        let display = Arc::make_mut(&mut self.display);
        display.resize(self.display_size[0] as usize * self.display_size[1] as usize, 0);
        display
    }

    pub(crate) fn finish_readback(&mut self) -> Result<(), TracerError> {
        self.readback.take().map_or(Ok(()), |readback| readback.copy_to(self.display_mut()))
    }
}

/// The stages of one frame.
#[derive(Clone, Copy, Debug, Default)]
pub struct FrameTimes {
    /// Bringing the trees and lights up to date, which is done while the frame before is traced.
    pub commit: Duration,
    /// Handing the changes to the devices.
    pub upload: Duration,
    pub trace: Duration,
    /// Finding the surfaces for a denoiser or for layers.
    pub gbuffer: Duration,
    /// Denoising and tone mapping, and fetching the pixels from a GPU unless that overlaps the next frame.
    pub post: Duration,
}

impl std::ops::AddAssign for FrameTimes {
    fn add_assign(&mut self, other: Self) {
        self.commit += other.commit;
        self.upload += other.upload;
        self.trace += other.trace;
        self.gbuffer += other.gbuffer;
        self.post += other.post;
    }
}

impl FrameTimes {
    /// Of the stages that one frame must end before the next begins.
    pub fn serial_time(&self) -> Duration {
        self.upload + self.trace + self.gbuffer + self.post
    }
}

/// Fills `to` from the nearest pixels of `from`.
pub fn resize_nearest<P: Copy, Q: Copy>(
    from: &[P],
    from_size: [u32; 2],
    to: &mut [Q],
    to_size: [u32; 2],
    convert: impl Fn(P) -> Q,
) {
    if from_size == to_size {
        return to.iter_mut().zip(from).for_each(|(to, &from)| *to = convert(from));
    }
    let ([from_width, from_height], [width, height]) =
        (from_size.map(|side| side as usize), to_size.map(|side| side as usize));
    let nearest = |index: usize, to_len: usize, from_len: usize| {
        ((2 * index as u64 + 1) * from_len as u64 / (2 * to_len as u64)) as usize
    };
    let columns: Vec<_> = (0..width).map(|x| nearest(x, width, from_width)).collect();
    for y in 0..height {
        let row = nearest(y, height, from_height);
        if y > 0 && row == nearest(y - 1, height, from_height) {
            to.copy_within((y - 1) * width..y * width, y * width);
        } else {
            let source = &from[row * from_width..][..from_width];
            to[y * width..].iter_mut().zip(&columns).for_each(|(to, &x)| *to = convert(source[x]));
        }
    }
}
