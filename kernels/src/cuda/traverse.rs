//! A warp's rays through the trees. The lanes vote on each step: one that too few of them want is put off, while the
//! rest go on until they want it too.

use tandem_bvh::compressed::{LocalStack, RayQuery, SceneBvh, Step, TraversalStack, TraversalState};
use tandem_intrinsics::simt::{SharedScratch, WARP_SIZE, Warp};

/// These steps are taken once so many 32nds of the walking lanes want them. They add up to less than all, so where no
/// lane wants a node, one of them is.
const INSTANCE_THRESHOLD: u32 = 4;
const TRIANGLE_THRESHOLD: u32 = 12;

/// In shared memory, but for the depths that few rays reach.
pub struct Stack<'a> {
    shared: SharedScratch,
    spill: &'a mut LocalStack,
}

impl<'a> Stack<'a> {
    /// # Safety
    /// A thread must have only one.
    #[inline(always)]
    pub unsafe fn new(spill: &'a mut LocalStack) -> Self {
        // SAFETY: blocks are small enough, as the module above asserts.
        Self { shared: unsafe { SharedScratch::for_this_thread() }, spill }
    }
}

impl TraversalStack for Stack<'_> {
    #[inline(always)]
    unsafe fn write(&mut self, index: u32, entry: [u32; 2]) {
        // SAFETY: the caller's promise.
        unsafe {
            if index < SharedScratch::PAIRS { self.shared.write(index, entry) } else { self.spill.write(index, entry) }
        }
    }

    #[inline(always)]
    unsafe fn read(&self, index: u32) -> [u32; 2] {
        // SAFETY: the caller's promise.
        unsafe { if index < SharedScratch::PAIRS { self.shared.read(index) } else { self.spill.read(index) } }
    }
}

/// Goes on until at most `few` lanes are walking.
///
/// # Safety
/// The walk must have had this stack from its start.
#[inline(always)]
pub unsafe fn traverse_until(
    warp: Warp,
    min_active: u32,
    bvh: &SceneBvh,
    query: &mut impl RayQuery,
    state: &mut TraversalState,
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
        // SAFETY: the caller's promise.
        unsafe { state.pop_stack(stack) };
        active = warp.vote(!state.is_done()).count();
    }
}
