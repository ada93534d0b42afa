//! The wavefront kernels for participating media and subsurface scattering. They run only in scenes that have those, in
//! the order of the steps in [`crate::path`]. Each first tests its feature, so that other scenes do not wait for it to
//! compile.

use super::queue::queue_len;
use crate::features::Feature;
use crate::launch::{BounceQueues, Wave};
use crate::path::{Collision, Path, ShadowRay};
use tandem_bvh::Hit;
use tandem_intrinsics::simt::{Warp, add_to_total, no_hoist, thread_index};

impl BounceQueues {
    /// This thread's path and its hit, if it has one.
    ///
    /// # Safety
    /// The paths must have been traced, and no other thread may write this one's records.
    #[inline(always)]
    unsafe fn traced_path(&self, wave: &Wave) -> Option<(Path, Option<Hit>)> {
        let index = no_hoist(thread_index());
        // SAFETY: guaranteed by the caller.
        unsafe {
            if index >= queue_len(&raw mut (*self.counts).paths) {
                return None;
            }
            let path = self.paths.get_coherent(index);
            Some((path, wave.closest_with_planes(&path, &self.hits.get_coherent(index).into())))
        }
    }

    /// # Safety
    /// This thread must have a [traced path](Self::traced_path).
    #[inline(always)]
    unsafe fn replace_path(&self, path: Path, hit: Option<Hit>) {
        // SAFETY: guaranteed by the caller.
        unsafe {
            self.paths.set(thread_index(), path);
            self.hits.set(thread_index(), hit.unwrap_or(Hit::analytic(0, f32::INFINITY)).into());
        }
    }

    /// It takes no vote: after the deeply nested loops of `trace_in_scattering`, NVIDIA's Vulkan driver (580) has not
    /// reconverged the warp, and a vote there loses rays.
    ///
    /// # Safety
    /// The queue must have room for a ray from each thread.
    #[inline(always)]
    unsafe fn push_shadow_ray(&self, wave: &Wave, ray: Option<ShadowRay>) {
        let Some(ray) = ray else { return };
        // SAFETY: guaranteed by the caller.
        unsafe {
            add_to_total(wave.ray_count, 1);
            if ray.filter.query(&wave.scene).intersect_planes(&ray.ray).is_none() {
                self.shadow_rays.push(&raw mut (*self.counts).shadow_rays, ray);
            }
        }
    }
}

/// # Safety
/// Launch one thread per path of the wave, after `trace_paths`, with an empty queue of shadow rays.
#[unsafe(no_mangle)]
unsafe extern "ptx-kernel" fn trace_ray_emission(wave: Wave, queues: BounceQueues) {
    if !Feature::Media.is_on() {
        return;
    }
    // SAFETY: guaranteed by the caller. Each thread pushes at most one ray.
    unsafe {
        let mut ray = None;
        if let Some((path, hit)) = queues.traced_path(&wave) {
            ray = path.sample_ray_emission(&wave.scene, &wave.frame, &wave.bvh, hit);
        }
        queues.push_shadow_ray(&wave, ray);
    }
}

/// # Safety
/// As for `trace_ray_emission`.
#[unsafe(no_mangle)]
unsafe extern "ptx-kernel" fn trace_in_scattering(wave: Wave, queues: BounceQueues) {
    if !Feature::Media.is_on() {
        return;
    }
    // SAFETY: guaranteed by the caller. Each thread pushes at most one ray.
    unsafe {
        let mut ray = None;
        if let Some((path, hit)) = queues.traced_path(&wave)
            && let Some((to_light, t)) = path.sample_in_scattering(&wave.scene, &wave.frame, &wave.bvh, hit)
        {
            // Reading the path again frees its registers until here.
            let path = queues.paths.get_coherent(no_hoist(thread_index()));
            let radiance = path.attenuate_up_to(&wave.scene, &wave.bvh, t, to_light.radiance);
            ray = Some(ShadowRay { radiance, ..to_light }).filter(ShadowRay::has_contribution);
        }
        queues.push_shadow_ray(&wave, ray);
    }
}

/// # Safety
/// Launch one thread per path of the wave, after `trace_paths`.
#[unsafe(no_mangle)]
unsafe extern "ptx-kernel" fn trace_collisions(wave: Wave, queues: BounceQueues) {
    if !Feature::Media.is_on() {
        return;
    }
    // SAFETY: guaranteed by the caller. A thread accesses only its own records.
    unsafe {
        if let Some((mut path, hit)) = queues.traced_path(&wave) {
            let hit = path.track_media(&wave.scene, &wave.bvh, hit);
            queues.replace_path(path, hit);
        }
    }
}

/// Shades the paths that `shade_paths` leaves out.
///
/// # Safety
/// Launch one thread per path of the wave, after `trace_collisions`.
#[unsafe(no_mangle)]
unsafe extern "ptx-kernel" fn shade_collisions(wave: Wave, queues: BounceQueues) {
    if !Feature::Media.is_on() {
        return;
    }
    // SAFETY: guaranteed by the caller. Every lane reaches the votes. With `shade_paths`, each path appends at most one
    // record to each queue.
    unsafe {
        let mut scattered = None;
        let mut shadow_ray = None;
        if let Some((mut path, Some(hit))) = queues.traced_path(&wave)
            && let Some(collision) = Collision::of(&hit)
        {
            let result = path.scatter_in_medium(&wave.scene, &wave.frame, collision);
            if let Some((mut ray, record)) = result {
                if let Some(first) = queues.recorder.record(&wave, record, path.pixel, ray.has_contribution()) {
                    ray.pixel = first;
                    path.pixel = first + 1;
                }
                shadow_ray = Some(ray).filter(ShadowRay::has_contribution);
            }
            scattered = Some(path);
        }
        let warp = Warp::full();
        warp.reduce_add(wave.ray_count, warp.vote(scattered.is_some()).count());
        queues.next_paths.append(warp, &raw mut (*queues.next_counts).paths, scattered.filter(Path::is_alive));
        queues.push_shadow_ray(&wave, shadow_ray);
    }
}

/// # Safety
/// Launch one thread per path of the wave, straight before `shade_paths`.
#[unsafe(no_mangle)]
unsafe extern "ptx-kernel" fn trace_subsurface(wave: Wave, queues: BounceQueues) {
    if !Feature::Subsurface.is_on() {
        return;
    }
    // SAFETY: guaranteed by the caller. A thread accesses only its own records.
    unsafe {
        if let Some((mut path, Some(hit))) = queues.traced_path(&wave)
            && Collision::of(&hit).is_none()
        {
            let hit = path.scatter_under_surface(&wave.scene, &wave.frame, &wave.bvh, hit);
            queues.replace_path(path, hit);
        }
    }
}

/// # Safety
/// Launch one thread per path of the wave, before `trace_shadows`.
#[unsafe(no_mangle)]
unsafe extern "ptx-kernel" fn trace_volume_shadows(wave: Wave, queues: BounceQueues) {
    if !Feature::Media.is_on() {
        return;
    }
    let index = thread_index();
    // SAFETY: guaranteed by the caller. A thread accesses only its own record, which an earlier kernel has written.
    unsafe {
        if index < queue_len(&raw mut (*queues.counts).shadow_rays) {
            let mut shadow_ray = queues.shadow_rays.get_coherent(index);
            shadow_ray.cross_volumes(&wave.scene, &wave.bvh);
            queues.shadow_rays.set(index, shadow_ray);
        }
    }
}
