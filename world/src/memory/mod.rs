//! The memory budget of a scene. Each part's estimated cost is reserved before it is allocated.

mod cost;
mod system;

pub use cost::Cost;
pub use system::address_limit;

use rayon::prelude::*;
use std::fmt::{self, Display};
use std::sync::{Mutex, MutexGuard, PoisonError};

/// A number of bytes, displayed as MiB or GiB.
pub struct Bytes(pub u64);

impl Display for Bytes {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let mebibytes = self.0 as f64 / f64::from(1 << 20);
        match mebibytes {
            ..10.0 => write!(out, "{mebibytes:.2} MiB"),
            ..1024.0 => write!(out, "{mebibytes:.0} MiB"),
            _ => write!(out, "{:.2} GiB", mebibytes / 1024.0),
        }
    }
}

/// The default limit is the memory available to the process.
#[derive(Default)]
pub struct MemoryBudget(Mutex<Usage>);

#[derive(Clone, Copy, Default)]
struct Usage {
    /// `None` for the system's limit.
    limit: Option<u64>,
    /// Bytes held by other open scenes. Included in `resident`.
    other_scenes: u64,
    resident: u64,
    total_scratch: u64,
    largest_scratch: u64,
}

impl Usage {
    fn limit(&self) -> u64 {
        self.limit.unwrap_or_else(system::limit)
    }

    fn with(self, cost: Cost) -> Self {
        Self {
            resident: self.resident.saturating_add(cost.resident),
            total_scratch: self.total_scratch.saturating_add(cost.scratch),
            largest_scratch: self.largest_scratch.max(cost.scratch),
            ..self
        }
    }

    /// Each thread builds one thing at a time, so at most one scratch allocation per thread is live.
    fn peak(&self) -> u64 {
        let scratch = self.largest_scratch.saturating_mul(rayon::current_num_threads() as u64);
        self.resident.saturating_add(scratch.min(self.total_scratch))
    }

    fn check(&self, needed: u64, what: impl Display) -> Result<(), String> {
        if needed <= self.limit() {
            return Ok(());
        }
        let limit_source = if self.limit.is_some() { "that --memory allows" } else { "that this process can use" };
        let mut message = format!(
            "with {what}, it needs at least {} of memory, past the {} {limit_source}",
            Bytes(needed),
            Bytes(self.limit())
        );
        if self.other_scenes > 0 {
            message += &format!("; {} of that is for the scene that is open", Bytes(self.other_scenes));
        }
        Err(message)
    }
}

impl MemoryBudget {
    fn lock(&self) -> MutexGuard<'_, Usage> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Sets the limit in bytes, and clears all usage except the bytes that other scenes hold.
    pub fn reset(&self, limit: Option<u64>, other_scenes: u64) {
        *self.lock() = Usage { limit, other_scenes, resident: other_scenes, ..Usage::default() };
    }

    /// Records memory that has already been allocated, without checking the limit.
    pub fn record(&self, cost: Cost) {
        let mut usage = self.lock();
        *usage = usage.with(cost);
    }

    /// Reserves memory that is about to be allocated, if it fits. The error message completes a sentence about the
    /// scene.
    pub fn reserve(&self, cost: Cost, what: impl Display) -> Result<(), String> {
        let mut usage = self.lock();
        let grown = usage.with(cost);
        grown.check(grown.peak(), what)?;
        *usage = grown;
        Ok(())
    }

    /// Reserves all of `costs` or none. On failure, returns the index of the first that does not fit, and a message
    /// with the total size.
    pub fn reserve_all<D: Display>(&self, costs: &[Cost], what: impl Fn(usize) -> D) -> Result<(), (usize, String)> {
        let mut usage = self.lock();
        let mut grown = *usage;
        let mut first_over_limit = None;
        for (index, &cost) in costs.iter().enumerate() {
            grown = grown.with(cost);
            if first_over_limit.is_none() && grown.peak() > grown.limit() {
                first_over_limit = Some(index);
            }
        }
        if let Some(index) = first_over_limit {
            let rest = if index + 1 < costs.len() { " and what follows" } else { "" };
            return grown
                .check(grown.peak(), format_args!("{}{rest}", what(index)))
                .map_err(|message| (index, message));
        }
        *usage = grown;
        Ok(())
    }

    /// Checks, without reserving it, that there is room for memory that is not live during BVH builds, such as a
    /// parser's or an image's.
    pub fn check(&self, bytes: u64, what: impl Display) -> Result<(), String> {
        let usage = *self.lock();
        usage.check(usage.resident.saturating_add(bytes), what)
    }

    /// The estimated peak usage while the scene is built.
    pub fn peak(&self) -> u64 {
        self.lock().peak()
    }

    pub fn used(&self) -> u64 {
        self.lock().resident
    }

    pub fn available(&self) -> u64 {
        let usage = *self.lock();
        usage.limit().saturating_sub(usage.resident)
    }

    /// Maps the items in parallel if their scratch memory fits at the same time, and otherwise sequentially.
    pub fn map<T: Sync, R: Send>(
        &self,
        items: &[T],
        scratch: impl Fn(&T) -> u64,
        work: impl Fn(&T) -> R + Send + Sync,
    ) -> Vec<R> {
        let largest = items.iter().map(scratch).max().unwrap_or(0);
        let concurrency = items.len().min(rayon::current_num_threads()) as u64;
        if largest.saturating_mul(concurrency) <= self.available() {
            items.par_iter().map(work).collect()
        } else {
            items.iter().map(work).collect()
        }
    }
}
