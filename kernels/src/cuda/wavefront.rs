//! Wavefront path tracing, with a kernel for each step and queues between them: Laine, Karras and Aila, "Megakernels
//! Considered Harmful" (2013). A wave runs `start_paths`, and then `trace_paths`, `shade_paths` and `trace_shadows` for
//! each bounce.

use super::queue::{WorkFetcher, queue_len};
use super::traverse::{Stack, enters_instance_once, traverse_until};
use crate::NONE;
use crate::features::Feature;
use crate::launch::{BounceQueues, IndexLists, PackedHit, Queue, QueueCounters, Wave};
use crate::material::Material;
use crate::path::{Collision, HasRay, Path, ShadowRay};
use crate::query::needs_material_test;
use crate::surface::mesh_material;
use bytemuck::{Pod, Zeroable};
use tandem_bvh::compressed::{LocalStack, RayQuery, TraversalState};
use tandem_bvh::{Hit, InstanceEntry, Intersector, Ray};
use tandem_intrinsics::simt::{WARP_SIZE, Warp, load_word, no_hoist, store_word, thread_index};

/// Idle lanes fetch new rays once at most this many lanes are still traversing.
const REFILL_THRESHOLD: u32 = 26;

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

macro_rules! traversals {
    ($paths:ident, $shadows:ident, $has_procedurals:literal) => {
        /// # Safety
        /// Launch any number of blocks, after the kernel that queued the paths.
        #[unsafe(no_mangle)]
        unsafe extern "ptx-kernel" fn $paths(wave: Wave, queues: BounceQueues) {
            // SAFETY: guaranteed by the caller. Each path has a slot in the hit queue.
            unsafe {
                let on_miss = |index| queues.hits.set(index, Hit::analytic(0, f32::INFINITY).into());
                let counters = &raw mut (*queues.counts).paths;
                trace_queue::<_, $has_procedurals>(&wave, &queues, queues.paths, counters, on_miss);
            }
        }

        /// # Safety
        /// Launch any number of blocks, after `shade_paths`.
        #[unsafe(no_mangle)]
        unsafe extern "ptx-kernel" fn $shadows(wave: Wave, queues: BounceQueues) {
            // SAFETY: guaranteed by the caller. A shadow ray carries its path's accumulator index.
            unsafe {
                let on_miss = |index| {
                    let ShadowRay { pixel, radiance, .. } = queues.shadow_rays.get(index);
                    wave.accumulate(pixel, radiance);
                };
                let counters = &raw mut (*queues.counts).shadow_rays;
                trace_queue::<_, $has_procedurals>(&wave, &queues, queues.shadow_rays, counters, on_miss);
            }
        }
    };
}

traversals!(trace_paths, trace_shadows, false);
traversals!(trace_paths_procedural, trace_shadows_procedural, true);

/// A ray query that keeps its ray and closest hit in the queues rather than in registers.
///
/// Invariant: whenever a method is called, `index` refers to a queued record that only this lane uses.
struct QueuedQuery<'a, R, const PROCEDURALS: bool> {
    wave: &'a Wave,
    records: Queue<R>,
    /// Unused for any-hit queries.
    hits: Queue<PackedHit>,
    lists: IndexLists,
    index: u32,
}

impl<R: Pod, const PROCEDURALS: bool> QueuedQuery<'_, R, PROCEDURALS> {
    #[inline(always)]
    fn record(&self) -> R {
        // SAFETY: the type's invariant.
        unsafe { self.records.get(no_hoist(self.index)) }
    }

    #[inline(always)]
    fn note_sheet(&self) {
        // SAFETY: the type's invariant.
        unsafe { store_word(self.lists.sheet_flag(no_hoist(self.index)), 1) };
    }
}

impl<R: HasRay + Pod, const PROCEDURALS: bool> Intersector for QueuedQuery<'_, R, PROCEDURALS> {
    #[inline(always)]
    fn enter_instance(&self, instance: u32, ray: &Ray) -> InstanceEntry {
        let query = self.record().filter().query(&self.wave.scene).with_procedurals(PROCEDURALS);
        let entry = query.enter_instance(instance, ray);
        let scene = &self.wave.scene;
        // The query misses an analytic shape of thin glass without testing it.
        if Feature::AnalyticShapes.is_on()
            && Feature::ThinGlass.is_on()
            && matches!(entry, InstanceEntry::Miss)
            && scene.instances.get(no_hoist(instance)).has(scene.sheet_flags)
        {
            self.note_sheet();
        }
        entry
    }

    #[inline(always)]
    fn accepts_hit(&self, hit: &Hit) -> bool {
        // These are the steps of `SceneQuery::accepts_hit`. Each loads only the part of the record that it needs.
        let scene = &self.wave.scene;
        if self.record().filter().excludes(hit) {
            return false;
        }
        if !needs_material_test(scene, hit) {
            return true;
        }
        let instance = scene.instances.get(hit.instance);
        let is_sheet = || {
            let material = mesh_material(scene, hit);
            material == instance.pane_material || scene.materials.get(material).has_flag(Material::THIN_GLASS)
        };
        if Feature::ThinGlass.is_on() && instance.has(scene.sheet_flags) && is_sheet() {
            self.note_sheet();
        }
        self.record().filter().query(scene).is_stopped_by_material(hit)
    }
}

impl<R: HasRay + Pod, const PROCEDURALS: bool> RayQuery for QueuedQuery<'_, R, PROCEDURALS> {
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
            // SAFETY: the type's invariant.
            unsafe { self.hits.set(no_hoist(self.index), hit.into()) };
        }
    }

    #[inline(always)]
    fn hit(&self) -> Hit {
        // SAFETY: the type's invariant. Traversal asks for the hit only after it has stored one.
        unsafe { self.hits.get_coherent(no_hoist(self.index)) }.into()
    }
}

/// Traces a queue with persistent warps, which fetch new rays whenever enough of their lanes are idle. Rays that
/// may cross thin glass are listed for `trace_thin_glass`, which for a shadow ray takes the place of `on_miss`.
///
/// # Safety
/// Every lane must call this exactly once. `counters` must belong to `records`, as for [`WorkFetcher::for_queue`].
#[inline(always)]
unsafe fn trace_queue<R: HasRay + Pod, const PROCEDURALS: bool>(
    wave: &Wave,
    queues: &BounceQueues,
    records: Queue<R>,
    counters: *mut QueueCounters,
    on_miss: impl Fn(u32),
) {
    let mut state = TraversalState::finished();
    let mut spill = LocalStack::default();
    let mut query =
        QueuedQuery::<R, PROCEDURALS> { wave, records, hits: queues.hits, lists: queues.lists, index: NONE };
    // SAFETY: guaranteed by the caller. Every loop condition comes from a vote, so the lanes stay converged.
    unsafe {
        let warp = Warp::full();
        let mut fetcher = WorkFetcher::for_queue(counters);
        let mut stack = Stack::new(&mut spill);
        while !fetcher.is_empty() {
            if let (Some(fetched), true) = (fetcher.fetch(warp, warp.vote(state.is_done())), state.is_done()) {
                query.index = fetched;
                if wave.scene.has_sheets() {
                    store_word(queues.lists.sheet_flag(fetched), wave.has_sheet_planes);
                }
                state.restart(&wave.bvh, query.ray().t_max);
            }
            let min_active = if fetcher.is_empty() { 0 } else { REFILL_THRESHOLD };
            if !PROCEDURALS && enters_instance_once() {
                traverse_until::<true>(warp, min_active, &wave.bvh, &mut query, &mut state, &mut stack);
            } else {
                traverse_until::<false>(warp, min_active, &wave.bvh, &mut query, &mut state, &mut stack);
            }
            if state.is_done() && query.index != NONE {
                let index = no_hoist(core::mem::replace(&mut query.index, NONE));
                let is_occluded = R::ANY_HIT & state.has_hit();
                let is_listed =
                    wave.scene.has_sheets() && !is_occluded && load_word(queues.lists.sheet_flag(index)) != 0;
                if is_listed {
                    queues.lists.push(IndexLists::of_sheets(R::ANY_HIT), &raw mut (*counters).crossing_sheets, index);
                }
                if !state.has_hit() & !(R::ANY_HIT & is_listed) {
                    on_miss(index);
                }
            }
        }
    }
}
