//! Kernels for depth and the G-buffer. Each thread traces its whole path, without queues.

use super::TILE;
use crate::launch::{Queue, Wave};
use crate::math::Vec3;
use crate::path::{Aov, AovLobe, HasRay};
use crate::ray_cast;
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
            let (ray, cos_axis) = ray_cast::centre_ray(&wave.frame, pixel);
            wave.add_aov(accumulator, ray_cast::depth(ray_cast::first_hit(&wave.scene, &wave.bvh, ray), cos_axis));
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

/// Fills the shadow catcher AOV, for which `trace_aovs` has no registers left.
///
/// # Safety
/// As for `trace_aovs`.
#[unsafe(no_mangle)]
unsafe extern "ptx-kernel" fn trace_shadow_catchers(wave: Wave) {
    if let Some(path) = wave.start_path(thread_index()) {
        let hit = path.filter().query(&wave.scene).trace::<false>(&wave.bvh, path.ray());
        // SAFETY: guaranteed by the caller.
        unsafe {
            wave.add_aov(
                path.pixel + Aov::Shadow as u32 * TILE,
                path.sample_shadow_catcher(&wave.scene, &wave.bvh, hit).into(),
            )
        };
    }
}
