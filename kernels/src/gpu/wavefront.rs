//! Wavefront path tracing, with a kernel for each step and queues between them: Laine, Karras and Aila, "Megakernels
//! Considered Harmful" (2013). A wave runs `start_paths`, and then `trace_paths`, `shade_paths` and `trace_shadows` for
//! each bounce.

use super::queue::queue_len;
use crate::NONE;
use crate::launch::{BounceQueues, Wave};
use crate::path::{Collision, Path, ShadowRay};
use bytemuck::Zeroable;
use tandem_bvh::Hit;
use tandem_intrinsics::simt::{WARP_SIZE, Warp, thread_index};

/// # Safety
/// Launch one thread per path of the wave, with the first bounce's queues.
#[unsafe(no_mangle)]
unsafe extern "ptx-kernel" fn start_paths(wave: Wave, queues: BounceQueues) {
    // SAFETY: every lane gets here, and a queue has capacity for all paths.
    unsafe { queues.paths.append(Warp::full(), &raw mut (*queues.counts).paths, wave.start_path(thread_index())) };
}

/// # Safety
/// Launch one thread per path of the wave, straight after `start_paths`.
#[unsafe(no_mangle)]
unsafe extern "ptx-kernel" fn trace_start_media(wave: Wave, queues: BounceQueues) {
    let index = thread_index();
    // SAFETY: guaranteed by the caller. A thread accesses only its own record, which `start_paths` has written.
    unsafe {
        if index < queue_len(&raw mut (*queues.counts).paths) {
            let mut path = queues.paths.get_coherent(index);
            path.find_start_media(&wave.scene, &wave.frame, &wave.bvh);
            queues.paths.set(index, path);
        }
    }
}

/// # Safety
/// Launch one thread per path of the wave, after `trace_paths` unless the paths start at lightmap texels. If
/// `is_sorted` is not 0, `sort_paths` must have run.
#[unsafe(no_mangle)]
unsafe extern "ptx-kernel" fn shade_paths(wave: Wave, queues: BounceQueues, is_sorted: u32) {
    // SAFETY: a warp either returns as a whole, or all its lanes reach the votes. Only queued paths are read, each has
    // a hit, and each appends at most one record to each queue.
    unsafe {
        let warp = Warp::full();
        let index = thread_index();
        let count = queue_len(&raw mut (*queues.counts).paths);
        if index / WARP_SIZE * WARP_SIZE >= count {
            return;
        }
        let index = if is_sorted != 0 { queues.sorted_path(index).unwrap_or(NONE) } else { index };
        let mut connection = None;
        let mut path = Path::zeroed();
        let mut was_traced = false;
        // `shade_collisions` takes the paths that have collided in a medium.
        let has_collided = || {
            wave.scene.has_media()
                && !queues.paths.get(index).is_before_texel(&wave.frame)
                && Collision::of(&queues.hits.get(index).into()).is_some()
        };
        if index < count && !has_collided() {
            path = queues.paths.get(index);
            was_traced = !path.is_before_texel(&wave.frame);
            let hit = if was_traced { queues.hits.get(index).into() } else { Hit::analytic(0, f32::INFINITY) };
            connection = wave.shade(&mut path, &hit, &queues.recorder);
        }
        // Storing the path first frees the registers that lifting a shadow ray needs.
        queues.next_paths.append(warp, &raw mut (*queues.next_counts).paths, Some(path).filter(Path::is_alive));

        let mut shadow_ray = None;
        if let Some((mut ray, surface)) = connection {
            if ray.is_below_horizon() {
                path.lift_shadow_ray(&wave.scene, &wave.frame, &surface, &mut ray);
            }
            shadow_ray = Some(ray).filter(ShadowRay::has_contribution);
        }
        warp.reduce_add(wave.ray_count, warp.vote(was_traced).count() + warp.vote(shadow_ray.is_some()).count());
        let shadow_ray = shadow_ray.filter(|ray| ray.filter.query(&wave.scene).intersect_planes(&ray.ray).is_none());
        queues.shadow_rays.append(warp, &raw mut (*queues.counts).shadow_rays, shadow_ray);
    }
}
