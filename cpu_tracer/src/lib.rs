//! Internal to tandem: all CPU cores as one tracer.

mod aovs;
mod batch;
mod media;
mod particles;
mod photons;
mod pool;
mod post;
mod primary_hits;
mod rays;
mod sky;
mod soa;
mod subsurface;
mod tile;
mod tile_radiance;
mod wave;

pub use particles::ParticleOrigin;
pub use tile::InstructionSet;
pub use wave::{GuidingVertex, Wave};

use pool::ThreadPool;
use std::num::NonZeroUsize;
use std::sync::Arc;
use tandem_tiles::{Job, JobResult, Snapshot, Tracer, TracerError};

pub struct CpuTracer {
    pool: ThreadPool,
}

impl CpuTracer {
    pub fn new(threads: NonZeroUsize, instructions: InstructionSet) -> Result<Self, TracerError> {
        let pool = ThreadPool::new(threads, instructions)
            .map_err(|error| TracerError(format!("cannot start a thread: {error}")))?;
        Ok(Self { pool })
    }
}

impl Tracer for CpuTracer {
    fn name(&self) -> &str {
        "cpu"
    }

    fn batch_size(&self) -> u64 {
        1 << 21
    }

    /// Keeps no snapshot between jobs, so that meshes can be refitted in place.
    fn prepare(&mut self, _: &Arc<Snapshot>) -> Result<(), TracerError> {
        Ok(())
    }

    fn start(&mut self, job: Job) -> Result<(), TracerError> {
        self.pool.start(job)
    }

    fn is_done(&mut self) -> bool {
        self.pool.is_done()
    }

    fn finish(&mut self) -> Result<JobResult<'_>, TracerError> {
        self.pool.finish()
    }
}
