use rayon::prelude::*;
use std::sync::OnceLock;

/// Makes a value for each number below `count`, at least `least_run` of them on each thread.
pub fn map<T: Send + Sync>(count: usize, least_run: usize, make: impl Fn(usize) -> T + Sync) -> Vec<T> {
    let made: Vec<_> = (0..count).map(|_| OnceLock::new()).collect();
    for_each(count, least_run, &|number| _ = made[number].set(make(number)));
    made.into_iter().filter_map(OnceLock::into_inner).collect()
}

/// Not generic: a copy of rayon for each kind of array would double this crate's code, and its time to compile.
fn for_each(count: usize, least_run: usize, work: &(dyn Fn(usize) + Sync)) {
    (0..count).into_par_iter().with_min_len(least_run).for_each(work);
}
