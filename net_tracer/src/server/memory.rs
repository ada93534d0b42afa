//! What all clients together may have the server hold.

use super::scene::Meshes;
use crate::blob::{Compressed, Digest};
use lru::LruCache;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use tonic::Status;

pub struct Memory {
    most: usize,
    leased: AtomicUsize,
    /// Blobs of scenes that may come again, and their weight. It gets what the leases leave.
    cache: Mutex<(LruCache<Digest, Compressed>, usize)>,
    /// Of the last client to leave, with their trees. They give way to any lease that needs their room.
    left_behind: Mutex<Meshes>,
}

/// The right to so many bytes, until it is dropped.
pub struct Lease(Arc<Memory>, usize);

/// A cached blob outlives the client's buffers around it, and keeps the allocator from giving back the pages at its ends.
/// So even the smallest costs a page.
fn cache_weight(blob: &Compressed) -> usize {
    const PAGE: usize = 4096;
    blob.weight() + PAGE
}

impl Memory {
    pub fn new(most: usize) -> Arc<Self> {
        Arc::new(Self {
            most,
            leased: AtomicUsize::new(0),
            cache: Mutex::new((LruCache::unbounded(), 0)),
            left_behind: Mutex::default(),
        })
    }

    pub fn lease(self: &Arc<Self>, bytes: usize) -> Result<Lease, Status> {
        let grow = |leased: usize| leased.checked_add(bytes).filter(|&sum| sum <= self.most);
        let refusal = |_| format!("it would take more than the server's --memory of {} MiB", self.most >> 20);
        let take = || self.leased.fetch_update(Relaxed, Relaxed, grow);
        let make_room_and_take = |_| {
            self.swap_meshes(Meshes::new());
            take()
        };
        take().or_else(make_room_and_take).map_err(refusal).map_err(Status::resource_exhausted)?;
        self.trim_cache();
        Ok(Lease(self.clone(), bytes))
    }

    pub fn swap_meshes(&self, meshes: Meshes) -> Meshes {
        std::mem::replace(&mut self.left_behind.lock().unwrap_or_else(PoisonError::into_inner), meshes)
    }

    fn cache(&self) -> MutexGuard<'_, (LruCache<Digest, Compressed>, usize)> {
        self.cache.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn trim_cache(&self) {
        let (blobs, weight) = &mut *self.cache();
        while *weight > self.most - self.leased.load(Relaxed)
            && let Some((_, blob)) = blobs.pop_lru()
        {
            *weight -= cache_weight(&blob);
        }
    }

    pub fn remember(&self, digest: Digest, blob: Compressed) {
        {
            let (blobs, weight) = &mut *self.cache();
            *weight += cache_weight(&blob);
            *weight -= blobs.put(digest, blob).map_or(0, |old| cache_weight(&old));
        }
        self.trim_cache();
    }

    pub fn recall(&self, digest: &Digest) -> Option<Compressed> {
        self.cache().0.get(digest).cloned()
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        self.0.leased.fetch_sub(self.1, Relaxed);
    }
}
