//! The GPU's tree: Ylitie, Karras and Laine, "Efficient Incoherent Ray Traversal on GPUs Through Compressed Wide
//! BVHs" (2017). Where the paper has a byte for each slot, this has a nibble in each of two masks, so that a leaf holds
//! four triangles, as the CPU's does.

mod node;
mod walk;

pub use node::Node;
pub use walk::{Errand, LocalStack, STACK_SIZE, Step, Walk, WalkStack};

use crate::{Corners, Entry, Hit, Leaves, Ray, Traversal};
use tandem_intrinsics::Buffer;

#[derive(Clone, Copy, Default, PartialEq)]
#[repr(C, align(16))]
pub struct Triangle {
    pub corners: Corners,
    pub index: u32,
}

/// The nodes of a `CompressedBvh`, and its primitives in the order that it gave.
#[derive(Clone, Copy, PartialEq)]
#[repr(C)]
pub struct Tree<P> {
    nodes: Buffer<Node>,
    primitives: Buffer<P>,
}

impl<P> Tree<P> {
    /// # Safety
    /// `nodes` must be those of a `CompressedBvh`, whose depth the traversal stack relies on.
    pub unsafe fn new(nodes: Buffer<Node>, primitives: Buffer<P>) -> Self {
        Self { nodes, primitives }
    }
}

/// Both levels.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Forest {
    top: Tree<u32>,
    meshes: Buffer<Tree<Triangle>>,
    /// If there is only one instance, its bit in the root: a ray then goes straight in. Or 0.
    lone_instance: u32,
}

impl Forest {
    /// `root` is the first of the top level's nodes.
    pub fn new(top: Tree<u32>, root: &Node, meshes: Buffer<Tree<Triangle>>) -> Self {
        let is_lone = root.inner == 0 && root.primitives.count_ones() == 1;
        Self { top, meshes, lone_instance: if is_lone { root.primitives } else { 0 } }
    }
}

/// An errand that is all in registers.
pub struct Held<L> {
    pub ray: Ray,
    pub leaves: L,
    pub stops_at_any: bool,
    pub hit: Hit,
}

impl<L> Held<L> {
    #[inline(always)]
    pub fn new(ray: Ray, leaves: L, stops_at_any: bool) -> Self {
        Self { ray, leaves, stops_at_any, hit: Hit::on_surface(0, f32::INFINITY) }
    }
}

impl<L: Leaves> Leaves for Held<L> {
    #[inline(always)]
    fn enter(&self, instance: u32, ray: &Ray) -> Entry {
        self.leaves.enter(instance, ray)
    }

    #[inline(always)]
    fn is_solid(&self, hit: &Hit) -> bool {
        self.leaves.is_solid(hit)
    }
}

impl<L: Leaves> Errand for Held<L> {
    #[inline(always)]
    fn ray(&self) -> Ray {
        self.ray
    }

    #[inline(always)]
    fn stops_at_any(&self) -> bool {
        self.stops_at_any
    }

    #[inline(always)]
    fn keep(&mut self, hit: Hit) {
        self.hit = hit;
    }

    #[inline(always)]
    fn kept(&self) -> Hit {
        self.hit
    }
}

impl Traversal for Forest {
    #[inline]
    fn trace<const ANY: bool>(&self, ray: &Ray, leaves: &impl Leaves) -> Option<Hit> {
        let (mut walk, mut stack, mut errand) = (Walk::none(), LocalStack::default(), Held::new(*ray, leaves, ANY));
        walk.restart(self, ray.far);
        while !walk.is_over() {
            if walk.wants(Step::Instance) {
                walk.change_tree(self, &mut errand, &mut stack);
            }
            if walk.wants(Step::Node) {
                walk.visit_node(&mut stack);
            }
            if walk.wants(Step::Triangle) {
                walk.test_triangle(&mut errand);
            }
            // SAFETY: this is the stack that the steps were given.
            unsafe { walk.resume(&stack) };
        }
        walk.has_hit().then_some(errand.hit)
    }
}
