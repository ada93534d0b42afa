//! Adding up a picture, and developing it.

use super::TILE;
use crate::darkroom::{Image, Runner, Work};
use crate::launch::Developing;
use crate::math::rcp;
use tandem_intrinsics::simt::thread_index;

/// Adds layers of floats, in order, to `sums` or, if it `is_first`, puts them there.
///
/// # Safety
/// A thread for each of the `floats` in a layer and in `sums`. The layers follow one another.
#[unsafe(no_mangle)]
unsafe extern "ptx-kernel" fn add_layers(layers: *const f32, count: u32, floats: u32, sums: *mut f32, is_first: u32) {
    let own = thread_index();
    // SAFETY: the caller's promise.
    unsafe {
        let old = if is_first != 0 { 0.0 } else { *sums.add(own as usize) };
        *sums.add(own as usize) = (0..count).fold(old, |sum, layer| sum + *layers.add((layer * floats + own) as usize));
    }
}

/// # Safety
/// A thread for each pixel of the tiles. `display` is the whole picture, in rows.
#[unsafe(no_mangle)]
unsafe extern "ptx-kernel" fn develop(job: Developing, display: *mut u32) {
    let own = job.first_tile * TILE + thread_index();
    if let Some([x, y]) = job.frame.pixel(own / TILE, own % TILE) {
        let mean = |channel: u32| [job.sums.get(3 * own + channel) * rcp(job.samples as f32)];
        let [pixel] = job.tone.show([mean(0), mean(1), mean(2)], [x, y]);
        // SAFETY: the pixel is in the picture, and is this thread's alone.
        unsafe { *display.add((y * job.frame.width + x) as usize) = pixel };
    }
}

pub struct OwnPixel(pub Image);

impl Runner for OwnPixel {
    #[inline(always)]
    unsafe fn run<const N: usize>(self, work: &impl Work<N>) {
        let (own, Self(image)) = (thread_index(), self);
        let (x, y) = (own % image.width.max(1), own / image.width.max(1));
        if y < image.height {
            for (plane, [value]) in work.strip([x as i32, y as i32]).into_iter().enumerate() {
                // SAFETY: the pixel is in the image, and is this thread's alone.
                unsafe { *image.skip(plane).start.add(own as usize) = value };
            }
        }
    }
}
