//! The thread that turns a tracer's orders into messages, so that no frame waits while a scene is hashed.

use super::pack::Packer;
use crate::blob::{Compressed, Digest};
use crate::wire::Ask;
use rayon::prelude::*;
use std::sync::Arc;
use std::sync::mpsc::Receiver;
use tandem_tiles::{Job, Snapshot};
use tokio::sync::mpsc::Sender;

/// In one message; and blobs that are compressed together.
const MOST_DIGESTS: usize = 1 << 15;
const BATCH: usize = 64;

pub enum Order {
    /// If much of it is new, the server is first asked what it has in its cache.
    Scene {
        snapshot: Arc<Snapshot>,
        is_much_new: bool,
    },
    Job(u64, Box<Job>),
    Cancel(u64),
}

pub struct Outbox {
    pub asks: Sender<Ask>,
    /// The answers to its offers.
    pub wanted: Receiver<Vec<bool>>,
}

impl Outbox {
    /// Until the tracer or the connection is gone.
    pub fn serve(self, orders: Receiver<Order>) -> Option<()> {
        let mut packer = Packer::default();
        for order in orders {
            let (ask, is_offered) = match &order {
                Order::Scene { snapshot, is_much_new } => (Ask::Scene(packer.scene(snapshot).into()), *is_much_new),
                Order::Job(number, job) => (Ask::Job(packer.job(*number, job).into()), false),
                Order::Cancel(number) => (Ask::Cancel(*number), false),
            };
            let mut fresh = std::mem::take(&mut packer.fresh);
            if is_offered {
                let mut wanted = self.offer(&Vec::from_iter(fresh.iter().map(|blob| blob.0)))?.into_iter();
                fresh.retain(|_| wanted.next() != Some(false));
            }
            // Before the new blobs, so that the server need not have room for both.
            packer.sweep().chunks(MOST_DIGESTS).try_for_each(|gone| self.send(Ask::Release(gone.into())))?;
            for batch in fresh.chunks(BATCH) {
                let compressed: Vec<_> = batch.par_iter().with_min_len(8).map(|blob| Compressed::of(&blob.1)).collect();
                compressed.into_iter().try_for_each(|blob| self.send(Ask::Blob(blob)))?;
            }
            self.send(ask)?;
        }
        None
    }

    fn send(&self, ask: Ask) -> Option<()> {
        self.asks.blocking_send(ask).ok()
    }

    fn offer(&self, digests: &[Digest]) -> Option<Vec<bool>> {
        let ask = |part: &[Digest]| self.send(Ask::Offer(part.into())).and_then(|()| self.wanted.recv().ok());
        Some(digests.chunks(MOST_DIGESTS).map(ask).collect::<Option<Vec<_>>>()?.concat())
    }
}
