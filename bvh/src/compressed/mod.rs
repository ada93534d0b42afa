//! The GPU's BVH: Ylitie, Karras and Laine, "Efficient Incoherent Ray Traversal on GPUs Through Compressed Wide BVHs"
//! (2017). The paper's metadata byte per slot is replaced by a nibble in each of two masks, so that a leaf can hold
//! four triangles, as on the CPU.

mod node;
mod traversal;

pub use node::Node;
pub use traversal::{LocalStack, RayQuery, STACK_SIZE, Step, TraversalStack, TraversalState};

use crate::{Hit, InstanceEntry, Intersector, Ray, Traversal, TriangleVertices};
use tandem_intrinsics::Buffer;

#[derive(Clone, Copy, Default, PartialEq)]
#[repr(C, align(16))]
pub struct Triangle {
    pub vertices: TriangleVertices,
    pub index: u32,
}

/// The nodes and primitives of a `CompressedBvh`, in device memory.
#[derive(Clone, Copy, PartialEq)]
#[repr(C)]
pub struct BvhView<'a, P> {
    nodes: Buffer<'a, Node>,
    primitives: Buffer<'a, P>,
}

impl<'a, P> BvhView<'a, P> {
    /// # Safety
    /// `nodes` must come from a `CompressedBvh`: the traversal stack relies on its depth limit.
    pub unsafe fn new(nodes: Buffer<'a, Node>, primitives: Buffer<'a, P>) -> Self {
        Self { nodes, primitives }
    }
}

/// The TLAS, and a BLAS per mesh.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct SceneBvh<'a> {
    tlas: BvhView<'a, u32>,
    blases: Buffer<'a, BvhView<'a, Triangle>>,
    /// If the scene has only one instance, its bit in the root's primitive mask, so that rays can skip the TLAS.
    /// Otherwise 0.
    single_instance_bit: u32,
}

impl<'a> SceneBvh<'a> {
    /// `root` is a copy of the TLAS's first node.
    pub fn new(tlas: BvhView<'a, u32>, root: &Node, blases: Buffer<'a, BvhView<'a, Triangle>>) -> Self {
        let is_single = root.inner_mask == 0 && root.primitive_mask.count_ones() == 1;
        Self { tlas, blases, single_instance_bit: if is_single { root.primitive_mask } else { 0 } }
    }

    /// Whether rays skip the TLAS.
    pub fn has_single_instance(&self) -> bool {
        self.single_instance_bit != 0
    }
}

/// A [`RayQuery`] that keeps its ray and hit in registers.
struct RegisterQuery<L, const ANY_HIT: bool> {
    ray: Ray,
    intersector: L,
    hit: Hit,
}

impl<L: Intersector, const ANY_HIT: bool> Intersector for RegisterQuery<L, ANY_HIT> {
    #[inline(always)]
    fn enter_instance(&self, instance: u32, ray: &Ray) -> InstanceEntry {
        self.intersector.enter_instance(instance, ray)
    }

    #[inline(always)]
    fn accepts_hit(&self, hit: &Hit) -> bool {
        self.intersector.accepts_hit(hit)
    }
}

impl<L: Intersector, const ANY_HIT: bool> RayQuery for RegisterQuery<L, ANY_HIT> {
    #[inline(always)]
    fn ray(&self) -> Ray {
        self.ray
    }

    #[inline(always)]
    fn is_any_hit(&self) -> bool {
        ANY_HIT
    }

    #[inline(always)]
    fn set_hit(&mut self, hit: Hit) {
        self.hit = hit;
    }

    #[inline(always)]
    fn hit(&self) -> Hit {
        self.hit
    }
}

impl Traversal for SceneBvh<'_> {
    #[inline]
    fn trace<const ANY_HIT: bool>(&self, ray: &Ray, intersector: &impl Intersector) -> Option<Hit> {
        let mut state = TraversalState::finished();
        let mut stack = LocalStack::default();
        let mut query = RegisterQuery::<_, ANY_HIT> { ray: *ray, intersector, hit: Hit::analytic(0, f32::INFINITY) };
        state.restart(self, ray.t_max);
        while !state.is_done() {
            if state.is_ready_for(Step::Instance) {
                state.switch_level(self, &mut query, &mut stack);
            }
            if state.is_ready_for(Step::Node) {
                state.visit_node(&mut stack);
            }
            if state.is_ready_for(Step::Triangle) {
                state.test_triangle(&mut query);
            }
            // SAFETY: every step was given this stack.
            unsafe { state.pop_stack(&stack) };
        }
        state.has_hit().then_some(query.hit)
    }
}
