//! The result of an interactive frame: its pixels, AOVs and timings.

use crate::device::stats::DeviceStats;
use std::sync::Arc;
use std::time::Duration;
use tandem_tiles::{Readback, TracerError};

/// A rendered interactive frame. Buffers are row-major from the top left, and empty if not requested.
#[derive(Clone, Default)]
pub struct DisplayImage {
    /// Copied from the request.
    pub number: u64,
    /// The resolution that was traced.
    pub size: [u32; 2],
    /// The size of `display` and `radiance`, which temporal upscaling may make larger than `size`.
    pub display_size: [u32; 2],
    /// The resolution that was requested.
    pub full_size: [u32; 2],
    /// Tone-mapped sRGB, as `0xTTRRGGBB`, where `TT = 255 - alpha`.
    pub display: Arc<Vec<u32>>,
    /// A pending readback into `display`. Always `None` in images that an `InteractiveSession` returns.
    pub(crate) readback: Option<Arc<dyn Readback>>,
    pub radiance: Arc<Vec<[f32; 3]>>,
    pub depth: Arc<Vec<f32>>,
    pub albedo: Arc<Vec<[f32; 3]>>,
    pub normal: Arc<Vec<[f32; 3]>>,
    /// Samples that every pixel has, at `size`.
    pub samples: u32,
    /// Probability that a path continued past its first hit, as in `Frame`.
    pub survival: f32,
    /// Whether this is a new image, as opposed to a refinement of the previous one.
    pub is_new: bool,
    /// Whether it has reached its final sample count.
    pub is_finished: bool,
    pub times: FrameTimes,
    /// For this frame only.
    pub device_stats: Vec<DeviceStats>,
    /// For each tile at `size`, the index in `device_stats` of the device that last rendered it.
    pub tile_owners: Vec<u8>,
}

impl DisplayImage {
    pub fn black(size: [u32; 2]) -> Self {
        let mut image = Self { size, display_size: size, ..Self::default() };
        image.display_mut();
        image
    }

    /// The display pixels, allocated as black if there are none yet.
    pub(crate) fn display_mut(&mut self) -> &mut [u32] {
        let display = Arc::make_mut(&mut self.display);
        display.resize(self.display_size[0] as usize * self.display_size[1] as usize, 0);
        display
    }

    pub(crate) fn finish_readback(&mut self) -> Result<(), TracerError> {
        self.readback.take().map_or(Ok(()), |readback| readback.copy_to(self.display_mut()))
    }
}

/// Time spent in each stage of one frame.
#[derive(Clone, Copy, Debug, Default)]
pub struct FrameTimes {
    /// Updating the BVHs and lights. Overlaps with tracing the previous frame.
    pub commit: Duration,
    /// Uploading the changes to the devices.
    pub upload: Duration,
    pub trace: Duration,
    /// The G-buffer pass, for the denoiser or for AOVs.
    pub gbuffer: Duration,
    /// Denoising and tone mapping, plus the GPU readback unless that overlaps the next frame.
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
    /// Total of the stages that cannot overlap with another frame.
    pub fn serial_time(&self) -> Duration {
        self.upload + self.trace + self.gbuffer + self.post
    }
}

/// The pixel of a row of `from_len` that is nearest to pixel `index` of a row of `to_len`.
#[inline]
pub fn nearest_index(index: usize, to_len: usize, from_len: usize) -> usize {
    ((2 * index as u64 + 1) * from_len as u64 / (2 * to_len as u64)) as usize
}

/// Resamples `from` into `to` with a nearest-neighbour filter.
pub fn resize_nearest<P: Copy, Q: Copy>(
    from: &[P],
    from_size: [u32; 2],
    to: &mut [Q],
    to_size: [u32; 2],
    convert: impl Fn(P) -> Q,
) {
    if from_size == to_size {
        for (to, &from) in to.iter_mut().zip(from) {
            *to = convert(from);
        }
        return;
    }
    let [from_width, from_height] = from_size.map(|side| side as usize);
    let [width, height] = to_size.map(|side| side as usize);
    let columns: Vec<_> = (0..width).map(|x| nearest_index(x, width, from_width)).collect();
    for y in 0..height {
        let row = nearest_index(y, height, from_height);
        if y > 0 && row == nearest_index(y - 1, height, from_height) {
            to.copy_within((y - 1) * width..y * width, y * width);
        } else {
            let source = &from[row * from_width..][..from_width];
            to[y * width..].iter_mut().zip(&columns).for_each(|(to, &x)| *to = convert(source[x]));
        }
    }
}
