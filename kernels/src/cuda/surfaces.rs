//! The layers other than radiance, each pixel in one go.

use super::TILE;
use crate::launch::Wave;
use crate::math::Vec3;
use crate::path::{HasRay, Plane};
use crate::probe;
use tandem_intrinsics::simt::{Warp, add, afresh, thread_index};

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
    let (mut rays, mut is_aside) = (0, false);
    while let Some(path) = wave.start_path(afresh(thread_index())) {
        // SAFETY: the caller's promise.
        let add = |plane, values: Vec3| unsafe { wave.put(path.pixel + plane as u32 * TILE, values.into()) };
        let traced;
        (traced, is_aside) = path.scout(&wave.scene, &wave.trees, &wave.frame, None, is_aside, add);
        rays += traced;
        if !is_aside {
            break;
        }
    }
    // SAFETY: every lane gets here.
    unsafe {
        let warp = Warp::whole();
        warp.tally(wave.rays, (0..5).map(|bit| warp.vote(rays >> bit & 1 != 0).count() << bit).sum());
    }
}

/// # Safety
/// As for `trace_surfaces`, which has no registers left for this.
#[unsafe(no_mangle)]
unsafe extern "ptx-kernel" fn trace_catchers(wave: Wave) {
    if let Some(path) = wave.start_path(thread_index()) {
        let hit = path.sieve().over(&wave.scene).trace::<false>(&wave.trees, path.ray());
        // SAFETY: the caller's promise.
        unsafe {
            wave.put(path.pixel + Plane::Shadow as u32 * TILE, path.catch_shadow(&wave.scene, &wave.trees, hit).into())
        };
    }
}
