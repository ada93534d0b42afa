//! Wraps several devices as one tracer.

use super::{DeviceScheduler, Devices, Target, stats};
use std::sync::Arc;
use std::time::Instant;
use tandem_kernels::frame::TileSums;
use tandem_tiles::{Job, JobResult, Snapshot, Tracer, TracerError};

/// All of a machine's devices as a single tracer, for a server to offer. The job runs inside `finish`, on the calling
/// thread.
pub struct MultiDevice {
    scheduler: DeviceScheduler,
    job: Option<Job>,
    rendered: Vec<(u32, TileSums)>,
}

impl MultiDevice {
    pub fn new(devices: Devices) -> Self {
        Self { scheduler: DeviceScheduler::new(devices), job: None, rendered: Vec::new() }
    }
}

impl Tracer for MultiDevice {
    fn name(&self) -> &str {
        "all devices"
    }

    fn batch_size(&self) -> u64 {
        self.scheduler.batch_size()
    }

    fn prepare(&mut self, snapshot: &Arc<Snapshot>) -> Result<(), TracerError> {
        Ok(self.scheduler.prepare(snapshot)?)
    }

    fn start(&mut self, job: Job) -> Result<(), TracerError> {
        self.job = Some(job);
        Ok(())
    }

    fn is_done(&mut self) -> bool {
        self.job.is_none()
    }

    fn finish(&mut self) -> Result<JobResult<'_>, TracerError> {
        let started = Instant::now();
        let rays_before = stats::total_rays(self.scheduler.device_stats());
        self.rendered.clear();
        if let Some(job) = self.job.take() {
            self.scheduler.render_batch(&job, &mut Target::List(&mut self.rendered))?;
        }
        let tiles = self.rendered.iter().map(|(index, sums)| (*index, sums)).collect();
        Ok(JobResult {
            tiles,
            rays: stats::total_rays(self.scheduler.device_stats()) - rays_before,
            time: started.elapsed(),
        })
    }
}
