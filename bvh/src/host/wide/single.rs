//! Single-ray traversal, nearest child first.

use super::intersect::{BoxRay, LeafRay};
use super::{LEAF, SceneBvh, Simd, Triangle4, WIDTH, WideBvh};
use crate::host::stack::Stack;
use crate::ray::ClosestHit;
use crate::{Hit, InstanceEntry, Intersector, MAX_DEPTH, Ray, Traversal};
use std::cell::Cell;
use std::mem::MaybeUninit;
use std::ops::Deref;

/// Each level pushes at most seven siblings.
const STACK_SIZE: usize = (WIDTH - 1) * MAX_DEPTH;

#[inline(always)]
fn pop_lowest(mask: &mut u32) -> usize {
    let bit = mask.trailing_zeros() as usize;
    *mask &= *mask - 1;
    bit % WIDTH
}

impl<L> WideBvh<L> {
    /// Visits each leaf in which a hit could beat `best`. With `ANY_HIT`, leaves are unordered and the first hit ends
    /// the search.
    #[inline(always)]
    fn traverse<const ANY_HIT: bool>(
        &self,
        simd: impl Simd,
        ray: &BoxRay,
        best: &mut ClosestHit,
        count_step: impl Fn(),
        mut visit: impl FnMut(&L, &mut ClosestHit),
    ) {
        let Some(mut link) = self.root else { return };
        // An entry is `distance << 32 | link`, so integer order is the order along the ray.
        let mut slots = [const { MaybeUninit::<u64>::uninit() }; STACK_SIZE];
        let mut stack = Stack::new(&mut slots);
        loop {
            count_step();
            if link & LEAF == 0 {
                // SAFETY: links are in range, by the invariant of `WideBvh`.
                let node = unsafe { self.nodes.get_unchecked(link as usize) };
                let (t_enter, t_exit) = ray.intersect(simd, node, best.t_max);
                let mut mask = simd.le_mask(t_enter, t_exit);
                if mask != 0 {
                    let entry = |slot: usize| {
                        let distance = if ANY_HIT { 0 } else { t_enter[slot].to_bits() };
                        u64::from(distance) << 32 | u64::from(node.links[slot])
                    };
                    let first = pop_lowest(&mut mask);
                    link = node.links[first];
                    if mask != 0 {
                        let base = stack.len();
                        let mut nearest = entry(first);
                        while mask != 0 {
                            let other = entry(pop_lowest(&mut mask));
                            // SAFETY: BVH depth is bounded, and `STACK_SIZE` allows for it.
                            unsafe {
                                if ANY_HIT {
                                    stack.push(other);
                                } else {
                                    stack.insert_sorted(base, other.max(nearest));
                                    nearest = other.min(nearest);
                                }
                            }
                        }
                        link = nearest as u32;
                    }
                    continue;
                }
            } else {
                // SAFETY: links are in range, by the invariant of `WideBvh`.
                visit(unsafe { self.leaves.get_unchecked((link & !LEAF) as usize) }, best);
                if ANY_HIT && best.hit().is_some() {
                    return;
                }
            }
            link = loop {
                let Some(entry) = stack.pop() else { return };
                if ANY_HIT || (entry >> 32) as u32 <= best.t_max.to_bits() {
                    break entry as u32;
                }
            };
        }
    }
}

impl<M: Deref<Target: AsRef<WideBvh<Triangle4>>>, S: Simd> Traversal for SceneBvh<'_, M, S> {
    #[inline(always)]
    fn trace<const ANY_HIT: bool>(&self, ray: &Ray, intersector: &impl Intersector) -> Option<Hit> {
        let mut best = ClosestHit::new(ray.t_max);
        self.tlas.traverse::<ANY_HIT>(
            self.simd,
            &BoxRay::new(ray),
            &mut best,
            || {},
            #[inline(always)]
            |&instance, best| match intersector.enter_instance(instance, &Ray { t_max: best.t_max, ..*ray }) {
                InstanceEntry::Miss => {}
                InstanceEntry::Analytic(t) => best.update(Hit::analytic(instance, t)),
                InstanceEntry::Procedural(local_hit) => best.update(local_hit.with_instance(instance)),
                InstanceEntry::Mesh(mesh, local_ray) => {
                    // In a function of its own, the BLAS loop keeps its ray in registers.
                    let mesh = self.blases[mesh as usize].as_ref();
                    let hit = self.simd.run(
                        #[inline(always)]
                        || mesh.trace::<ANY_HIT>(self.simd, &local_ray, instance, intersector),
                    );
                    if let Some(hit) = hit {
                        best.update(hit);
                    }
                }
            },
        );
        best.hit()
    }

    #[inline(always)]
    fn trace_instance(&self, instance: u32, ray: &Ray, intersector: &impl Intersector) -> Option<Hit> {
        let InstanceEntry::Mesh(mesh, local_ray) = intersector.enter_instance(instance, ray) else { return None };
        let mesh = self.blases[mesh as usize].as_ref();
        self.simd.run(
            #[inline(always)]
            || mesh.trace::<false>(self.simd, &local_ray, instance, intersector),
        )
    }
}

impl<M: Deref<Target: AsRef<WideBvh<Triangle4>>>, S: Simd> SceneBvh<'_, M, S> {
    /// Counts the nodes and leaves that a ray visits to find its closest hit.
    pub fn count_steps(&self, ray: &Ray, intersector: &impl Intersector) -> u32 {
        let steps = Cell::new(0);
        let mut best = ClosestHit::new(ray.t_max);
        let count = || steps.update(|steps| steps + 1);
        self.tlas.traverse::<false>(
            self.simd,
            &BoxRay::new(ray),
            &mut best,
            count,
            |&instance, best| match intersector.enter_instance(instance, ray) {
                InstanceEntry::Miss => {}
                InstanceEntry::Analytic(t) => best.update(Hit::analytic(instance, t)),
                InstanceEntry::Procedural(local_hit) => best.update(local_hit.with_instance(instance)),
                InstanceEntry::Mesh(mesh, local_ray) => {
                    let box_ray = BoxRay::new(&local_ray);
                    let leaf_ray = LeafRay::new(&local_ray, &box_ray);
                    let visit =
                        |leaf: &_, best: &mut _| leaf_ray.intersect(self.simd, leaf, instance, intersector, best);
                    self.blases[mesh as usize].as_ref().traverse::<false>(self.simd, &box_ray, best, count, visit);
                }
            },
        );
        steps.get()
    }
}

impl WideBvh<Triangle4> {
    /// Traces an object-space ray. The hit is labelled with `instance`.
    #[inline(always)]
    pub fn trace<const ANY_HIT: bool>(
        &self,
        simd: impl Simd,
        ray: &Ray,
        instance: u32,
        intersector: &impl Intersector,
    ) -> Option<Hit> {
        let box_ray = BoxRay::new(ray);
        let mut best = ClosestHit::new(ray.t_max);
        let leaf_ray = LeafRay::new(ray, &box_ray);
        self.traverse::<ANY_HIT>(
            simd,
            &box_ray,
            &mut best,
            || {},
            #[inline(always)]
            |leaf, best| leaf_ray.intersect(simd, leaf, instance, intersector, best),
        );
        best.hit()
    }
}
