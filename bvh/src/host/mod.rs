//! BVH builders, and the CPU's BVH layout and traversal.

pub mod aabb;
mod binary;
mod binned;
mod collapse;
pub mod compress;
mod morton;
pub mod simd_aabb;
pub mod soup;
mod spatial;
mod stack;
pub mod topology;
pub mod wide;

/// Subtrees with fewer primitives are not worth a task of their own.
const MIN_PARALLEL_PRIMITIVES: usize = 2048;

/// Runs both closures, in parallel if there are enough primitives.
fn join(primitive_count: usize, left: impl FnOnce() + Send, right: impl FnOnce() + Send) {
    if primitive_count >= MIN_PARALLEL_PRIMITIVES {
        rayon::join(left, right);
    } else {
        left();
        right();
    }
}

/// Whether a subtree must use median splits from this depth on, to stay within the depth limit.
fn needs_median_split(primitive_count: usize, depth: usize) -> bool {
    depth + primitive_count.next_power_of_two().ilog2() as usize >= crate::MAX_DEPTH
}
