//! Rays that go their own ways, traced in turns. A ray on its own spends most of its time on mispredicted branches and
//! on waiting for memory. Here each takes one step in a round, steps of a kind are taken together with no branch among
//! them, and what a ray needs next is fetched while the others have their turn.

use super::packet::each_bit;
use super::simd::{Key, MISSED, key_of};
use super::steps::{BoxRay, Candidates, Crossing, LeafRay};
use super::{Forest, LEAF, Node, Simd, Triangles, WIDTH, WideBvh};
use crate::host::stack::Stack;
use crate::ray::Nearest;
use crate::{Entry, Hit, Leaves, MAX_DEPTH, Ray, prefetch};
use std::hint::select_unpredictable;
use std::mem::MaybeUninit;
use std::ops::Deref;

/// Rays under way at once. Their state, and what is being fetched for them, fit a first-level cache.
const RUNNERS: usize = 32;
/// The bottom, an entry for each level of both trees, and room for one that is not kept.
const STACK_SIZE: usize = 2 * MAX_DEPTH + 2;

const TOP: usize = 0;
const MESH: usize = 1;

/// The children of a node that a ray has yet to visit.
#[derive(Clone, Copy)]
#[repr(C, align(32))]
struct Siblings<'a> {
    keys: [Key; WIDTH],
    links: &'a [u32; WIDTH],
    level: usize,
}

/// Under every stack, where it stays, since it has nothing to visit.
const BOTTOM: Siblings = Siblings { keys: [MISSED; WIDTH], links: &[0; WIDTH], level: TOP };

/// A tree's nodes, and the ray in its space.
struct Level<'a> {
    ray: BoxRay,
    nodes: &'a [Node],
}

#[repr(C, align(64))]
struct Runner<'a, 's> {
    stack: Stack<'s, Siblings<'a>>,
    /// Where its next step leads, and in which tree.
    link: u32,
    level: usize,
    /// The node or leaf there.
    target: *const (),
    /// The key of `best.far`.
    reach: Key,
    best: Nearest,
    /// The top level, and the mesh that it entered last, as are the next three.
    levels: [Level<'a>; 2],
    triangles: &'a [Triangles],
    leaf_ray: LeafRay,
    instance: u32,
    /// Among the rays.
    index: usize,
}

impl<'a> Runner<'a, '_> {
    const fn idle() -> Self {
        Self {
            stack: Stack::new(&mut []),
            link: 0,
            level: TOP,
            target: std::ptr::null(),
            reach: 0,
            best: Nearest::within(0.0),
            levels: [const { Level { ray: BoxRay::ZERO, nodes: &[] } }; 2],
            triangles: &[],
            leaf_ray: LeafRay::ZERO,
            instance: 0,
            index: 0,
        }
    }

    /// Takes the nearest child that is left on top of the stack, and says whether that is within reach.
    #[inline(always)]
    fn choose(&mut self, simd: impl Simd) -> bool {
        // SAFETY: `BOTTOM` is there, and is not dropped, since its keys are all `MISSED`. No other entry's are.
        unsafe {
            let siblings = self.stack.top();
            let (key, slot, next_key) = simd.take_least(&mut siblings.keys);
            (self.link, self.level) = (siblings.links[slot % WIDTH], siblings.level);
            self.stack.drop_top_if((next_key > self.reach) & (key != MISSED));
            key <= self.reach
        }
    }

    #[inline(always)]
    fn aim_at_node(&mut self) {
        let node = self.levels[self.level % 2].nodes.as_ptr().wrapping_add(self.link as usize);
        self.target = node.cast();
        fetch(node);
    }

    /// In the top level it gets an address that is harmless to fetch.
    #[inline(always)]
    fn aim_at_leaf(&mut self) {
        let leaf = self.triangles.as_ptr().wrapping_add((self.link & !LEAF) as usize);
        self.target = leaf.cast();
        fetch(select_unpredictable(self.level == MESH, leaf, (&raw const *self).cast()));
    }

    /// # Safety
    /// `target` must be a node of the tree at `level`.
    #[inline(always)]
    unsafe fn visit_node(&mut self, simd: impl Simd) {
        // SAFETY: the caller's promise. The stack has an entry for each level above, which `STACK_SIZE` allows for.
        unsafe {
            let node: &'a Node = &*self.target.cast();
            let (enter, leave) = self.levels[self.level % 2].ray.spans(simd, node, self.best.far);
            let siblings = Siblings { keys: simd.keys(enter, leave), links: &node.links, level: self.level };
            self.stack.push_if(simd.at_most(enter, leave) != 0, siblings);
        }
    }

    /// After `best` may have changed.
    #[inline(always)]
    fn shorten<const ANY: bool>(&mut self) {
        self.reach = key_of(self.best.far);
        if ANY {
            self.stack.keep_bottom_if(self.best.hit().is_some());
        }
    }
}

#[inline(always)]
fn fetch<T>(whole: *const T) {
    (0..size_of::<T>().div_ceil(64)).for_each(|line| prefetch(whole.wrapping_byte_add(64 * line)));
}

/// A bit for each runner whose next step is of that kind.
#[derive(Default)]
struct Round {
    nodes: u64,
    triangles: u64,
    instances: u64,
}

impl<M: Deref<Target: AsRef<WideBvh<Triangles>>>, S: Simd> Forest<'_, M, S> {
    /// For each of `hits`, traces the ray of that index up to it, and puts in its place the nearest hit or, with `ANY`,
    /// the first one found.
    #[inline(always)]
    pub fn trace_relay<const ANY: bool, L: Leaves>(
        &self,
        rays: impl Fn(usize) -> Ray,
        leaves: impl Fn(usize) -> L,
        hits: &mut [Option<Hit>],
    ) {
        let Some(root) = self.top.root else { return };
        let mut stacks = [const { [const { MaybeUninit::uninit() }; STACK_SIZE] }; RUNNERS];
        let mut runners = [const { Runner::idle() }; RUNNERS];
        for (runner, slots) in runners.iter_mut().zip(&mut stacks) {
            (runner.stack, runner.levels[TOP].nodes) = (Stack::new(slots), &self.top.nodes);
        }
        let (mut crossings, mut candidates) = ([Crossing::default(); RUNNERS], [Candidates::default(); RUNNERS]);
        let mut locals = [Ray::default(); RUNNERS];
        let each = |bits: u64| each_bit(bits).map(|at| at % RUNNERS);
        let (mut started, mut busy, mut ended) = (0, 0u64, 0u64);
        while busy != 0 || started < hits.len() {
            let (mut round, mut going, mut at_leaf) = (Round::default(), 0, 0);
            for at in each(busy & !ended) {
                going |= u64::from(runners[at].choose(self.simd)) << at;
                at_leaf |= u64::from(runners[at].link >= LEAF) << at;
            }
            round.nodes = going & !at_leaf;
            each(round.nodes).for_each(|at| runners[at].aim_at_node());
            for at in each(going & at_leaf) {
                runners[at].aim_at_leaf();
                round.triangles |= u64::from(runners[at].level == MESH) << at;
            }
            round.instances = going & at_leaf & !round.triangles;

            for at in each(busy & !going) {
                let runner = &runners[at];
                if runner.stack.len() == 1 {
                    hits[runner.index] = runner.best.hit().or(hits[runner.index]);
                    busy ^= 1 << at;
                }
            }
            for at in each(!busy & (u64::MAX >> (64 - RUNNERS))).take(hits.len() - started) {
                let (runner, ray) = (&mut runners[at], &rays(started).up_to(hits[started]));
                runner.stack.restart_with(BOTTOM);
                (runner.link, runner.level, runner.index) = (root, TOP, started);
                (runner.best, runner.reach) = (Nearest::within(ray.far), key_of(ray.far));
                if root < LEAF {
                    runner.levels[TOP].ray = BoxRay::new(ray);
                    runner.target = self.top.nodes.as_ptr().cast();
                    round.nodes |= 1 << at;
                } else {
                    round.instances |= 1 << at;
                }
                (started, busy) = (started + 1, busy | 1 << at);
            }

            let mut entering = 0;
            for at in each(round.instances) {
                let runner = &mut runners[at];
                let instance = self.top.leaves[(runner.link & !LEAF) as usize];
                match leaves(runner.index).enter(instance, &Ray { far: runner.best.far, ..rays(runner.index) }) {
                    Entry::Miss => {}
                    Entry::Surface(t) => {
                        runner.best.offer(Hit::on_surface(instance, t));
                        runner.shorten::<ANY>();
                    }
                    Entry::Figure(spot) => {
                        runner.best.offer(spot.on(instance));
                        runner.shorten::<ANY>();
                    }
                    Entry::Mesh(mesh, local) => {
                        let mesh = self.meshes[mesh as usize].as_ref();
                        let Some(root) = mesh.root else { continue };
                        (runner.levels[MESH].nodes, runner.triangles) = (&mesh.nodes, &mesh.leaves);
                        (locals[at], entering) = (local, entering | 1 << at);
                        (runner.level, runner.instance) = (MESH, instance);
                        runner.target =
                            select_unpredictable(root < LEAF, mesh.nodes.as_ptr().cast(), mesh.leaves.as_ptr().cast());
                        round.nodes |= u64::from(root < LEAF) << at;
                        round.triangles |= u64::from(root >= LEAF) << at;
                    }
                }
            }

            // In short loops, the processor works on other rays while it waits for a division.
            for at in each(entering) {
                runners[at].levels[MESH].ray = BoxRay::new(&locals[at]);
            }
            for at in each(entering) {
                runners[at].leaf_ray = LeafRay::new(&locals[at], &runners[at].levels[MESH].ray);
            }

            // A target is a root, which comes first in its array, or is at one of a tree's own links. All of a mesh's
            // links leave the stack before the next instance does, so those in `MESH` are of the mesh entered last.
            let (mut crossing, mut hitting) = (0, 0);
            ended = 0;
            for at in each(round.nodes) {
                // SAFETY: as above.
                unsafe { runners[at].visit_node(self.simd) };
                ended |= u64::from(runners[at].stack.len() == 1) << at;
            }
            for at in each(round.triangles) {
                // SAFETY: as above.
                let leaf = unsafe { &*runners[at].target.cast() };
                crossings[at] = runners[at].leaf_ray.cross(self.simd, leaf);
                ended |= u64::from(runners[at].stack.len() == 1) << at;
                crossing |= u64::from(crossings[at].inside != 0) << at;
            }
            for at in each(crossing) {
                candidates[at] = runners[at].leaf_ray.measure(self.simd, &crossings[at], runners[at].best.far);
                hitting |= u64::from(candidates[at].hit != 0) << at;
            }
            for at in each(hitting) {
                let runner = &mut runners[at];
                // SAFETY: as above.
                let leaf = unsafe { &*runner.target.cast() };
                candidates[at].offer(leaf, runner.instance, &leaves(runner.index), &mut runner.best);
                runner.shorten::<ANY>();
            }
        }
    }
}
