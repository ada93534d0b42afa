//! Serves one client, on a thread of its own.

use super::blob_store::BlobStore;
use super::memory::Lease;
use super::refusal::{Checked, corrupt};
use super::scene::Scene;
use crate::tile_codec;
use crate::wire::{ClientMessage, JobRef, ServerMessage};
use std::time::Instant;
use tandem_kernels::frame::{Layer, TILE_PIXELS, TileSums};
use tandem_kernels::light::Reservoir;
use tandem_tiles::{Job, ReservoirHistory, StopToken, Tracer, TracerError};
use tokio::sync::mpsc::{Receiver, Sender};
use tonic::Status;

/// A job is traced in about this many batches, so that each is sent while the next is traced.
const TARGET_BATCHES: u32 = 4;
/// Min and max tiles per batch. Fewer would leave cores idle at the end of a batch, and more would take memory.
const BATCH_TILES_RANGE: [u32; 2] = [256, 2048];
/// A multiple of every layer's plane count, so that a message holds whole tiles.
const TILE_PLANES_PER_MESSAGE: usize = 48;

pub struct Incoming {
    pub message: ClientMessage,
    pub received_at: Instant,
    pub stop: StopToken,
}

/// A message for the client. Tiles are compressed later, on a network thread.
pub enum Outgoing {
    Message(ServerMessage),
    Tiles { job: u64, sums: Vec<TileSums>, layer: Layer, is_for_display: bool },
    Error(Status),
}

impl Outgoing {
    pub fn into_message(self) -> Checked<ServerMessage> {
        match self {
            Self::Message(message) => Ok(message),
            Self::Tiles { job, sums, layer, is_for_display } => {
                Ok(ServerMessage::Tiles { job, sums: tile_codec::pack(&sums, layer, is_for_display) })
            }
            Self::Error(status) => Err(status),
        }
    }
}

pub struct Session {
    pub tracer: Box<dyn Tracer>,
    pub store: BlobStore,
    pub outgoing: Sender<Outgoing>,
    pub scene: Option<Scene>,
    /// The largest ReSTIR reservoir count so far, and the memory leased for it.
    pub reservoirs: Option<(usize, Lease)>,
}

pub fn internal_error(error: TracerError) -> Status {
    Status::internal(error.0)
}

impl Drop for Session {
    fn drop(&mut self) {
        if let Some(scene) = self.scene.take() {
            self.store.memory.swap_meshes(scene.meshes);
        }
    }
}

impl Session {
    pub fn serve(mut self, inbox: &mut Receiver<Checked<Incoming>>) -> Checked {
        self.reply(ServerMessage::Welcome { batch_size: self.tracer.batch_size() })?;
        while let Some(Incoming { message, received_at, stop }) = inbox.blocking_recv().transpose()? {
            match message {
                ClientMessage::Offer(digests) => {
                    let wanted = self.store.handle_offer(&digests)?;
                    self.reply(ServerMessage::Missing(wanted))?;
                }
                ClientMessage::Blob(blob) => self.store.add(blob)?,
                ClientMessage::Release(digests) => self.store.release(&digests),
                ClientMessage::Scene(scene) => {
                    self.store.is_caching = false;
                    let scene = Scene::new(&scene, &mut self.store, self.scene.take())?;
                    self.tracer.prepare(&self.scene.insert(scene).snapshot).map_err(internal_error)?;
                    self.reply(ServerMessage::Ready)?;
                }
                ClientMessage::Job(job) => self.render(&job, received_at, &stop)?,
                ClientMessage::Cancel(_) => {}
            }
        }
        Ok(())
    }

    fn send(&self, message: Outgoing) -> Checked {
        self.outgoing.blocking_send(message).map_err(|_| Status::cancelled("it has gone"))
    }

    fn reply(&self, reply: ServerMessage) -> Checked {
        self.send(Outgoing::Message(reply))
    }

    fn render(&mut self, job_ref: &JobRef, arrived: Instant, stop: &StopToken) -> Checked {
        let started = Instant::now();
        let scene = self.scene.as_ref().ok_or_else(|| corrupt("a job has come before it"))?;
        let (job, _leases) = scene.job(job_ref, &mut self.store, stop)?;
        let reservoirs = job.resources.reservoir_history.map_or(0, |_| ReservoirHistory::reservoir_count(&job.frame));
        if reservoirs > self.reservoirs.as_ref().map_or(0, |(capacity, _)| *capacity) {
            self.reservoirs = Some((reservoirs, self.store.memory.lease(2 * reservoirs * size_of::<Reservoir>())?));
        }
        let tiles_per_batch = self.tracer.batch_size() / (TILE_PIXELS * job.samples.len()) as u64;
        let count = job.tiles.len() as u32;
        let max_tiles = (count / TARGET_BATCHES)
            .clamp(BATCH_TILES_RANGE[0], BATCH_TILES_RANGE[1])
            .min(tiles_per_batch.clamp(1, u32::MAX.into()) as u32);
        let size = count.div_ceil(count.div_ceil(max_tiles));
        let mut rays = 0;
        for first in job.tiles.clone().step_by(size as usize) {
            self.tracer
                .start(Job { tiles: first..job.tiles.end.min(first + size), ..job.clone() })
                .map_err(internal_error)?;
            let mut traced = self.tracer.finish().map_err(internal_error)?;
            if stop.is_requested() {
                return Ok(());
            }
            traced.tiles.sort_unstable_by_key(|&(index, _)| index);
            let messages = traced
                .tiles
                .chunks(TILE_PLANES_PER_MESSAGE)
                .map(|run| Vec::from_iter(run.iter().map(|(_, sums)| **sums)));
            rays += traced.rays;
            for sums in Vec::from_iter(messages) {
                self.send(Outgoing::Tiles {
                    job: job_ref.number,
                    sums,
                    layer: job.layer,
                    is_for_display: job_ref.is_for_display,
                })?;
            }
        }
        self.reply(ServerMessage::Done { job: job_ref.number, rays, busy: started.elapsed(), held: arrived.elapsed() })
    }
}
