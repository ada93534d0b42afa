//! Adding up a picture, and developing it.

use super::TILE;
use crate::launch::TonemapJob;
use crate::math::rcp;
use crate::post::{Image, PassRunner, StripKernel};
use tandem_intrinsics::simt::thread_index;

/// Adds layers of floats, in order, to `sums` or, if it `is_first`, puts them there.
///
/// # Safety
/// A thread for each of the `floats` in a layer and in `sums`. The layers follow one another.
#[unsafe(no_mangle)]
unsafe extern "ptx-kernel" fn sum_samples(
    layers: *const f32,
    count: u32,
    layer_size: u32,
    sums: *mut f32,
    is_first: u32,
) {
    let index = thread_index();
    // SAFETY: the caller's promise.
    unsafe {
        let old = if is_first != 0 { 0.0 } else { *sums.add(index as usize) };
        *sums.add(index as usize) =
            (0..count).fold(old, |sum, layer| sum + *layers.add((layer * layer_size + index) as usize));
    }
}

/// # Safety
/// A thread for each pixel of the tiles. `display` is the whole picture, in rows.
#[unsafe(no_mangle)]
unsafe extern "ptx-kernel" fn tonemap_tiles(job: TonemapJob, display: *mut u32) {
    let index = job.first_tile * TILE + thread_index();
    if let Some([x, y]) = job.frame.pixel(index / TILE, index % TILE) {
        let mean = |channel: u32| [job.sums.get(3 * index + channel) * rcp(job.samples as f32)];
        let [pixel] = job.tone_mapper.to_display([mean(0), mean(1), mean(2)], [x, y]);
        // SAFETY: the pixel is in the picture, and is this thread's alone.
        unsafe { *display.add((y * job.frame.width + x) as usize) = pixel };
    }
}

pub struct ThreadPerPixel(pub Image);

impl PassRunner for ThreadPerPixel {
    #[inline(always)]
    unsafe fn run<const N: usize>(self, pass: &impl StripKernel<N>) {
        let (index, Self(image)) = (thread_index(), self);
        let (x, y) = (index % image.width.max(1), index / image.width.max(1));
        if y < image.height {
            for (plane, [value]) in pass.strip([x as i32, y as i32]).into_iter().enumerate() {
                // SAFETY: the pixel is in the image, and is this thread's alone.
                unsafe { *image.skip_planes(plane).start.add(index as usize) = value };
            }
        }
    }
}
