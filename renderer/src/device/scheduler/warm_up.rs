//! Keeps a GPU out of the jobs whose kernels its driver is still compiling.

use super::Worker;
use crate::error::Notify;
use std::time::{Duration, Instant};
use tandem_tiles::Job;

/// A longer wait than this is explained, once.
const NOTICEABLE_WAIT: Duration = Duration::from_secs(3);

impl Worker {
    /// Returns whether a local worker could start the job at once. One that has failed can, and so gets dropped.
    pub(super) fn warm_up(&mut self, job: &Job, notify: &Notify) -> bool {
        if self.failure.is_some() || self.calibration_samples.is_some() {
            return true;
        }
        let result = self.tracer.warm_up(job);
        if !matches!(result, Ok(false)) {
            self.failure = result.err();
            self.warming_since = None;
            return true;
        }
        let waited = self.warming_since.get_or_insert_with(Instant::now).elapsed();
        if waited > NOTICEABLE_WAIT && !self.is_warm_up_reported {
            self.is_warm_up_reported = true;
            notify(&format!(
                "{}: the driver is compiling kernels for this scene, and will keep them",
                self.tracer.name()
            ));
        }
        false
    }
}
