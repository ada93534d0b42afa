//! The sender thread. It turns a tracer's commands into messages, so that no frame waits while a scene is hashed.

use super::pack::Packer;
use crate::blob::{Compressed, Digest};
use crate::wire::ClientMessage;
use rayon::prelude::*;
use std::sync::Arc;
use std::sync::mpsc::Receiver;
use tandem_tiles::{Job, Snapshot};
use tokio::sync::mpsc::Sender;

const MAX_DIGESTS_PER_MESSAGE: usize = 1 << 15;
/// Number of blobs that are compressed in parallel.
const COMPRESSION_BATCH: usize = 64;

pub enum Command {
    /// For a large update, the server is first asked which blobs it has cached.
    Scene {
        snapshot: Arc<Snapshot>,
        is_large_update: bool,
    },
    Job(u64, Box<Job>),
    Cancel(u64),
}

pub struct Outbox {
    pub requests: Sender<ClientMessage>,
    /// The server's replies to offers.
    pub wanted: Receiver<Vec<bool>>,
}

impl Outbox {
    /// Runs until the tracer or the connection is gone.
    pub fn run(self, commands: Receiver<Command>) -> Option<()> {
        let mut packer = Packer::default();
        for command in commands {
            let (message, is_offered) = match &command {
                Command::Scene { snapshot, is_large_update } => {
                    (ClientMessage::Scene(packer.scene(snapshot).into()), *is_large_update)
                }
                Command::Job(number, job) => (ClientMessage::Job(packer.job(*number, job).into()), false),
                Command::Cancel(number) => (ClientMessage::Cancel(*number), false),
            };
            let mut unsent = std::mem::take(&mut packer.unsent);
            if is_offered {
                let mut wanted = self.offer(&Vec::from_iter(unsent.iter().map(|blob| blob.0)))?.into_iter();
                unsent.retain(|_| wanted.next() != Some(false));
            }
            // Release old blobs first, so that the server need not hold both sets.
            for released in packer.collect_garbage().chunks(MAX_DIGESTS_PER_MESSAGE) {
                self.send(ClientMessage::Release(released.into()))?;
            }
            for batch in unsent.chunks(COMPRESSION_BATCH) {
                let compressed: Vec<_> = batch.par_iter().with_min_len(8).map(|blob| Compressed::of(&blob.1)).collect();
                for blob in compressed {
                    self.send(ClientMessage::Blob(blob))?;
                }
            }
            self.send(message)?;
        }
        None
    }

    fn send(&self, message: ClientMessage) -> Option<()> {
        self.requests.blocking_send(message).ok()
    }

    fn offer(&self, digests: &[Digest]) -> Option<Vec<bool>> {
        let offer_part =
            |part: &[Digest]| self.send(ClientMessage::Offer(part.into())).and_then(|()| self.wanted.recv().ok());
        Some(digests.chunks(MAX_DIGESTS_PER_MESSAGE).map(offer_part).collect::<Option<Vec<_>>>()?.concat())
    }
}
