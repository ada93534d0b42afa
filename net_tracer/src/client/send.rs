//! The thread that turns a tracer's orders into messages, so that no frame waits while a scene is hashed.

use super::pack::Packer;
use crate::blob::{Compressed, Digest};
use crate::wire::ClientMessage;
use rayon::prelude::*;
use std::sync::Arc;
use std::sync::mpsc::Receiver;
use tandem_tiles::{Job, Snapshot};
use tokio::sync::mpsc::Sender;

/// In one message; and blobs that are compressed together.
const MAX_DIGESTS_PER_MESSAGE: usize = 1 << 15;
const COMPRESSION_BATCH: usize = 64;

pub enum Command {
    /// If much of it is new, the server is first asked what it has in its cache.
    Scene {
        snapshot: Arc<Snapshot>,
        is_large_update: bool,
    },
    Job(u64, Box<Job>),
    Cancel(u64),
}

pub struct Outbox {
    pub requests: Sender<ClientMessage>,
    /// The answers to its offers.
    pub wanted: Receiver<Vec<bool>>,
}

impl Outbox {
    /// Until the tracer or the connection is gone.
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
            // Before the new blobs, so that the server need not have room for both.
            packer
                .collect_garbage()
                .chunks(MAX_DIGESTS_PER_MESSAGE)
                .try_for_each(|released| self.send(ClientMessage::Release(released.into())))?;
            for batch in unsent.chunks(COMPRESSION_BATCH) {
                let compressed: Vec<_> = batch.par_iter().with_min_len(8).map(|blob| Compressed::of(&blob.1)).collect();
                compressed.into_iter().try_for_each(|blob| self.send(ClientMessage::Blob(blob)))?;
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
