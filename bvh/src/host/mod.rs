//! The builders, and the CPU's tree.

pub mod aabb;
pub mod binary;
mod collapse;
pub mod compress;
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
