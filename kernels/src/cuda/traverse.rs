//! A warp's rays through the trees. The lanes vote on each step: one that too few of them want is put off, while the
//! rest go on until they want it too.

use tandem_bvh::compressed::{Errand, Forest, LocalStack, Step, Walk, WalkStack};
use tandem_intrinsics::simt::{Scratch, WARP, Warp};

/// These steps are taken once so many 32nds of the walking lanes want them. They add up to less than all, so where no
/// lane wants a node, one of them is.
const INSTANCE_QUORUM: u32 = 4;
const TRIANGLE_QUORUM: u32 = 12;

/// In shared memory, but for the depths that few rays reach.
pub struct Stack<'a> {
    near: Scratch,
    deep: &'a mut LocalStack,
}

impl<'a> Stack<'a> {
    /// # Safety
    /// A thread must have only one.
    #[inline(always)]
    pub unsafe fn new(deep: &'a mut LocalStack) -> Self {
        // SAFETY: blocks are small enough, as the module above asserts.
        Self { near: unsafe { Scratch::own() }, deep }
    }
}

impl WalkStack for Stack<'_> {
    #[inline(always)]
    unsafe fn write(&mut self, at: u32, entry: [u32; 2]) {
        // SAFETY: the caller's promise.
        unsafe { if at < Scratch::PAIRS { self.near.write(at, entry) } else { self.deep.write(at, entry) } }
    }

    #[inline(always)]
    unsafe fn read(&self, at: u32) -> [u32; 2] {
        // SAFETY: the caller's promise.
        unsafe { if at < Scratch::PAIRS { self.near.read(at) } else { self.deep.read(at) } }
    }
}

/// Goes on until at most `few` lanes are walking.
///
/// # Safety
/// The walk must have had this stack from its start.
#[inline(always)]
pub unsafe fn walk_until(
    warp: Warp,
    few: u32,
    trees: &Forest,
    errand: &mut impl Errand,
    walk: &mut Walk,
    stack: &mut Stack,
) {
    let mut walking = warp.vote(!walk.is_over()).count();
    while walking > few {
        let is_due = |wants: bool, quorum| (warp.vote(wants).count() * WARP >= walking * quorum) & wants;
        if is_due(walk.wants(Step::Instance), INSTANCE_QUORUM) {
            walk.change_tree(trees, errand, stack);
        }
        if walk.wants(Step::Node) {
            walk.visit_node(stack);
        }
        if is_due(walk.wants(Step::Triangle), TRIANGLE_QUORUM) {
            walk.test_triangle(errand);
        }
        // SAFETY: the caller's promise.
        unsafe { walk.resume(stack) };
        walking = warp.vote(!walk.is_over()).count();
    }
}
