//! Internal to tandem: all CPU cores as one tracer.

mod pool;
mod resident;
mod tile;

pub use tile::InstructionSet;

use pool::Pool;
use resident::Resident;
use std::num::NonZeroUsize;
use std::sync::Arc;
use tandem_tiles::{Job, Snapshot, Traced, Tracer, TracerError};

pub struct CpuTracer {
    pool: Pool,
    resident: Option<Arc<Resident>>,
}

impl CpuTracer {
    pub fn new(threads: NonZeroUsize, instructions: InstructionSet) -> Result<Self, TracerError> {
        let pool =
            Pool::new(threads, instructions).map_err(|error| TracerError(format!("cannot start a thread: {error}")))?;
        Ok(Self { pool, resident: None })
    }

    fn resident(&mut self, snapshot: &Arc<Snapshot>) -> Arc<Resident> {
        self.resident.take_if(|resident| !Arc::ptr_eq(&resident.snapshot, snapshot));
        self.resident.get_or_insert_with(|| Arc::new(Resident::new(snapshot))).clone()
    }
}

impl Tracer for CpuTracer {
    fn name(&self) -> &str {
        "cpu"
    }

    fn batch_size(&self) -> u64 {
        1 << 21
    }

    fn prepare(&mut self, snapshot: &Arc<Snapshot>) -> Result<(), TracerError> {
        self.resident(snapshot);
        Ok(())
    }

    fn start(&mut self, job: Job) -> Result<(), TracerError> {
        let resident = self.resident(&job.snapshot);
        self.pool.start(job, resident)
    }

    fn finish(&mut self) -> Result<Traced<'_>, TracerError> {
        self.pool.finish()
    }
}
