//! Kernels for depth and the G-buffer. Each path keeps its own queue records, which are not compacted. They are
//! read again after each traversal, since that needs most of the registers.

use super::TILE;
use crate::launch::{BackgroundView, BounceQueues, Queue, Wave};
use crate::math::Vec3;
use crate::path::{Aov, AovLobe, AovState, CatcherRay, HasRay, Path, SeeThrough};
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

/// Traces the next AOV ray of each path, after `rays_before` of them. The paths follow `lobe` at their first glass. The
/// minor lobe's launches read the `states` that the dominant one's have left.
///
/// # Safety
/// Launch one thread per path of the wave, with `rays_before` counting up from 0. `radiance` must have room for all planes
/// of each path, and the queues for a record.
#[unsafe(no_mangle)]
unsafe extern "ptx-kernel" fn trace_aovs(
    wave: Wave,
    lobe: AovLobe,
    rays_before: u32,
    paths: Queue<Path>,
    states: Queue<AovState>,
) {
    let index = || no_hoist(thread_index());
    // SAFETY: guaranteed by the caller. Each thread accesses only its own records, and every lane reaches the vote.
    unsafe {
        if rays_before == 0 {
            let mut state = AovState::NONE;
            if (lobe == AovLobe::Dominant || states.get_coherent(index()).needs_minor_lobe())
                && let Some(path) = wave.start_path(index())
            {
                paths.set(index(), path);
                state = AovState::new(&wave.frame, &path, lobe);
            }
            states.set(index(), state);
        }
        let has_ray = !states.get_coherent(index()).is_done();
        let warp = Warp::full();
        warp.reduce_add(wave.ray_count, warp.vote(has_ray).count());
        if has_ray {
            let mut visible = paths.get_coherent(index()).find_visible::<false>(&wave.scene, &wave.bvh, None);
            if wave.scene.has_volumes() {
                let path = paths.get_coherent(index());
                let mut state = states.get_coherent(index());
                let add = |aov, values: Vec3| wave.add_aov(path.pixel + aov as u32 * TILE, values.into());
                path.add_volume_aovs(&wave.scene, &wave.bvh, &mut state, &mut visible, add);
                states.set(index(), state);
            }
            let mut path = paths.get_coherent(index());
            let mut state = states.get_coherent(index());
            let accumulator = path.pixel;
            let add = |aov, values: Vec3| wave.add_aov(accumulator + aov as u32 * TILE, values.into());
            path.add_aovs(&wave.scene, &wave.frame, &mut state, visible, add);
            states.set(index(), state);
            if !state.is_done() {
                paths.set(index(), path);
            }
        }
    }
}

/// Takes each path one ray further through clear glass, for `trace_background` and `trace_shadow_catchers`. A loop over the
/// rays, or one kernel for all three, would run out of registers. The hits that it leaves are those on shadow catchers.
///
/// # Safety
/// Launch one thread per path of the wave, with the first bounce's queues, and `rays_before` counting up from 0. `radiance`
/// must have room for all planes of each path.
#[unsafe(no_mangle)]
unsafe extern "ptx-kernel" fn trace_transparency(
    wave: Wave,
    queues: BounceQueues,
    views: Queue<BackgroundView>,
    rays_before: u32,
) {
    let index = || no_hoist(thread_index());
    // SAFETY: guaranteed by the caller. Each thread accesses only its own records.
    unsafe {
        if rays_before == 0 {
            let path = wave.start_path(index());
            queues.hits.set(index(), Hit::analytic(0, f32::INFINITY).into());
            views.set(index(), BackgroundView { has_ray: path.is_some().into(), ..BackgroundView::default() });
            if let Some(path) = path {
                queues.paths.set(index(), path);
            }
        }
        if views.get_coherent(index()).has_ray == 0 {
            return;
        }
        let visible = queues.paths.get_coherent(index()).find_visible::<true>(&wave.scene, &wave.bvh, None);
        let mut path = queues.paths.get_coherent(index());
        let outcome = path.see_through_glass(&wave.scene, &wave.frame, visible);
        queues.paths.set(index(), path);
        match outcome {
            SeeThrough::Refracted => {}
            SeeThrough::Opaque => views.set(index(), BackgroundView::default()),
            SeeThrough::Background { catcher, has_crossed_glass } => {
                if let Some(catcher) = catcher {
                    queues.hits.set(index(), catcher.into());
                }
                views.set(
                    index(),
                    BackgroundView { has_ray: 0, is_seen: 1, has_crossed_glass: has_crossed_glass.into() },
                );
            }
        }
    }
}

/// Finds how much of the background each path sees.
///
/// # Safety
/// As for `trace_transparency`, which must have run with the same queues.
#[unsafe(no_mangle)]
unsafe extern "ptx-kernel" fn trace_background(wave: Wave, queues: BounceQueues, views: Queue<BackgroundView>) {
    let index = || no_hoist(thread_index());
    // SAFETY: guaranteed by the caller. Each thread accesses only its own records, and has a path if it sees the background.
    unsafe {
        let view = views.get(index());
        let Some(camera_path) = wave.start_path(index()).filter(|_| view.is_seen != 0) else { return };
        let catcher = Some(Hit::from(queues.hits.get(index()))).filter(|hit| hit.t < f32::INFINITY);
        let mut path = queues.paths.get_coherent(index());
        let accumulator = path.pixel;
        let add = |aov, values: Vec3| wave.add_aov(accumulator + aov as u32 * TILE, values.into());
        path.reveal_background(
            &wave.scene,
            &wave.bvh,
            camera_path.ray().origin.into(),
            catcher,
            view.has_crossed_glass != 0,
            add,
        );
        queues.paths.set(index(), path);
    }
}

/// Adds one ray's share to the shadow catcher AOV.
///
/// # Safety
/// As for `trace_background`, which must have run with the same queues.
#[unsafe(no_mangle)]
unsafe extern "ptx-kernel" fn trace_shadow_catchers(wave: Wave, queues: BounceQueues, ray: CatcherRay) {
    // SAFETY: guaranteed by the caller. A path has been stored wherever the hit is not a miss.
    unsafe {
        let hit = Hit::from(queues.hits.get(thread_index()));
        if hit.t < f32::INFINITY {
            let path = queues.paths.get(thread_index());
            let shadow = path.sample_shadow_catcher(&wave.scene, &wave.bvh, &wave.frame, &hit, ray);
            wave.add_aov(path.pixel + Aov::Shadow as u32 * TILE, shadow.into());
        }
    }
}
