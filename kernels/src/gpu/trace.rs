//! The wavefront's kernels that trace a queue of paths or of shadow rays.

use super::hardware_bvh::HardwareBvh;
use super::queue::{WorkFetcher, queue_len};
use super::traverse::{Stack, enters_instance_once, traverse_until};
use crate::NONE;
use crate::features::Feature;
use crate::launch::{BounceQueues, IndexLists, PackedHit, Queue, QueueCounters, Wave};
use crate::material::Material;
use crate::path::{HasRay, ShadowRay};
use crate::query::needs_material_test;
use crate::surface::mesh_material;
use bytemuck::Pod;
use tandem_bvh::compressed::{LocalStack, RayQuery, TraversalState};
use tandem_bvh::{Hit, InstanceEntry, Intersector, Ray, Traversal};
use tandem_intrinsics::simt::{Warp, load_word, no_hoist, store_word, thread_index};

/// Idle lanes fetch new rays once at most this many lanes are still traversing.
const REFILL_THRESHOLD: u32 = 26;

macro_rules! traversals {
    ($paths:ident, $shadows:ident, $trace:expr) => {
        /// # Safety
        /// Launch it as its tracing function requires, after the kernel that queued the paths.
        #[unsafe(no_mangle)]
        unsafe extern "ptx-kernel" fn $paths(wave: Wave, queues: BounceQueues) {
            // SAFETY: guaranteed by the caller. Each path has a slot in the hit queue.
            unsafe {
                let on_miss = |index| queues.hits.set(index, Hit::analytic(0, f32::INFINITY).into());
                let counters = &raw mut (*queues.counts).paths;
                $trace(&wave, &queues, queues.paths, counters, on_miss);
            }
        }

        /// # Safety
        /// Launch it as its tracing function requires, after `shade_paths`.
        #[unsafe(no_mangle)]
        unsafe extern "ptx-kernel" fn $shadows(wave: Wave, queues: BounceQueues) {
            // SAFETY: guaranteed by the caller. A shadow ray carries its path's accumulator index.
            unsafe {
                let on_miss = |index| {
                    let ShadowRay { pixel, radiance, .. } = queues.shadow_rays.get(index);
                    wave.accumulate(pixel, radiance);
                };
                let counters = &raw mut (*queues.counts).shadow_rays;
                $trace(&wave, &queues, queues.shadow_rays, counters, on_miss);
            }
        }
    };
}

traversals!(trace_paths, trace_shadows, trace_queue::<_, false>);
traversals!(trace_paths_procedural, trace_shadows_procedural, trace_queue::<_, true>);
traversals!(trace_paths_in_hardware, trace_shadows_in_hardware, trace_queue_in_hardware);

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

impl<R: HasRay + Pod, const PROCEDURALS: bool> QueuedQuery<'_, R, PROCEDURALS> {
    /// # Safety
    /// `index` must refer to a queued record that only this lane uses.
    #[inline(always)]
    unsafe fn start(&mut self, index: u32) {
        self.index = index;
        if self.wave.scene.has_sheets() {
            // SAFETY: guaranteed by the caller.
            unsafe { store_word(self.lists.sheet_flag(index), self.wave.has_sheet_planes) };
        }
    }

    /// Lists a ray that may cross thin glass for `trace_thin_glass`, which for a shadow ray takes the place of
    /// `on_miss`.
    ///
    /// # Safety
    /// The query must have been started, and `counters` must belong to its records.
    #[inline(always)]
    unsafe fn finish(&mut self, has_hit: bool, counters: *mut QueueCounters, on_miss: impl Fn(u32)) {
        let index = no_hoist(core::mem::replace(&mut self.index, NONE));
        let is_occluded = R::ANY_HIT & has_hit;
        // SAFETY: guaranteed by the caller.
        unsafe {
            let is_listed =
                self.wave.scene.has_sheets() && !is_occluded && load_word(self.lists.sheet_flag(index)) != 0;
            if is_listed {
                self.lists.push(IndexLists::of_sheets(R::ANY_HIT), &raw mut (*counters).crossing_sheets, index);
            }
            if !has_hit & !(R::ANY_HIT & is_listed) {
                on_miss(index);
            }
        }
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
        self.record().filter().query(scene).with_procedurals(PROCEDURALS).is_stopped_by_material(hit)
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

/// Traces a queue with persistent warps, which fetch new rays whenever enough of their lanes are idle.
///
/// # Safety
/// Every lane of any number of blocks must call this exactly once. `counters` must belong to `records`, as for
/// [`WorkFetcher::for_queue`].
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
                query.start(fetched);
                state.restart(&wave.bvh, query.ray().t_max);
            }
            let min_active = if fetcher.is_empty() { 0 } else { REFILL_THRESHOLD };
            if !PROCEDURALS && enters_instance_once() {
                traverse_until::<true>(warp, min_active, &wave.bvh, &mut query, &mut state, &mut stack);
            } else {
                traverse_until::<false>(warp, min_active, &wave.bvh, &mut query, &mut state, &mut stack);
            }
            if state.is_done() && query.index != NONE {
                query.finish(state.has_hit(), counters, &on_miss);
            }
        }
    }
}

/// Traces a queue by ray queries.
///
/// # Safety
/// One thread for each path of the wave must call this, on Vulkan. The wave must have a `hardware_tlas`, and `counters`
/// must belong to `records`.
#[inline(always)]
unsafe fn trace_queue_in_hardware<R: HasRay + Pod>(
    wave: &Wave,
    queues: &BounceQueues,
    records: Queue<R>,
    counters: *mut QueueCounters,
    on_miss: impl Fn(u32),
) {
    let mut query = QueuedQuery::<R, true> { wave, records, hits: queues.hits, lists: queues.lists, index: NONE };
    // SAFETY: guaranteed by the caller. Each thread takes the record with its own index.
    unsafe {
        if thread_index() >= queue_len(counters) {
            return;
        }
        query.start(thread_index());
        let bvh = HardwareBvh::new(&wave.scene, wave.hardware_tlas);
        let ray = query.ray();
        let hit = if R::ANY_HIT { bvh.trace::<true>(&ray, &query) } else { bvh.trace::<false>(&ray, &query) };
        if let Some(hit) = hit {
            query.set_hit(hit);
        }
        query.finish(hit.is_some(), counters, on_miss);
    }
}
