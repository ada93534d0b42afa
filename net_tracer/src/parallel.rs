use rayon::prelude::*;
use std::sync::OnceLock;

/// Makes a value for each number below `count`, at least `min_per_task` of them on each thread.
pub fn map<T: Send + Sync>(count: usize, min_per_task: usize, make: impl Fn(usize) -> T + Sync) -> Vec<T> {
    let results: Vec<_> = (0..count).map(|_| OnceLock::new()).collect();
    for_each(count, min_per_task, &|index| _ = results[index].set(make(index)));
    results.into_iter().filter_map(OnceLock::into_inner).collect()
}

/// Not generic: a copy of rayon for each kind of array would double this crate's code, and its time to compile.
fn for_each(count: usize, min_per_task: usize, work: &(dyn Fn(usize) + Sync)) {
    (0..count).into_par_iter().with_min_len(min_per_task).for_each(work);
}
