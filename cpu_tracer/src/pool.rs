//! A work-stealing pool of threads that live as long as the tracer. Each starts on a range of neighbouring tiles.

use crate::primary_hits::PrimaryHitCache;
use crate::{InstructionSet, Wave};
use crossbeam::channel::{Receiver, Sender, bounded};
use crossbeam::deque::{Steal, Stealer, Worker};
use std::num::NonZeroUsize;
use std::sync::Arc;
use std::time::Instant;
use std::{io, iter, mem, thread};
use tandem_kernels::frame::TileSums;
use tandem_tiles::{HostReservoirs, HostScene, Job, JobResult, TracerError};

pub struct ThreadPool {
    workers: Vec<WorkerHandle>,
    started: Instant,
    reservoirs: HostReservoirs,
    primary_hits: Arc<PrimaryHitCache>,
}

/// The pool's handle to a worker thread, which exits when this is dropped.
struct WorkerHandle {
    tasks: Sender<Task>,
    reports: Receiver<Report>,
    /// The worker's last results. The buffer goes back to it with the next task.
    tiles: Vec<(u32, TileSums)>,
}

/// What all threads share during one job.
struct SharedJob {
    job: Job,
    host: HostScene,
    stealers: Vec<Stealer<u32>>,
    primary_hits: Option<Arc<PrimaryHitCache>>,
}

struct Task {
    shared: Arc<SharedJob>,
    queue: Worker<u32>,
    tiles: Vec<(u32, TileSums)>,
}

struct Report {
    tiles: Vec<(u32, TileSums)>,
    rays: u64,
    finished: Instant,
}

fn worker_died<E>(_: E) -> TracerError {
    TracerError("a worker thread has died".into())
}

impl ThreadPool {
    pub fn new(threads: NonZeroUsize, instructions: InstructionSet) -> io::Result<Self> {
        let spawn = |index| {
            let (tasks, task_receiver) = bounded(1);
            let (report_sender, reports) = bounded(1);
            let serve = move || {
                let mut wave = Wave::default();
                task_receiver
                    .iter()
                    .all(|task| report_sender.send(run_task(index, task, instructions, &mut wave)).is_ok())
            };
            thread::Builder::new().name(format!("tracer {index}")).spawn(serve)?;
            Ok(WorkerHandle { tasks, reports, tiles: Vec::new() })
        };
        Ok(Self {
            workers: (0..threads.get()).map(spawn).collect::<io::Result<_>>()?,
            started: Instant::now(),
            reservoirs: Default::default(),
            primary_hits: Arc::default(),
        })
    }

    pub fn start(&mut self, job: Job) -> Result<(), TracerError> {
        self.started = Instant::now();
        let queues: Vec<_> = self.workers.iter().map(|_| Worker::new_fifo()).collect();
        for (position, tile) in job.tiles.clone().enumerate() {
            queues[position * queues.len() / job.tiles.len()].push(tile);
        }
        let host = HostScene::for_job(&job, &mut self.reservoirs);
        let shared = Arc::new(SharedJob {
            primary_hits: PrimaryHitCache::prepare_for(&mut self.primary_hits, &job).then(|| self.primary_hits.clone()),
            job,
            host,
            stealers: queues.iter().map(Worker::stealer).collect(),
        });
        for (worker, queue) in self.workers.iter_mut().zip(queues) {
            worker
                .tasks
                .send(Task { shared: shared.clone(), queue, tiles: mem::take(&mut worker.tiles) })
                .map_err(worker_died)?;
        }
        Ok(())
    }

    pub fn is_done(&self) -> bool {
        self.workers.iter().all(|worker| !worker.reports.is_empty())
    }

    pub fn finish(&mut self) -> Result<JobResult<'_>, TracerError> {
        let mut rays = 0;
        let mut finished = self.started;
        for worker in &mut self.workers {
            let report = worker.reports.recv().map_err(worker_died)?;
            worker.tiles = report.tiles;
            rays += report.rays;
            finished = finished.max(report.finished);
        }
        let results = self.workers.iter().flat_map(|worker| &worker.tiles).map(|(tile, sums)| (*tile, sums)).collect();
        Ok(JobResult { tiles: results, rays, time: finished - self.started })
    }
}

fn run_task(
    index: usize,
    Task { shared, queue, mut tiles }: Task,
    instructions: InstructionSet,
    wave: &mut Wave,
) -> Report {
    let mut rays = 0;
    tiles.clear();
    while !shared.job.stop.is_requested()
        && let Some(tile) = queue.pop().or_else(|| steal(index, &shared.stealers, &queue))
    {
        let swap_primary_hits = |wave: &mut Wave| {
            if let Some(cache) = &shared.primary_hits {
                cache.swap_hits(shared.job.resources.tile(tile), &mut wave.primary_hits);
            }
        };
        swap_primary_hits(wave);
        rays += instructions.render_layer(wave, &shared.host, &shared.job, tile, &mut tiles);
        swap_primary_hits(wave);
        wave.primary_hits.clear();
    }
    Report { tiles, rays, finished: Instant::now() }
}

/// Each thief starts at its own neighbour, so that they do not all contend for one queue.
fn steal(thief: usize, stealers: &[Stealer<u32>], queue: &Worker<u32>) -> Option<u32> {
    let victims = || stealers[thief + 1..].iter().chain(&stealers[..thief]);
    let attempt = || victims().map(|victim| victim.steal_batch_and_pop(queue)).collect::<Steal<_>>();
    iter::repeat_with(attempt).find(|attempt| !attempt.is_retry())?.success()
}
