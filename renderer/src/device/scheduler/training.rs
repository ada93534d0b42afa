//! Runs the training pass of path guiding on the first GPU.

use super::DeviceScheduler;
use std::time::Duration;
use tandem_kernels::frame::Layer;
use tandem_tiles::{Job, Recording};

const POLL_INTERVAL: Duration = Duration::from_millis(5);

impl DeviceScheduler {
    /// Only a GPU has a film.
    pub fn has_gpu(&mut self) -> bool {
        self.workers[0].tracer.film().is_some()
    }

    /// As [`Tracer::record_paths`](tandem_tiles::Tracer::record_paths). `None` also if the GPU has failed, or is still
    /// compiling and need not be waited for. The kernels are requested for the image's `layer`, so they compile only once.
    pub fn record_paths(
        &mut self,
        job: &Job,
        sample_step: u32,
        layer: Layer,
        is_interrupted: impl Fn() -> bool,
    ) -> Option<Box<dyn Recording>> {
        if !self.has_gpu() {
            return None;
        }
        self.finish_calibration(0, true);
        let worker = &mut self.workers[0];
        while !worker.warm_up(&job.clone().with_layer(layer), &self.notify) {
            if !self.waits_for_gpus || is_interrupted() {
                return None;
            }
            std::thread::sleep(POLL_INTERVAL);
        }
        if worker.failure.is_some() {
            return None;
        }
        worker.tracer.record_paths(job, sample_step).map_err(|error| worker.failure = Some(error)).ok()?
    }
}
