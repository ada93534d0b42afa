//! Threads that live as long as the tracer. Each starts on a run of neighbouring tiles, then steals from the others.

use crate::sightings::Sightings;
use crate::{InstructionSet, Wave};
use crossbeam::channel::{Receiver, Sender, bounded};
use crossbeam::deque::{Steal, Stealer, Worker};
use std::cell::UnsafeCell;
use std::num::NonZeroUsize;
use std::sync::Arc;
use std::time::Instant;
use std::{io, iter, mem, thread};
use tandem_kernels::frame::TileSums;
use tandem_kernels::light::Reservoir;
use tandem_tiles::{HostScene, Job, Recall, Traced, TracerError};

pub struct Pool {
    members: Vec<Member>,
    started: Instant,
    reservoirs: [Arc<Reservoirs>; 2],
    sightings: Arc<Sightings>,
}

#[derive(Default)]
struct Reservoirs(Vec<UnsafeCell<Reservoir>>);

// SAFETY: a job only reads one store, and each reservoir of the other is written by one path alone.
unsafe impl Sync for Reservoirs {}

/// The pool's end of a thread, which exits when this is dropped.
struct Member {
    orders: Sender<Order>,
    reports: Receiver<Report>,
    /// What it drew last. The buffer goes back to it with the next order.
    drawn: Vec<(u32, TileSums)>,
}

/// What all threads share during one job.
struct Shift {
    job: Job,
    resident: HostScene,
    stealers: Vec<Stealer<u32>>,
    sightings: Option<Arc<Sightings>>,
    /// The scene points into these.
    _reservoirs: [Arc<Reservoirs>; 2],
}

struct Order {
    shift: Arc<Shift>,
    queue: Worker<u32>,
    drawn: Vec<(u32, TileSums)>,
}

struct Report {
    drawn: Vec<(u32, TileSums)>,
    rays: u64,
    finished: Instant,
}

fn lost<E>(_: E) -> TracerError {
    TracerError("a worker thread has died".into())
}

impl Pool {
    pub fn new(threads: NonZeroUsize, instructions: InstructionSet) -> io::Result<Self> {
        let spawn = |index| {
            let ((orders, inbox), (outbox, reports)) = (bounded(1), bounded(1));
            let serve = move || {
                let mut wave = Wave::default();
                inbox.iter().all(|order| outbox.send(work(index, order, instructions, &mut wave)).is_ok())
            };
            thread::Builder::new().name(format!("tracer {index}")).spawn(serve)?;
            Ok(Member { orders, reports, drawn: Vec::new() })
        };
        Ok(Self {
            members: (0..threads.get()).map(spawn).collect::<io::Result<_>>()?,
            started: Instant::now(),
            reservoirs: Default::default(),
            sightings: Arc::default(),
        })
    }

    pub fn start(&mut self, job: Job) -> Result<(), TracerError> {
        self.started = Instant::now();
        let queues: Vec<_> = self.members.iter().map(|_| Worker::new_fifo()).collect();
        for (position, tile) in job.tiles.clone().enumerate() {
            queues[position * queues.len() / job.tiles.len()].push(tile);
        }
        let mut resident = HostScene::aided(&job.snapshot, &job.aids);
        if let Some(recall) = job.aids.recall {
            let (needed, next) = (Recall::reservoirs_for(&job.frame), &mut self.reservoirs[recall.turn()]);
            if next.0.len() < needed {
                *next = Arc::new(Reservoirs(iter::repeat_with(UnsafeCell::default).take(needed).collect()));
            }
            let stores = self.reservoirs.each_ref().map(|store| (UnsafeCell::raw_get(store.0.as_ptr()), store.0.len()));
            // SAFETY: there is room, the shift keeps the stores, and the pool has one job at a time.
            resident.scene.aids.reuse = unsafe { recall.bind(stores, resident.scene.aids.reuse) };
        }
        let shift = Arc::new(Shift {
            sightings: Sightings::suit(&mut self.sightings, &job).then(|| self.sightings.clone()),
            job,
            resident,
            stealers: queues.iter().map(Worker::stealer).collect(),
            _reservoirs: self.reservoirs.clone(),
        });
        for (member, queue) in self.members.iter_mut().zip(queues) {
            member
                .orders
                .send(Order { shift: shift.clone(), queue, drawn: mem::take(&mut member.drawn) })
                .map_err(lost)?;
        }
        Ok(())
    }

    pub fn is_done(&self) -> bool {
        self.members.iter().all(|member| !member.reports.is_empty())
    }

    pub fn finish(&mut self) -> Result<Traced<'_>, TracerError> {
        let (mut rays, mut finished) = (0, self.started);
        for member in &mut self.members {
            let report = member.reports.recv().map_err(lost)?;
            (member.drawn, rays, finished) = (report.drawn, rays + report.rays, finished.max(report.finished));
        }
        let tiles = self.members.iter().flat_map(|member| &member.drawn).map(|(tile, sums)| (*tile, sums)).collect();
        Ok(Traced { tiles, rays, time: finished - self.started })
    }
}

fn work(
    index: usize,
    Order { shift, queue, mut drawn }: Order,
    instructions: InstructionSet,
    wave: &mut Wave,
) -> Report {
    let mut rays = 0;
    drawn.clear();
    while !shift.job.stop.is_requested()
        && let Some(tile) = queue.pop().or_else(|| steal(index, &shift.stealers, &queue))
    {
        let exchange = |wave: &mut Wave| {
            shift.sightings.iter().for_each(|all| all.exchange(shift.job.aids.tile(tile), &mut wave.first_hits));
        };
        exchange(wave);
        rays += instructions.draw_layer(wave, &shift.resident, &shift.job, tile, &mut drawn);
        exchange(wave);
        wave.first_hits.clear();
    }
    Report { drawn, rays, finished: Instant::now() }
}

/// Each thief starts at its own neighbour, so that they do not all crowd one queue.
fn steal(thief: usize, stealers: &[Stealer<u32>], queue: &Worker<u32>) -> Option<u32> {
    let victims = || stealers[thief + 1..].iter().chain(&stealers[..thief]);
    let attempt = || victims().map(|victim| victim.steal_batch_and_pop(queue)).collect::<Steal<_>>();
    iter::repeat_with(attempt).find(|attempt| !attempt.is_retry())?.success()
}
