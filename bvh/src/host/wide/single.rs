//! One ray on its own, nearest child first.

use super::steps::{BoxRay, LeafRay};
use super::{Forest, LEAF, Simd, Triangles, WIDTH, WideBvh};
use crate::host::stack::Stack;
use crate::ray::Nearest;
use crate::{Entry, Hit, Leaves, MAX_DEPTH, Ray, Traversal};
use std::cell::Cell;
use std::mem::MaybeUninit;
use std::ops::Deref;

/// Each level leaves at most seven siblings behind.
const STACK_SIZE: usize = (WIDTH - 1) * MAX_DEPTH;

#[inline(always)]
fn take_lowest(mask: &mut u32) -> usize {
    let bit = mask.trailing_zeros() as usize;
    *mask &= *mask - 1;
    bit % WIDTH
}

impl<L> WideBvh<L> {
    /// Visits each leaf in which a hit could beat `best`. With `ANY`, in no order, and only until there is a hit.
    #[inline(always)]
    fn walk<const ANY: bool>(
        &self,
        simd: impl Simd,
        ray: &BoxRay,
        best: &mut Nearest,
        count_step: impl Fn(),
        mut visit: impl FnMut(&L, &mut Nearest),
    ) {
        let Some(mut link) = self.root else { return };
        // An entry is a distance above a link, so that integer order is the order along the ray.
        let mut slots = [const { MaybeUninit::<u64>::uninit() }; STACK_SIZE];
        let mut stack = Stack::new(&mut slots);
        loop {
            count_step();
            if link & LEAF == 0 {
                // SAFETY: links are in range, as `WideBvh` states.
                let node = unsafe { self.nodes.get_unchecked(link as usize) };
                let (distances, leave) = ray.spans(simd, node, best.far);
                let mut mask = simd.at_most(distances, leave);
                if mask != 0 {
                    let entry = |slot: usize| {
                        let distance = if ANY { 0 } else { distances[slot].to_bits() };
                        u64::from(distance) << 32 | u64::from(node.links[slot])
                    };
                    let first = take_lowest(&mut mask);
                    link = node.links[first];
                    if mask != 0 {
                        let (floor, mut nearest) = (stack.len(), entry(first));
                        while mask != 0 {
                            let other = entry(take_lowest(&mut mask));
                            // SAFETY: the tree's depth is bounded, and `STACK_SIZE` allows for it.
                            unsafe {
                                if ANY {
                                    stack.push(other);
                                } else {
                                    stack.insert(floor, other.max(nearest));
                                    nearest = other.min(nearest);
                                }
                            }
                        }
                        link = nearest as u32;
                    }
                    continue;
                }
            } else {
                // SAFETY: links are in range, as `WideBvh` states.
                visit(unsafe { self.leaves.get_unchecked((link & !LEAF) as usize) }, best);
                if ANY && best.hit().is_some() {
                    return;
                }
            }
            link = loop {
                let Some(entry) = stack.pop() else { return };
                if ANY || (entry >> 32) as u32 <= best.far.to_bits() {
                    break entry as u32;
                }
            };
        }
    }
}

impl<M: Deref<Target: AsRef<WideBvh<Triangles>>>, S: Simd> Traversal for Forest<'_, M, S> {
    #[inline(always)]
    fn trace<const ANY: bool>(&self, ray: &Ray, leaves: &impl Leaves) -> Option<Hit> {
        let mut best = Nearest::within(ray.far);
        self.top.walk::<ANY>(
            self.simd,
            &BoxRay::new(ray),
            &mut best,
            || {},
            #[inline(always)]
            |&instance, best| match leaves.enter(instance, &Ray { far: best.far, ..*ray }) {
                Entry::Miss => {}
                Entry::Surface(t) => best.offer(Hit::on_surface(instance, t)),
                Entry::Figure(spot) => best.offer(spot.on(instance)),
                Entry::Mesh(mesh, local) => {
                    // Out of line, this loop keeps its ray in registers.
                    let mesh = self.meshes[mesh as usize].as_ref();
                    let hit = self.simd.run(
                        #[inline(always)]
                        || mesh.trace::<ANY>(self.simd, &local, instance, leaves),
                    );
                    if let Some(hit) = hit {
                        best.offer(hit);
                    }
                }
            },
        );
        best.hit()
    }
}

impl<M: Deref<Target: AsRef<WideBvh<Triangles>>>, S: Simd> Forest<'_, M, S> {
    /// The nodes and leaves that a ray visits to find its nearest hit.
    pub fn count_steps(&self, ray: &Ray, leaves: &impl Leaves) -> u32 {
        let (steps, mut best) = (Cell::new(0), Nearest::within(ray.far));
        let count = || steps.update(|steps| steps + 1);
        self.top.walk::<false>(self.simd, &BoxRay::new(ray), &mut best, count, |&instance, best| {
            match leaves.enter(instance, ray) {
                Entry::Miss => {}
                Entry::Surface(t) => best.offer(Hit::on_surface(instance, t)),
                Entry::Figure(spot) => best.offer(spot.on(instance)),
                Entry::Mesh(mesh, local) => {
                    let boxes = BoxRay::new(&local);
                    let triangles = LeafRay::new(&local, &boxes);
                    let visit = |leaf: &_, best: &mut _| triangles.offer_hits(self.simd, leaf, instance, leaves, best);
                    self.meshes[mesh as usize].as_ref().walk::<false>(self.simd, &boxes, best, count, visit);
                }
            }
        });
        steps.get()
    }
}

impl WideBvh<Triangles> {
    /// A ray in the mesh's own space. Its hits name `instance`.
    #[inline(always)]
    pub fn trace<const ANY: bool>(
        &self,
        simd: impl Simd,
        ray: &Ray,
        instance: u32,
        leaves: &impl Leaves,
    ) -> Option<Hit> {
        let (boxes, mut best) = (BoxRay::new(ray), Nearest::within(ray.far));
        let triangles = LeafRay::new(ray, &boxes);
        self.walk::<ANY>(
            simd,
            &boxes,
            &mut best,
            || {},
            #[inline(always)]
            |leaf, best| triangles.offer_hits(simd, leaf, instance, leaves, best),
        );
        best.hit()
    }
}
