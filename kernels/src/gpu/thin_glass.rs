//! The wavefront kernel for thin glass. It runs only in scenes that have some, for the rays that traversal has listed.

use crate::launch::{BounceQueues, IndexLists, SheetPass, Wave};
use crate::math::*;
use tandem_bvh::Hit;
use tandem_intrinsics::load_read_only;
use tandem_intrinsics::simt::thread_index;

/// # Safety
/// Launch one thread per path of the wave, between `trace_paths` and `sort_paths` or `shade_paths`. For shadow rays,
/// launch it straight after `trace_shadows`.
#[unsafe(no_mangle)]
unsafe extern "ptx-kernel" fn trace_thin_glass(wave: Wave, queues: BounceQueues, pass: SheetPass) {
    // SAFETY: guaranteed by the caller. A ray is listed once, so a thread accesses only its own records, which earlier
    // kernels have written.
    unsafe {
        let counters = if pass == SheetPass::ShadowRays {
            &raw const (*queues.counts).shadow_rays
        } else {
            &raw const (*queues.counts).paths
        };
        if thread_index() >= load_read_only(&raw const (*counters).crossing_sheets) {
            return;
        }
        let index = queues.lists.get(IndexLists::of_sheets(pass == SheetPass::ShadowRays), thread_index());
        if pass == SheetPass::ShadowRays {
            let mut shadow_ray = queues.shadow_rays.get(index);
            shadow_ray.cross_thin_glass(&wave.scene, &wave.bvh);
            wave.accumulate(shadow_ray.pixel, shadow_ray.radiance);
        } else {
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
