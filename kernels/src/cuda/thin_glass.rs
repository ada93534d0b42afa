//! The wavefront kernel for thin glass. It runs only in scenes that have some.

use super::queue::queue_len;
use crate::launch::{BounceQueues, SheetPass, Wave};
use crate::math::*;
use tandem_bvh::Hit;
use tandem_intrinsics::simt::thread_index;

/// # Safety
/// Launch one thread per path of the wave, between `trace_paths` and `shade_paths` or, for shadow rays, between
/// `shade_paths` and `trace_shadows`.
#[unsafe(no_mangle)]
unsafe extern "ptx-kernel" fn trace_thin_glass(wave: Wave, queues: BounceQueues, pass: SheetPass) {
    let index = thread_index();
    // SAFETY: guaranteed by the caller. A thread accesses only its own records, which earlier kernels have written.
    unsafe {
        if pass == SheetPass::ShadowRays {
            if index < queue_len(&raw mut (*queues.counts).shadow_rays) {
                let mut shadow_ray = queues.shadow_rays.get_coherent(index);
                shadow_ray.cross_thin_glass(&wave.scene, &wave.bvh);
                queues.shadow_rays.set(index, shadow_ray);
            }
        } else if index < queue_len(&raw mut (*queues.counts).paths) {
            let mut path = queues.paths.get_coherent(index);
            let hit = wave.closest_with_planes(&path, &Hit::from(queues.hits.get_coherent(index)));
            let mut correction = splat(0.0);
            if let Some(sheet) = path.cross_thin_glass(&wave.scene, &wave.frame, &wave.bvh, hit, &mut correction) {
                queues.hits.set(index, sheet.into());
            }
            if pass == SheetPass::Paths {
                wave.accumulate(path.pixel, correction);
                queues.paths.set(index, path);
            }
        }
    }
}
