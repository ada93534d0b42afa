//! The layers other than radiance, each pixel in one go.

use super::TILE;
use crate::frame::Layer;
use crate::launch::Wave;
use crate::probe;
use tandem_intrinsics::simt::{Warp, add, thread_index};

impl Wave {
    /// # Safety
    /// `light` must have that place.
    #[inline(always)]
    unsafe fn put(&self, place: u32, values: [f32; 3]) {
        for (channel, value) in values.into_iter().enumerate() {
            // SAFETY: the caller's promise.
            unsafe { add(self.light.add(place as usize).cast::<f32>().add(channel), value) };
        }
    }
}

/// # Safety
/// A thread for each of the wave's paths.
#[unsafe(no_mangle)]
unsafe extern "ptx-kernel" fn trace_depth(wave: Wave) {
    let (pixel, place) = wave.locate(thread_index());
    // SAFETY: every lane gets to the vote, and each writes its own place.
    unsafe {
        let warp = Warp::whole();
        warp.tally(wave.rays, warp.vote(pixel.is_some()).count());
        if let Some(pixel) = pixel {
            let (ray, slant) = probe::centre_ray(&wave.frame, pixel);
            wave.put(place, probe::depth(probe::first_hit(&wave.scene, &wave.trees, ray), slant));
        }
    }
}

/// # Safety
/// A thread for each of the wave's paths, with room in `light` for all planes of each.
#[unsafe(no_mangle)]
unsafe extern "ptx-kernel" fn trace_surfaces(wave: Wave) {
    let mut rays = 0;
    if let Some(path) = wave.start_path(thread_index()) {
        let first = path.pixel / TILE * TILE * Layer::Surfaces.planes() + path.pixel % TILE;
        let surfaces;
        (surfaces, rays) = path.scout(&wave.scene, &wave.trees, &wave.frame, None);
        for (plane, values) in (0..).zip(surfaces.planes()) {
            // SAFETY: the caller's promise.
            unsafe { wave.put(first + plane * TILE, values.into()) };
        }
    }
    // SAFETY: every lane gets here.
    unsafe {
        let warp = Warp::whole();
        warp.tally(wave.rays, (0..4).map(|bit| warp.vote(rays >> bit & 1 != 0).count() << bit).sum());
    }
}
