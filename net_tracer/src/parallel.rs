//! A parallel map that instantiates rayon only once.

use rayon::prelude::*;
use std::sync::OnceLock;

/// Computes `make(index)` for each index below `count` in parallel, with at least `min_per_task` indices per task.
pub fn map<T: Send + Sync>(count: usize, min_per_task: usize, make: impl Fn(usize) -> T + Sync) -> Vec<T> {
    let results: Vec<_> = (0..count).map(|_| OnceLock::new()).collect();
    for_each(count, min_per_task, &|index| _ = results[index].set(make(index)));
    results.into_iter().filter_map(OnceLock::into_inner).collect()
}

/// Not generic: instantiating rayon for each array type would double this crate's code size and compile time.
fn for_each(count: usize, min_per_task: usize, work: &(dyn Fn(usize) + Sync)) {
    (0..count).into_par_iter().with_min_len(min_per_task).for_each(work);
}
