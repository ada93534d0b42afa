//! The builders, and the CPU's tree.

pub mod aabb;
mod binary;
mod binned;
mod collapse;
pub mod compress;
pub mod lanes;
mod morton;
pub mod soup;
mod spatial;
mod stack;
pub mod topology;
pub mod wide;

/// Subtrees with fewer primitives are not worth a task of their own.
const PARALLEL_PRIMITIVES: usize = 2048;

/// Runs both, on two threads if there are `primitives` enough.
fn join(primitives: usize, left: impl FnOnce() + Send, right: impl FnOnce() + Send) {
    if primitives >= PARALLEL_PRIMITIVES {
        rayon::join(left, right);
    } else {
        left();
        right();
    }
}

/// Whether a subtree at this depth must be cut in halves from here on, to stay within the depth limit.
fn halving_is_due(primitives: usize, depth: usize) -> bool {
    depth + primitives.next_power_of_two().ilog2() as usize >= crate::MAX_DEPTH
}
