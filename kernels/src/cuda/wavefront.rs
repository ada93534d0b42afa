//! A kernel for each step, with queues between them: Laine, Karras and Aila, "Megakernels Considered Harmful" (2013).
//! A wave is `start_paths`, and then for each bounce `trace_paths`, `shade_paths` and `trace_shadows`.

use super::queue::{WorkFetcher, queue_len};
use super::traverse::{Stack, traverse_until};
use crate::NONE;
use crate::launch::{BounceQueues, PackedHit, Queue, QueueCounters, Wave};
use crate::path::{HasRay, Path, ShadowRay};
use tandem_bvh::compressed::{LocalStack, RayQuery, TraversalState};
use tandem_bvh::{Hit, InstanceEntry, Intersector, Ray};
use tandem_intrinsics::simt::{WARP_SIZE, Warp, no_hoist, thread_index};

/// With no more lanes than this still walking, the others get new rays.
const REFILL_THRESHOLD: u32 = 26;

/// # Safety
/// A thread for each of the wave's paths. The stage is the first.
#[unsafe(no_mangle)]
unsafe extern "ptx-kernel" fn start_paths(wave: Wave, queues: BounceQueues) {
    // SAFETY: every lane gets here, and a queue has room for all paths.
    unsafe { queues.paths.append(Warp::full(), &raw mut (*queues.counts).paths, wave.start_path(thread_index())) };
}

/// # Safety
/// A thread for each of the wave's paths, after `trace_paths` unless they are to land.
#[unsafe(no_mangle)]
unsafe extern "ptx-kernel" fn shade_paths(wave: Wave, queues: BounceQueues) {
    // SAFETY: a warp leaves whole, or all its lanes get to the votes. Only queued paths are read, each has a hit, and
    // each appends at most one record to a queue.
    unsafe {
        let (warp, index, count) = (Warp::full(), thread_index(), queue_len(&raw mut (*queues.counts).paths));
        if index / WARP_SIZE * WARP_SIZE >= count {
            return;
        }
        let (mut shadow_ray, mut next_path, mut was_traced, mut has_shadow_ray) = (None, None, false, false);
        if index < count {
            let mut path = queues.paths.get(index);
            was_traced = !path.is_before_texel(&wave.frame);
            let hit = if was_traced { queues.hits.get(index).into() } else { Hit::analytic(0, f32::INFINITY) };
            super::ShadeResult { shadow_ray, has_shadow_ray } = wave.shade(&mut path, &hit);
            next_path = Some(path).filter(Path::is_alive);
        }
        warp.reduce_add(wave.ray_count, warp.vote(was_traced).count() + warp.vote(has_shadow_ray).count());
        queues.shadow_rays.append(warp, &raw mut (*queues.counts).shadow_rays, shadow_ray);
        queues.next_paths.append(warp, &raw mut (*queues.next_counts).paths, next_path);
    }
}

macro_rules! traversals {
    ($paths:ident, $shadows:ident, $has_figures:literal) => {
        /// # Safety
        /// Any number of blocks, after the kernel that queued the stage's paths.
        #[unsafe(no_mangle)]
        unsafe extern "ptx-kernel" fn $paths(wave: Wave, queues: BounceQueues) {
            // SAFETY: the caller's promise. Each path has a place among the hits.
            unsafe {
                let on_miss = |index| queues.hits.set(index, Hit::analytic(0, f32::INFINITY).into());
                trace_queue::<_, $has_figures>(
                    &wave,
                    queues.paths,
                    &raw mut (*queues.counts).paths,
                    queues.hits,
                    on_miss,
                );
            }
        }

        /// # Safety
        /// Any number of blocks, after `shade_paths`.
        #[unsafe(no_mangle)]
        unsafe extern "ptx-kernel" fn $shadows(wave: Wave, queues: BounceQueues) {
            // SAFETY: the caller's promise. A connection has its path's place in the light.
            unsafe {
                let on_miss = |index| {
                    let ShadowRay { pixel, radiance, .. } = queues.shadow_rays.get(index);
                    wave.accumulate(pixel, radiance);
                };
                let counters = &raw mut (*queues.counts).shadow_rays;
                trace_queue::<_, $has_figures>(&wave, queues.shadow_rays, counters, queues.hits, on_miss);
            }
        }
    };
}

traversals!(trace_paths, trace_shadows, false);
traversals!(trace_paths_procedural, trace_shadows_procedural, true);

/// An errand that is all in memory. Whenever it is asked, `index` is of a queued record that is this lane's alone.
struct QueuedQuery<'a, R, const PROCEDURALS: bool> {
    wave: &'a Wave,
    records: Queue<R>,
    /// Unused if it stops at any.
    hits: Queue<PackedHit>,
    index: u32,
}

impl<R: Copy, const PROCEDURALS: bool> QueuedQuery<'_, R, PROCEDURALS> {
    #[inline(always)]
    fn record(&self) -> R {
        // SAFETY: as the type states.
        unsafe { self.records.get(no_hoist(self.index)) }
    }
}

impl<R: HasRay + Copy, const PROCEDURALS: bool> Intersector for QueuedQuery<'_, R, PROCEDURALS> {
    #[inline(always)]
    fn enter_instance(&self, instance: u32, ray: &Ray) -> InstanceEntry {
        self.record().filter().query(&self.wave.scene).with_procedurals(PROCEDURALS).enter_instance(instance, ray)
    }

    #[inline(always)]
    fn accepts_hit(&self, hit: &Hit) -> bool {
        self.record().filter().query(&self.wave.scene).accepts_hit(hit)
    }
}

impl<R: HasRay + Copy, const PROCEDURALS: bool> RayQuery for QueuedQuery<'_, R, PROCEDURALS> {
    #[inline(always)]
    fn ray(&self) -> Ray {
        self.record().ray()
    }

    #[inline(always)]
    fn is_any_hit(&self) -> bool {
        R::ANY_HIT
    }

    #[inline(always)]
    fn set_hit(&mut self, hit: Hit) {
        if !R::ANY_HIT {
            // SAFETY: as the type states.
            unsafe { self.hits.set(no_hoist(self.index), hit.into()) };
        }
    }

    #[inline(always)]
    fn hit(&self) -> Hit {
        // SAFETY: as the type states. A walk asks only for a hit that it has had kept.
        unsafe { self.hits.get_coherent(no_hoist(self.index)) }.into()
    }
}

/// The warps stay until the queue is empty, and take new rays whenever enough of their lanes are idle.
///
/// # Safety
/// Every lane must call this, once. `progress` is that of the records, as for [`WorkFetcher::for_queue`].
#[inline(always)]
unsafe fn trace_queue<R: HasRay + Copy, const PROCEDURALS: bool>(
    wave: &Wave,
    records: Queue<R>,
    counters: *mut QueueCounters,
    hits: Queue<PackedHit>,
    on_miss: impl Fn(u32),
) {
    let (mut state, mut spill) = (TraversalState::finished(), LocalStack::default());
    let mut query = QueuedQuery::<R, PROCEDURALS> { wave, records, hits, index: NONE };
    // SAFETY: the caller's promise. Each loop ends on what a vote says, so the lanes stay together.
    unsafe {
        let (warp, mut fetcher, mut stack) = (Warp::full(), WorkFetcher::for_queue(counters), Stack::new(&mut spill));
        while !fetcher.is_empty() {
            if let (Some(fetched), true) = (fetcher.fetch(warp, warp.vote(state.is_done())), state.is_done()) {
                query.index = fetched;
                state.restart(&wave.bvh, query.ray().t_max);
            }
            let min_active = if fetcher.is_empty() { 0 } else { REFILL_THRESHOLD };
            traverse_until(warp, min_active, &wave.bvh, &mut query, &mut state, &mut stack);
            if state.is_done() && !state.has_hit() && query.index != NONE {
                on_miss(no_hoist(core::mem::replace(&mut query.index, NONE)));
            }
        }
    }
}
