//! Single-ray traversal, nearest child first, for any instruction set.

use super::{LEAF, Node, Triangles, WIDTH, WideBvh};
use crate::host::aabb::ROUNDING;
use crate::ray::{Nearest, largest_magnitude};
use crate::stack::Stack;
use crate::{Entry, Hit, Leaves, MAX_DEPTH, Ray, Shear, Traversal};
use std::array::from_fn;
use std::mem::MaybeUninit;
use std::ops::Deref;

/// An instruction set, and its vector steps. A value of such a type is proof that the processor has it.
pub trait Simd: Copy {
    /// Calls `work` in a function of its own, compiled for these instructions, as is all that is inlined into it.
    fn run<R>(self, work: impl FnOnce() -> R) -> R;

    /// A bit for each box that the ray meets before `far`, and the distances, never negative, at which it enters.
    fn intersect_boxes(self, node: &Node, ray: &BoxRay, far: f32) -> (u32, [f32; WIDTH]);

    /// A bit for each lane in which `low <= high`.
    fn at_most(self, low: [f32; 8], high: [f32; 8]) -> u32;

    fn intersect_triangles(self, leaf: &Triangles, ray: &Shear, far: f32) -> Option<Hits>;
}

/// A bit for each lane that is a hit, with the fields of [`Hit`] by lane.
#[derive(Default)]
pub struct Hits {
    pub mask: u32,
    pub front_mask: u32,
    pub t: [f32; 4],
    pub u: [f32; 4],
    pub v: [f32; 4],
}

/// A ray set up so that its distance to a plane is `plane * inverse + offset`.
pub struct BoxRay {
    pub(super) inverse: [f32; 3],
    /// The offsets differ by a margin, so that rounding can only make a box larger.
    pub(super) near_offset: [f32; 3],
    pub(super) far_offset: [f32; 3],
    /// For each axis, where in [`Node::planes`] the planes that the ray meets first are, in bytes.
    near_row: [usize; 3],
}

const ROW_BYTES: usize = size_of::<[f32; WIDTH]>();

impl BoxRay {
    #[inline(always)]
    fn new(ray: &Ray) -> Self {
        let inverse = ray.inverse_direction();
        let margin = ROUNDING * largest_magnitude(ray.origin);
        Self {
            inverse,
            near_offset: from_fn(|i| -(ray.origin[i] + margin.copysign(inverse[i])) * inverse[i]),
            far_offset: from_fn(|i| -(ray.origin[i] - margin.copysign(inverse[i])) * inverse[i]),
            near_row: from_fn(|i| ROW_BYTES * (2 * i + usize::from(inverse[i].is_sign_negative()))),
        }
    }

    /// The planes along `axis` through which the ray enters the boxes, and those through which it leaves.
    #[inline(always)]
    pub(super) fn planes<'a>(&self, node: &'a Node, axis: usize) -> (&'a [f32; WIDTH], &'a [f32; WIDTH]) {
        let (rows, near) = (node.planes.as_ptr(), self.near_row[axis]);
        // SAFETY: `new` made `near` the offset of one of this axis's two rows, and the XOR gives the other.
        unsafe { (&*rows.byte_add(near), &*rows.byte_add(near ^ ROW_BYTES)) }
    }
}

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
        ray: &Ray,
        best: &mut Nearest,
        mut visit: impl FnMut(&L, &mut Nearest),
    ) {
        let Some(mut link) = self.root else { return };
        let ray = BoxRay::new(ray);
        // An entry is a distance above a link, so that integer order is the order along the ray.
        let mut slots = [const { MaybeUninit::<u64>::uninit() }; STACK_SIZE];
        let mut stack = Stack::new(&mut slots);
        loop {
            if link & LEAF == 0 {
                // SAFETY: links are in range, as `WideBvh` states.
                let node = unsafe { self.nodes.get_unchecked(link as usize) };
                let (mut mask, distances) = simd.intersect_boxes(node, &ray, best.far);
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

/// Both levels, and the instructions to traverse them with.
pub struct Forest<'a, M, S> {
    pub top: &'a WideBvh<u32>,
    pub meshes: &'a [M],
    pub simd: S,
}

impl<M: Deref<Target: AsRef<WideBvh<Triangles>>>, S: Simd> Traversal for Forest<'_, M, S> {
    #[inline(always)]
    fn trace<const ANY: bool>(&self, ray: &Ray, leaves: &impl Leaves) -> Option<Hit> {
        let mut best = Nearest::within(ray.far);
        self.top.walk::<ANY>(
            self.simd,
            ray,
            &mut best,
            #[inline(always)]
            |&instance, best| match leaves.enter(instance, &Ray { far: best.far, ..*ray }) {
                Entry::Miss => {}
                Entry::Surface(t) => best.offer(Hit::on_surface(instance, t)),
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
        let (shear, mut best) = (Shear::new(ray), Nearest::within(ray.far));
        self.walk::<ANY>(
            simd,
            ray,
            &mut best,
            #[inline(always)]
            |leaf, best| {
                let Some(mut hits) = simd.intersect_triangles(leaf, &shear, best.far) else { return };
                while hits.mask != 0 {
                    let lane = take_lowest(&mut hits.mask) % 4;
                    let (t, u, v, is_front) =
                        (hits.t[lane], hits.u[lane], hits.v[lane], hits.front_mask >> lane & 1 == 1);
                    let hit = Hit { t, u, v, triangle: leaf.indices[lane], instance, is_front };
                    if best.is_beaten_by(&hit) && leaves.is_solid(&hit) {
                        best.keep(hit);
                    }
                }
            },
        );
        best.hit()
    }
}
