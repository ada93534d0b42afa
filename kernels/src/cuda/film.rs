//! Adding up a picture, and tone mapping it.

use super::TILE;
use crate::launch::Developing;
use crate::math::*;
use crate::tone::tone_map;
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
        let sum = vec3(job.sums.get(3 * own), job.sums.get(3 * own + 1), job.sums.get(3 * own + 2));
        let pixel = tone_map(sum * rcp(job.samples as f32), |step| job.codes.get(step));
        // SAFETY: the pixel is in the picture, and is this thread's alone.
        unsafe { *display.add((y * job.frame.width + x) as usize) = pixel };
    }
}
