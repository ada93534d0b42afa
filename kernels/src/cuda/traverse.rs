//! Warp-synchronous BVH traversal. Lanes vote on each kind of step, and one that too few lanes need is postponed while
//! the others catch up.

use tandem_bvh::compressed::{LocalStack, RayQuery, SceneBvh, Step, TraversalStack, TraversalState};
use tandem_intrinsics::simt::{SharedScratch, WARP_SIZE, Warp};

/// A step runs once this many 32nds of the active lanes need it. If neither of the other two runs, triangles are tested
/// anyway. Those two sum to less than 32, so some lane then has a triangle.
const INSTANCE_THRESHOLD: u32 = 13;
const NODE_THRESHOLD: u32 = 16;
const TRIANGLE_THRESHOLD: u32 = 15;
/// With a single instance, the other lanes are all at nodes, which then need no vote.
const SINGLE_INSTANCE_TRIANGLE_THRESHOLD: u32 = 12;

/// A traversal stack whose first entries are in shared memory. The depths that few rays reach spill to local memory.
pub struct Stack<'a> {
    shared: SharedScratch,
    spill: &'a mut LocalStack,
}

impl<'a> Stack<'a> {
    /// # Safety
    /// A thread must have at most one stack.
    #[inline(always)]
    pub unsafe fn new(spill: &'a mut LocalStack) -> Self {
        // SAFETY: blocks are small enough, as the parent module asserts.
        Self { shared: unsafe { SharedScratch::for_this_thread() }, spill }
    }
}

impl TraversalStack for Stack<'_> {
    #[inline(always)]
    unsafe fn write(&mut self, index: u32, entry: [u32; 2]) {
        // SAFETY: guaranteed by the caller.
        unsafe {
            if index < SharedScratch::PAIRS { self.shared.write(index, entry) } else { self.spill.write(index, entry) }
        }
    }

    #[inline(always)]
    unsafe fn read(&self, index: u32) -> [u32; 2] {
        // SAFETY: guaranteed by the caller.
        unsafe { if index < SharedScratch::PAIRS { self.shared.read(index) } else { self.spill.read(index) } }
    }
}

/// Traverses until at most `min_active` lanes are still active.
///
/// # Safety
/// `state` must have used this stack since its ray started. Unless `HAS_TLAS`, the scene must have a single instance.
#[inline(always)]
pub unsafe fn traverse_until<'a, const HAS_TLAS: bool>(
    warp: Warp,
    min_active: u32,
    bvh: &SceneBvh<'a>,
    query: &mut impl RayQuery,
    state: &mut TraversalState<'a>,
    stack: &mut Stack,
) {
    // Without a TLAS, only a new ray takes this step.
    if !HAS_TLAS && state.is_ready_for(Step::Instance) {
        state.switch_level(bvh, query, stack);
    }
    let mut active = warp.vote(!state.is_done()).count();
    while active > min_active {
        let is_due = |wants: bool, threshold| warp.vote(wants).count() * WARP_SIZE >= active * threshold;
        let switches_level = HAS_TLAS && is_due(state.is_ready_for(Step::Instance), INSTANCE_THRESHOLD);
        if switches_level & state.is_ready_for(Step::Instance) {
            state.switch_level(bvh, query, stack);
        }
        let visits_nodes = !HAS_TLAS || is_due(state.is_ready_for(Step::Node), NODE_THRESHOLD);
        if visits_nodes & state.is_ready_for(Step::Node) {
            state.visit_node(stack);
        }
        let threshold = if HAS_TLAS { TRIANGLE_THRESHOLD } else { SINGLE_INSTANCE_TRIANGLE_THRESHOLD };
        let tests_triangles = is_due(state.is_ready_for(Step::Triangle), threshold) | !(switches_level | visits_nodes);
        if tests_triangles & state.is_ready_for(Step::Triangle) {
            state.test_triangle(query);
        }
        // SAFETY: guaranteed by the caller.
        unsafe { state.pop_stack(stack) };
        active = warp.vote(!state.is_done()).count();
    }
}
