use crate::crew::{Crew, Target};
use crate::{Devices, Error, Tally};
use std::sync::Arc;
use std::time::Instant;
use tandem_kernels::frame::TileSums;
use tandem_tiles::{Job, Snapshot, Traced, Tracer, TracerError};

/// A machine's devices as one tracer, for a server to offer. It draws on the thread that waits for it.
pub struct Team {
    crew: Crew,
    job: Option<Job>,
    drawn: Vec<(u32, TileSums)>,
}

impl Team {
    pub fn new(devices: Devices) -> Self {
        Self { crew: Crew::new(devices), job: None, drawn: Vec::new() }
    }
}

impl From<Error> for TracerError {
    fn from(Error(message): Error) -> Self {
        Self(message)
    }
}

impl Tracer for Team {
    fn name(&self) -> &str {
        "team"
    }

    fn batch_size(&self) -> u64 {
        self.crew.batch_size()
    }

    fn prepare(&mut self, snapshot: &Arc<Snapshot>) -> Result<(), TracerError> {
        Ok(self.crew.prepare(snapshot)?)
    }

    fn start(&mut self, job: Job) -> Result<(), TracerError> {
        self.job = Some(job);
        Ok(())
    }

    fn is_done(&mut self) -> bool {
        self.job.is_none()
    }

    fn finish(&mut self) -> Result<Traced<'_>, TracerError> {
        let (started, (_, rays_before)) = (Instant::now(), Tally::total(self.crew.tallies()));
        self.drawn.clear();
        if let Some(job) = self.job.take() {
            self.crew.draw_block(&job, &mut Target::List(&mut self.drawn))?;
        }
        let tiles = self.drawn.iter().map(|(number, sums)| (*number, sums)).collect();
        Ok(Traced { tiles, rays: Tally::total(self.crew.tallies()).1 - rays_before, time: started.elapsed() })
    }
}
