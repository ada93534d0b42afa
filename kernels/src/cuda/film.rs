//! Film kernels: summing samples, tone mapping, and running post-processing passes.

use super::TILE;
use crate::launch::TonemapJob;
use crate::math::rcp;

use tandem_intrinsics::simt::thread_index;

/// Adds `count` consecutive arrays of floats to `sums`, in a fixed order. If `is_first`, it overwrites `sums` instead.
///
/// # Safety
/// Launch `layer_size` threads. That is the length of each array, and of `sums`.
#[unsafe(no_mangle)]
unsafe extern "ptx-kernel" fn sum_samples(
    layers: *const f32,
    count: u32,
    layer_size: u32,
    sums: *mut f32,
    is_first: u32,
) {
    let index = thread_index();
    // SAFETY: guaranteed by the caller.
    unsafe {
        let old = if is_first != 0 { 0.0 } else { *sums.add(index as usize) };
        *sums.add(index as usize) =
            (0..count).fold(old, |sum, layer| sum + *layers.add((layer * layer_size + index) as usize));
    }
}

/// Tone maps a range of film tiles to display pixels.
///
/// # Safety
/// Launch one thread per pixel of the tiles. `display` must hold the whole image, row-major.
#[unsafe(no_mangle)]
unsafe extern "ptx-kernel" fn tonemap_tiles(job: TonemapJob, display: *mut u32) {
    let index = job.first_tile * TILE + thread_index();
    if let Some([x, y]) = job.frame.pixel(index / TILE, index % TILE) {
        let mean = |channel: u32| [job.sums.get(3 * index + channel) * rcp(job.samples as f32)];
        let [pixel] = job.tone_mapper.to_display([mean(0), mean(1), mean(2)], [x, y]);
        // SAFETY: the pixel is inside the image, and only this thread writes it.
        unsafe { *display.add((y * job.frame.width + x) as usize) = pixel };
    }
}
