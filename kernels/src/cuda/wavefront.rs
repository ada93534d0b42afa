//! A kernel for each step, with queues between them: Laine, Karras and Aila, "Megakernels Considered Harmful" (2013).
//! A wave is `start_paths`, and then for each bounce `trace_paths`, `shade_paths` and `trace_shadows`.

use super::queue::{Dealer, queued};
use super::traverse::{Stack, walk_until};
use crate::NONE;
use crate::launch::{Found, Progress, Queue, Stage, Wave};
use crate::path::{Connection, HasRay, Path};
use tandem_bvh::compressed::{Errand, LocalStack, Walk};
use tandem_bvh::{Entry, Hit, Leaves, Ray};
use tandem_intrinsics::simt::{WARP, Warp, afresh, thread_index};

/// With no more lanes than this still walking, the others get new rays.
const REFILL_AT: u32 = 26;

/// # Safety
/// A thread for each of the wave's paths. The stage is the first.
#[unsafe(no_mangle)]
unsafe extern "ptx-kernel" fn start_paths(wave: Wave, stage: Stage) {
    // SAFETY: every lane gets here, and a queue has room for all paths.
    unsafe { stage.paths.append(Warp::whole(), &raw mut (*stage.counts).paths, wave.start_path(thread_index())) };
}

/// # Safety
/// A thread for each of the wave's paths, after `trace_paths` unless they are to land.
#[unsafe(no_mangle)]
unsafe extern "ptx-kernel" fn shade_paths(wave: Wave, stage: Stage) {
    // SAFETY: a warp leaves whole, or all its lanes get to the votes. Only queued paths are read, each has a hit, and
    // each appends at most one record to a queue.
    unsafe {
        let (warp, index, count) = (Warp::whole(), thread_index(), queued(&raw mut (*stage.counts).paths));
        if index / WARP * WARP >= count {
            return;
        }
        let (mut connection, mut onward, mut was_traced, mut has_shadow_ray) = (None, None, false, false);
        if index < count {
            let mut path = stage.paths.get(index);
            was_traced = !path.is_to_land(&wave.frame);
            let hit = if was_traced { stage.hits.get(index).into() } else { Hit::on_surface(0, f32::INFINITY) };
            super::Shaded { connection, has_shadow_ray } = wave.shade(&mut path, &hit);
            onward = Some(path).filter(Path::is_alive);
        }
        warp.tally(wave.rays, warp.vote(was_traced).count() + warp.vote(has_shadow_ray).count());
        stage.connections.append(warp, &raw mut (*stage.counts).connections, connection);
        stage.onward.append(warp, &raw mut (*stage.next_counts).paths, onward);
    }
}

macro_rules! traversals {
    ($paths:ident, $shadows:ident, $has_figures:literal) => {
        /// # Safety
        /// Any number of blocks, after the kernel that queued the stage's paths.
        #[unsafe(no_mangle)]
        unsafe extern "ptx-kernel" fn $paths(wave: Wave, stage: Stage) {
            // SAFETY: the caller's promise. Each path has a place among the hits.
            unsafe {
                let miss = |index| stage.hits.set(index, Hit::on_surface(0, f32::INFINITY).into());
                trace_queue::<_, $has_figures>(&wave, stage.paths, &raw mut (*stage.counts).paths, stage.hits, miss);
            }
        }

        /// # Safety
        /// Any number of blocks, after `shade_paths`.
        #[unsafe(no_mangle)]
        unsafe extern "ptx-kernel" fn $shadows(wave: Wave, stage: Stage) {
            // SAFETY: the caller's promise. A connection has its path's place in the light.
            unsafe {
                let miss = |index| {
                    let Connection { pixel, radiance, .. } = stage.connections.get(index);
                    wave.add_light(pixel, radiance);
                };
                let progress = &raw mut (*stage.counts).connections;
                trace_queue::<_, $has_figures>(&wave, stage.connections, progress, stage.hits, miss);
            }
        }
    };
}

traversals!(trace_paths, trace_shadows, false);
traversals!(trace_paths_to_figures, trace_shadows_to_figures, true);

/// An errand that is all in memory. Whenever it is asked, `index` is of a queued record that is this lane's alone.
struct Queued<'a, R, const FIGURES: bool> {
    wave: &'a Wave,
    records: Queue<R>,
    /// Unused if it stops at any.
    hits: Queue<Found>,
    index: u32,
}

impl<R: Copy, const FIGURES: bool> Queued<'_, R, FIGURES> {
    #[inline(always)]
    fn record(&self) -> R {
        // SAFETY: as the type states.
        unsafe { self.records.get(afresh(self.index)) }
    }
}

impl<R: HasRay + Copy, const FIGURES: bool> Leaves for Queued<'_, R, FIGURES> {
    #[inline(always)]
    fn enter(&self, instance: u32, ray: &Ray) -> Entry {
        self.record().sieve().over(&self.wave.scene).with_figures(FIGURES).enter(instance, ray)
    }

    #[inline(always)]
    fn is_solid(&self, hit: &Hit) -> bool {
        self.record().sieve().over(&self.wave.scene).is_solid(hit)
    }
}

impl<R: HasRay + Copy, const FIGURES: bool> Errand for Queued<'_, R, FIGURES> {
    #[inline(always)]
    fn ray(&self) -> Ray {
        self.record().ray()
    }

    #[inline(always)]
    fn stops_at_any(&self) -> bool {
        R::STOPS_AT_ANY
    }

    #[inline(always)]
    fn keep(&mut self, hit: Hit) {
        if !R::STOPS_AT_ANY {
            // SAFETY: as the type states.
            unsafe { self.hits.set(afresh(self.index), hit.into()) };
        }
    }

    #[inline(always)]
    fn kept(&self) -> Hit {
        // SAFETY: as the type states. A walk asks only for a hit that it has had kept.
        unsafe { self.hits.get_own(afresh(self.index)) }.into()
    }
}

/// The warps stay until the queue is empty, and take new rays whenever enough of their lanes are idle.
///
/// # Safety
/// Every lane must call this, once. `progress` is that of the records, as for [`Dealer::of_queue`].
#[inline(always)]
unsafe fn trace_queue<R: HasRay + Copy, const FIGURES: bool>(
    wave: &Wave,
    records: Queue<R>,
    progress: *mut Progress,
    hits: Queue<Found>,
    miss: impl Fn(u32),
) {
    let (mut walk, mut deep) = (Walk::none(), LocalStack::default());
    let mut errand = Queued::<R, FIGURES> { wave, records, hits, index: NONE };
    // SAFETY: the caller's promise. Each loop ends on what a vote says, so the lanes stay together.
    unsafe {
        let (warp, mut dealer, mut stack) = (Warp::whole(), Dealer::of_queue(progress), Stack::new(&mut deep));
        while !dealer.is_empty() {
            if let (Some(dealt), true) = (dealer.deal(warp, warp.vote(walk.is_over())), walk.is_over()) {
                errand.index = dealt;
                walk.restart(&wave.trees, errand.ray().far);
            }
            let few = if dealer.is_empty() { 0 } else { REFILL_AT };
            walk_until(warp, few, &wave.trees, &mut errand, &mut walk, &mut stack);
            if walk.is_over() && !walk.has_hit() && errand.index != NONE {
                miss(afresh(core::mem::replace(&mut errand.index, NONE)));
            }
        }
    }
}
