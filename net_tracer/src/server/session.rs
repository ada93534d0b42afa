//! One client's visit, on a thread of its own.

use super::check::{Checked, corrupt};
use super::memory::Lease;
use super::scene::Scene;
use super::shelf::Shelf;
use crate::sums;
use crate::wire::{Answer, Ask, JobRef};
use std::time::Instant;
use tandem_kernels::frame::{Layer, TILE_PIXELS, TileSums};
use tandem_kernels::light::Reservoir;
use tandem_tiles::{Job, Recall, Stop, Tracer, TracerError};
use tokio::sync::mpsc::{Receiver, Sender};
use tonic::Status;

/// A job is traced in about so many pieces, so that each travels while the next is traced.
const PIECES: u32 = 4;
/// Of a piece. Fewer would leave cores idle at its end, and more would take memory.
const PIECE_TILES: [u32; 2] = [256, 2048];
/// Tiles times planes, in a message. Any layer's planes divide it.
const MESSAGE_SUMS: usize = 48;

pub struct Arrival {
    pub ask: Ask,
    pub at: Instant,
    pub stop: Stop,
}

/// Tiles are packed on their way out, by another thread.
pub enum Outgoing {
    Answer(Answer),
    Tiles { job: u64, sums: Vec<TileSums>, layer: Layer, is_for_display: bool },
    Refusal(Status),
}

impl Outgoing {
    pub fn into_answer(self) -> Checked<Answer> {
        match self {
            Self::Answer(answer) => Ok(answer),
            Self::Tiles { job, sums, layer, is_for_display } => {
                Ok(Answer::Tiles { job, sums: sums::pack(&sums, layer, is_for_display) })
            }
            Self::Refusal(status) => Err(status),
        }
    }
}

pub struct Session {
    pub tracer: Box<dyn Tracer>,
    pub shelf: Shelf,
    pub outgoing: Sender<Outgoing>,
    pub scene: Option<Scene>,
    /// For the most reservoirs that its devices have had to keep.
    pub reservoirs: Option<(usize, Lease)>,
}

pub fn failed(error: TracerError) -> Status {
    Status::internal(error.0)
}

impl Drop for Session {
    fn drop(&mut self) {
        self.scene.take().map(|scene| self.shelf.memory.swap_meshes(scene.meshes));
    }
}

impl Session {
    pub fn serve(mut self, arrivals: &mut Receiver<Checked<Arrival>>) -> Checked {
        self.answer(Answer::Welcome { batch_size: self.tracer.batch_size() })?;
        while let Some(Arrival { ask, at, stop }) = arrivals.blocking_recv().transpose()? {
            match ask {
                Ask::Offer(digests) => {
                    let wanted = self.shelf.take_offer(&digests)?;
                    self.answer(Answer::Wanted(wanted))?;
                }
                Ask::Blob(blob) => self.shelf.add(blob)?,
                Ask::Release(digests) => self.shelf.release(&digests),
                Ask::Scene(scene) => {
                    self.shelf.is_caching = false;
                    let scene = Scene::new(&scene, &mut self.shelf, self.scene.take())?;
                    self.tracer.prepare(&self.scene.insert(scene).snapshot).map_err(failed)?;
                    self.answer(Answer::Ready)?;
                }
                Ask::Job(job) => self.draw(&job, at, &stop)?,
                Ask::Cancel(_) => {}
            }
        }
        Ok(())
    }

    fn send(&self, message: Outgoing) -> Checked {
        self.outgoing.blocking_send(message).map_err(|_| Status::cancelled("it has gone"))
    }

    fn answer(&self, answer: Answer) -> Checked {
        self.send(Outgoing::Answer(answer))
    }

    fn draw(&mut self, asked: &JobRef, arrived: Instant, stop: &Stop) -> Checked {
        let (started, scene) =
            (Instant::now(), self.scene.as_ref().ok_or_else(|| corrupt("a job has come before it"))?);
        let (job, _leases) = scene.job(asked, &mut self.shelf, stop)?;
        let reservoirs = job.aids.recall.map_or(0, |_| Recall::reservoirs_for(&job.frame));
        if reservoirs > self.reservoirs.as_ref().map_or(0, |(most, _)| *most) {
            self.reservoirs = Some((reservoirs, self.shelf.memory.lease(2 * reservoirs * size_of::<Reservoir>())?));
        }
        let in_batch = self.tracer.batch_size() / (TILE_PIXELS * job.samples.len()) as u64;
        let count = job.tiles.len() as u32;
        let most =
            (count / PIECES).clamp(PIECE_TILES[0], PIECE_TILES[1]).min(in_batch.clamp(1, u32::MAX.into()) as u32);
        let (size, mut rays) = (count.div_ceil(count.div_ceil(most)), 0);
        for first in job.tiles.clone().step_by(size as usize) {
            self.tracer.start(Job { tiles: first..job.tiles.end.min(first + size), ..job.clone() }).map_err(failed)?;
            let mut traced = self.tracer.finish().map_err(failed)?;
            if stop.is_requested() {
                return Ok(());
            }
            traced.tiles.sort_unstable_by_key(|&(number, _)| number);
            let messages =
                traced.tiles.chunks(MESSAGE_SUMS).map(|run| Vec::from_iter(run.iter().map(|(_, sums)| **sums)));
            rays += traced.rays;
            for sums in Vec::from_iter(messages) {
                self.send(Outgoing::Tiles {
                    job: asked.number,
                    sums,
                    layer: job.layer,
                    is_for_display: asked.is_for_display,
                })?;
            }
        }
        self.answer(Answer::Done { job: asked.number, rays, busy: started.elapsed(), held: arrived.elapsed() })
    }
}
