//! Warp-synchronous BVH traversal. Lanes vote on each kind of step, and one that too few lanes need is postponed while
//! the others catch up.

use tandem_bvh::compressed::{LocalStack, RayQuery, SceneBvh, Step, TraversalStack, TraversalState};
use tandem_intrinsics::simt::{SharedScratch, WARP_SIZE, Warp};

/// Instance and triangle steps run once this many 32nds of the active lanes need them. The two sum to less than 32, so
/// when no lane needs a node step, one of them runs.
const INSTANCE_THRESHOLD: u32 = 4;
const TRIANGLE_THRESHOLD: u32 = 12;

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
/// `state` must have used this stack since its ray started.
#[inline(always)]
pub unsafe fn traverse_until<'a>(
    warp: Warp,
    min_active: u32,
    bvh: &SceneBvh<'a>,
    query: &mut impl RayQuery,
    state: &mut TraversalState<'a>,
    stack: &mut Stack,
) {
    let mut active = warp.vote(!state.is_done()).count();
    while active > min_active {
        let should_run = |wants: bool, threshold| (warp.vote(wants).count() * WARP_SIZE >= active * threshold) & wants;
        if should_run(state.is_ready_for(Step::Instance), INSTANCE_THRESHOLD) {
            state.switch_level(bvh, query, stack);
        }
        if state.is_ready_for(Step::Node) {
            state.visit_node(stack);
        }
        if should_run(state.is_ready_for(Step::Triangle), TRIANGLE_THRESHOLD) {
            state.test_triangle(query);
        }
        // SAFETY: guaranteed by the caller.
        unsafe { state.pop_stack(stack) };
        active = warp.vote(!state.is_done()).count();
    }
}
