//! Interleaved traversal for incoherent rays. A single ray spends most of its time on branch mispredictions and cache
//! misses. Here each of many rays takes one step per iteration. Steps of the same kind run together without branches,
//! and a ray's next node is prefetched while the others take their turn.

use super::intersect::{BoxRay, CandidateHits, EdgeTests, LeafRay};
use super::packet::set_bits;
use super::simd::{Key, MISS_KEY, key_of};
use super::{LEAF, Node, SceneBvh, Simd, Triangle4, WIDTH, WideBvh};
use crate::host::stack::Stack;
use crate::ray::ClosestHit;
use crate::{Hit, InstanceEntry, Intersector, MAX_DEPTH, Ray};
use std::hint::select_unpredictable;
use std::mem::MaybeUninit;
use std::ops::Deref;
use tandem_intrinsics::prefetch;

/// Rays traversed at once. Their state and their prefetched nodes fit in the L1 cache.
const RAYS_IN_FLIGHT: usize = 32;
/// The sentinel, an entry per level of the TLAS and of a BLAS, and a spare slot for `push_if`.
const STACK_SIZE: usize = 2 * MAX_DEPTH + 2;

const TLAS: usize = 0;
const BLAS: usize = 1;

/// The children of a node that a ray has yet to visit, keyed by entry distance.
#[derive(Clone, Copy)]
#[repr(C, align(32))]
struct Siblings<'a> {
    keys: [Key; WIDTH],
    links: &'a [u32; WIDTH],
    level: u32,
    /// A bit for each of them. When any hit will do, it takes the place of `keys`, and they are visited in slot order.
    mask: u32,
}

/// The bottom entry of every stack. It has nothing to visit, and is never popped.
const SENTINEL: Siblings = Siblings { keys: [MISS_KEY; WIDTH], links: &[0; WIDTH], level: TLAS as u32, mask: 0 };

/// One BVH's nodes, and the ray in that BVH's space.
struct Level<'a> {
    ray: BoxRay,
    nodes: &'a [Node],
}

/// The traversal state of one ray in flight.
#[repr(C, align(64))]
struct RayState<'a, 's> {
    stack: Stack<'s, Siblings<'a>>,
    /// The link that the next step visits, and whether that is in the [`TLAS`] or the [`BLAS`].
    link: u32,
    level: usize,
    /// The node or leaf that the next step visits.
    target: *const (),
    /// The key of `best.t_max`.
    t_max_key: Key,
    best: ClosestHit,
    /// The TLAS, and the BLAS entered last. The next three fields belong to that BLAS.
    levels: [Level<'a>; 2],
    triangles: &'a [Triangle4],
    leaf_ray: LeafRay,
    instance: u32,
    /// The ray's index in the caller's batch.
    index: usize,
}

impl<'a> RayState<'a, '_> {
    const fn idle() -> Self {
        Self {
            stack: Stack::new(&mut []),
            link: 0,
            level: TLAS,
            target: std::ptr::null(),
            t_max_key: 0,
            best: ClosestHit::new(0.0),
            levels: [const { Level { ray: BoxRay::ZERO, nodes: &[] } }; 2],
            triangles: &[],
            leaf_ray: LeafRay::ZERO,
            instance: 0,
            index: 0,
        }
    }

    /// Takes the nearest unvisited child of the top stack entry. Returns whether it is within `t_max`.
    #[inline(always)]
    fn pop_nearest(&mut self, simd: impl Simd) -> bool {
        // SAFETY: `SENTINEL` is on the stack, and is never popped, since all its keys are `MISS_KEY`. Every other entry
        // has a smaller key.
        unsafe {
            let siblings = self.stack.top();
            let (key, slot, next_key) = simd.pop_min(&mut siblings.keys);
            self.link = siblings.links[slot % WIDTH];
            self.level = siblings.level as usize;
            self.stack.pop_if((next_key > self.t_max_key) & (key != MISS_KEY));
            key <= self.t_max_key
        }
    }

    /// Takes the first unvisited child of the top stack entry. Returns whether there is one.
    #[inline(always)]
    fn pop_first(&mut self) -> bool {
        // SAFETY: `SENTINEL` is on the stack, and is never popped, since its mask is 0. No other entry's is.
        unsafe {
            let siblings = self.stack.top();
            let mask = siblings.mask;
            let rest = mask & mask.wrapping_sub(1);
            siblings.mask = rest;
            self.link = siblings.links[mask.trailing_zeros() as usize % WIDTH];
            self.level = siblings.level as usize;
            self.stack.pop_if((rest == 0) & (mask != 0));
            mask != 0
        }
    }

    #[inline(always)]
    fn prefetch_node(&mut self) {
        let node = self.levels[self.level % 2].nodes.as_ptr().wrapping_add(self.link as usize);
        self.target = node.cast();
        prefetch_all(node);
    }

    /// In the TLAS there is no triangle leaf to load, so this prefetches a harmless address.
    #[inline(always)]
    fn prefetch_leaf(&mut self) {
        let leaf = self.triangles.as_ptr().wrapping_add((self.link & !LEAF) as usize);
        self.target = leaf.cast();
        prefetch_all(select_unpredictable(self.level == BLAS, leaf, (&raw const *self).cast()));
    }

    /// # Safety
    /// `target` must be a node of the BVH at `level`.
    #[inline(always)]
    unsafe fn visit_node<const ANY_HIT: bool>(&mut self, simd: impl Simd) {
        // SAFETY: guaranteed by the caller. The stack has at most one entry per level above, which `STACK_SIZE` allows
        // for.
        unsafe {
            let node: &'a Node = &*self.target.cast();
            let (t_enter, t_exit) = self.levels[self.level % 2].ray.intersect(simd, node, self.best.t_max);
            let mask = simd.le_mask(t_enter, t_exit);
            let keys = if ANY_HIT { SENTINEL.keys } else { simd.keys(t_enter, t_exit) };
            self.stack.push_if(mask != 0, Siblings { keys, links: &node.links, level: self.level as u32, mask });
        }
    }

    /// Call whenever `best` may have changed. With `ANY_HIT`, a hit ends the traversal.
    #[inline(always)]
    fn update_t_max<const ANY_HIT: bool>(&mut self) {
        self.t_max_key = key_of(self.best.t_max);
        if ANY_HIT {
            self.stack.truncate_to_bottom_if(self.best.hit().is_some());
        }
    }
}

#[inline(always)]
fn prefetch_all<T>(value: *const T) {
    (0..size_of::<T>().div_ceil(64)).for_each(|line| prefetch(value.wrapping_byte_add(64 * line)));
}

/// For each kind of step, the mask of rays that take it next.
#[derive(Default)]
struct StepMasks {
    nodes: u64,
    triangles: u64,
    instances: u64,
}

impl<M: Deref<Target: AsRef<WideBvh<Triangle4>>>, S: Simd> SceneBvh<'_, M, S> {
    /// Traces ray `i` up to `hits[i]`, for each `i`. If it hits something, `hits[i]` becomes the closest hit or, with
    /// `ANY_HIT`, the first one found.
    #[inline(always)]
    pub fn trace_interleaved<const ANY_HIT: bool, L: Intersector>(
        &self,
        rays: impl Fn(usize) -> Ray,
        intersectors: impl Fn(usize) -> L,
        hits: &mut [Option<Hit>],
    ) {
        let Some(root) = self.tlas.root else { return };
        let mut stacks = [const { [const { MaybeUninit::uninit() }; STACK_SIZE] }; RAYS_IN_FLIGHT];
        let mut states = [const { RayState::idle() }; RAYS_IN_FLIGHT];
        for (state, slots) in states.iter_mut().zip(&mut stacks) {
            state.stack = Stack::new(slots);
            state.levels[TLAS].nodes = &self.tlas.nodes;
        }
        let mut edge_tests = [EdgeTests::default(); RAYS_IN_FLIGHT];
        let mut candidates = [CandidateHits::default(); RAYS_IN_FLIGHT];
        let mut local_rays = [Ray::default(); RAYS_IN_FLIGHT];
        let lanes_of = |bits: u64| set_bits(bits).map(|lane| lane % RAYS_IN_FLIGHT);
        let mut started = 0;
        let mut busy = 0u64;
        let mut exhausted = 0u64;
        while busy != 0 || started < hits.len() {
            // Pick each ray's next step, and prefetch its data.
            let mut steps = StepMasks::default();
            let mut has_step = 0;
            let mut at_leaf = 0;
            for lane in lanes_of(busy & !exhausted) {
                let is_found = if ANY_HIT { states[lane].pop_first() } else { states[lane].pop_nearest(self.simd) };
                has_step |= u64::from(is_found) << lane;
                at_leaf |= u64::from(states[lane].link >= LEAF) << lane;
            }
            steps.nodes = has_step & !at_leaf;
            lanes_of(steps.nodes).for_each(|lane| states[lane].prefetch_node());
            for lane in lanes_of(has_step & at_leaf) {
                states[lane].prefetch_leaf();
                steps.triangles |= u64::from(states[lane].level == BLAS) << lane;
            }
            steps.instances = has_step & at_leaf & !steps.triangles;

            // Retire finished rays, and start new ones in the free lanes.
            for lane in lanes_of(busy & !has_step) {
                let state = &states[lane];
                if state.stack.len() == 1 {
                    hits[state.index] = state.best.hit().or(hits[state.index]);
                    busy ^= 1 << lane;
                }
            }
            for lane in lanes_of(!busy & (u64::MAX >> (64 - RAYS_IN_FLIGHT))).take(hits.len() - started) {
                let state = &mut states[lane];
                let ray = &rays(started).clipped_to(hits[started]);
                state.stack.reset_to(SENTINEL);
                state.link = root;
                state.level = TLAS;
                state.index = started;
                state.best = ClosestHit::new(ray.t_max);
                state.t_max_key = key_of(ray.t_max);
                if root < LEAF {
                    state.levels[TLAS].ray = BoxRay::new(ray);
                    state.target = self.tlas.nodes.as_ptr().cast();
                    steps.nodes |= 1 << lane;
                } else {
                    steps.instances |= 1 << lane;
                }
                started += 1;
                busy |= 1 << lane;
            }

            // Enter instances.
            let mut entering = 0;
            for lane in lanes_of(steps.instances) {
                let state = &mut states[lane];
                let instance = self.tlas.leaves[(state.link & !LEAF) as usize];
                match intersectors(state.index)
                    .enter_instance(instance, &Ray { t_max: state.best.t_max, ..rays(state.index) })
                {
                    InstanceEntry::Miss => {}
                    InstanceEntry::Analytic(t) => {
                        state.best.update(Hit::analytic(instance, t));
                        state.update_t_max::<ANY_HIT>();
                    }
                    InstanceEntry::Procedural(local_hit) => {
                        state.best.update(local_hit.with_instance(instance));
                        state.update_t_max::<ANY_HIT>();
                    }
                    InstanceEntry::Mesh(mesh, local_ray) => {
                        let mesh = self.blases[mesh as usize].as_ref();
                        let Some(root) = mesh.root else { continue };
                        state.levels[BLAS].nodes = &mesh.nodes;
                        state.triangles = &mesh.leaves;
                        local_rays[lane] = local_ray;
                        entering |= 1 << lane;
                        state.level = BLAS;
                        state.instance = instance;
                        state.target =
                            select_unpredictable(root < LEAF, mesh.nodes.as_ptr().cast(), mesh.leaves.as_ptr().cast());
                        steps.nodes |= u64::from(root < LEAF) << lane;
                        steps.triangles |= u64::from(root >= LEAF) << lane;
                    }
                }
            }

            // Short loops let the CPU overlap one ray's division with work on the others.
            for lane in lanes_of(entering) {
                states[lane].levels[BLAS].ray = BoxRay::new(&local_rays[lane]);
            }
            for lane in lanes_of(entering) {
                states[lane].leaf_ray = LeafRay::new(&local_rays[lane], &states[lane].levels[BLAS].ray);
            }

            // Visit nodes, then test triangles. Each target is valid: it is a root, which is first in its array, or
            // comes from a link of its own BVH. All links of a BLAS leave the stack before the next instance does, so
            // those at level `BLAS` belong to the mesh entered last.
            let mut inside_mask = 0;
            let mut hit_mask = 0;
            exhausted = 0;
            for lane in lanes_of(steps.nodes) {
                // SAFETY: as above.
                unsafe { states[lane].visit_node::<ANY_HIT>(self.simd) };
                exhausted |= u64::from(states[lane].stack.len() == 1) << lane;
            }
            for lane in lanes_of(steps.triangles) {
                // SAFETY: as above.
                let leaf = unsafe { &*states[lane].target.cast() };
                edge_tests[lane] = states[lane].leaf_ray.test_edges(self.simd, leaf);
                exhausted |= u64::from(states[lane].stack.len() == 1) << lane;
                inside_mask |= u64::from(edge_tests[lane].inside_mask != 0) << lane;
            }
            for lane in lanes_of(inside_mask) {
                candidates[lane] =
                    states[lane].leaf_ray.compute_hits(self.simd, &edge_tests[lane], states[lane].best.t_max);
                hit_mask |= u64::from(candidates[lane].hit_mask != 0) << lane;
            }
            for lane in lanes_of(hit_mask) {
                let state = &mut states[lane];
                // SAFETY: as above.
                let leaf = unsafe { &*state.target.cast() };
                candidates[lane].update_closest(leaf, state.instance, &intersectors(state.index), &mut state.best);
                state.update_t_max::<ANY_HIT>();
            }
        }
    }
}
