//! Kernels for depth and the G-buffer. Each thread traces its whole path, without queues.

use super::TILE;
use crate::launch::{BounceQueues, Queue, Wave};
use crate::math::Vec3;
use crate::path::{Aov, AovLobe};
use crate::ray_cast;
use tandem_bvh::Hit;
use tandem_intrinsics::simt::{Warp, add, no_hoist, thread_index};

impl Wave {
    /// # Safety
    /// `accumulator` must be a valid index into `radiance`.
    #[inline(always)]
    unsafe fn add_aov(&self, accumulator: u32, values: [f32; 3]) {
        for (channel, value) in values.into_iter().enumerate() {
            // SAFETY: guaranteed by the caller.
            unsafe { add(self.radiance.add(accumulator as usize).cast::<f32>().add(channel), value) };
        }
    }
}

/// # Safety
/// Launch one thread per path of the wave.
#[unsafe(no_mangle)]
unsafe extern "ptx-kernel" fn trace_depth(wave: Wave) {
    let (pixel, accumulator) = wave.locate(thread_index());
    // SAFETY: every lane reaches the vote, and each writes its own accumulator.
    unsafe {
        let warp = Warp::full();
        warp.reduce_add(wave.ray_count, warp.vote(pixel.is_some()).count());
        if let Some(pixel) = pixel {
            wave.add_aov(accumulator, ray_cast::depth(&wave.scene, &wave.bvh, &wave.frame, pixel));
        }
    }
}

/// Follows `lobe` at the first glass of each path. The dominant lobe's launch sets `needs_minor_lobe` to 0 or 1 for each
/// path, and the minor lobe's reads it. One launch for both would run out of registers.
///
/// # Safety
/// Launch one thread per path of the wave. `radiance` must have room for all planes of each, and `needs_minor_lobe` for
/// a record.
#[unsafe(no_mangle)]
unsafe extern "ptx-kernel" fn trace_aovs(wave: Wave, lobe: AovLobe, needs_minor_lobe: Queue<u32>) {
    let mut rays = 0;
    // SAFETY: guaranteed by the caller. Each thread accesses only its own record.
    unsafe {
        if let Some(path) = wave.start_path(thread_index())
            && (lobe == AovLobe::Dominant || needs_minor_lobe.get_coherent(thread_index()) != 0)
        {
            let emit = |aov, values: Vec3| wave.add_aov(path.pixel + aov as u32 * TILE, values.into());
            let outcome = path.trace_aovs(&wave.scene, &wave.bvh, &wave.frame, None, lobe, emit);
            needs_minor_lobe.set(no_hoist(thread_index()), outcome.needs_minor_lobe.into());
            rays = outcome.rays;
        }
    }
    // SAFETY: every lane gets here.
    unsafe {
        let warp = Warp::full();
        // Sums the lanes' ray counts with one ballot per bit.
        warp.reduce_add(wave.ray_count, (0..5).map(|bit| warp.vote(rays >> bit & 1 != 0).count() << bit).sum());
    }
}

/// Finds how much of the background each path sees, and queues those that end at a shadow catcher for
/// `trace_shadow_catchers`. One kernel for both would run out of registers.
///
/// # Safety
/// Launch one thread per path of the wave, with the first bounce's queues. `radiance` must have room for all planes of
/// each path.
#[unsafe(no_mangle)]
unsafe extern "ptx-kernel" fn trace_transparency(wave: Wave, queues: BounceQueues) {
    let mut catcher = Hit::analytic(0, f32::INFINITY);
    // SAFETY: guaranteed by the caller. Each thread accesses only its own records.
    unsafe {
        if let Some(mut path) = wave.start_path(thread_index())
            && let Some(seen) = path.see_through_glass(&wave.scene, &wave.bvh, &wave.frame, None)
        {
            wave.add_aov(path.pixel + Aov::Geometry as u32 * TILE, seen.opacity_change().into());
            catcher = seen.shadow_catcher.unwrap_or(catcher);
            queues.paths.set(no_hoist(thread_index()), path);
        }
        queues.hits.set(no_hoist(thread_index()), catcher.into());
    }
}

/// Fills the shadow catcher AOV.
///
/// # Safety
/// As for `trace_transparency`, which must have run with the same queues.
#[unsafe(no_mangle)]
unsafe extern "ptx-kernel" fn trace_shadow_catchers(wave: Wave, queues: BounceQueues) {
    // SAFETY: guaranteed by the caller. A path has been stored wherever the hit is not a miss.
    unsafe {
        let hit = Hit::from(queues.hits.get(thread_index()));
        if hit.t < f32::INFINITY {
            let path = queues.paths.get(thread_index());
            let shadow = path.sample_shadow_catcher(&wave.scene, &wave.bvh, &wave.frame, &hit);
            wave.add_aov(path.pixel + Aov::Shadow as u32 * TILE, shadow.into());
        }
    }
}
