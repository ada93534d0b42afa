//! The CUDA entry points.

use crate::frame::{BLOCK_THREADS, Launch, TILE_PIXELS, TILE_SIZE};
use crate::math::{Rgb, splat};
use crate::path::sum_pixel;
use crate::probe;
use core::sync::atomic::{AtomicU64, Ordering::Relaxed};
use tandem_intrinsics::{thread_index, trap, warp_sum};

#[panic_handler]
fn panic(_: &core::panic::PanicInfo) -> ! {
    trap()
}

/// Which pixel of its tile a thread draws. A warp takes 8x4 of them, whose rays stay closer than those of 16x2.
#[inline(always)]
fn pixel_of(thread: u32) -> u32 {
    let (warp, lane) = (thread / 32, thread % 32);
    (warp / 2 * 4 + lane / 8) * TILE_SIZE + warp % 2 * 8 + lane % 8
}

/// Writes the sums of consecutive tiles, and adds to the count of rays.
///
/// # Safety
/// The launch's buffers must be in this device's memory, with every index in range. There must be one thread and
/// one element of `sums` for each pixel of the tiles, in blocks of [`BLOCK_THREADS`].
#[unsafe(no_mangle)]
unsafe extern "ptx-kernel" fn trace_tiles(launch: Launch, sums: *mut [f32; 3], ray_count: &AtomicU64) {
    let (sum, rays) = match own_pixel(&launch) {
        Some(pixel) => {
            sum_pixel(&launch.scene, &launch.trees, &launch.frame, pixel, launch.first_sample..launch.end_sample)
        }
        None => (splat(0.0), 0),
    };
    // SAFETY: the caller's promise, and every lane of the warp gets here.
    unsafe { deliver(sum, rays, sums, ray_count) }
}

/// # Safety
/// As for [`trace_tiles`].
#[unsafe(no_mangle)]
unsafe extern "ptx-kernel" fn trace_depth(launch: Launch, sums: *mut [f32; 3], ray_count: &AtomicU64) {
    let (depth, rays) = match own_pixel(&launch) {
        Some(pixel) => {
            let (ray, slant) = probe::centre_ray(&launch.frame, pixel);
            (probe::depth(probe::first_hit(&launch.scene, &launch.trees, ray), slant), 1)
        }
        None => (0.0, 0),
    };
    // SAFETY: as above.
    unsafe { deliver(splat(depth), rays, sums, ray_count) }
}

/// This thread's tile, counted from the launch's first, and its pixel within that.
#[inline(always)]
fn own_place() -> (u32, u32) {
    const { assert!(BLOCK_THREADS.is_multiple_of(32) && TILE_SIZE == 16) };
    (thread_index() / TILE_PIXELS as u32, pixel_of(thread_index() % TILE_PIXELS as u32))
}

#[inline(always)]
fn own_pixel(launch: &Launch) -> Option<[u32; 2]> {
    let (tile, within) = own_place();
    launch.frame.pixel(launch.first_tile + tile, within)
}

/// # Safety
/// `sums` must have an element for each thread, and all lanes of the warp must call this.
#[inline(always)]
unsafe fn deliver(sum: Rgb, rays: u32, sums: *mut [f32; 3], ray_count: &AtomicU64) {
    let (tile, within) = own_place();
    // SAFETY: the caller's promise.
    let rays = unsafe {
        sums.add(tile as usize * TILE_PIXELS + within as usize).write(sum.into());
        warp_sum(rays)
    };
    if thread_index().is_multiple_of(32) {
        ray_count.fetch_add(rays.into(), Relaxed);
    }
}
