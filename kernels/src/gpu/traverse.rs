//! Warp-synchronous BVH traversal. Lanes vote on each kind of step, and one that too few lanes need is postponed while
//! the others catch up.

use crate::features::Feature;
use tandem_bvh::compressed::{LocalStack, RayQuery, SceneBvh, Step, TraversalStack, TraversalState};
use tandem_intrinsics::simt::{SharedScratch, WARP_SIZE, Warp};

/// A step runs once this many 32nds of the active lanes need it. If neither of the first two runs, triangles are tested
/// anyway. Some lane always moves, since `instance` plus `node` (or plus `triangle`, if `node` is 0) is under 32.
struct Thresholds {
    instance: u32,
    node: u32,
    triangle: u32,
}

const MANY_INSTANCES: Thresholds = Thresholds { instance: 13, node: 16, triangle: 15 };
/// Only a new ray then takes an instance step, so few lanes ever need one together.
const SINGLE_INSTANCE: Thresholds = Thresholds { instance: 4, node: 0, triangle: 12 };

/// Whether that step can come before the loop. With alpha tests or analytic shapes, it would spill registers there.
#[inline(always)]
pub fn enters_instance_once() -> bool {
    let has_material_tests =
        Feature::Cutouts.is_on() || Feature::AdvancedTextures.is_on() || Feature::ThinGlass.is_on();
    !(Feature::Tlas.is_on() || has_material_tests || Feature::AnalyticShapes.is_on())
}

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
/// `state` must have used this stack since its ray started. `ENTERS_ONCE` requires [`enters_instance_once`].
#[inline(always)]
pub unsafe fn traverse_until<'a, const ENTERS_ONCE: bool>(
    warp: Warp,
    min_active: u32,
    bvh: &SceneBvh<'a>,
    query: &mut impl RayQuery,
    state: &mut TraversalState<'a>,
    stack: &mut Stack,
) {
    let thresholds = if !ENTERS_ONCE && Feature::Tlas.is_on() { MANY_INSTANCES } else { SINGLE_INSTANCE };
    if ENTERS_ONCE && state.is_ready_for(Step::Instance) {
        state.switch_level(bvh, query, stack);
    }
    let mut active = warp.vote(!state.is_done()).count();
    while active > min_active {
        let is_due = |wants: bool, threshold| warp.vote(wants).count() * WARP_SIZE >= active * threshold;
        let switches_level = !ENTERS_ONCE && is_due(state.is_ready_for(Step::Instance), thresholds.instance);
        if switches_level & state.is_ready_for(Step::Instance) {
            state.switch_level(bvh, query, stack);
        }
        let visits_nodes = ENTERS_ONCE || is_due(state.is_ready_for(Step::Node), thresholds.node);
        if visits_nodes & state.is_ready_for(Step::Node) {
            state.visit_node(stack);
        }
        let tests_triangles =
            is_due(state.is_ready_for(Step::Triangle), thresholds.triangle) | !(switches_level | visits_nodes);
        if tests_triangles & state.is_ready_for(Step::Triangle) {
            state.test_triangle(query);
        }
        // SAFETY: guaranteed by the caller.
        unsafe { state.pop_stack(stack) };
        active = warp.vote(!state.is_done()).count();
    }
}
